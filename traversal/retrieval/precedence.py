"""Which of two passages that say much the same thing holds, for the time and frame that a question is about."""

from datetime import date

from traversal.documents import Passage
from traversal.retrieval import years
from traversal.retrieval.candidates import Leads
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.speakers import is_aside
from traversal.text import words

_COMPARED = 6
_OUT_OF_TIME = 0.3


class Precedence:
    def __init__(self, corpus: Corpus, question: str) -> None:
        self._corpus, self._view, self._question = corpus, corpus.view, question
        asked = [] if self._view.as_of else years.years(words.term_set(question))
        self._first = date(asked[0], 1, 1) if asked else self._view.as_of or corpus.today
        self._last = date(asked[-1], 12, 31) if asked else self._first
        self._when = "–".join(dict.fromkeys(map(str, asked[:1] + asked[-1:]))) or str(self._first)
        self._dated = bool(asked or self._view.as_of)

    def holds(self, passage: Passage) -> bool:
        return (passage.valid_from or date.min) <= self._last and self._first < (passage.valid_to or date.max)

    def is_later(self, passage: Passage) -> bool:
        """Than the time that the question asks about, if it asks about one."""
        return self._dated and (passage.valid_from or passage.written or date.min) > self._last

    def rank(self, passage: Passage) -> tuple[float, float, float, float]:
        """Valid at the time, then the inner frame, the later chapter, and the later date up to that time."""
        in_story = self._view.frame or self._view.chapter is not None
        day = passage.valid_from or passage.written
        order = 0 if not day else -day.toordinal() if self.is_later(passage) else day.toordinal()
        return self.holds(passage), len(passage.frame or ""), (passage.chapter or 0) if in_story else 0, order

    def overrules(self, one: Passage, other: Passage) -> bool:
        """An undated passage is neither older nor newer than a dated one."""
        first, second = self.rank(one), self.rank(other)
        if first <= second or is_aside(self._question, one, other):
            return False
        return first[:3] != second[:3] or bool(first[3] and second[3])

    def only_newer(self, one: Passage, other: Passage) -> bool:
        """Both claim to hold, so they disagree; the others are merely about another time or world."""
        return self.rank(one)[:3] == self.rank(other)[:3]

    def remark(self, passage: Passage) -> str:
        if not (passage.valid_from or passage.valid_to):
            return ""
        return f"{'holds' if self.holds(passage) else 'does not hold'} in {self._when}"

    def factor(self, passage: Passage) -> float:
        return 1 if self.holds(passage) else _OUT_OF_TIME

    def reorder(self, leads: Leads, best: list[int]) -> None:
        """A lead that overrules a like one takes at least its chance, and the other falls behind it."""
        known = self._corpus.know([*leads.loaded, *best[:_COMPARED]])
        for id, loser in known.items():
            lead = leads.all[id]
            for other, winner in known.items():
                rival = leads.all[other]
                if lead.fit is None or rival.fit is None or not self.overrules(winner.passage, loser.passage):
                    continue
                near, gap = (0.62, 2.5) if self.only_newer(winner.passage, loser.passage) else (0.45, 6)
                if float(winner.vector @ loser.vector) >= near and rival.fit >= lead.fit - gap:
                    lead.overruled_by = other
                    if other not in leads.loaded:
                        rival.chance = max(rival.chance, lead.chance)
                    if id not in leads.loaded:
                        lead.chance = min(lead.chance, 0.99 * rival.chance)
