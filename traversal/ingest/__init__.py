"""Keeps the store in step with the user's files. This page has the report of what `add`, `sync` and `remove` did."""

from pydantic import BaseModel, PrivateAttr

_MAX_NEWS_LINES = 4


class Problem(BaseModel):
    """Why a file or folder, or one line of a file, could not be read."""

    path: str
    line: int | None = None
    cause: str


class Report(BaseModel):
    """What one `add`, `sync` or `remove` changed in the store, and what it could not read."""

    modules: list[str] = []
    read: int = 0
    """Files that were new or changed, or were read again."""
    reread: int = 0
    """Those of them that were unchanged, and had a better reader."""
    unchanged: int = 0
    added: int = 0
    """Documents, as are `updated` and `removed`."""
    updated: int = 0
    removed: int = 0
    embedded: int = 0
    """Passages that needed a new vector."""
    questions: int = 0
    """Question seeds that a chat model wrote."""
    documents: int = 0
    """In these modules now, as are `passages` and the links."""
    passages: int = 0
    links: int = 0
    links_without_page: int = 0
    skipped: list[Problem] = []
    """Files and folders of which nothing was read."""
    problems: list[Problem] = []
    """In files that were read all the same."""
    left_out: list[Problem] = []
    """What such files hold that is not read on purpose, such as pictures or struck-out text."""
    masked: list[Problem] = []
    """The lines of the files just read on which a password or a key was masked."""
    warnings: list[str] = []
    _new_problems: list[Problem] = PrivateAttr(default_factory=list)

    def note_new_problem(self, problem: Problem) -> None:
        """Records a problem that arose in this sync rather than an earlier one, for `news` to tell."""
        self._new_problems.append(problem)

    def include(self, other: "Report") -> None:
        """Adds the counts and lists of one root's report."""
        for name, value in other:
            setattr(self, name, getattr(self, name) + value)
        self._new_problems += other._new_problems

    def news(self) -> list[str]:
        """A few warnings about what this sync has just failed to read, for callers that print no report."""
        lines = []
        for problem in self._new_problems:
            place = f"{problem.path}:{problem.line}" if problem.line else problem.path
            lines.append(f"{place}: {problem.cause}.")
        if len(lines) <= _MAX_NEWS_LINES:
            return lines
        shown = lines[: _MAX_NEWS_LINES - 1]
        return [*shown, f"{len(lines) - len(shown)} more; `traversal sync` lists them."]
