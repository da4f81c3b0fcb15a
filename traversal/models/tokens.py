"""Counting tokens with no tokenizer, since every provider has another."""

import json
import re

_WORD = re.compile(r"[A-Za-z][a-z]*")


def estimate(value: object) -> int:
    """Tokens, counted high: one for every four letters of a word or fewer, and one for each other byte."""
    text = json.dumps(value, ensure_ascii=False)
    word_lengths = [len(word) for word in _WORD.findall(text)]
    other_bytes = len(text.encode(errors="replace")) - sum(word_lengths) - text.count(" ")
    return sum((length + 3) // 4 for length in word_lengths) + other_bytes


def typical(characters: int) -> int:
    """About how many tokens English prose of this length has. It is for showing sizes, never for a reservation."""
    return (characters + 3) // 4
