"""The folder of converted models: each is downloaded and converted once, then used offline."""

import contextlib
import json
import logging
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

import psutil
from filelock import FileLock

from traversal.errors import TraversalError, UsageError, brief

_SMALL_FILES = ("config.json", "tokenizer.json")
_WEIGHTS, _WEIGHTS_INDEX = "model.safetensors", "model.safetensors.index.json"
_CONVERTED_SHARE = 0.6
"""The most that a model takes in int8, on disk and in memory, of what its download does."""
_WORKING_BYTES = 700_000_000
_LARGE_BYTES = 1_500_000_000
_POOLING_CONFIG = "1_Pooling/config.json"
# Stored vectors and fitted weights rest on these exact files. Any other model is taken at its main branch.
_REVISIONS = {
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "cross-encoder/ms-marco-MiniLM-L6-v2": "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    "google/flan-t5-base": "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
    "intfloat/e5-small-v2": "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1": "1427fd652930e4ba29e8149678df786c240d8825",
    "HuggingFaceTB/SmolLM3-3B": "fcdab600285a1a9288ed2b08a38e2499bb9cca79",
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
        size = sum(path.stat().st_size for path in source.glob("model*.safetensors"))
        self._require_room(name, size, is_downloaded=True)
        if size > _LARGE_BYTES:
            self._tell(f"Converting {name}, once, which takes about a minute")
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

    def _require_room(self, name: str, size: int, is_downloaded: bool) -> None:
        """Refuses a model with weights of this size if the disk or the memory is too small for it."""
        converted = size * _CONVERTED_SHARE
        needed, free = converted + (0 if is_downloaded else size), shutil.disk_usage(self.folder).free
        if needed > free:
            raise TraversalError(
                f"{name} needs {_amount(needed)} in {self.folder}, which has {_amount(free)} free; "
                "make room, or name another folder in TRAVERSAL_MODELS."
            )
        require_memory(name, converted)

    def _download(self, name: str, folder: Path) -> Path:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        import huggingface_hub as hub

        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        revision = _REVISIONS.get(name)
        try:
            config = hub.try_to_load_from_cache(name, _SMALL_FILES[0], revision=revision)
            if isinstance(config, str) and _is_whole(Path(config).parent):
                # Hugging Face's own cache has it, which is all there is with HF_HUB_OFFLINE.
                return Path(config).parent
            with contextlib.suppress(hub.errors.EntryNotFoundError):
                hub.hf_hub_download(name, _WEIGHTS_INDEX, revision=revision, local_dir=folder)
            urls = [hub.hf_hub_url(name, file, revision=revision) for file in _weight_files(folder)]
            size = sum(hub.get_hf_file_metadata(url, timeout=30).size or 0 for url in urls)
            self._require_room(name, size, is_downloaded=False)
            self._tell(f"Downloading {name} ({_amount(size)}), once, into {self.folder}")
            for file in (*_SMALL_FILES, *_weight_files(folder)):
                hub.hf_hub_download(name, file, revision=revision, local_dir=folder)
            with contextlib.suppress(hub.errors.EntryNotFoundError):
                hub.hf_hub_download(name, _POOLING_CONFIG, revision=revision, local_dir=folder)
        except TraversalError:
            raise
        except Exception as error:
            raise TraversalError(
                f"Could not download {name} ({brief(error, 120)}); check the name and your connection to "
                f"huggingface.co, or copy the models of another machine into {self.folder}."
            ) from error
        return folder


def require_memory(name: str, size: float) -> None:
    """Refuses to load a large model that would not fit, since the system would end the process without a word."""
    needed, available = size + _WORKING_BYTES, psutil.virtual_memory().available
    if size > _LARGE_BYTES and needed > available:
        raise TraversalError(
            f"{name} needs {_amount(needed)} of memory, and {_amount(available)} is available; "
            "close other programs, or use a smaller model."
        )


def _amount(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _weight_files(folder: Path) -> list[str]:
    """A large model's weights are in several files, which its index names."""
    index = folder / _WEIGHTS_INDEX
    return sorted(set(json.loads(index.read_bytes())["weight_map"].values())) if index.exists() else [_WEIGHTS]


def _is_whole(folder: Path) -> bool:
    return all((folder / file).exists() for file in (*_SMALL_FILES, *_weight_files(folder)))


def _pooling(source: Path) -> str:
    path = source / _POOLING_CONFIG
    config = json.loads(path.read_bytes()) if path.exists() else {}
    return "cls" if config.get("pooling_mode_cls_token") or config.get("pooling_mode") == "cls" else "mean"
