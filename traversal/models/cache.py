"""The folder of converted models: each is downloaded and converted once, then used offline."""

import logging
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from traversal.errors import TraversalError, UsageError, brief

_FILES = ("config.json", "tokenizer.json", "model.safetensors")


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

    def _prepare(self, name: str, ready: Path) -> None:
        from traversal.models.convert import convert

        download, converted = Path(f"{ready}.download"), Path(f"{ready}.converting")
        source = Path(name) if Path(name).is_absolute() else self._download(name, download)
        shutil.rmtree(converted, ignore_errors=True)
        converted.mkdir()
        try:
            convert(source, converted)
            shutil.copy(source / "tokenizer.json", converted)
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
        try:
            size = hub.get_hf_file_metadata(hub.hf_hub_url(name, _FILES[-1]), timeout=30).size or 0
            self._tell(f"Downloading {name} ({size / 1e6:.0f} MB), once, into {self.folder}")
            for file in _FILES:
                hub.hf_hub_download(name, file, local_dir=folder)
        except Exception as error:
            raise TraversalError(
                f"Could not download {name} ({brief(error, 120)}); check the name and your connection to "
                f"huggingface.co, or copy the models of another machine into {self.folder}."
            ) from error
        return folder
