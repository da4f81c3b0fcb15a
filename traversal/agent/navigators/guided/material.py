"""The text that a model is given to read, and the ties from what it then writes back to that text."""

from collections.abc import Sequence
from dataclasses import dataclass

from traversal.agent import quotes
from traversal.agent.checks import support
from traversal.agent.navigators.local.segments import Segment
from traversal.documents import Passage
from traversal.text import words

_PLACE_CHARACTERS = 100


@dataclass(frozen=True)
class Material:
    """Some segments, in the order in which they are shown."""

    segments: Sequence[Segment]

    @property
    def text(self) -> str:
        """With a line that names the place wherever that changes. Rows have their columns' names in every cell."""
        lines, last = [], None
        for segment in self.segments:
            if (place := _place(segment.passage)) != last:
                lines.append(f"\n# {place}")
            lines.append(segment.prose if segment.cells else segment.text)
            last = place
        return "\n".join(lines).strip()

    def tied(self, claim: str, question: str) -> list[Segment]:
        """The segments that a claim rests on; none, if it has no word in common with any."""
        # On a page about someone, the sentence that answers says "she", and only the title has the name.
        texts = [f"{segment.passage.title}: {segment.prose}" for segment in self.segments]
        said = words.term_set(question if support.is_verdict(claim) else claim)
        chosen = quotes.cover(claim, question, texts)
        return [self.segments[index] for index in chosen if said & words.term_set(texts[index])]


def _place(passage: Passage) -> str:
    place = " > ".join(dict.fromkeys(filter(None, (passage.title, passage.heading.rpartition(" > ")[2]))))
    day = str(passage.written) if passage.written and str(passage.written) not in place else ""
    return ", ".join(filter(None, [words.shorten(place or passage.document, _PLACE_CHARACTERS), passage.speaker, day]))


def source_text(segment: Segment) -> str:
    """A segment as its passage has it, which is what can be quoted."""
    return segment.passage.text[segment.start : segment.end]
