"""The live view of a run: in a terminal, or in a notebook's cell."""

import html
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol, TextIO

MOST_SLOTS_SHOWN = 16


class Display(Protocol):
    def show(self, share: float, lines: Sequence[str], slots: Sequence[str]) -> None:
        """`share` is how much of the run is done, or 0 if nothing says."""

    def say(self, text: str) -> None: ...

    def close(self) -> None: ...


def _first(slots: Sequence[str], room: int) -> list[str]:
    return (
        list(slots)
        if len(slots) <= room
        else [*slots[: room - 1], f"and {len(slots) - room + 1} more slots"]
    )


class Terminal:
    def __init__(self, stream: TextIO) -> None:
        from rich.console import Console
        from rich.live import Live

        console = Console(file=stream)
        self._live = Live(
            console=console, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        self._live.start()

    def show(self, share: float, lines: Sequence[str], slots: Sequence[str]) -> None:
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        console, top = self._live.console, Table.grid(padding=(0, 1))
        bar = ProgressBar(1, share, width=min(24, console.width // 4), pulse=not share)
        top.add_row(bar, Text(lines[0], "bold"))
        room = max(2, min(MOST_SLOTS_SHOWN, console.height - 6))
        below = (
            Text(f"  {slot}", "dim", no_wrap=True, overflow="ellipsis")
            for slot in _first(slots, room)
        )
        self._live.update(Group(top, *map(Text, lines[1:]), *below))

    def say(self, text: str) -> None:
        self._live.console.out(text, highlight=False)

    def close(self) -> None:
        with suppress(OSError):
            self._live.stop()


class Notebook:
    def __init__(self) -> None:
        from IPython.display import display

        self._handle = display({"text/plain": "starting"}, raw=True, display_id=True)

    def show(self, share: float, lines: Sequence[str], slots: Sequence[str]) -> None:
        value = f' value="{share:.3f}"' if share else ""
        text = "\n".join([*lines, *_first(slots, MOST_SLOTS_SHOWN)])
        bar = f'<progress{value} style="width: 24em"></progress><pre>{html.escape(text)}</pre>'
        self._handle.update({"text/html": bar, "text/plain": text}, raw=True)

    def say(self, text: str) -> None:
        print(text, flush=True)

    def close(self) -> None:
        self._handle.update({"text/html": "", "text/plain": ""}, raw=True)


def in_notebook() -> bool:
    shell = (ipython := sys.modules.get("IPython")) and ipython.get_ipython()
    return hasattr(shell, "kernel")


def open_display(stream: TextIO) -> Display | None:
    if stream in (sys.stdout, sys.stderr) and in_notebook():
        return Notebook()
    return Terminal(stream) if stream.isatty() else None
