"""What is shown on stderr while a command works: notices, a progress bar, the tree of agents."""

from typing import Any

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.spinner import Spinner

from traversal.cli.text import plain
from traversal.cli.tree import lines, tree
from traversal.results import Retrieval
from traversal.runner.services import Watcher
from traversal.trace.events import Event


class Screen(Watcher):
    def __init__(self, console: Console) -> None:
        self.events: list[Event] = []
        self.told: set[str] = set()
        self.known: Retrieval | None = None
        """What an interrupted run had found."""
        self.follows_runs = True
        self._console = console
        columns = BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
        self._bar = Progress(TextColumn("{task.description}", markup=False), *columns)
        self._task = self._bar.add_task("", total=1, visible=False)
        self._spinner = Spinner("dots")
        self._live = Live(
            console=console, get_renderable=self._draw, transient=True, refresh_per_second=8, redirect_stdout=False
        )

    def _draw(self) -> RenderableType:
        if events := list(self.events):
            # With many agents, only their questions fit; the finished ones are counted.
            room = self._console.height - 2
            recent = next((n for n in (None, 3, 1) if len(list(lines(events, n))) * 1.3 < room), 0)
            agents, done = (sum(event.kind == kind for event in events) for kind in ("started", "finished"))
            self._spinner.update(text=f"{done} of {agents} agents done" if agents > 1 else "")
            return Group(self._spinner, tree(events, recent))
        return self._bar if self._bar.tasks[0].visible else self._spinner

    def __enter__(self) -> None:
        if self._console.is_terminal:
            self._live.start()

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def notice(self, text: str) -> None:
        if text not in self.told:
            self.told.add(text)
            self._console.print(plain(text, "yellow"))

    def progress(self, name: str, done: float) -> None:
        self._bar.update(self._task, description=plain(name).plain, completed=done, visible=True)

    def event(self, run: str, event: Event) -> None:
        if self.follows_runs:
            if not self.events and not self._console.is_terminal:
                # A killed process prints nothing more, and `resume` needs the id.
                self._console.print(f"run {run}")
            self.events.append(event)

    def interrupted(self, known: Any) -> None:
        self.known = known
