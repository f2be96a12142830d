"""Any inventory gives settings, or a message. It never gives a traceback."""

import random
from contextlib import suppress

import pytest

from sparkwright import inventory
from sparkwright.errors import BadInput
from sparkwright.purpose import Purpose
from sparkwright.release import shown

NAMES = [
    *sorted(inventory.KNOWN_NAMES),
    "<<",
    "~",
    "? [a]",
    "hosts",
    "vars",
    "children",
    "spark_",
    "ssh_x",
    "h[1:3]:22",
    "ansible_group_priority",
]
ATOMS = [
    r"no",
    r"yes",
    r"~",
    r"0",
    r"-1",
    r"07",
    r"0x1F",
    r"0b_",
    r"1:2",
    r"1e400",
    r".inf",
    r".nan",
    r"99999999999999999999999",
    r"2026-13-45",
    r"=",
    r"<<",
    r"''",
    r"'",
    r'"',
    r"x",
    r"a/b",
    r"/",
    r"~x/y",
    r"~/",
    r"::",
    r"::1%x",
    r"0.0.0.0",
    r"é",
    r"٣",
    r"²",
    r'"\0"',
    r'"\ud800"',
    r'"\n"',
    r'"{{"',
    r'"{{ spark_port }}"',
    r'"{{ omit }}{{ inventory_hostname[9] | default(x.y) }}"',
    r""" "{{ lookup('env', 'HOME') }}" """,
    r"-J a",
    r"-oPort=1",
    r"a[1:2]",
    r"*a",
    r"&a",
    r"*b",
    r"--port",
    r"--model-x=1",
    r"--",
    r"http://u:p@h",
    r"mtp",
    r"budget",
    r"medium",
    r"|",
    r">",
    r"-",
    r"?",
    r"#",
    r"%",
]
TAGS = [
    "!!bool",
    "!!int",
    "!!float",
    "!!str",
    "!!binary",
    "!!set",
    "!!omap",
    "!!pairs",
    "!!map",
    "!!seq",
    "!!null",
    "!!timestamp",
    "!!merge",
    "!unsafe",
    "!",
    "&a",
]


def draw_value(chance, depth=0):
    kind = chance.random()
    if kind < 0.15:
        return f"{chance.choice(TAGS)} {draw_value(chance, depth + 1)}"
    if kind < 0.7 or depth > 2:
        return chance.choice(ATOMS) * chance.choice([1, 1, 1, 1, 2, 5000])
    values = [draw_value(chance, depth + 1) for _ in range(chance.randrange(3))]
    if kind < 0.85:
        return f"[{', '.join(values)}]"
    return "{" + ", ".join(f"{chance.choice([*ATOMS, 'model_family', 'low'])}: {value}" for value in values) + "}"


def fuzz(folder, seed, inventories):
    chance, accepted = random.Random(seed), 0
    for _ in range(inventories):
        lines = [f"{chance.choice(NAMES)}: {draw_value(chance)}" for _ in range(chance.choice([1, 1, 1, 2]))]
        indent = " " * chance.choice([6, 6, 6, 6, 6, 6, 4, 2, 0])
        text = "sparks:\n  hosts:\n    one:\n" + "".join(f"{indent}{line}\n" for line in lines)
        (folder / "hosts.yml").write_text(text + chance.choice(["", "", "", "routers: {hosts: {one: }}"]))
        with suppress(BadInput):
            for target in inventory.load(folder, purpose=chance.choice([Purpose.DEPLOY, *Purpose])):
                target.settings.public()
                shown.for_a_shell(shown.command_line(target.settings)).encode()
            accepted += 1
    assert inventories / 20 < accepted < inventories


def test_a_few_inventories(tmp_path):
    fuzz(tmp_path, 14, 300)


@pytest.mark.slow
def test_many_inventories(tmp_path):
    fuzz(tmp_path, 15, 4000)
