"""The secrets that follow their names, in code, settings and prose. The looser the joint, the more proof it takes."""

import re
from collections.abc import Collection, Iterator

from traversal.text import words
from traversal.text.secrets.values import NAMES, Span, is_secret, is_unmistakable, may_be_a_word

_VALUE = r"""(?:(?P<quote>\\?["'`])(?P<quoted>[^\n]{1,300}?)(?P=quote)|(?P<bare>[^\s"'`]{1,2000}))"""
_JOINTS = {
    # password = x, "password": x, **Password:** x, password: str = x, ${PASSWORD:-x}, env.PASSWORD || x
    "sign": r"""(?: \([\w ]{1,30}\))?"""
    r"""[\\"'`*_\])]{0,3}(?::? &?\w{3,6}(?= =))?[ \t]*(?::-|[:?]?=>?|[:：](?!:)|\|\||\?\?)(?:\*\*|__)?[ \t]*""",
    # PASSWORD_ADMIN=x
    "qualified": r"""_\w{1,20}["']?[ \t]*[:=][ \t]*""",
    # <password>x, name="password" value=x, "name: PASSWORD" above "value: x", a Terraform variable's default
    "field": r"""(?:>|["']?[,;]?\s+["']?(?:value["']?[ \t]*[:=])|" \{[^{}]{0,200}?\bdefault\s*=)[ \t]*""",
    # A YAML block under its key
    "block": r": [|>][-+]?\s+",
    # define("PASSWORD", x), setPassword(x)
    "argument": r"""(?:["'],\s*|\()""",
    # --password x, PASSWORD 'x', "the password for the router is x"
    "phrase": r"(?:(?: (?:for|of|to|on)(?: [\w.@'’-]+){1,6}?)?(?: ist?| was| to| [-–—]|:))?(?: now)?:?\s+",
}
_AFTER_A_NAME = {kind: re.compile(joint + _VALUE, re.I) for kind, joint in _JOINTS.items()}
_EXPRESSION = re.compile(
    r"[&*!]?[A-Za-z_$]\w*(?:(?:\.|::|->|\?\.)[A-Za-z_]\w*)*(?:[(\[<][\w.=*,()\[\]<>]*|[(\[].*[)\]]|\.[A-Za-z_]+)"
)
_CAPITALISED_WORDS = re.compile(r"[A-Z][a-z]+(?:\.[A-Z][a-z]+)+")
_FIELD_END = re.compile(r"[ \t]*(?:$|[;&<|}]|[ \t]#)", re.M)
_NEXT_FIELD = re.compile(r"[;&][A-Za-z][\w ]*=|</|\\n")
_SETTING = re.compile(r"[ \t-]*(?:export )?[\w.-]+[ \t]*[:=][ \t]*(?![\[({]+[\"'])(\S+?)[,;]?[ \t]*$", re.M)
"""A line that is a key and one value."""
_SENTENCE_END = re.compile(r"[.!]?(?:\s*$|(?<=[.!])\s)", re.M)
# A noun or a number, since "the password is required" ends in an adjective.
_NOUN = re.compile(r"\d{4,}|[^\W\d_]{7,}(?<!ed|en|al|id|wn|ry|ly)(?<!ing|ble|ive|ent|ant|ous|ure|ect|ate|ess|lex|ial)")
_MAIL_OR_VERSION = re.compile(r"[\w.+-]+@[a-z-]+(?:\.[a-z]+)+|[A-Za-z]*\d+(?:\.\d+)+")
_SHORTEST_TOKEN = 16


def after_names(text: str, known: Collection[str]) -> Iterator[Span]:
    """The secrets that follow a name. The `known` values count as such, whatever they look like."""
    for name in NAMES.finditer(text):
        for joint, pattern in _AFTER_A_NAME.items():
            if not (found := pattern.match(text, name.end())):
                continue
            span = Span(*found.span("quoted")) if found["quote"] else _unquoted(text, *found.span("bare"))
            if text[span.start : span.end] in known or _is_assigned(name, joint, found, span):
                yield span
                break


def _unquoted(text: str, start: int, end: int) -> Span:
    """A value without the next field of its connection string or address, a closing tag, or its sentence's stop."""
    value = _NEXT_FIELD.split(text[start : end + 30], maxsplit=1)[0][: end - start]
    setting = _SETTING.match(text, text.rfind("\n", 0, start) + 1) if start - text.rfind("\n", 0, start) < 200 else None
    if setting and setting.start(1) == start and not _NEXT_FIELD.search(setting[1]) and is_unmistakable(setting[1]):
        return Span(*setting.span(1))
    return Span(start, start + len(value.rstrip(".,;:)]}*\\")))


def _is_assigned(name: re.Match[str], joint: str, found: re.Match[str], span: Span) -> bool:
    text, value = name.string, name.string[span.start : span.end]
    if name[0] == "KEY":
        # Many keys are no secrets.
        return joint == "sign" and len(value) >= _SHORTEST_TOKEN and value.isalnum() and is_unmistakable(value)
    if not found["quote"] and (joint == "argument" or _is_code(value, found[0]) or _MAIL_OR_VERSION.fullmatch(value)):
        return False
    if joint == "qualified":
        return bool(name["password"]) and value.lower() != value != value.upper() and is_secret(value, False, False)
    if joint == "argument":
        # A list of words may have "password" before another word.
        is_setting = not name[0].islower()
        return bool(name["password"] or is_setting) and is_secret(value, may_be_a_word(name), is_setting)
    before = text[max(0, name.start() - 2) : name.start()]
    if joint == "phrase":
        return (
            is_secret(value, may_be_a_word(name), bool(found["quote"]))
            if before == "--"
            else _is_told(name, found, span)
        )
    # As a word of a sentence, or with a capital, "pass" and "secret" mostly mean something else.
    is_prose = (name[0].istitle() and not before[-1:].isalpha()) or re.fullmatch(r"[\w;] ", before)
    is_plain_name = name[0].lower() in ("pass", "secret") and is_prose
    is_of_a_shell = before == "--" or (name[0].isupper() and found[0].startswith(f"={value}"))
    is_whole = is_of_a_shell or bool(found["quote"] or _FIELD_END.match(text, span.end))
    if not (name["password"] or is_whole or len(value) >= _SHORTEST_TOKEN):
        return False
    return is_secret(value, may_be_a_word(name), is_whole and not is_plain_name)


def _is_told(name: re.Match[str], found: re.Match[str], span: Span) -> bool:
    """With no sign after it, "pass" is a verb, and "token" is as likely a word of a sentence."""
    text, value = name.string, name.string[span.start : span.end]
    is_verb = name[0].lower() == "pass" and not text.endswith("_", 0, name.start())
    if is_verb or not (name["password"] or len(value) >= _SHORTEST_TOKEN):
        return False
    is_predicate = found[0].removesuffix(found["bare"] or "").split()[-1:] == ["is"] and _NOUN.fullmatch(value)
    is_literal = found["quote"] or (is_predicate and _SENTENCE_END.match(text, span.end))
    return is_secret(value, bool(name["password"]), bool(is_literal))


def _is_code(value: str, assignment: str) -> bool:
    """Whether what has no quotes is an expression, or is named as variables are."""
    if " = " in assignment and value.startswith(("[", "(", "{")):
        return True
    if _EXPRESSION.fullmatch(value):
        return " =" in assignment or not _CAPITALISED_WORDS.fullmatch(value)
    is_a_name = value.isidentifier() and not is_unmistakable(value)
    return is_a_name and ("_" in value or words.split_identifiers(value) != value or assignment.endswith((",", ")")))
