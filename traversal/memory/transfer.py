"""Changes to a store as a whole: export, import, and a switch of embedder."""

from pathlib import Path

from traversal.errors import UsageError
from traversal.ingest.report import Report
from traversal.runner.services import Services
from traversal.store import transfer
from traversal.store.reembedding import reembed


def _whole(services: Services, embedded: int = 0) -> Report:
    modules = services.store.sources.modules()
    services.store.vectors.refresh(modules)
    return services.folders.count(Report(modules=[module.name for module in modules], embedded=embedded))


def export(services: Services, path: Path) -> Report:
    """Writes the store to a new file, which appears only once it is whole."""
    services.refuse_if_scoped("export")
    if path.exists():
        raise UsageError(f"{path} exists already; name a new file.")
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(f"{line}\n" for line in transfer.export(services.store.database))
        draft.replace(path)
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise UsageError(f"Cannot write {path} ({error.strerror}); name another place.") from error
    finally:
        if draft.exists():
            draft.unlink()
    return _whole(services)


def restore(services: Services, path: Path) -> Report:
    """Fills an empty store from an export."""
    services.refuse_if_scoped("import")
    if not path.is_file():
        raise UsageError(f"{path} is not a file; check the path.")
    with path.open("rb") as file:
        transfer.restore(services.store.database, file, str(path))
    return _whole(services)


def reindex(services: Services, given: object) -> Report:
    """Rebuilds the vector index. With another embedder than the store's, it embeds every passage again."""
    services.refuse_if_scoped("reindex")
    store, given = services.store, services.embedder_name if given is None else given
    name = given if isinstance(given, str | None) else services.open_embedder(given).name
    if not name or name == store.writer.embedder():
        store.writer.outdate_index()
        return _whole(services)
    embedder, modules = services.open_embedder(name), store.sources.modules()
    if embedder.hosted:
        services.folders.refuse_local_only([module.id for module in modules], name)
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
    return _whole(services, embedded)
