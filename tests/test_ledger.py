import math
import random

import pytest

from traversal import Budget, UsageError
from traversal.budget import Amount
from traversal.budget.ledger import ROOT, Ledger, Refused, normalize_shares

ODD_SHARES = [None, 0, -1, math.nan, math.inf, 1e308, 1e-300, 0.1, 0.5, 0.9, 1, 7]


def simulate(seed, kind=Ledger):
    """Agents call, fail, delegate, finish and crash in a random order. `billed` is the providers' own count."""
    dice = random.Random(seed)
    limit = Amount(*(dice.randint(0, most) for most in (60, 30, 5000, 10**6)))
    book = {}
    ledger = kind(limit, 1e9, book.__setitem__)
    alive, flying, billed, charged = [ROOT], {}, Amount(), {}

    def up_to(amount):
        return Amount(*(dice.randint(0, part) for part in amount.parts))

    for number in range(150):
        agent, move = dice.choice(alive), dice.random()
        try:
            if move < 0.4:
                worst = up_to(limit.part(0.2))
                ledger.reserve(agent, f"call {number}", worst)
                flying[f"call {number}"] = cost = up_to(worst)
                charged[f"call {number}"] = worst
                billed += cost
            elif move < 0.65 and flying:
                key = dice.choice(list(flying))
                cost = flying.pop(key)
                if dice.random() < 0.8:
                    ledger.settle(key, cost)
                    charged[key] = cost
            elif move < 0.8:
                pool = ledger.left(agent)
                for n, share in enumerate(normalize_shares(dice.choices(ODD_SHARES, k=dice.randint(1, 4)))):
                    ledger.grant(agent, f"{agent}.{number}-{n}", pool.part(share))
                    alive.append(f"{agent}.{number}-{n}")
            elif move < 0.95 and agent != ROOT:
                ledger.close(agent)
                alive = [other for other in alive if not f"{other}.".startswith(f"{agent}.")]
            else:
                ledger, flying = kind(limit, 1e9, book.__setitem__, dict(book)), {}
        except Refused:
            assert move < 0.4, "normalize_sharesed shares always fit"
        assert not billed.exceeds(limit), "overspent"
        assert not any(ledger.used(other).exceeds(ledger.granted(other)) for other in alive), "overspent"
    for agent in alive[1:]:
        ledger.close(agent)
    assert ledger.used(ROOT) == sum(charged.values(), Amount())
    assert ledger.left(ROOT) + ledger.used(ROOT) == limit, "budget was lost"


@pytest.mark.parametrize("seeds", [30, pytest.param(150, marks=pytest.mark.slow)])
def test_no_interleaving_overspends_or_loses_budget(seeds):
    for seed in range(seeds):
        simulate(seed)


def test_the_property_fails_without_the_reservation():
    class ChecksButReservesNothing(Ledger):
        def reserve(self, agent, key, amount):
            if limit := self.lacks(agent, amount):
                raise Refused(limit)
            super().reserve(agent, key, Amount())

        def settle(self, key, amount):
            super().settle(key, amount)
            self.halted = None

    def failure(seed):
        try:
            simulate(seed, ChecksButReservesNothing)
        except AssertionError as error:
            return str(error)
        return ""

    assert any("overspent" in failure(seed) for seed in range(60))


def test_shares_are_normalize_sharesed():
    assert normalize_shares([0.2, 0.3]) == [0.2, 0.3]
    assert normalize_shares([3, 1]) == pytest.approx([0.75, 0.25])
    assert normalize_shares([math.nan, -1, 0, None]) == pytest.approx([0.25] * 4)


def test_a_repeated_step_is_charged_once():
    ledger = Ledger(Amount(steps=1), 60, lambda *_: None)
    ledger.reserve(ROOT, "a", Amount(steps=1))
    ledger.reserve(ROOT, "a", Amount(steps=1))
    assert ledger.used(ROOT).steps == 1


def test_nothing_is_spent_after_the_end():
    ledger = Ledger(Amount(steps=9), 60, lambda *_: None)
    ledger.end()
    with pytest.raises(Refused):
        ledger.reserve(ROOT, "a", Amount(steps=1))


@pytest.mark.parametrize(
    "limit", [{"steps": -1}, {"usd": math.nan}, {"seconds": math.inf}, {"calls": 1.5}, {"depth": True}]
)
def test_a_senseless_limit_is_refused(limit):
    with pytest.raises(UsageError, match=next(iter(limit))):
        Budget(**limit)


def test_grants_from_before_a_resume_do_not_outlast_lower_limits():
    entries = {}
    Ledger(Amount(calls=20), 60, entries.__setitem__).grant(ROOT, "0.1", Amount(calls=10))
    resumed = Ledger(Amount(calls=1), 60, entries=entries)
    resumed.reserve("0.1", "first", Amount(calls=1))
    with pytest.raises(Refused):
        resumed.reserve("0.1", "second", Amount(calls=1))
