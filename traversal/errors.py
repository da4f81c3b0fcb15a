"""The faults a caller can meet. Each message is one line: the cause, then the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager


class TraversalError(Exception):
    """Something went wrong that the caller did not cause. The CLI exits with 1."""


class UsageError(TraversalError):
    """A wrong call: a bad argument, a missing path or key, an unknown model. The CLI exits with 2."""


class Denied(Exception):
    """An action that cannot be carried out. The navigator is told why, and goes on. No caller meets it."""


@contextmanager
def denying() -> Iterator[None]:
    """Inside it, a wrong argument is the navigator's fault, and not the caller's."""
    try:
        yield
    except UsageError as error:
        raise Denied(str(error).rstrip(".")) from None


def brief(error: BaseException, limit: int = 240) -> str:
    """Another library's error as part of one line."""
    text = " ".join(str(error).split()) or type(error).__name__
    return text if len(text) <= limit else text[: limit - 1] + "…"
