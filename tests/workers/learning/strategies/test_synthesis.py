import numpy as np

from goldloop_workers.learning.items import Items
from goldloop_workers.learning.model import Guesses
from goldloop_workers.learning.strategies.synthesis import most_informative


def guesses(best):
    chances = np.column_stack([best, 1 - np.array(best)]).astype(np.float32)
    return Guesses([0] * len(best), chances[:, 0], chances)


def test_the_picks_are_doubtful_and_unlike_each_other():
    # Three copies are the most doubtful, one other is nearly so, and the rest are sure.
    vectors = np.eye(6)[[0, 0, 0, 1, 2, 3, 4, 5]]
    items = Items(list("abcdefgh"), {"encoder": vectors}, "image")
    rows = most_informative(
        "single", items, ["blur"] * 8, guesses([0.5] * 3 + [0.6] + [0.99] * 4), 2
    )
    assert rows[0] in (0, 1, 2)
    assert rows[1] == 3


def test_with_no_model_or_too_few_candidates_each_is_still_picked_once():
    items = Items(["one", "two", "three"])
    assert sorted(most_informative("single", items, ["hidden"] * 3, None, 10)) == [0, 1, 2]
    assert list(most_informative("single", Items(["one"]), ["hidden"], guesses([1.0]), 10)) == [0]


def test_one_kind_does_not_crowd_out_another_that_is_nearly_as_doubtful():
    vectors = np.eye(8) + 2 * np.eye(8)[[0] * 6 + [7] * 2]
    items, kinds = Items(list("abcdefgh"), {"e": vectors}, "image"), ["black"] * 6 + ["noise"] * 2
    rows = most_informative("single", items, kinds, guesses([0.5] * 6 + [0.6] * 2), 2)
    assert {kinds[row] for row in rows} == {"black", "noise"}
