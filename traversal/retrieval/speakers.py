"""People mostly tell of themselves, so a question about one is answered in their own turns."""

import re

from traversal.documents import Passage
from traversal.retrieval.corpus import Corpus
from traversal.text import words

OWN = ("", "user")
"""The speakers that stand for the memory's owner."""
FIRST_PERSON = re.compile(r"\b(i|me|my|we|our)\b", re.I)
_TURN = re.compile(r"^(?P<speaker>[A-Z][^:\n]{1,40}): .*", re.M)
# "Ida: …", "**Ida:** …" or "[09:00] Ida: …"
_TYPED_TURN = re.compile(
    r"^[-> *]*(?P<mark>[\[(]?\d[\d:./ ,-]+[\])]? *)?\**(?P<speaker>[^\W\d][\w .]{1,30})\**:.*", re.M
)


def share_of_named(question: str, passage: Passage) -> float:
    """How much of a passage is said by someone whom the question names. A transcript has several turns in one."""
    asked = words.term_set(question) - words.term_set("user")
    if passage.speaker:
        return float(bool(asked & words.term_set(passage.speaker)))
    said = 0
    for turn in _TURN.finditer(passage.body):
        name = words.term_set(turn["speaker"]) - words.term_set("user")
        # A title may be left out.
        if name and 2 * len(name & asked) > len(name):
            said += len(turn[0])
    return said / max(1, len(passage.body))


def other_than_owner(corpus: Corpus, passage: Passage, offset: int) -> str:
    """Who says what stands at an offset of a passage, unless that is the memory's owner or an assistant."""
    if len(re.findall('["“”]', passage.text[passage.text.rfind("\n", 0, offset) + 1 : offset])) % 2:
        return "someone who is quoted"
    turns = [turn for turn in _TYPED_TURN.finditer(passage.text) if turn["speaker"].istitle()]
    if not passage.speaker and (len({turn["speaker"] for turn in turns}) > 1 or any(turn["mark"] for turn in turns)):
        name = next((turn["speaker"] for turn in turns if turn.start() <= offset < turn.end()), "")
        return "" if name.lower() in (*OWN, "me") else name
    if not passage.speaker and passage.kind == "episode" and '"from":' in passage.metadata:
        return "the writer of a quoted mail"
    if passage.speaker in (*OWN, "assistant"):
        return ""
    # A log may give the name of the one who talks to the assistant.
    present = {one.speaker for page in corpus.pages([passage.document_id]).values() for one in corpus.passages(page)}
    return "" if present == {passage.speaker, "assistant"} else passage.speaker


def is_aside(question: str, one: Passage, other: Passage) -> bool:
    """Whether `other` is by the person asked about, and in `one` someone else tells of themselves."""
    is_by_another = bool(one.speaker) and share_of_named(question, other) > share_of_named(question, one)
    # A name that is only called out, as in "Thanks, Ana!", has punctuation after it.
    is_about_them = words.term_set(other.speaker) & words.term_set(re.sub(r"\w+[,.!?]", "", one.body))
    return (
        is_by_another
        and not is_about_them
        and bool(FIRST_PERSON.search(one.body))
        and not FIRST_PERSON.search(question)
    )
