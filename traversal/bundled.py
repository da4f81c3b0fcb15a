"""Finds the files of `agents/`, `prompts/` and `budgets/`, a user's own before ours."""

import tomllib
from pathlib import Path
from typing import Any

from traversal.errors import UsageError, brief

_PACKAGE = Path(__file__).parent
# A wheel holds the folders inside the package; a checkout has them beside it.
_OURS = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent


class Bundle:
    def __init__(self, overrides: Path | None = None) -> None:
        if overrides and not overrides.is_dir():
            raise UsageError(f"The overrides folder {overrides} does not exist; create it or unset it.")
        self._roots = [overrides, _OURS] if overrides else [_OURS]

    def find(self, folder: str, name: str, suffix: str) -> Path:
        files = {p.stem: p for root in reversed(self._roots) for p in (root / folder).glob(f"*{suffix}")}
        if name not in files:
            raise UsageError(f"There is no {name!r} in {folder}/; choose from {', '.join(sorted(files))}.")
        return files[name]

    def table(self, folder: str, name: str) -> dict[str, Any]:
        return read_toml(self.find(folder, name, ".toml"))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"{path} is not readable TOML ({brief(error)}); correct it.") from error
