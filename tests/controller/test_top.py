"""From a host's readings to the figures and the page of `top`."""

import io
from dataclasses import replace

import gevent
import pytest
from rich.cells import cell_len
from rich.console import Console

from host.box import activity
from host.contract import wire
from host.contract.activity import Activity, Counters, Request, ServerActivity
from host.contract.vitals import Gpu
from sparkwright.errors import Failure
from sparkwright.top import figures, screen, watching

ODD = "[red]Zo\u00eb[/] :smile: \u674e\x1b[2J"
REQUESTS = [Request("ann", 12.34), Request("ann", 1, waiting=True), Request(ODD, 3), Request("n" * 64, 0, True)]


def reading(start, at, tokens=0, first_tokens=0, delays=0, drafted=0, accepted=0):
    counters = Counters(start, at, tokens, first_tokens, delays, drafted, accepted) if start else None
    main = ServerActivity("serving", "me/model", REQUESTS, counters, 0.25) if start else ServerActivity("starting")
    return Activity(120 << 30, 60 << 30, Gpu(61, None, 2405, 90), {"main": main, "embed": ServerActivity("stopped")})


READINGS = [
    reading("first", 10, 5000, 100, 900, 1000, 10),
    reading("first", 12, 5100, 101, 901, 1040, 40),
    reading(None, 13),
    reading("second", 14, 10),
    reading("third", 15, 20),
    reading("third", 16, 220, 3, 1, 60, 40),
]


def test_rates_and_means_are_of_what_was_watched_and_never_span_a_restart():
    main = figures.of(READINGS).servers["main"]
    assert (main.history, main.tokens_per_second) == ([50, None, None, None, 200], 200)
    assert (main.first_token_seconds, main.draft_acceptance, main.running, main.waiting) == (0.5, 0.7, 2, 2)
    assert main.names["ann"] == figures.Requests(running=1, waiting=1, longest_seconds=12.3)


def test_a_server_that_is_new_or_idle_has_no_made_up_figures():
    idle = reading("first", 10, 5000, 100, 900)
    main = figures.of([replace(idle, servers={}), idle, reading("first", 11, 5000, 100, 900)]).servers["main"]
    assert (main.history, main.first_token_seconds, main.draft_acceptance) == ([None, 0], None, None)


def test_metrics_are_summed_over_their_labels_whatever_those_hold():
    page = '# HELP vllm:a 9\nvllm:a{model_name="x} 7"} 1.5e+03\nvllm:a{engine="1"} 2.0\nvllm:b 0.25\nvllm:c NaN\n'
    assert activity.totals(page) == {"a": 1502, "b": 0.25}


@pytest.mark.parametrize("width", [80, 200])
def test_the_page_fits_and_names_stay_text(width):
    console = Console(file=io.StringIO(), width=width)
    console.print(screen.page({"spark1": figures.of(READINGS), "spark2": figures.HostFigures("No [b]route.")}))
    page = console.file.getvalue()
    assert max(map(cell_len, page.splitlines())) <= width and "\x1b" not in page and "\u2026" not in page
    expected = ["60.0 GiB of 120.0 GiB free", "GPU 61 C, - W, 2,405 MHz", "200.0 tokens/s   2 running, 2 waiting"]
    expected += ["\u2583   \u2588 peak 200", "first token 0.50 s   cache 25%   drafts accepted 70%", "embed  stopped"]
    assert [each for each in [*expected, ODD.partition("\x1b")[0], "spark2  No [b]route."] if each not in page] == []
    assert any("tokens/s" in line and "Running" in line for line in page.splitlines()) == (width == 200)


def test_a_host_that_falls_silent_is_not_shown_as_it_was_and_is_connected_to_again(monkeypatch):
    seen, watch = [], watching.Watch(None)

    def follow(_host, _command, take):
        seen.append(watch.figures().problem)
        if len(seen) > 1:
            raise (Failure("Refused.") if len(seen) < 5 else gevent.GreenletExit)
        take(wire.dump(READINGS[0]))
        seen.append(watch.figures().problem)
        monkeypatch.setattr(watching, "STALE_SECONDS", 0)
        seen.append(watch.figures().problem)
        gevent.sleep(5)

    monkeypatch.setattr(watching.connections, "connected", io.StringIO)
    monkeypatch.setattr(watching.remote, "follow", follow)
    monkeypatch.setattr(watching, "SILENT_SECONDS", 0.01)
    monkeypatch.setattr(watching, "PAUSES", (0,))
    gevent.spawn(watch.run).join(2)
    assert seen == ["Connecting.", None, "The host has said nothing for 0 s.", "The connection was lost.", "Refused."]
