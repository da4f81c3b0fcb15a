"""The secrets that need no name: tokens of known kinds, private keys, and passwords in addresses and commands."""

import functools
import importlib
import re
from collections.abc import Iterator

from traversal.text.secrets.values import NAMES, Span, is_placeholder, is_unmistakable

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
