"""How an embedder is told a question from a passage. Many are trained on a mark before the text, or take a type."""

import re
from collections.abc import Sequence

_E5 = r"\be5\b"
_SEARCH_INSTRUCTION = "Represent this sentence for searching relevant passages: "
# By a pattern of the model's name: the mark of a question, and that of a passage.
_MARKS = {
    _E5: ("query: ", "passage: "),
    r"\bbge-\w+-en\b|mxbai-embed|arctic-embed(?!.*2)": (_SEARCH_INSTRUCTION, ""),
    r"arctic-embed": ("query: ", ""),
    r"nomic-embed": ("search_query: ", "search_document: "),
}
# By provider: the argument, its value for a question, and its value for a passage.
_INPUT_TYPES = {
    "cohere": ("input_type", "search_query", "search_document"),
    "voyage": ("input_type", "query", "document"),
    "nvidia_nim": ("input_type", "query", "passage"),
    "jina_ai": ("task", "retrieval.query", "retrieval.passage"),
    "gemini": ("task_type", "RETRIEVAL_QUERY", "RETRIEVAL_DOCUMENT"),
    "vertex_ai": ("task_type", "RETRIEVAL_QUERY", "RETRIEVAL_DOCUMENT"),
}


def _matches(pattern: str, model: str) -> bool:
    return bool(re.search(pattern, re.split(r"[/\\]", model)[-1], re.I))


def is_e5(model: str) -> bool:
    """Whether a model is of the E5 family, whose vectors also need centring."""
    return _matches(_E5, model)


def marked(model: str, texts: Sequence[str], asked: bool) -> list[str]:
    """The texts, each with the mark that the model expects of a question (`asked`) or a passage."""
    of_question, of_passage = next((marks for pattern, marks in _MARKS.items() if _matches(pattern, model)), ("", ""))
    return [(of_question if asked else of_passage) + text for text in texts]


def input_type(provider: str, model: str, asked: bool) -> dict[str, str]:
    """The argument by which a provider is told the same, if it takes one."""
    if provider == "bedrock" and "cohere." in model:
        provider = "cohere"
    if provider not in _INPUT_TYPES:
        return {}
    argument, of_question, of_passage = _INPUT_TYPES[provider]
    return {argument: of_question if asked else of_passage}
