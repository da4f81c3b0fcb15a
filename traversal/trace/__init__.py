"""What a run tells about itself: the typed `events` of its trace, and spans for its runs, agents and model calls."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

Kind = Literal["run", "agent", "model call"]


class OpenSpan(Protocol):
    """A span, or the place where a run's span will start, as one observability tool has it."""

    def start_child(self, span: "TraceSpan") -> "OpenSpan":
        """Tells the tool that a span has started within this one."""

    def end(self, span: "TraceSpan") -> None:
        """Tells the tool that this span has ended."""


@dataclass
class TraceSpan:
    """A piece of work. `TraceSpan(sinks)` is the root that a call's spans hang from; with no sinks they go nowhere.

    Attributes hold ids, names and numbers. Text goes only into `input`, `output` and `error`, and only `with_text`.
    """

    sinks: Sequence[OpenSpan] = ()
    with_text: bool = False
    kind: Kind = "run"
    name: str = ""
    attributes: dict[str, Any] = field(default_factory=dict)
    input: Any = None
    """A question, or a model's messages."""
    output: Any = None
    """An answer, or a model's reply."""
    error: str | None = None

    @contextlib.contextmanager
    def child(self, kind: Kind, name: str, input: object, **attributes: object) -> Iterator["TraceSpan"]:
        """A span within this one, which lasts for the `with` block."""
        span = TraceSpan((), self.with_text, kind, name, attributes, input if self.with_text else None)
        for sink in self.sinks:
            with surviving_failure():
                span.sinks = [*span.sinks, sink.start_child(span)]
        try:
            yield span
        except BaseException as error:
            span.fail(error)
            raise
        finally:
            for sink in span.sinks:
                with surviving_failure():
                    sink.end(span)

    def set_output(self, output: object) -> None:
        """Keeps what the work produced, if text was asked for."""
        self.output = output if self.with_text else None

    def fail(self, error: BaseException) -> None:
        """Marks the work as failed. An error's message may quote a request, so it counts as text."""
        self.error = f"{type(error).__name__}: {error}" if self.with_text else type(error).__name__


@contextlib.contextmanager
def surviving_failure() -> Iterator[None]:
    """For telling a listener, whose failure must not end the run."""
    try:
        yield
    except Exception:
        logging.getLogger("traversal").debug("A listener failed; the run goes on.", exc_info=True)
