"""An agent's role, from `agents/`, and its prompts, from `prompts/`."""

from typing import Literal

import jinja2
from jinja2.sandbox import SandboxedEnvironment
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError

from traversal.bundled import Bundle
from traversal.errors import UsageError, brief


class Role(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    prompt: str
    tools: list[Literal["search", "load", "rank", "note", "unload", "delegate", "query", "answer"]] = []
    model: str | None = None
    """Replaces the run's chat model for this role. It never turns a local run into a chat run."""
    context_tokens: int = Field(ge=2000)
    output_tokens: int = Field(ge=1)
    workspace_words: int = Field(default=2400, ge=200)
    reply_seconds: float = Field(gt=0)
    seed_pairs: NonNegativeInt = 0
    load_pairs: list[NonNegativeInt] = Field(default=[0], min_length=1)
    """The walk loads as many passages as this is long, and ranks so many neighbours of each."""

    def for_hits(self, k: int) -> "Role":
        """A longer list of hits needs more of the search's own candidates ranked."""
        return self.model_copy(update={"seed_pairs": self.seed_pairs * max(5, min(k, 20)) // 5})

    def pairs(self, loaded: int) -> int:
        return self.load_pairs[min(loaded, len(self.load_pairs) - 1)]


def role(bundle: Bundle, name: str) -> Role:
    try:
        return Role(**bundle.table("agents", name))
    except ValidationError as error:
        first, path = error.errors()[0], bundle.find("agents", name, ".toml")
        raise UsageError(f"{path}: {first['loc'][0]} is wrong ({first['msg']}); correct it.") from None


class Prompts:
    """Documents and questions are only ever values in a template, never part of one."""

    def __init__(self, bundle: Bundle) -> None:
        def source(name: str) -> str:
            return bundle.find("prompts", name, ".md").read_text(encoding="utf-8-sig")

        self._templates = SandboxedEnvironment(
            loader=jinja2.FunctionLoader(source), undefined=jinja2.StrictUndefined, trim_blocks=True
        )

    def render(self, name: str, /, **values: object) -> str:
        try:
            return self._templates.get_template(name).render(values).strip()
        except jinja2.TemplateError as error:
            raise UsageError(f"The prompt {name}.md is wrong ({brief(error)}); correct it.") from error
