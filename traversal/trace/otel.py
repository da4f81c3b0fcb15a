"""Sends spans to OpenTelemetry. A model call's attributes follow its conventions for generative AI."""

import json
from typing import Any

from opentelemetry import trace

from traversal.trace import TraceSpan

_OPERATIONS = {"agent": "invoke_agent", "model call": "chat"}
_MODEL_CALL_NAMES = {
    "max_tokens": "gen_ai.request.max_tokens",
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
}


class OtelSpan:
    """An `OpenSpan` on an OpenTelemetry span."""

    def __init__(self, tracer: trace.Tracer, span: trace.Span) -> None:
        self._tracer, self._span = tracer, span

    @classmethod
    def current(cls, provider: trace.TracerProvider | None) -> "OtelSpan":
        """The application's current span, within which a run's will start. None is the global provider."""
        return cls(trace.get_tracer("traversal", tracer_provider=provider), trace.get_current_span())

    def start_child(self, span: TraceSpan) -> "OtelSpan":
        """Starts an OpenTelemetry span within this one."""
        name = f"{_OPERATIONS.get(span.kind, 'traversal')} {span.name}"
        return OtelSpan(self._tracer, self._tracer.start_span(name, trace.set_span_in_context(self._span)))

    def end(self, span: TraceSpan) -> None:
        """Sets the attributes, and ends the OpenTelemetry span."""
        self._span.set_attributes(_attributes(span))
        if span.error:
            self._span.set_status(trace.StatusCode.ERROR, span.error)
        self._span.end()


def _attributes(span: TraceSpan) -> dict[str, Any]:
    standard_names = _MODEL_CALL_NAMES if span.kind == "model call" else {}
    attributes = {standard_names.get(name, f"traversal.{name}"): value for name, value in span.attributes.items()}
    attributes["gen_ai.operation.name"] = _OPERATIONS.get(span.kind)
    attributes["gen_ai.request.model"] = span.name if span.kind == "model call" else None
    for name, text in (("traversal.input", span.input), ("traversal.output", span.output)):
        attributes[name] = text if isinstance(text, str | None) else json.dumps(text, ensure_ascii=False)
    return {name: value for name, value in attributes.items() if value is not None}
