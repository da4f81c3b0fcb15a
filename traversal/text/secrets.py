"""Finds passwords and access tokens in any text, and masks them.

A secret is known by its shape, as a token or a private key is, or by its place: it is the value that follows a name
such as `DB_PASSWORD`. Prose about passwords has no such value, and code such as `password = read_password()` has an
expression there.
"""

import functools
import importlib
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from traversal.text import words

MASK = "[masked]"

_SCANNER_PLUGINS = {
    "aws": "AWSKeyDetector",
    "discord": "DiscordBotTokenDetector",
    "github_token": "GitHubTokenDetector",
    "jwt": "JwtTokenDetector",
    "mailchimp": "MailchimpDetector",
    "sendgrid": "SendGridDetector",
    "slack": "SlackDetector",
    "square_oauth": "SquareOAuthDetector",
    "stripe": "StripeDetector",
    "twilio": "TwilioKeyDetector",
}
"""Those of detect-secrets that know a token by its shape. Only their patterns are used, so nothing is verified."""
_MORE_TOKENS = (
    # The prefixes that other issuers publish, before a long run that has a digit or changes its case.
    r"(?:sk-|[sr]k_(?:live|test)_|whsec_|github_pat_|gl(?:pat|rt|dt|ptt|sa)[-_]|hf_|npm_|gsk_|pypi-|do[opr]_v1_|shp[a-z]{2}_"
    r"|xapp-|xox[a-z]-|dckr_pat_|GOCSPX-|AIza|ya29\.|hv[sb]\.|lin_api_|ntn_|sntry[su]_|ATATT|AGE-SECRET-KEY-)"
    r"(?=[\w-]{0,40}(?:[a-z][A-Z]|[A-Za-z]\d+[A-Za-z]))[\w-]{20,}",
    # A Telegram bot's
    r"\d{8,10}:AA[\w-]{33}",
)
_LONG_RUN = re.compile(r"(?<![\w-])[\w-]{18}")
_PRIVATE_KEY = re.compile(r"PRIVATE KEY(?: BLOCK)?-----(.{40,20000}?)(?:-----END|\Z)", re.S)
_KEY_LINE = re.compile(r"(?<!\\)[A-Za-z0-9+/=]{16,}")

_IN_OTHER_LANGUAGES = "kennwort|wachtwoord|contraseña|senha|hasło|lösenord|пароль|密码|パスワード"
_PASSWORD = (
    r"(?:pass(?:w(?:or)?d|phrase|code|wort)s?|(?<![a-z])(?:db|ssh|require)?pass|(?-i:Pass)|pwd?|(?<![a-z])ps[kw]"
    rf"|mot de passe|{_IN_OTHER_LANGUAGES})"
)
_KEY = (
    r"(?:(?:api|access|secret|private|auth|account|app|client|encryption|signing|master|licen[cs]e)[-_. ]?key(?:_base)?"
    r"|secret|(?<!publickey)token|totp|credentials?|(?<![a-z])auth)"
)
_NAME = rf"(?:(?P<password>{_PASSWORD})|{_KEY})(?:[-_]?\d{{1,2}}|[-_](?:prod|production|live|staging|dev|test|value))?"
_VALUE = r"""(?:(?P<quote>\\?["'`])(?P<quoted>[^\n]{1,300}?)(?P=quote)|(?P<bare>[^\s"'`]{1,2000}))"""
_JOINTS = {
    # password = x, "password": x, **Password:** x, password: str = x, ${PASSWORD:-x}, env.PASSWORD || x
    "sign": r"""[\\"'`*_\])]{0,3}(?::? &?\w{3,6}(?= =))?[ \t]*(?::-|[:?]?=>?|[:：](?!:)|\|\||\?\?)(?:\*\*|__)?[ \t]*""",
    # <password>x, name="password" value=x, "name: PASSWORD" above "value: x", a Terraform variable's default
    "field": r"""(?:>|["']?[,;]?\s+["']?(?:value["']?[ \t]*[:=])|" \{[^{}]{0,200}?\bdefault\s*=)[ \t]*""",
    # A YAML block under its key
    "block": r": [|>][-+]?\s+",
    # define("PASSWORD", x), setPassword(x)
    "argument": r"""(?:["'],\s*|\()""",
    # --password x, PASSWORD 'x', "the password for the router is x"
    "phrase": r"(?:(?: (?:for|of|to|on)(?: [\w.@'’-]+){1,6}?)?(?: is| was| to| [-–—]|:))?(?: now)?:?\s+",
}
_AFTER_A_NAME = {kind: re.compile(joint + _VALUE, re.I) for kind, joint in _JOINTS.items()}
_NAMES = re.compile(rf"{_NAME}(?![a-z])", re.I)
_STEMS = f"pass|pw|psk|psw|key|secret|token|totp|credential|auth|{_IN_OTHER_LANGUAGES}".split("|")
"""Every name has one of these. Most texts have none, and that is far quicker to tell."""
_QUOTED_WORD = r"""["']?([^\s"']+)"""
_FIXED_PLACES = [
    re.compile(pattern)
    for pattern in (
        # An address, with or without its scheme
        r"""://[^\s/:@"']{0,100}:([^\s/"'`]{1,200})@[\w\[$%{]""",
        r""":([^\s:/"'`]{1,200})@(?:tcp|unix)\(""",
        r"B(?:earer|asic) ((?=[\w.~+/-]*\d)[\w.~+/-]{16,}=*)",
        r"(?:IDENTIFIED|identified) (?i:with \w+ )?(?i:by) '([^'\n]+)'",
        # An option of a command that takes a password there
        rf"""curl .{{0,200}}?(?<= )(?:-u ?|--user )["']?[^\s:]{{1,100}}:{_QUOTED_WORD}""",
        rf"m(?:ysql|ariadb)\w*(?: .{{0,200}}?)? -p{_QUOTED_WORD}",
        rf"(?:sshpass|login)(?: .{{0,200}}?)? -p {_QUOTED_WORD}",
        rf"redis-cli(?: .{{0,200}}?)? -a {_QUOTED_WORD}",
    )
]
# The argument after the user's name, in a call that signs in.
_SIGNING_IN = re.compile(
    r"(?:[Aa]uth|[Ll]ogin|[Cc]redential|[Cc]onnect|bind)\w{0,20} ?=? ?[(\[](?:[^()\n]{1,300}, ?)?"
    r"""(?:"[\w.@-]*"|'[\w.@-]*'|\w+), ?["']([^\s"']+)["'](?=[)\]]|, ?["'\w]+\))"""
)
_INSERT = re.compile(r"insert\s+into\s+\S+ ?\(([^()]+)\)\s*VALUES((?:'[^']*'|[^';])+)", re.I)
_SQL_PART = re.compile(r"'((?:[^']|'')*)'|[(),]")
_HEADER = re.compile(r"^[\w \t|,;/-]{8,200}$", re.M)
_NEXT_LINE = re.compile(r"\n(.*)")
_CELLS_OF_A_LINE = [re.compile(cell) for cell in (r"[^|]*[^|\s][^|]*", r"\S+(?: \S+)*", r"(?:[^,;]|[,;] )+")]
"""Between bars, between tabs or wider gaps, and between commas."""
_WORDS_OF_A_NAME = 3
_ACCOUNT = re.compile(r"\b(?:user|login|account|host)", re.I)
_CELL = re.compile(rf"{_NAME}(?: \([^()]{{1,30}}\))?: (?P<value>.+?)(?=; [^;:]{{1,200}}: |$)", re.I | re.M)

_PLACEHOLDER = re.compile(
    r"""^(?:[$%@]\(?[A-Z_]+\b\W*$|\$[a-z_]+$|\$\d$|[%:][a-z]$|[<\[{(/~.]|\W*$|(.)\1+$|[A-Z]+(?:_[A-Z\d]+)+$)"""
    r"|[$#%]\{|\$\(|\{\w*\}|\{\{|%\(|<%|://|\]\(|<\w+>|\*{3}|\.{3}|…"
    r"|(?i:xxx|\[masked]|^your[-_ ]|^(?:example|redacted)$)"
)
_EXPRESSION = re.compile(r"[&*!]?[A-Za-z_$]\w*(?:(?:\.|::|->|\?\.)[A-Za-z_]\w*)*(?:[(\[<].*|\.[A-Za-z_]+)")
_PLAIN_WORD = re.compile(r"[^\W\d_]+(?:[-_ ][^\W\d_]+)*")
_PASSPHRASE = re.compile(r"[\w!@#&-]+(?: [\w!@#&-]+){1,7}")
_NO_VALUE = frozenset(
    """true false null none nil yes no on off required optional empty unknown unchanged hidden same str string text
    bytes bool boolean number int any varchar undefined value new await function lambda""".split()  # noqa: SIM905
)
_LINE_END = re.compile(r"[ \t]*(?:$|[;&<|}]|[ \t]#)", re.M)
_SHORTEST, _SHORTEST_RANDOM, _SHORTEST_TOKEN = 4, 8, 16
_RANDOM_CASE = 0.28
"""Random letters have more than this share of capitals, and of small letters. A name in camel case has not."""


class Span(NamedTuple):
    """Where a secret stands."""

    start: int
    end: int


def names_one(text: str) -> bool:
    """Whether a text has any name that a secret may follow."""
    lowered = text.lower()
    return any(stem in lowered for stem in _STEMS) and bool(_NAMES.search(text))


def is_named_as_secret(name: str) -> bool:
    """Whether a field or column with this name holds passwords or keys."""
    return any(found.end() == len(name) for found in _NAMES.finditer(name))


def is_unmistakable(value: str) -> bool:
    """Whether a secret is so unlike a word or a number that it can be known wherever it stands."""
    if len(value) < _SHORTEST_RANDOM or " " in value or not re.search(r"[^\W\d_]", value):
        return False
    is_mixed = min(sum(map(str.isupper, value)), sum(map(str.islower, value))) > len(value) * _RANDOM_CASE
    return (is_mixed and not names_one(value)) or bool(re.search(r"\d|\w[!#$%^&*+?~@]", value))


def find(text: str, known: Collection[str] = ()) -> list[Span]:
    """The secrets in a text, in order. The `known` values count as secrets after any name of one."""
    spans = [*_by_shape(text), *_by_place(text)]
    if names_one(text):
        spans += [*_in_sql_columns(text), *_in_text_columns(text), *_by_name(text, known)]
    distinct: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not distinct or span.start >= distinct[-1].end:
            distinct.append(span)
    return distinct


def in_cells(row: str) -> set[str]:
    """The secrets in a table's row that is written as "User: ada; Password: open sesame"."""
    cells = [(cell[0].partition(": ")[0], cell["value"]) for cell in _CELL.finditer(row)]
    return {value for name, value in cells if is_value_of(name, value, bool(_ACCOUNT.search(row)))}


def is_value_of(name: str, value: str, is_of_an_account: bool = False) -> bool:
    """Whether the whole value of a field with this name is a secret. Away from an account, "pass" means much else."""
    named = next((found for found in _NAMES.finditer(name) if not name[found.end() :].partition(" (")[0]), None)
    return bool(named and _is_secret(value, bool(named["password"]), is_of_an_account or name.lower() != "pass"))


@functools.lru_cache(maxsize=512)
def mask(text: str, known: frozenset[str] = frozenset()) -> str:
    """The text with `MASK` in the place of each secret. Masking it again changes nothing."""
    for start, end in reversed(find(text, known)):
        text = text[:start] + MASK + text[end:]
    return text


@functools.cache
def _tokens() -> re.Pattern[str]:
    patterns = list(_MORE_TOKENS)
    for module, name in _SCANNER_PLUGINS.items():
        plugin = getattr(importlib.import_module(f"detect_secrets.plugins.{module}"), name)
        # Its patterns that take in the surrounding text would mask that too.
        patterns += [pattern.pattern for pattern in plugin.denylist if ".{0," not in pattern.pattern]
    # A token is often longer than the scanner's pattern for it.
    return re.compile(rf"(?<![A-Za-z0-9])(?:{'|'.join(patterns)})[\w-]*")


def _by_shape(text: str) -> Iterator[Span]:
    if _LONG_RUN.search(text):
        yield from (Span(*token.span()) for token in _tokens().finditer(text) if "EXAMPLE" not in token[0])
    for key in _PRIVATE_KEY.finditer(text):
        yield from (Span(*line.span()) for line in _KEY_LINE.finditer(text, *key.span(1)))


def _by_place(text: str) -> Iterator[Span]:
    found = [match for place in _FIXED_PLACES for match in place.finditer(text)]
    found += [match for match in _SIGNING_IN.finditer(text) if is_unmistakable(match[1])]
    for match in found:
        if not (_PLACEHOLDER.search(match[1]) or _NAMES.fullmatch(match[1])):
            yield Span(*match.span(1))


def _in_sql_columns(text: str) -> Iterator[Span]:
    for insert in _INSERT.finditer(text):
        names = [name.strip(' \n`"') for name in insert[1].split(",")]
        depth = column = 0
        for part in _SQL_PART.finditer(text, *insert.span(2)):
            depth += {"(": 1, ")": -1}.get(part[0], 0)
            column = column + (part[0] == "," and depth == 1) if depth else 0
            if part[1] and column < len(names) and is_value_of(names[column], part[1]):
                yield Span(*part.span(1))


def _in_text_columns(text: str) -> Iterator[Span]:
    """Those in a table that is typed as lines of text, under a header that names them."""
    for header in _HEADER.finditer(text):
        for cell in _CELLS_OF_A_LINE:
            names = [name[0].strip() for name in cell.finditer(header[0])]
            columns = [column for column, name in enumerate(names) if is_named_as_secret(name)]
            if len(names) < 2 or not columns or max(len(name.split()) for name in names) > _WORDS_OF_A_NAME:
                continue
            for line in _NEXT_LINE.finditer(text, header.end()):
                cells = list(cell.finditer(text, *line.span(1)))
                if len(cells) != len(names) and re.search(r"\w|^$", line[1]):
                    break
                for column in columns if len(cells) == len(names) else ():
                    value = cells[column][0].strip(' `"')
                    if is_value_of(names[column], value, bool(_ACCOUNT.search(header[0]))):
                        start = text.index(value, cells[column].start())
                        yield Span(start, start + len(value))


def _by_name(text: str, known: Collection[str]) -> Iterator[Span]:
    for name in _NAMES.finditer(text):
        for kind, joint in _AFTER_A_NAME.items():
            if not (found := joint.match(text, name.end())):
                continue
            span = Span(*found.span("quoted")) if found["quote"] else _unquoted(text, *found.span("bare"))
            if text[span.start : span.end] in known or _is_assigned(name, kind, found, span):
                yield span
                break


def _is_assigned(name: re.Match[str], joint: str, found: re.Match[str], span: Span) -> bool:
    """Whether the value that follows a name is its secret. The looser the joint, the more it must look like one."""
    text, is_password = name.string, bool(name["password"])
    value, is_option = text[span.start : span.end], text.endswith("-", 0, name.start())
    # With no sign after it, "pass" is a verb, and "token" is as likely a word of a sentence.
    is_verb = name[0].lower() == "pass" and not text.endswith("_", 0, name.start())
    may_be_prose = is_verb or (not is_password and len(value) < _SHORTEST_TOKEN)
    if joint == "phrase" and may_be_prose and not is_option:
        return False
    if joint == "argument":
        # A list of words may have "password" before another word.
        is_setting = not name[0].islower()
        return bool(found["quote"]) and (is_password or is_setting) and _is_secret(value, is_password, is_setting)
    if found["quote"]:
        return _is_secret(value, is_password, is_literal=True)
    # Alone, it names a password only as a line's key in a file of settings.
    is_other_pass = name[0] == "Pass" or (name[0] == "pass" and text.endswith("; ", 0, name.start()))
    is_alone = joint != "phrase" and not is_other_pass and bool(_LINE_END.match(text, span.end))
    return not (_EXPRESSION.fullmatch(value) or _is_variable(value, found[0])) and _is_secret(
        value, is_password, is_alone
    )


def _unquoted(text: str, start: int, end: int) -> Span:
    """A value without the next field of its connection string or address, a closing tag, or its sentence's stop."""
    value = re.split(r"[;&][A-Za-z][\w ]*=|</|\\n", text[start : end + 30], maxsplit=1)[0][: end - start]
    return Span(start, start + len(value.rstrip(".,;:)]}*\\")))


def _is_variable(value: str, assignment: str) -> bool:
    """Whether a word without quotes is named as variables are."""
    is_a_name = value.isidentifier() and not is_unmistakable(value)
    return is_a_name and ("_" in value or words.split_identifiers(value) != value or assignment.endswith((",", ")")))


def _is_secret(value: str, is_password: bool, is_literal: bool) -> bool:
    """Judges what follows a name. Only a password may be made of plain words, and only if it is all that follows."""
    if len(value) < _SHORTEST or _PLACEHOLDER.search(value):
        return False
    if is_unmistakable(value):
        return True
    if not (is_password and is_literal) or value.lower() in _NO_VALUE:
        return False
    if " " in value and not _PASSPHRASE.fullmatch(value):
        return False
    is_sentence = " " in value and _PLAIN_WORD.fullmatch(value) and not value.islower()
    return not (is_sentence or not words.STOP.isdisjoint(value.lower().split()) or _NAMES.search(value))
