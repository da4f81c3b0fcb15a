"""What `add` costs beyond its embedding, how that scales, and an idle sync: `python benchmarks/adding.py`."""

import resource
import shutil
import time
from unittest import mock

import sets

from traversal import Memory
from traversal.models import local
from traversal.models.local import LocalEmbedder


def add(store, documents):
    """Seconds in all, and in the embedder."""
    real, embedding = LocalEmbedder.embed, []

    def timed(self, *arguments):
        start, vectors = time.perf_counter(), real(self, *arguments)
        embedding.append(time.perf_counter() - start)
        return vectors

    with Memory(store) as memory, mock.patch.object(LocalEmbedder, "embed", timed):
        return sets.seconds(memory.add, documents), sum(embedding), memory.modules()[0].passages


with sets.scratch() as folder:
    # Copies of a folder under other titles, so that no vector can be reused.
    for copy in range(11):
        target = folder / ("small" if copy == 0 else "large") / str(copy)
        shutil.copytree(sets.documents("logseq-docs"), target, copy_function=shutil.copyfile)
        for path in target.rglob("*.md"):
            path.rename(path.with_name(f"{copy} {path.name}")).write_text(
                (sets.documents("logseq-docs") / path.relative_to(target))
                .read_text()
                .replace("title:: ", f"title:: {copy} ")
            )
    time.sleep(2)
    results = [add(folder / f"{name}-store", folder / name) for name in ("small", "large")]
    for whole, embedding, passages in results:
        print(f"{passages:,} passages: add {whole:.1f} s, {whole / embedding:.2f}× its embedding")
    local._loaded.clear()
    with Memory(folder / "large-store") as memory:
        idle = sets.seconds(memory.sync)
        loaded = memory._services.embedder(())._embedder.is_loaded
    print(
        f"ten times the input: {results[1][0] / results[0][0]:.1f}×; peak "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"
    )
    print(f"unchanged sync {idle:.2f} s, {idle / results[1][0]:.1%} of the add; model loaded: {loaded}")
