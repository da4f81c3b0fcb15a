"""The English words for numbers. Every part that reads them takes this one list."""

_IN_ORDER = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen twenty"""

NUMBER_WORDS = {word: value for value, word in enumerate(_IN_ORDER.split())}
NUMBER_WORD_PATTERN = "|".join(sorted(NUMBER_WORDS, key=len, reverse=True))
"""For a regular expression. The longest come first, so that "seventeen" is not read as "seven"."""
