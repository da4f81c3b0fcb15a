"""Creating, renaming, dropping and splitting modules, and setting their policies."""

from typing import get_args

from pydantic import ValidationError

from traversal.documents import Module
from traversal.errors import UsageError
from traversal.ingest.folders import check_name
from traversal.memory.parts import Parts
from traversal.results import Done, ModuleStatus, VersionStatus
from traversal.upkeep import splitting
from traversal.upkeep.policy import Policy, SplitBy


def named(parts: Parts, name: str) -> Module:
    modules = {module.name: module for module in parts.store.sources.modules()}
    if name not in modules:
        raise UsageError(f"There is no module {name!r}; choose from {', '.join(modules) or 'none yet'}.")
    return modules[name]


def policy_of(parts: Parts, module: Module) -> Policy:
    return Policy(**parts.store.modules.policy(module))


def listed(parts: Parts) -> list[ModuleStatus]:
    store, found = parts.store, []
    for module in sorted(store.sources.modules(), key=lambda module: module.name):
        documents, passages = store.sources.sizes(module.id)
        found.append(
            ModuleStatus(
                name=module.name,
                revision=module.revision,
                version=module.version,
                versions=[VersionStatus(**vars(version)) for version in store.modules.versions(module)],
                policy=policy_of(parts, module).model_dump(),
                local_only=module.local_only,
                paths=[str(root.path) for root in store.sources.roots() if root.module == module.id],
                documents=documents,
                passages=passages,
            )
        )
    return found


def _free(parts: Parts, name: str) -> str:
    if parts.store.sources.is_taken(check_name(name)):
        raise UsageError(f"The name {name!r} is taken; give another.")
    return name


def create(parts: Parts, name: str) -> Done:
    with parts.store.writer.together():
        parts.store.modules.set_policy(parts.store.sources.ensure_module(_free(parts, name)), {})
    return Done(message=f"Created {name}.")


def set_policy(parts: Parts, name: str, local_only: bool | None, changes: dict[str, object]) -> Done:
    module = named(parts, name)
    # Zero lifts a size, so that a flag can say "none".
    changes = {key: None if key in ("words", "split_at") and value == 0 else value for key, value in changes.items()}
    try:
        policy = Policy.model_validate(parts.store.modules.policy(module) | changes)
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"The policy's {first['loc'][0]} is wrong ({first['msg']}); see docs/modules.md.") from None
    with parts.store.writer.together():
        parts.store.modules.set_policy(module.id, policy.model_dump(exclude_defaults=True))
        for part in filter(module.includes, parts.store.sources.modules()) if local_only is not None else ():
            parts.store.sources.set_local_only(part.id, bool(local_only))
    return Done(message=f"{name}: {', '.join(f'{key} {value}' for key, value in policy if value is not None)}.")


def rename(parts: Parts, name: str, new: str) -> Done:
    module = named(parts, name)
    parts.refuse_if_scoped("rename a module")
    if module.parent and new.rpartition("/")[0] != name.rpartition("/")[0]:
        raise UsageError(f"{name} is a part of a split module; change only what follows its last slash.")
    with parts.store.writer.together():
        for other in filter(module.includes, parts.store.sources.modules()):
            parts.store.modules.rename(other, _free(parts, new + other.name.removeprefix(name)))
    return Done(message=f"Renamed {name} to {new}.")


def drop(parts: Parts, name: str) -> Done:
    store, module, dropped = parts.store, named(parts, name), 0
    with store.writer.together():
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
    parts.folders.tidy()
    return Done(message=f"Dropped {name} and its {dropped} documents. No file was touched.")


def split(parts: Parts, name: str, by: SplitBy) -> list[str]:
    """Returns the parts that gained documents. Later additions stay in the module until it is split again."""
    store, module = parts.store, named(parts, name)
    if by not in get_args(SplitBy):
        raise UsageError(f"A module cannot be split by {by!r}; choose from {', '.join(get_args(SplitBy))}.")
    if module.version:
        raise UsageError(f"{name} is compressed; `traversal rollback {name} --to 0` first.")
    groups = {f"{name}/{label}": documents for label, documents in splitting.parts(store, module, by).items()}
    with store.writer.together():
        for part, documents in groups.items():
            store.modules.move(documents, module, store.sources.ensure_part(module, part))
        if groups:
            store.modules.discard(module, drafts_only=False)
            store.writer.outdate_index()
    parts.folders.tidy()
    return list(groups)
