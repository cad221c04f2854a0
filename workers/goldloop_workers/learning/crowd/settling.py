"""From a judgement to the labels that are stored and trained on."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from goldloop.tasks import TASKS, Value
from goldloop_workers.learning.crowd import Judgement, Votes
from goldloop_workers.learning.crowd.votes import Floats

# Every class counts as having so many labels more, so that one with none is not worth everything.
CLASS_LABELS = 3
# A right label that surprises the model does so many times the good that a wrong one does harm.
SURPRISE = 10.0


def settle(
    task: str, votes: Votes, judgement: Judgement, gold: Collection[int] = ()
) -> tuple[list[Value | None], Floats]:
    """Each item's likeliest value among those that rest on what sources said, and its confidence.

    The model may lower a confidence and choose between answers. It never adds a mark that nobody
    made, or drops one that everybody made, so it never trains on its own guesses. The items in
    `gold` keep the value that the judgement has for them.
    """
    marks = TASKS[task].marks
    values, confidence = list(judgement.values), judgement.confidence.copy()
    wrong = judgement.wrong.tolist()
    for item, places in places_by_item(votes).items():
        if item in gold:
            continue
        said = [set(marks(votes.values[place])) for place in places]
        if not set.intersection(*said) <= set(marks(values[item])) <= set.union(*said):
            best = min(places, key=wrong.__getitem__)
            values[item], confidence[item] = _plain(votes.values[best]), 1 - wrong[best]
    return values, confidence


def weights(confidence: Floats) -> Floats:
    """Training weights: each confidence with its odds raised, so that 0 stays 0 and 1 stays 1.

    A wrong label draws questions to its neighbours, which outvote it. A right one that is ignored
    leaves the model sure and wrong, and nothing near it is asked about again.
    """
    found: Floats = SURPRISE * confidence / (1 + (SURPRISE - 1) * confidence)
    return found


def places_by_item(votes: Votes) -> dict[int, list[int]]:
    places = defaultdict(list)
    for place, item in enumerate(np.asarray(votes.items).tolist()):
        places[item].append(place)
    return places


def _plain(value: Value) -> Value:
    return value.item() if isinstance(value, np.generic) else value


def worth(
    task: str,
    values: Sequence[Value],
    guesses: Sequence[Value] | None,
    class_count: int,
) -> Floats:
    """[N], with a mean of 1: what it would bring to fix each label, if it is wrong.

    A class's errors fall as about the root of its labels, so a label counts for more where its
    class, or the class that the model gives it out of fold, has few. It also counts for more the
    more marks the two differ by.
    """
    marks = TASKS[task].marks
    said = [set(marks(value)) for value in values]
    guessed = said if guesses is None else [set(marks(guess)) for guess in guesses]
    classes = np.array([each for found in said for each, _, _ in found], np.int64)
    counts = np.bincount(classes, minlength=class_count) + CLASS_LABELS
    rarity = (counts**-0.5).tolist()
    usual = float(np.average(rarity, weights=counts))
    found = np.full(len(said), usual)
    for place, (mine, theirs) in enumerate(zip(said, guessed, strict=True)):
        if both := mine | theirs:
            # One wrong class or boundary makes two marks differ.
            faults = max(len(mine ^ theirs) / 2, 1)
            found[place] = faults * sum(rarity[each] for each, _, _ in both) / len(both)
    return found / found.mean() if len(found) else found
