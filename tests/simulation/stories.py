"""Histories that are written by hand. Faults strike the last step of each."""

from host.contract.servers import Server

from . import mishaps
from .commands import deploy, reboot, rollback, start, stop, tune, verify
from .model.stock import Recipe

SIDE = Server("side")
A, B, C = [(deploy, Recipe(name)) for name in "abc"]
X, Y, Z = [(deploy, Recipe(name, server=SIDE)) for name in "xyz"]
LOST_STATE, UPDATE = (mishaps.lose_the_state,), (mishaps.update_the_system,)

STORIES = {
    "a first deploy": [A],
    "an upgrade": [A, B],
    "an upgrade that prunes": [A, B, C],
    "an upgrade that fails its gate": [A, (deploy, Recipe("b", "mute"))],
    "an upgrade that crashes": [A, (deploy, Recipe("b", "crashes"))],
    "an upgrade that freezes the box": [A, (deploy, Recipe("b", "freezes"))],
    "an upgrade that compiles for long": [A, (deploy, Recipe("b", "compiles"))],
    "an upgrade during a long reply": [A, (mishaps.begin_a_long_reply,), B],
    "an upgrade during an endless reply": [A, (mishaps.begin_an_endless_reply,), B],
    "a new budget": [A, (deploy, Recipe("b", shares="a"))],
    "a new budget that fails its gate": [A, (deploy, Recipe("b", "mute", shares="a"))],
    "a rollback": [A, B, (rollback,)],
    "a rollback after an update": [A, B, UPDATE, (rollback,)],
    "a reboot after a rollback": [A, B, (rollback,), (reboot,)],
    "a stop": [A, (stop,)],
    "a reboot when stopped": [A, (stop,), (reboot,)],
    "a start": [A, (stop,), (start,)],
    "a crash": [A, B, (mishaps.crash,)],
    "a verification": [A, (verify,)],
    "an update": [A, UPDATE],
    "a crash after an update": [A, UPDATE, (mishaps.crash,)],
    "a boot on a changed system": [A, (mishaps.update_and_reboot,)],
    "a boot on a changed system with the state lost": [A, LOST_STATE, (mishaps.update_and_reboot,)],
    "a deploy with the state lost": [A, (deploy, Recipe("m", "mute")), LOST_STATE, B],
    "a deploy on a damaged runtime": [A, B, (mishaps.lose_a_module,), A],
    "a crash on a rotten runtime": [A, (mishaps.rot_a_module,), (mishaps.crash,)],
    "a deploy while starts crash": [A, (mishaps.crash_at_the_next_starts,), B],
    "starts that hang": [A, (mishaps.hang_at_each_start,)],
    "starts that stall": [A, (mishaps.stall_after_each_start,)],
    "a flushed firewall": [A, (mishaps.flush_the_firewall,)],
    "a lack of memory": [A, (mishaps.run_out_of_memory,)],
    "a trial": [A, (tune, Recipe("t"))],
    "trials of a good release": [A, B, (tune, Recipe("t"), Recipe("a"))],
    "trials that fail": [A, (tune, Recipe("t", "mute"), Recipe("u", "dies under load"))],
    "a second server": [A, X],
    "an upgrade beside a second server": [A, X, B, C],
    "a second server's upgrade that prunes": [A, X, Y, Z],
    "a second server's upgrade that crashes": [A, X, (deploy, Recipe("y", "crashes", server=SIDE))],
    "a second server's crash": [A, X, (mishaps.crash, SIDE)],
    "a second server's stop": [A, X, (stop, SIDE)],
    "a power cut under two servers": [A, X, (mishaps.cut_the_power,)],
}
