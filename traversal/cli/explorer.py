"""Steps through a trace by key."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from traversal.cli.steps import Step
from traversal.cli.text import plain
from traversal.errors import UsageError

_KEY = re.compile(r"\x1b[\[O][0-9;]*[A-Za-z~]|.", re.S)
_NAMES = {"A": "k", "B": "j", "C": "\n", "D": "\x1b", "H": "g", "F": "G", "5~": "b", "6~": " "}


@contextlib.contextmanager
def _unbuffered(terminal: int) -> Iterator[None]:
    import termios
    import tty

    before = termios.tcgetattr(terminal)
    tty.setcbreak(terminal)
    try:
        yield
    finally:
        termios.tcsetattr(terminal, termios.TCSADRAIN, before)


def _keys(terminal: int) -> Iterator[str]:
    while typed := os.read(terminal, 256):
        yield from (_NAMES.get(key[2:], key) for key in _KEY.findall(typed.decode(errors="replace")))


class Explorer:
    def __init__(self, console: Console, steps: list[Step]) -> None:
        self._console, self._steps = console, steps
        self._at = 0
        self._scrolled: int | None = None
        """Within the open step; None while the list is shown."""

    def _detail(self) -> list[Text]:
        return list(plain(self._steps[self._at].detail.expandtabs(4)).wrap(self._console, self._console.width))

    def press(self, key: str) -> bool:
        """False to leave."""
        page = self._console.height - 2
        move = {"j": 1, "k": -1, " ": page, "b": -page, "g": -(10**9), "G": 10**9}.get(key, 0)
        if key in ("q", "\x1b") and self._scrolled is None:
            return key != "q"
        if key in ("q", "\x1b", "\n"):
            self._scrolled = 0 if self._scrolled is None else None
        elif self._scrolled is None:
            self._at = max(0, min(self._at + move, len(self._steps) - 1))
        else:
            self._scrolled = max(0, min(self._scrolled + move, len(self._detail()) - page))
        return True

    def screen(self) -> Group:
        height = self._console.height - 1
        if self._scrolled is None:
            first = max(0, min(self._at - height // 2, len(self._steps) - height))
            lines = [self._row(at) for at in range(first, min(first + height, len(self._steps)))]
            hint = f"{self._at + 1}/{len(self._steps)}  ↑↓ move  space/b page  enter open  q quit"
        else:
            lines, hint = self._detail()[self._scrolled : self._scrolled + height], "↑↓ scroll  space/b page  q back"
        return Group(*lines, *[Text()] * (height - len(lines)), Text(hint, "reverse"))

    def _row(self, at: int) -> Text:
        # The marker shows the place without colour too.
        row = Text("> " if at == self._at else "  ") + Text("│ " * self._steps[at].depth, "dim") + self._steps[at].line
        row.truncate(self._console.width, overflow="ellipsis")
        row.stylize("reverse" if at == self._at else "")
        return row


def explore(console: Console, steps: list[Step]) -> None:
    if not (console.is_terminal and sys.stdin.isatty() and os.name == "posix"):
        raise UsageError("--step needs a Unix terminal; leave it out, or use --export page.html.")
    explorer, terminal = Explorer(console, steps), sys.stdin.fileno()
    with _unbuffered(terminal), Live(explorer.screen(), console=console, screen=True, auto_refresh=False) as live:
        live.refresh()
        for key in _keys(terminal):
            if not explorer.press(key):
                break
            live.update(explorer.screen(), refresh=True)
