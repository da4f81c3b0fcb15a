"""Finds the files of `agents/`, `prompts/` and `budgets/`, a user's own before ours."""

import tomllib
from pathlib import Path
from typing import Any

from traversal.errors import UsageError, brief

_PACKAGE = Path(__file__).parent
# A wheel holds the folders inside the package; a checkout has them beside it.
_BUILT_IN = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent


class Bundle:
    """Looks up agent roles, prompts and budgets by name, preferring those in the user's overrides folder."""

    def __init__(self, overrides: Path | None = None) -> None:
        if overrides and not overrides.is_dir():
            raise UsageError(f"The overrides folder {overrides} does not exist; create it or unset it.")
        self._roots = [overrides, _BUILT_IN] if overrides else [_BUILT_IN]

    def files(self, folder: str, suffix: str) -> dict[str, Path]:
        """The files of a folder, by name."""
        return {path.stem: path for root in reversed(self._roots) for path in (root / folder).glob(f"*{suffix}")}

    def find(self, folder: str, name: str, suffix: str) -> Path:
        """The path of the named file. Raises a `UsageError` that lists the choices if there is none."""
        files = self.files(folder, suffix)
        if name not in files:
            raise UsageError(f"There is no {name!r} in {folder}/; choose from {', '.join(sorted(files))}.")
        return files[name]

    def table(self, folder: str, name: str) -> dict[str, Any]:
        """The parsed content of the named TOML file."""
        return read_toml(self.find(folder, name, ".toml"))


def read_toml(path: Path) -> dict[str, Any]:
    """Parses a TOML file, and reports any failure as a `UsageError`."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"{path} is not readable TOML ({brief(error)}); correct it.") from error
