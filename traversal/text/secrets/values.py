"""The names that secrets are given, and which of the values under such a name are secrets."""

import re
from typing import NamedTuple

from traversal.text import words

MASK = "[masked]"

_IN_OTHER_LANGUAGES = "kennwort|wachtwoord|contraseña|senha|hasło|lösenord|пароль|密码|パスワード"
_PASSWORD = (
    r"(?:pass(?:w(?:or)?d|phrase|code|wort)s?|(?<![a-z])(?:db|ssh|require)?pass|(?-i:Pass)|pwd?|(?<![a-z])ps[kw]"
    rf"|mot de passe|{_IN_OTHER_LANGUAGES})"
)
_KEY = (
    r"(?:(?:api|access|secret|private|auth|account|app|client|encryption|signing|master|licen[cs]e)[-_. ]?key(?:_base)?"
    r"|(?-i:(?<=[A-Z]_)KEY)|secret|(?<!publickey)token|totp|credentials?|(?<![a-z])(?-i:auth))"
)
NAME = rf"(?:(?P<password>{_PASSWORD})|{_KEY})(?:[-_]?\d{{1,2}}|[-_](?:prod|production|live|staging|dev|test|value))?"
NAMES = re.compile(rf"{NAME}(?![a-z])", re.I)
_STEMS = f"pass|pw|psk|psw|key|secret|token|totp|credential|auth|{_IN_OTHER_LANGUAGES}".split("|")
"""Every name has one of these. Most texts have none, and that is far quicker to tell."""

_PLACEHOLDER = re.compile(
    # All of it is a variable, a hint in brackets, a path, or filler.
    r"^(?:[$%@]\(?[A-Z_]+\W*|\$[a-z_]+|\$\d|[A-Z]+(?:_[A-Z\d]+)+|[<\[{(][\w .:-]*[>\]})]?(?<![A-Z\d])|<.*>"
    r"|[~.]{0,2}(?:/[\w.-]{1,24})+/?|\W*|(.)\1+|(?i:your[-_ ].*|example|redacted))$"
    # A part of it is filled in later, or has been left out.
    r"|[$#%]\{\w|\$\(\w|\{\w*\}|\{\{ ?[\w.]|%\(\w+\)|<%=|://|\]\(\w+[:./]|<\w+>|\*{3}|\.{3}|…|(?i:x{4}|\[masked)"
)
_PLAIN_WORD = re.compile(r"[^\W\d_]+(?:[-_ ][^\W\d_]+)*")
_PASSPHRASE = re.compile(r"[\w!@#$%&*+?-]+(?:,? [\w!@#$%&*+?-]+){1,7}")
_NO_VALUE = frozenset(
    """true false null none nil yes no on off required optional empty unknown unchanged hidden same str string text
    bytes bool boolean number int any varchar undefined value new await function lambda""".split()  # noqa: SIM905
)
_SHORTEST, _SHORTEST_RANDOM = 4, 8
_RANDOM_CASE = 0.28
"""Random letters have more than this share of capitals, and of small letters. A name in camel case has not."""


class Span(NamedTuple):
    """Where a secret stands."""

    start: int
    end: int


def names_one(text: str) -> bool:
    """Whether a text has any name that a secret may follow."""
    lowered = text.lower()
    return any(stem in lowered for stem in _STEMS) and bool(NAMES.search(text))


def is_named_as_secret(name: str) -> bool:
    """Whether a field or column with this name holds passwords or keys."""
    return any(found.end() == len(name) for found in NAMES.finditer(name))


def is_unmistakable(value: str) -> bool:
    """Whether a secret is so unlike a word or a number that it can be known wherever it stands."""
    if len(value) < _SHORTEST_RANDOM or " " in value or not re.search(r"[^\W\d_]", value):
        return False
    is_mixed = min(sum(map(str.isupper, value)), sum(map(str.islower, value))) > len(value) * _RANDOM_CASE
    return (is_mixed and not names_one(value)) or bool(re.search(r"\d|\w[!#$%^&*+?~@]", value))


def is_placeholder(value: str) -> bool:
    """Whether a value only stands in for a secret that is kept elsewhere."""
    return bool(_PLACEHOLDER.search(value))


def is_value_of(name: str, value: str, is_of_an_account: bool = False) -> bool:
    """Whether the whole value of a field with this name is a secret. Away from an account, "pass" means much else."""
    named = next((found for found in NAMES.finditer(name) if not name[found.end() :].partition(" (")[0]), None)
    return bool(named and is_secret(value, may_be_a_word(named), is_of_an_account or name.lower() != "pass"))


def may_be_a_word(name: re.Match[str]) -> bool:
    """Whether people choose the values under a name of `NAMES`. A token's or a key's are random."""
    return bool(name["password"]) or name[0] in ("secret", "SECRET")


def is_secret(value: str, may_be_a_word: bool, is_literal: bool) -> bool:
    """Judges what follows a name. Plain words count only if they are surely all of its value."""
    if len(value) < _SHORTEST or is_placeholder(value):
        return False
    if is_unmistakable(value):
        return True
    if not (may_be_a_word and is_literal) or value.lower() in _NO_VALUE:
        return False
    if " " in value and not _PASSPHRASE.fullmatch(value):
        return False
    is_sentence = " " in value and _PLAIN_WORD.fullmatch(value) and not (value.islower() or value.istitle())
    return not (is_sentence or not words.STOP.isdisjoint(value.lower().split()) or NAMES.search(value))
