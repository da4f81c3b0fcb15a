import pytest

from traversal.answers.quotes import locate
from traversal.retrieval.walk.queue import Queue

TEXT = "She said, “the gate’s code is\n  4417.” It costs 3.50 a day."


@pytest.mark.parametrize(
    ("quote", "found"),
    [
        ('"the gate\'s code is 4417."', "“the gate’s code is\n  4417.”"),
        (" code  is 4417 ", "code is\n  4417"),
        ("code is 4418", None),
        ("code is 441", None),
        ("It costs 3", None),
        ("50 a day", None),
        ("she said", None),
        ("She said … a day", None),
        (" , ", None),
    ],
)
def test_only_white_space_and_quote_style_may_differ(quote, found):
    span = locate(quote, TEXT)
    assert (span and TEXT[slice(*span)]) == found


def test_new_candidates_never_pass_what_the_navigator_placed():
    queue = Queue()
    queue.refill([1, 2, 3])
    assert queue.insert([3], 1) == [3]
    queue.drop([2])
    assert queue.refill([4, 2, 1, 3]) == [4]
    assert queue.ids == [3, 4, 1]
    queue.insert([1], 2)
    assert queue.ids == [3, 1, 4]
    queue.show_hits([5, 1, 2])
    assert queue.ids == [3, 1, 5, 2, 4]
