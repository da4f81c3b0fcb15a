"""Tells from a sweep's finds, in the order of reading, whether they have dried up and how many may be left."""

import math
from collections.abc import Sequence

RECALL, CONFIDENCE = 0.95, 0.95
_LATEST_FINDS = 50
"""A stretch with more finds in it than this is never the driest."""


def is_dry(verdicts: Sequence[bool], unread: int, found_before: int = 0) -> bool:
    """The hypergeometric test of Callaghan and Müller-Hansen (2020), doi:10.1186/s13643-020-01521-4.

    It takes the latest stretch of reading for a random sample of what was then unread. Since the likeliest texts come
    first, that errs towards reading on.
    """
    places = [place for place, has_find in enumerate(verdicts) if has_find]
    found = found_before + len(places)
    too_many_missed = math.floor(found / RECALL) + 1 - found
    for finds, before in enumerate([*reversed(places), -1][:_LATEST_FINDS]):
        sample = len(verdicts) - before - 1
        if _chance_of_at_most(finds, sample, finds + too_many_missed, sample + unread) < 1 - CONFIDENCE:
            return True
    return False


def _chance_of_at_most(finds: int, sample: int, relevant: int, population: int) -> float:
    if relevant > population:
        return 0
    every = _log_ways(population, sample)
    possible = range(max(0, sample - (population - relevant)), finds + 1)
    return sum(
        math.exp(_log_ways(relevant, n) + _log_ways(population - relevant, sample - n) - every) for n in possible
    )


def _log_ways(among: int, chosen: int) -> float:
    return math.lgamma(among + 1) - math.lgamma(chosen + 1) - math.lgamma(among - chosen + 1)


def finds_left(verdicts: Sequence[bool], unread: int) -> float:
    """About how many unread texts hold a find, if finds go on thinning out as they have in the later half of reading.

    Their rate is taken to fall as a power of the rank, as in Sneyd and Stevenson (2019).
    """
    read = len(verdicts)
    if not (read and unread):
        return 0
    earlier, later = verdicts[read // 4 : read // 2], verdicts[read // 2 :]
    # Half a find keeps a stretch with none from ruling out any more.
    earlier_rate, rate = ((sum(stretch) + 0.5) / (len(stretch) + 1) for stretch in (earlier, later))
    # The later stretch lies twice as far down.
    power = max(0.0, math.log2(earlier_rate / rate))
    return sum(rate * (0.75 * read / rank) ** power for rank in range(read + 1, read + unread + 1))
