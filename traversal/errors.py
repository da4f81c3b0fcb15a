"""The faults a caller can meet. Each message is one line: the cause, then the remedy."""


class TraversalError(Exception):
    """Something went wrong that the caller did not cause. The CLI exits with 1."""


class UsageError(TraversalError):
    """A wrong call: a bad argument, a missing path or key, an unknown model. The CLI exits with 2."""


def brief(error: BaseException, limit: int = 240) -> str:
    """Another library's error as part of one line."""
    text = " ".join(str(error).split()) or type(error).__name__
    return text if len(text) <= limit else text[: limit - 1] + "…"
