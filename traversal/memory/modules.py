"""Changes to modules and to the store as a whole: creating, dropping, policies, export, import and reindexing."""

from contextlib import closing
from pathlib import Path

from pydantic import ValidationError

from traversal.consolidation.policy import Policy, policy_of
from traversal.documents import Module
from traversal.errors import UsageError
from traversal.ingest import Report
from traversal.ingest.folders import check_name
from traversal.ingest.removal import Remover
from traversal.memory import adding
from traversal.models import local
from traversal.private_files import open_private
from traversal.results import Done, ModuleStatus, VersionStatus
from traversal.runner.services import Services
from traversal.store import Store, transfer
from traversal.store.indexes.vectors import reembed
from traversal.store.transfer import TenantRows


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
        adding.stop_keeping_secrets(services, module.family)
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


def _whole(services: Services, embedded: int = 0) -> Report:
    sources = services.store.sources
    modules = [module for module in sources.modules() if sources.is_writable(module.id)]
    services.store.vectors.refresh(modules)
    return services.folders.count(Report(modules=[module.name for module in modules], embedded=embedded))


def export(services: Services, path: Path) -> Report:
    """Writes the store, or a tenant's own part of it, to a new file, which appears only once it is whole."""
    tenant = _tenant_rows(services) if services.owner else None
    if path.exists():
        raise UsageError(f"{path} exists already; name a new file.")
    draft = path.with_name(f".{path.name}.part")
    try:
        with open_private(draft, "w") as file, closing(transfer.export(services.store.database, tenant)) as lines:
            file.writelines(f"{line}\n" for line in lines)
        draft.replace(path)
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise UsageError(f"Cannot write {path} ({error.strerror}); name another place.") from error
    finally:
        if draft.exists():
            draft.unlink()
    return _whole(services)


def _tenant_rows(services: Services) -> TenantRows:
    sources = services.store.sources
    services.own_module()
    modules = [module for module in sources.modules() if sources.is_writable(module.id)]
    ids = [module.id for module in modules]
    if parts := [module.name for module in modules if module.family not in ids]:
        raise UsageError(f"{parts[0]} is a part of a split module; export the whole.")
    return TenantRows(services.store.database, ids, services.owner)


def restore(services: Services, path: Path) -> Report:
    """Fills an empty store from an export."""
    services.refuse_if_scoped("import")
    if not path.is_file():
        raise UsageError(f"{path} is not a file; check the path.")
    with path.open("rb") as file:
        transfer.restore(services.store.database, file, str(path), services.store.sources.machine)
    return _whole(services)


def reindex(services: Services, given: object, multilingual: bool | None) -> Report:
    """Rebuilds the vector index. With another embedder than the store's, it embeds every passage again."""
    services.refuse_if_scoped("reindex")
    if multilingual is None:
        return _whole(services, _switch_embedder(services, given))
    if not isinstance(multilingual, bool):
        raise UsageError(f"multilingual is {multilingual!r}; give True or False.")
    if services.settings.multilingual not in (None, multilingual):
        raise UsageError("The setting `multilingual` says otherwise, and would refuse the store; remove it first.")
    # An embedder that the user chose stays, since it may well know many languages.
    is_default = services.store.writer.embedder() in (None, local.default_embedder(not multilingual))
    if given is None and is_default and not services.embedder_name:
        given = local.default_embedder(multilingual)
    embedded = _switch_embedder(services, given)
    services.store.writer.set_multilingual(multilingual)
    return _whole(services, embedded)


def _switch_embedder(services: Services, given: object) -> int:
    """Returns how many passages got a new vector."""
    store, modules = services.store, services.store.sources.modules()
    is_named, given = given is not None, services.embedder_name if given is None else given
    embedder = None if given is None else services.embedder_named(given, (module.id for module in modules))
    # Naming the store's own embedder renews plain vectors.
    is_renewal = is_named and embedder and store.writer.has_plain_vectors(embedder.name)
    if not embedder or (embedder.name == store.writer.embedder() and not is_renewal):
        store.writer.outdate_index()
        return 0
    name = embedder.name
    embedder.prepare()
    total, done = sum(store.sources.sizes(module.id)[1] for module in modules), 0

    def embed(texts: list[str], asked: bool) -> list[bytes]:
        nonlocal done
        services.progress(name, done / max(total, 1))
        done += len(texts)
        return [row.tobytes() for row in embedder.embed(texts, asked)]

    embedded = reembed(store.database, name, embed)
    if services.embedder_name:
        services.embedder_name = name
    return embedded
