"""Lists, creates, renames and drops modules, and sets their policies."""

from pydantic import ValidationError

from traversal.consolidation.policy import Policy, policy_of
from traversal.documents import Module
from traversal.errors import UsageError
from traversal.ingest.folders import check_name
from traversal.ingest.removal import Remover
from traversal.memory import revising
from traversal.results import Done, ModuleStatus, VersionStatus
from traversal.runner.services import Services
from traversal.store import Store


def listed(services: Services) -> list[ModuleStatus]:
    """Describes every module that this memory can see, in order of name."""
    modules = sorted(services.store.sources.modules(), key=lambda module: module.name)
    paths: dict[int, list[str]] = {}
    for root in services.store.sources.roots():
        paths.setdefault(root.module, []).append(str(root.path))
    return [_status(services.store, module, paths.get(module.id, [])) for module in modules]


def _status(store: Store, module: Module, paths: list[str]) -> ModuleStatus:
    documents, passages = store.sources.sizes(module.id)
    return ModuleStatus(
        name=module.name,
        revision=module.revision,
        version=module.version,
        versions=[VersionStatus(**vars(version)) for version in store.modules.versions(module)],
        policy=policy_of(store, module).model_dump(),
        local_only=module.local_only,
        paths=paths,
        documents=documents,
        passages=passages,
    )


def _check_available(store: Store, name: str) -> None:
    if store.sources.is_taken(check_name(name)):
        raise UsageError(f"The name {name!r} is taken; give another.")


def create(services: Services, name: str) -> Done:
    """Makes an empty module with the default policy."""
    store = services.store
    with store.writer.transaction():
        _check_available(store, name)
        store.modules.set_policy(store.sources.ensure_module(name), {})
    return Done(message=f"Created {name}.")


def set_policy(
    services: Services, name: str, local_only: bool | None, keep_secrets: bool | None, changes: dict[str, object]
) -> Done:
    """Changes the given fields of a module's policy, and keeps the rest.

    `local_only`, unless it is None, is set on the module's parts too.
    """
    store, module = services.store, services.writable_module(name)
    if keep_secrets and local_only is False:
        raise UsageError("Only a local-only module can keep its secrets; leave one of the two out.")
    fields = store.modules.policy(module) | changes
    for limit in ("words", "split_at"):
        # Zero lifts a limit, so that a flag can say "none".
        if changes.get(limit) == 0:
            fields[limit] = None
    try:
        policy = Policy.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"The policy's {first['loc'][0]} is wrong ({first['msg']}); see docs/modules.md.") from None
    were_private = [one.id for one in store.sources.modules() if one.local_only]
    if keep_secrets is False or (local_only is False and not keep_secrets):
        revising.stop_keeping_secrets(services, module.family)
    with store.writer.transaction():
        store.modules.set_policy(module.id, policy.model_dump(exclude_defaults=True))
        if local_only is not None:
            for part in services.with_parts(module):
                store.sources.set_local_only(part.id, bool(local_only))
        if keep_secrets:
            services.folders.keep_secrets(module.family)
    warnings = services.folders.withhold_copies(were_private)
    settings = ", ".join(f"{key} {value}" for key, value in policy if value is not None)
    return Done(message=" ".join([f"{name}: {settings}.", *warnings]))


def rename(services: Services, name: str, new: str) -> Done:
    """Renames a module, and with it the parts that it was split into."""
    store, module = services.store, services.writable_module(name)
    services.refuse_if_scoped("rename a module")
    if module.parent and new.rpartition("/")[0] != name.rpartition("/")[0]:
        raise UsageError(f"{name} is a part of a split module; change only what follows its last slash.")
    with store.writer.transaction():
        for part in services.with_parts(module):
            new_name = new + part.name.removeprefix(name)
            _check_available(store, new_name)
            store.modules.rename(part, new_name)
    return Done(message=f"Renamed {name} to {new}.")


def drop(services: Services, name: str) -> Done:
    """Erases a module, its parts and their documents from the store. No file is touched."""
    store, modules = services.store, services.with_parts(services.writable_module(name))
    with store.writer.transaction():
        dropped = Remover(store, modules).remove_all()
        for part in reversed(modules):
            store.modules.drop(part)
        store.vectors.request_erasure()
    services.folders.purge_and_refresh()
    return Done(message=f"Dropped {name} and its {dropped} documents. No file was touched.")
