"""Settings: a config file, then `TRAVERSAL_*` variables, then flags and arguments. Later ones win."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

import platformdirs
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from traversal.bundled import read_toml
from traversal.errors import UsageError

Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Settings(BaseModel):
    """All that can be set once instead of in each call. docs/settings.md describes each."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    store: Path | str = Field(default_factory=lambda: platformdirs.user_data_path("traversal"), repr=False)
    """A folder, or a `postgresql://` address."""
    machine: str | None = None
    models: Path = Field(default_factory=lambda: platformdirs.user_cache_path("traversal") / "models")
    overrides: Path | None = None
    model: str | None = None
    sub_model: str | None = None
    api_base: str | None = None
    sub_api_base: str | None = None
    effort: str | None = None
    navigator: Literal["tools", "guided"] | None = None
    prices: dict[str, tuple[Price, Price]] = {}
    """Dollars for a million input and a million output tokens, by model."""
    budget: str = "default"
    concurrency: int = Field(default=4, ge=1)
    multilingual: bool | None = None
    """None takes the store as it is."""
    embedder: str | None = None
    embedder_api_base: str | None = None
    ranker: str | None = None
    ranker_api_base: str | None = None
    telemetry: bool = False
    telemetry_text: bool = False
    chroma_url: str | None = None
    sync: bool = True
    route: bool = True
    frame: str | None = None
    """Of questions and episodes that name none."""
    timezone: str | None = None

    @field_validator("store")
    @classmethod
    def _folder_or_address(cls, store: Path | str) -> Path | str:
        if not is_address(store):
            return Path(store)
        # SQLAlchemy's form names a driver too.
        address = re.sub(r"^postgres(ql)?(\+\w+)?://", "postgresql://", str(store))
        if not address.startswith("postgresql://"):
            raise ValueError("it is neither a folder nor an address that starts with postgresql://")
        return address


def is_address(store: object) -> bool:
    """Whether a store is named by a URL. A `Path` that was made of one has lost a slash."""
    return bool(re.match(r"[a-z][\w+.-]+:/", str(store), re.I))


def config_path() -> Path:
    """Where the config file is, or would be."""
    named = os.environ.get("TRAVERSAL_CONFIG")
    return Path(named).expanduser() if named else platformdirs.user_config_path("traversal") / "config.toml"


def load(**given: object) -> Settings:
    """The settings in force. `given` are a call's own, of which None means not given."""
    path = config_path()
    values = read_toml(path) if path.exists() or os.environ.get("TRAVERSAL_CONFIG") else {}
    origins = dict.fromkeys(values, str(path))
    for name in Settings.model_fields:
        variable = f"TRAVERSAL_{name.upper()}"
        if value := os.environ.get(variable):
            values[name], origins[name] = value, variable
    values |= {name: value for name, value in given.items() if value is not None}
    try:
        settings = Settings(**values)
    except ValidationError as error:
        name, cause = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]
        cause = cause if name in Settings.model_fields else "there is no such setting"
        raise UsageError(
            f"The setting {name!r} from {origins.get(name, 'the call')} is wrong ({cause}); see docs/settings.md."
        ) from None
    paths = {name: Path(os.path.realpath(v.expanduser())) for name, v in settings if isinstance(v, Path)}
    return settings.model_copy(update=paths)
