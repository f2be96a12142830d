"""Draws the figures with rich. All that a host says is shown as text, never as markup."""

from collections.abc import Iterable, Iterator
from math import ceil

from rich.columns import Columns
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from host.contract.activity import State
from host.contract.memory import gib
from sparkwright.table import printable

from .figures import HISTORY, HostFigures, ServerFigures

Hosts = dict[str, HostFigures]
STATES: dict[State, tuple[str, str]] = {  # the words for each, and their colour
    "serving": ("serving", "green"),
    "shut": ("door shut, new requests wait", "yellow"),
    "starting": ("starting, new requests wait", "yellow"),
    "silent": ("not answering", "red"),
    "stopped": ("stopped", "yellow"),
    "down": ("no engine runs; see `sparkwright status`", "red"),
    "worker": ("a cluster's worker", "green"),
}
BARS, ASCII_BARS = "▁▂▃▄▅▆▇█", "_.,:-=+#"
NAME_COLUMNS = 40


def show(pages: Iterable[Hosts], is_live: bool) -> None:
    """Anywhere but on a terminal, each page is printed below the last."""
    console = Console(highlight=False)
    bars = ASCII_BARS if console.options.ascii_only else BARS
    if is_live and console.is_interactive:
        with Live(console=console, screen=True, auto_refresh=False) as live:
            for hosts in pages:
                live.update(Group(page(hosts, bars), Text("Ctrl-C ends this.", "dim")), refresh=True)
    else:
        for hosts in pages:
            with console.capture() as drawn:
                console.print(page(hosts, bars))
            print(*(line.rstrip() for line in drawn.get().splitlines()), sep="\n", flush=True)


def page(hosts: Hosts, bars: str = BARS) -> Group:
    return Group(*(part for name, host in hosts.items() for part in (*_host(name, host, bars), Text())))


def _host(name: str, host: HostFigures, bars: str) -> Iterator[RenderableType]:
    title = _text(name, "bold")
    if host.problem:
        yield Text("  ").join([title, _text(host.problem, "red")])
        return
    facts = [f"{gib(host.available_memory or 0)} of {gib(host.total_memory or 0)} free"]
    if gpu := host.gpu:
        readings = {"C": gpu.celsius, "W": gpu.watts, "MHz": gpu.megahertz}
        facts.append("GPU " + ", ".join(f"{_shown(value, ',.0f')} {unit}" for unit, value in readings.items()))
    yield Text("   ").join([title, *map(Text, facts)])
    for server_name, server in host.servers.items():
        heading = [_text(server_name), _text(server.model or "", "cyan"), Text(*STATES[server.state])]
        yield Padding.indent(Text("  ").join(filter(None, heading)), 2)
        if server.cache_use is not None or any(server.history):
            yield Padding.indent(Columns([_speed(server, bars), _names(server)], padding=(0, 4)), 4)


def _speed(server: ServerFigures, bars: str) -> Text:
    peak = max(filter(None, server.history), default=0)
    steps = (" " if rate is None else bars[ceil(rate / (peak or 1) * (len(bars) - 1))] for rate in server.history)
    others = [
        f"first token {_shown(server.first_token_seconds, ',.2f')} s",
        f"cache {_shown(server.cache_use, '.0%')}",
        f"drafts accepted {_shown(server.draft_acceptance, '.0%')}",
    ]
    return Text.assemble(
        (f"{_shown(server.tokens_per_second, ',.1f')} tokens/s", "bold"),
        f"   {server.running} running, {server.waiting} waiting\n",
        ("".join(steps).rjust(HISTORY), "green"),
        (f" peak {peak:,.0f}\n", "dim"),
        "   ".join(others),
    )


def _names(server: ServerFigures) -> RenderableType:
    if not server.names:
        return Text()
    numbers = (Column(heading, justify="right") for heading in ("Running", "Waiting", "Longest"))
    table = Table(Column("Name", max_width=NAME_COLUMNS, overflow="fold"), *numbers, box=None, pad_edge=False)
    for name, each in server.names.items():
        table.add_row(_text(name), str(each.running), str(each.waiting), f"{each.longest_seconds:,.0f} s")
    return table


def _shown(value: float | None, shape: str) -> str:
    return "-" if value is None else format(value, shape)


def _text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)
