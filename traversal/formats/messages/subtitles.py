"""WebVTT and SubRip: what was said, by whom, and at what time of the recording."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from traversal.documents import Document
from traversal.formats import names
from traversal.formats.blocks import Block, Line, PlainText, split_lines
from traversal.formats.chunking import PASSAGE_WORDS, chunk_blocks
from traversal.formats.source import Source, Unreadable
from traversal.text import words

# The start of "00:01:05,200 --> 00:01:07,000". WebVTT may leave the hours out.
_TIMING = re.compile(r"\s*(?:(\d+):)?(\d\d?):(\d\d)(?:[.,]\d+)?\s*-+>\s*\d")
_VOICE = re.compile(r"<v[.\w]* ([^<>]+)>")
_MARKUP = re.compile(r"</?[a-zA-Z\d][^<>]*>|\{\\[^{}]*\}")
_WINDOW_WORDS = PASSAGE_WORDS // 2
"""A passage ends with the first sentence after so many words, so that its time is near all that is said in it."""
_LONG_PAUSE_SECONDS = 60


@dataclass
class _Cue:
    seconds: int
    line: int
    speaker: str
    text: str


def read(source: Source) -> Iterator[Document]:
    """Reads subtitles as one document of running speech. A passage has the time and the lines of its cues."""
    cues = [cue for cue in _cues(list(split_lines(source.text()))) if cue.text]
    if not cues:
        raise Unreadable("it has no cues, such as 00:01:05.000 --> 00:01:07.000")
    chunks = []
    for window in _windows(cues):
        text, first = _speech(window), window[0]
        minutes, seconds = divmod(first.seconds, 60)
        location = f"at {minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
        for chunk in chunk_blocks(text, [Block(0, len(text), _render)], "", numbered=False):
            chunks.append(replace(chunk, line=first.line, last_line=first.line, location=location))
    yield names.page_document(source, source.stem, chunks)


def _render(text: str) -> PlainText:
    return PlainText(text.strip())


def _cues(lines: list[Line]) -> Iterator[_Cue]:
    shown = ""
    for index, line in enumerate(lines):
        if not (timing := _TIMING.match(line.text)):
            continue
        hours, minutes, seconds = (int(part or 0) for part in timing.groups())
        written = _cue_lines(lines, index + 1)
        voice = _VOICE.search(" ".join(written))
        said = [words.squeeze(html.unescape(_MARKUP.sub("", text))) for text in written]
        said = [text for text in said if text]
        # Automatic captions roll: each cue starts with the last line of the one before.
        is_rolling = bool(said) and said[0] == shown and not voice
        new = said[1:] if is_rolling else said
        shown = said[-1] if said else shown
        yield _Cue(3600 * hours + 60 * minutes + seconds, index + 2, voice[1].strip() if voice else "", " ".join(new))


def _cue_lines(lines: list[Line], start: int) -> list[str]:
    """A cue's text, up to an empty line or the next cue, whose number is left out."""
    texts: list[str] = []
    for index in range(start, len(lines)):
        text = lines[index].text
        if _TIMING.match(text):
            return texts[:-1] if texts and texts[-1].strip().isdecimal() else texts
        if texts and not text.strip():
            break
        texts += [text] if text.strip() else []
    return texts


def _windows(cues: list[_Cue]) -> Iterator[list[_Cue]]:
    window, size = [cues[0]], words.size(cues[0].text)
    for cue in cues[1:]:
        last = window[-1]
        is_full = size >= (_WINDOW_WORDS if last.text.endswith((".", "?", "!")) else _WINDOW_WORDS * 3 // 2)
        if is_full or cue.seconds - last.seconds > _LONG_PAUSE_SECONDS:
            yield window
            window, size = [], 0
        window.append(cue)
        size += words.size(cue.text)
    yield window


def _speech(window: list[_Cue]) -> str:
    """Cues as running text, with a paragraph for each change of speaker."""
    parts, speaker = [], ""
    for cue in window:
        parts.append(f"\n\n{cue.speaker}: {cue.text}" if cue.speaker not in ("", speaker) else f" {cue.text}")
        speaker = cue.speaker or speaker
    return "".join(parts).strip()
