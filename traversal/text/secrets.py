"""Finds passwords and access tokens in any text, and masks them.

A secret is known by its shape, as a token or a private key is, or by its place: it is the value that follows a name
such as `DB_PASSWORD`, or stands in a column of that name. Prose about passwords has no such value, and code such as
`password = read_password()` has an expression there.
"""

import functools
import importlib
import re
from collections.abc import Collection, Iterator

from traversal.text import words
from traversal.text.words import Span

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
        rf"""curl [^&;|\n]{{0,200}}?(?<= )(?:-u ?|--user )["']?[^\s:]{{1,100}}:{_QUOTED_WORD}""",
        rf"m(?:ysql|ariadb)\w*(?: [^&;|\n]{{0,200}}?)? -p{_QUOTED_WORD}",
        rf"(?:sshpass|login)(?: [^&;|\n]{{0,200}}?)? -p {_QUOTED_WORD}",
        rf"redis-cli(?: [^&;|\n]{{0,200}}?)? -a {_QUOTED_WORD}",
    )
]
# The argument after the user's name, in a call that signs in.
_SIGNING_IN = re.compile(
    r"(?:[Aa]uth|[Ll]ogin|[Cc]redential|[Cc]onnect|bind)\w{0,20} ?=? ?[(\[](?:[^()\n]{1,300}, ?)?"
    r"""(?:"[\w.@-]*"|'[\w.@-]*'|\w+), ?["']([^\s"']+)["'](?=[)\]]|, ?["'\w]+\))"""
)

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

_INSERT = re.compile(r"insert\s+into\s+\S+ ?\(([^()]+)\)\s*VALUES((?:'[^']*'|[^';])+)", re.I)
_SQL_PART = re.compile(r"'((?:[^']|'')*)'|[(),]")
_HEADER = re.compile(r"^[\w \t|,;/-]{8,200}$", re.M)
_NEXT_LINE = re.compile(r"\n(.*)")
_CELLS_OF_A_LINE = [re.compile(cell) for cell in (r"[^|]*[^|\s][^|]*", r"\S+(?: \S+)*", r"(?:[^,;]|[,;] )+")]
"""Between bars, between tabs or wider gaps, and between commas."""
_WORDS_OF_A_NAME = 3
_ACCOUNT = re.compile(r"\b(?:user|login|account|host)", re.I)
_CELL = re.compile(rf"{NAME}(?: \([^()]{{1,30}}\))?: (?P<value>.+?)(?=; [^;:]{{1,200}}: |$)", re.I | re.M)

__all__ = ["MASK", "find", "in_cells", "is_named_as_secret", "is_unmistakable", "is_value_of", "mask", "names_one"]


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


@functools.cache
def _token_pattern() -> re.Pattern[str]:
    patterns = list(_MORE_TOKENS)
    for module, name in _SCANNER_PLUGINS.items():
        plugin = getattr(importlib.import_module(f"detect_secrets.plugins.{module}"), name)
        # Its patterns that take in the surrounding text would mask that too.
        patterns += [pattern.pattern for pattern in plugin.denylist if ".{0," not in pattern.pattern]
    # A token is often longer than the scanner's pattern for it.
    return re.compile(rf"(?<![A-Za-z0-9])(?:{'|'.join(patterns)})[\w-]*")


def tokens(text: str) -> Iterator[Span]:
    """The tokens in a text, and the lines of its private keys."""
    if _LONG_RUN.search(text):
        yield from (Span(*token.span()) for token in _token_pattern().finditer(text) if "EXAMPLE" not in token[0])
    for key in _PRIVATE_KEY.finditer(text):
        yield from (Span(*line.span()) for line in _KEY_LINE.finditer(text, *key.span(1)))


def in_fixed_places(text: str) -> Iterator[Span]:
    """The passwords that an address, a command or a call takes at a certain place."""
    found = [match for place in _FIXED_PLACES for match in place.finditer(text)]
    found += [match for match in _SIGNING_IN.finditer(text) if is_unmistakable(match[1])]
    for match in found:
        if not (is_placeholder(match[1]) or NAMES.fullmatch(match[1])):
            yield Span(*match.span(1))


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


def in_cells(row: str) -> set[str]:
    """The secrets in a table's row that is written as "User: ada; Password: open sesame"."""
    cells = [(cell[0].partition(": ")[0], cell["value"]) for cell in _CELL.finditer(row)]
    return {value for name, value in cells if is_value_of(name, value, bool(_ACCOUNT.search(row)))}


def in_sql(text: str) -> Iterator[Span]:
    """The secrets among the values of INSERT statements."""
    for insert in _INSERT.finditer(text):
        names = [name.strip(' \n`"') for name in insert[1].split(",")]
        depth = column = 0
        for part in _SQL_PART.finditer(text, *insert.span(2)):
            depth += {"(": 1, ")": -1}.get(part[0], 0)
            column = column + (part[0] == "," and depth == 1) if depth else 0
            if part[1] and column < len(names) and is_value_of(names[column], part[1]):
                yield Span(*part.span(1))


def in_typed_tables(text: str) -> Iterator[Span]:
    """The secrets in tables that are typed as lines of text, under a header that names them."""
    read_up_to = 0
    for header in _HEADER.finditer(text):
        for cell in _CELLS_OF_A_LINE if header.start() >= read_up_to else ():
            names = [name[0].strip() for name in cell.finditer(header[0])]
            is_header = len(names) > 1 and all(len(name.split()) <= _WORDS_OF_A_NAME for name in names)
            if not (is_header and any(map(is_named_as_secret, names))):
                continue
            for row in _rows(text, header.end(), cell, len(names)):
                read_up_to = row[-1].end()
                for name, written in zip(names, row, strict=True):
                    value = written[0].strip(' `"')
                    if is_value_of(name, value, bool(_ACCOUNT.search(header[0]))):
                        start = text.index(value, written.start())
                        yield Span(start, start + len(value))


def _rows(text: str, start: int, cell: re.Pattern[str], columns: int) -> Iterator[list[re.Match[str]]]:
    """The cells of each line from an offset on, for as long as the lines have so many or are only rules."""
    for line in _NEXT_LINE.finditer(text, start):
        cells = list(cell.finditer(text, *line.span(1)))
        if len(cells) == columns:
            yield cells
        elif not line[1] or any(map(str.isalnum, line[1])):
            return


def find(text: str, known: Collection[str] = ()) -> list[Span]:
    """The secrets in a text, in order. The `known` values count as secrets after any name of one."""
    spans = [*tokens(text), *in_fixed_places(text)]
    if names_one(text):
        spans += [*in_sql(text), *in_typed_tables(text), *after_names(text, known)]
    distinct: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not distinct or span.start >= distinct[-1].end:
            distinct.append(span)
    return distinct


@functools.lru_cache(maxsize=512)
def mask(text: str, known: frozenset[str] = frozenset()) -> str:
    """The text with `MASK` in the place of each secret. Masking it again changes nothing."""
    for start, end in reversed(find(text, known)):
        text = text[:start] + MASK + text[end:]
    return text
