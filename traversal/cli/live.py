"""What is shown on stderr while a command works: notices, a progress bar, the tree of agents."""

from typing import Any

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.spinner import Spinner

from traversal.cli import tree
from traversal.cli.text import safe_text
from traversal.results import Retrieval
from traversal.runner.services import Watcher
from traversal.text import words
from traversal.trace.events import AnswerText, Event, Finished, Started

# Long lines wrap, so a line of the tree is taken to need this many rows of the terminal.
_ROWS_PER_LINE = 1.3


class LiveView(Watcher):
    """Shows what a `Memory` is doing, for the length of a `with` block. Only a terminal gets the animation.

    With `follows_run`, it draws the tree of agents, which suits only a command that makes a single run.
    """

    def __init__(self, console: Console, follows_run: bool) -> None:
        self.events: list[Event] = []
        self.partial_result: Retrieval | None = None
        """What the run had found, if it was interrupted."""
        self._text = ""
        self._console = console
        self._follows_run = follows_run
        self._printed_notices: set[str] = set()
        self._bar = Progress(
            TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
        )
        self._task = self._bar.add_task("", total=1, visible=False)
        self._spinner = Spinner("dots")
        self._live = Live(
            console=console, get_renderable=self._draw, transient=True, refresh_per_second=8, redirect_stdout=False
        )

    def __enter__(self) -> None:
        if self._console.is_terminal:
            self._live.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """End the animation, as before the user is asked something."""
        self._live.stop()

    def notice(self, text: str) -> None:
        """Print a warning or notice, unless the same one has been printed already."""
        if text not in self._printed_notices:
            self._printed_notices.add(text)
            self._console.print(safe_text(text, "yellow"))

    def progress(self, name: str, done: float) -> None:
        """Show the progress bar for the work called `name`, of which the share `done` is finished."""
        self._bar.update(self._task, description=safe_text(name).plain, completed=done, visible=True)

    def event(self, run: str, event: Event) -> None:
        """Add an event to the tree of agents, if this view follows a run."""
        if not self._follows_run:
            return
        if not self.events and not self._console.is_terminal:
            # A killed process prints nothing more, and `resume` needs the id.
            self._console.print(f"run {run}")
        if isinstance(event, AnswerText):
            self._text = event.text
        else:
            self.events.append(event)

    def interrupted(self, known: Any) -> None:
        """Keep what an interrupted run had found, so that it can be printed when the view has closed."""
        self.partial_result = known

    def _draw(self) -> RenderableType:
        # Rich draws from a thread of its own while the run adds events, so this works on a copy.
        history = list(self.events)
        if not history:
            return self._bar if self._bar.tasks[0].visible else self._spinner
        started = sum(1 for event in history if isinstance(event, Started))
        finished = sum(1 for event in history if isinstance(event, Finished))
        self._spinner.update(text=f"{finished} of {started} agents done" if started > 1 else "")
        draft = [safe_text(f"Checking: {words.shorten(self._text, 300)}", "dim italic")] if self._text else []
        return Group(self._spinner, tree.build(history, self._steps_that_fit(history)), *draft)

    def _steps_that_fit(self, history: list[Event]) -> int | None:
        """Choose how many of each running agent's latest steps the terminal has room for. None means all steps."""
        rows = self._console.height - 2
        for recent_steps in (None, 3, 1):
            if len(tree.lines(history, recent_steps)) * _ROWS_PER_LINE < rows:
                return recent_steps
        return 0
