"""Numbers with their nouns."""


def counted(number: int, noun: str) -> str:
    """Writes a number with its noun, as in "1 step" or "1,200 tokens"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
