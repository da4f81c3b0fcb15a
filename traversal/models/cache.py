"""The folder of converted models: each is downloaded and converted once, then used offline."""

import contextlib
import json
import logging
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from traversal.errors import TraversalError, UsageError, brief

_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_POOLING_CONFIG = "1_Pooling/config.json"
# Stored vectors and fitted weights rest on these exact files. Any other model is taken at its main branch.
_REVISIONS = {
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "cross-encoder/ms-marco-MiniLM-L6-v2": "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    "google/flan-t5-base": "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
    "intfloat/e5-small-v2": "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}


class ModelCache:
    """Finds a local model by its name. `tell` hears of each download before it starts."""

    def __init__(self, folder: Path, tell: Callable[[str], None]) -> None:
        self.folder, self._tell = folder, tell

    def _place(self, name: str) -> Path:
        return self.folder / re.sub(r"[^\w.-]+", "--", name)

    def has(self, name: str) -> bool:
        """Whether the model is ready, so that using it needs no network."""
        return self._place(name).is_dir()

    def get(self, name: str) -> Path:
        """The converted form of a Hugging Face model, or of a local folder with the same files."""
        ready = self._place(name)
        if not ready.is_dir():
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{ready}.lock"):
                if not ready.is_dir():
                    self._prepare(name, ready)
        return ready

    def pooling(self, name: str) -> str:
        """How an embedder makes one vector of its tokens' vectors: `cls` takes the first, and `mean` their mean."""
        path = self.get(name) / "pooling.txt"
        if path.exists():
            return path.read_text(encoding="utf-8")
        # Format 1 converted models without their pooling config. These are the well-known families that take `cls`.
        return "cls" if re.search(r"\bbge\b|mxbai-embed|arctic-embed", Path(name).name, re.I) else "mean"

    def _prepare(self, name: str, ready: Path) -> None:
        from traversal.models.convert import convert

        download, converted = Path(f"{ready}.download"), Path(f"{ready}.converting")
        source = Path(name) if Path(name).is_absolute() else self._download(name, download)
        shutil.rmtree(converted, ignore_errors=True)
        converted.mkdir()
        try:
            convert(source, converted)
            shutil.copy(source / "tokenizer.json", converted)
            (converted / "pooling.txt").write_text(_pooling(source), encoding="utf-8")
        except Exception as error:
            raise UsageError(f"The model {name} cannot be used ({brief(error)}); name another.") from error
        finally:
            shutil.rmtree(download, ignore_errors=True)
        # The rename is what marks a model as ready, so an interrupted conversion is never loaded.
        converted.rename(ready)

    def _download(self, name: str, folder: Path) -> Path:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        import huggingface_hub as hub

        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        revision = _REVISIONS.get(name)
        try:
            cached = [hub.try_to_load_from_cache(name, file, revision=revision) for file in _FILES]
            if all(isinstance(path, str) for path in cached):
                # Hugging Face's own cache has it, which is all there is with HF_HUB_OFFLINE.
                return Path(str(cached[0])).parent
            size = hub.get_hf_file_metadata(hub.hf_hub_url(name, _FILES[-1], revision=revision), timeout=30).size or 0
            self._tell(f"Downloading {name} ({size / 1e6:.0f} MB), once, into {self.folder}")
            for file in _FILES:
                hub.hf_hub_download(name, file, revision=revision, local_dir=folder)
            with contextlib.suppress(hub.errors.EntryNotFoundError):
                hub.hf_hub_download(name, _POOLING_CONFIG, revision=revision, local_dir=folder)
        except Exception as error:
            raise TraversalError(
                f"Could not download {name} ({brief(error, 120)}); check the name and your connection to "
                f"huggingface.co, or copy the models of another machine into {self.folder}."
            ) from error
        return folder


def _pooling(source: Path) -> str:
    path = source / _POOLING_CONFIG
    config = json.loads(path.read_bytes()) if path.exists() else {}
    return "cls" if config.get("pooling_mode_cls_token") or config.get("pooling_mode") == "cls" else "mean"
