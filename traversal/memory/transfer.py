"""Changes to a store as a whole: export, import, and a switch of embedder."""

from contextlib import closing
from pathlib import Path

from traversal.errors import UsageError
from traversal.ingest.report import Report
from traversal.models import local
from traversal.private_files import open_private
from traversal.runner.services import Services
from traversal.store import transfer
from traversal.store.reembedding import reembed
from traversal.store.transfer import TenantRows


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
