"""A walk with no agent around it, for measuring. It takes the steps that the local navigator would."""

from collections.abc import Sequence

from traversal.retrieval.frontier import Frontier


def walk(frontier: Frontier, seed_pairs: int, load_pairs: Sequence[int]) -> None:
    frontier.seed(seed_pairs)
    loads = 0
    while not frontier.is_spent(len(load_pairs)):
        frontier.expand(frontier.best()[0], load_pairs[min(loads, len(load_pairs) - 1)] or None)
        loads += 1
