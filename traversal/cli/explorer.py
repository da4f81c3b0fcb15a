"""The full-screen view of `trace --step`, in which keys move through a run's steps and open them."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from traversal.cli.steps import Step
from traversal.cli.text import safe_text
from traversal.errors import UsageError

_ENTER = "\n"
_ESCAPE = "\x1b"
# A key is one character, or an escape sequence whose code says which special key was pressed.
_KEY = re.compile(r"\x1b[\[O](?P<code>[0-9;]*[A-Za-z~])|.", re.S)
# Each special key acts as the ordinary key that does the same job.
_SPECIAL_KEYS = {
    "A": "k",  # up
    "B": "j",  # down
    "C": _ENTER,  # right
    "D": _ESCAPE,  # left
    "H": "g",  # Home
    "F": "G",  # End
    "5~": "b",  # Page Up
    "6~": " ",  # Page Down
}
# More lines than any trace has, so that a move by this much stops at the first or last line.
_ALL_THE_WAY = 10**9


class Explorer:
    """Keeps the reader's place in a trace, and draws either the list of steps or the one step that is open."""

    def __init__(self, console: Console, steps: list[Step]) -> None:
        self._console = console
        self._steps = steps
        self._selected = 0
        self._is_open = False
        self._scroll = 0
        """The first visible line of the open step."""

    def press(self, key: str) -> bool:
        """Act on a key that the user pressed. Return False if the explorer should close."""
        if self._is_open:
            self._press_in_step(key)
        elif key == "q":
            return False
        else:
            self._press_in_list(key)
        return True

    def _press_in_list(self, key: str) -> None:
        if key == _ENTER:
            self._is_open = True
            self._scroll = 0
        else:
            self._selected = _clamp(self._selected + self._distance(key), len(self._steps) - 1)

    def _press_in_step(self, key: str) -> None:
        if key in ("q", _ESCAPE, _ENTER):
            self._is_open = False
        else:
            self._scroll = _clamp(self._scroll + self._distance(key), len(self._detail_lines()) - self._page_size())

    def _distance(self, key: str) -> int:
        """Return the number of lines by which a key moves down, which is negative for a move up."""
        page = self._page_size()
        distances = {"j": 1, "k": -1, " ": page, "b": -page, "g": -_ALL_THE_WAY, "G": _ALL_THE_WAY}
        return distances.get(key, 0)

    def _page_size(self) -> int:
        # One line holds the key hints, and one stays in view from page to page.
        return self._console.height - 2

    def screen(self) -> Group:
        """Draw the current view at the full height of the terminal, with key hints on the last line."""
        height = self._console.height - 1
        if self._is_open:
            lines = self._detail_lines()[self._scroll : self._scroll + height]
            hints = "↑↓ scroll  space/b page  q back"
        else:
            lines = self._list_lines(height)
            hints = f"{self._selected + 1}/{len(self._steps)}  ↑↓ move  space/b page  enter open  q quit"
        padding = [Text() for _ in range(height - len(lines))]
        return Group(*lines, *padding, Text(hints, "reverse"))

    def _detail_lines(self) -> list[Text]:
        detail = safe_text(self._steps[self._selected].detail.expandtabs(4))
        return list(detail.wrap(self._console, self._console.width))

    def _list_lines(self, height: int) -> list[Text]:
        """Draw as many steps as fit, with the selected one in the middle where that is possible."""
        first = _clamp(self._selected - height // 2, len(self._steps) - height)
        end = min(first + height, len(self._steps))
        return [self._row(index) for index in range(first, end)]

    def _row(self, index: int) -> Text:
        step = self._steps[index]
        is_selected = index == self._selected
        # The marker shows the selection on a terminal without colour too.
        row = Text("> " if is_selected else "  ") + Text("│ " * step.depth, "dim") + step.line
        row.truncate(self._console.width, overflow="ellipsis")
        if is_selected:
            row.stylize("reverse")
        return row


def explore(console: Console, steps: list[Step]) -> None:
    """Show the steps on the whole terminal, and follow the user's keys until they quit."""
    if not (console.is_terminal and sys.stdin.isatty() and os.name == "posix"):
        raise UsageError("--step needs a Unix terminal; leave it out, or use --export page.html.")
    explorer = Explorer(console, steps)
    terminal = sys.stdin.fileno()
    with _unbuffered(terminal), Live(explorer.screen(), console=console, screen=True, auto_refresh=False) as live:
        live.refresh()
        for key in _read_keys(terminal):
            if not explorer.press(key):
                break
            live.update(explorer.screen(), refresh=True)


@contextlib.contextmanager
def _unbuffered(terminal: int) -> Iterator[None]:
    """Have the terminal deliver each key at once, without echoing it or waiting for Enter."""
    # These modules exist only on Unix.
    import termios
    import tty

    saved_mode = termios.tcgetattr(terminal)
    tty.setcbreak(terminal)
    try:
        yield
    finally:
        termios.tcsetattr(terminal, termios.TCSADRAIN, saved_mode)


def _read_keys(terminal: int) -> Iterator[str]:
    """Yield each key as it is pressed, with special keys translated to ordinary ones."""
    while typed := os.read(terminal, 256):
        for key in _KEY.finditer(typed.decode(errors="replace")):
            yield _SPECIAL_KEYS.get(key["code"], key.group())


def _clamp(position: int, last: int) -> int:
    """Keep a position between 0 and `last`. If `last` is negative, the position is 0."""
    return max(0, min(position, last))
