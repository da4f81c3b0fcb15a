"""Raised characters, written so that they do not run into the number or word before them."""

import re

_PLAIN, _RAISED = "0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻"
_TO_RAISED = str.maketrans(_PLAIN, _RAISED)
_TO_PLAIN = str.maketrans(_RAISED[:-1], _PLAIN[:-1])
_RAISED_RUN = re.compile(f"[{_RAISED}]+")
_POWER = re.compile(r"[-−+]?(?:\d+(?:\.\d+)?|[a-z])")
# What takes a power: "10", "2" or a bracket, but not "4,200".
_NUMBER_BASE = re.compile(r"(?:(?<![\d.,])(?:10|\d)|\))$")
# "m", "km" or "x", but not the end of a word
_UNIT_BASE = re.compile(r"(?<![^\W\d])[^\W\d]{1,2}$")
# Shops raise the cents of "$19.99".
_PRICE = re.compile(r"[$€£]\d{1,3}$")
CONTEXT = 8
"""How many of the characters before a superscript decide how it is written."""


def written(before: str, raised: str, *, is_link: bool = False) -> str:
    """Writes a superscript after the text `before`: `10^6`, `m²`, `1st`, or `4,200 [7]` for a footnote's mark."""
    before, raised = before[-CONTEXT:], raised.strip()
    if not raised:
        return ""
    if not is_link and re.fullmatch(r"\d\d", raised) and _PRICE.search(before):
        return f".{raised}"
    if not is_link and _POWER.fullmatch(raised):
        if _NUMBER_BASE.search(before):
            return f"^{raised}"
        if _UNIT_BASE.search(before):
            return f"^{raised}" if raised.strip(_PLAIN) else raised.translate(_TO_RAISED)
    is_mark = is_link or len(raised) == 1 or re.search(r"\d", raised)
    if not is_mark or raised in "®™*†°ºª+-":
        return raised
    space = " " if before[-1:].strip() else ""
    return f"{space}[{raised.strip('[]')}]"


def spell_out(text: str) -> str:
    """Rewrites the superscript characters of a text, which search and the models would take for ordinary digits."""

    def rewrite(run: re.Match[str]) -> str:
        return written(text[max(0, run.start() - CONTEXT) : run.start()], run[0].translate(_TO_PLAIN))

    return text if text.isascii() else _RAISED_RUN.sub(rewrite, text)
