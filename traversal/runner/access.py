"""What a run may read and tell, given where its models are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from traversal.documents import View
from traversal.errors import UsageError
from traversal.models.gate import Clearance, Withheld, may_leave
from traversal.models.protocols import Model
from traversal.runner.services import Services
from traversal.store.records.run_record import RunRecord
from traversal.trace.spans import TraceSpan


@dataclass(frozen=True)
class Access:
    """A run's view without what the gate would refuse, so that the run goes on with the rest."""

    view: View
    clearance: Clearance
    identity: str
    span: TraceSpan
    warnings: list[str]


def for_run(
    services: Services, view: View, chats: Sequence[Model], span: TraceSpan, earlier: RunRecord | None
) -> Access:
    """Leaves local-only modules out if any of the run's models is hosted, and says whose text will be sent."""
    models = [*chats, *services.search_models()]
    allowed, left_out = services.gate.narrow(view, models)
    hosted = sorted({model.name for model in models if (may_leave(model) if left_out else model.hosted)})
    private = ", ".join(module.name for module in left_out)
    if left_out and not allowed.modules:
        raise UsageError(f"{private} is local-only and {hosted[0]} is hosted; use a model on this machine, or none.")
    seen = _seen_before(services, earlier, models) if earlier else set()
    clearance = services.gate.clearance([*seen, *(module.id for module in allowed.modules)])
    warnings, identity = [], services.store.layers.identity(services.owner)
    if hosted and allowed.modules:
        warnings.append(
            f"Text from {', '.join(module.name for module in allowed.modules)} is sent to {' and '.join(hosted)}."
        )
        services.watcher.notice(warnings[-1])
    if left_out:
        warnings.append(f"Left out because it is local-only: {private}.")
    if identity and services.owner and services.gate.narrow(services.view(), chats)[1]:
        # A tenant's identity belongs to all of its modules together.
        identity = ""
        warnings.append("The standing instructions are left out too, since a module of this Memory is local-only.")
    if span.with_text and span.sinks and clearance.is_private():
        span = replace(span, with_text=False)
        warnings.append("Callbacks and spans get no text, since the run can read a local-only module.")
    return Access(allowed, clearance, identity, span, warnings)


def _seen_before(services: Services, record: RunRecord, models: Sequence[Model]) -> set[int]:
    """The modules whose text a resumed run may have in its notes, questions and history."""
    seen = set(services.store.catalog.modules_of(record.seen()))
    try:
        for model in models:
            services.gate.clearance(seen).check(model)
    except Withheld as refusal:
        raise Withheld(f"Run {record.id} has read text that it may no longer send, so ask again. {refusal}") from None
    return seen
