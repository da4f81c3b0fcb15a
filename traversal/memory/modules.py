"""Creating, renaming, dropping and splitting modules, and setting their policies."""

from pydantic import ValidationError

from traversal.consolidation.policy import Policy, policy_of
from traversal.errors import UsageError
from traversal.ingest.folders import check_name
from traversal.results import Done, ModuleStatus, VersionStatus
from traversal.runner.services import Services


def listed(services: Services) -> list[ModuleStatus]:
    store, found = services.store, []
    for module in sorted(store.sources.modules(), key=lambda module: module.name):
        documents, passages = store.sources.sizes(module.id)
        found.append(
            ModuleStatus(
                name=module.name,
                revision=module.revision,
                version=module.version,
                versions=[VersionStatus(**vars(version)) for version in store.modules.versions(module)],
                policy=policy_of(services.store, module).model_dump(),
                local_only=module.local_only,
                paths=[str(root.path) for root in store.sources.roots() if root.module == module.id],
                documents=documents,
                passages=passages,
            )
        )
    return found


def _free(services: Services, name: str) -> str:
    if services.store.sources.is_taken(check_name(name)):
        raise UsageError(f"The name {name!r} is taken; give another.")
    return name


def create(services: Services, name: str) -> Done:
    with services.store.writer.transaction():
        services.store.modules.set_policy(services.store.sources.ensure_module(_free(services, name)), {})
    return Done(message=f"Created {name}.")


def set_policy(services: Services, name: str, local_only: bool | None, changes: dict[str, object]) -> Done:
    module = services.module_named(name)
    # Zero lifts a size, so that a flag can say "none".
    changes = {key: None if key in ("words", "split_at") and value == 0 else value for key, value in changes.items()}
    try:
        policy = Policy.model_validate(services.store.modules.policy(module) | changes)
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"The policy's {first['loc'][0]} is wrong ({first['msg']}); see docs/modules.md.") from None
    with services.store.writer.transaction():
        services.store.modules.set_policy(module.id, policy.model_dump(exclude_defaults=True))
        for part in filter(module.includes, services.store.sources.modules()) if local_only is not None else ():
            services.store.sources.set_local_only(part.id, bool(local_only))
    return Done(message=f"{name}: {', '.join(f'{key} {value}' for key, value in policy if value is not None)}.")


def rename(services: Services, name: str, new: str) -> Done:
    module = services.module_named(name)
    services.refuse_if_scoped("rename a module")
    if module.parent and new.rpartition("/")[0] != name.rpartition("/")[0]:
        raise UsageError(f"{name} is a part of a split module; change only what follows its last slash.")
    with services.store.writer.transaction():
        for other in filter(module.includes, services.store.sources.modules()):
            services.store.modules.rename(other, _free(services, new + other.name.removeprefix(name)))
    return Done(message=f"Renamed {name} to {new}.")


def drop(services: Services, name: str) -> Done:
    store, module, dropped = services.store, services.module_named(name), 0
    with store.writer.transaction():
        for other in reversed([*filter(module.includes, store.sources.modules())]):
            documents = store.modules.documents(other)
            for document, path, _, _, holder in store.sources.files_of(documents) if module.parent else ():
                # The folder stays added, so the next sync must not bring this part back.
                store.sources.mark_removed(holder, path, store.catalog.name(document))
            dropped += store.writer.drop_documents(documents)
            for root in (root for root in store.sources.roots() if root.module == other.id):
                store.writer.drop_root(root, keep_module=True)
                for outer in (outer for outer in store.sources.all_roots() if root.path.is_relative_to(outer.path)):
                    store.sources.mark_removed(outer.id, str(root.path))
            store.modules.drop(other)
        store.writer.outdate_index()
    services.folders.purge_and_refresh()
    return Done(message=f"Dropped {name} and its {dropped} documents. No file was touched.")
