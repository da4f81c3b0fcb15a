"""An agent's role, from `agents/`, and its prompts, from `prompts/`."""

import jinja2
from jinja2.sandbox import SandboxedEnvironment
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError

from traversal.bundled import Bundle
from traversal.errors import UsageError, brief
from traversal.retrieval.walk import Effort


class Role(BaseModel):
    """What one kind of agent may do and hold. docs/settings.md describes the fields."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    prompt: str
    tools: list[str] = []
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
        """The role for a list of `k` hits. A longer one needs more of the search's own candidates ranked."""
        return self.model_copy(update={"seed_pairs": self.seed_pairs * max(5, min(k, 20)) // 5})

    @property
    def effort(self) -> Effort:
        """What its walk may take."""
        return Effort(self.seed_pairs, self.load_pairs)


def role(bundle: Bundle, name: str) -> Role:
    """The role of this name: the user's override, or else the project's."""
    try:
        return Role(**bundle.table("agents", name))
    except ValidationError as error:
        first, path = error.errors()[0], bundle.find("agents", name, ".toml")
        raise UsageError(f"{path}: {first['loc'][0]} is wrong ({first['msg']}); correct it.") from None


class _Undefined(jinja2.StrictUndefined):
    """A template may ask whether there is a value, but may not use one that there is not."""

    def __bool__(self) -> bool:  # type: ignore[override]
        return False


class Prompts:
    """The templates in `prompts/`. Documents and questions are only ever values in a template, never part of one."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle

        def source(name: str) -> str:
            return bundle.find("prompts", name, ".md").read_text(encoding="utf-8-sig")

        self._templates = SandboxedEnvironment(
            loader=jinja2.FunctionLoader(source), undefined=_Undefined, trim_blocks=True
        )

    def has(self, name: str) -> bool:
        """Whether there is a template of this name."""
        return name in self._bundle.files("prompts", ".md")

    def render(self, name: str, /, **values: object) -> str:
        """Fills a template. A variable that it needs and is not given is an error."""
        try:
            return self._templates.get_template(name).render(values).strip()
        except jinja2.TemplateError as error:
            raise UsageError(f"The prompt {name}.md is wrong ({brief(error)}); correct it.") from error
