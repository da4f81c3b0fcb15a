"""What `add`, `sync` and `remove` did."""

from pydantic import BaseModel, PrivateAttr


class Problem(BaseModel):
    path: str
    line: int | None = None
    cause: str


class Report(BaseModel):
    modules: list[str] = []
    read: int = 0
    """Files that were new or changed."""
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
    warnings: list[str] = []
    _new: list[Problem] = PrivateAttr(default_factory=list)

    def met(self, problem: Problem) -> None:
        self._new.append(problem)

    def news(self) -> list[str]:
        """For a question's own sync, which prints no report: what it has just failed to read."""
        lines = [f"{p.path}{f':{p.line}' if p.line else ''}: {p.cause}." for p in self._new]
        return lines if len(lines) <= 4 else [*lines[:3], f"{len(lines) - 3} more; `traversal sync` lists them."]
