"""The people who can be asked: what each costs, and how often each is expected to be right."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from goldloop.stats import Z_95, Estimate
from goldloop_workers.learning.crowd import Skill
from goldloop_workers.learning.crowd.votes import Floats
from goldloop_workers.learning.items import Rows

# Before any evidence, the cheapest person is taken to make this share of the errors of a guesser,
# and others fewer in proportion to their price. That counts for as much as so many checked answers.
PRESUMED_ERRORS, PRESUMED_ANSWERS = 0.2, 10
# A person's skill on a class is taken to be their usual one, as firmly as so many answers show.
CLASS_ANSWERS = 25
# Unpaid work still takes time, so it counts as this share of the lowest price that is paid.
UNPAID = 0.5
# A provisional vote must never count against what it is for.
VOTE_ACCURACY = (0.55, 0.99)


@dataclass(frozen=True, eq=False)
class Team:
    """Each array is [P], for the P people. Prices are all above 0."""

    sources: Rows
    prices: Floats
    accuracy: Floats  # [P, K], by true class
    evidence: Floats  # How many checked answers would tell as much about each.
    review_price: float | None  # None where no review is to be ordered.

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """[count, P]: amounts by which each person's accuracy may well differ from the estimate."""
        mean = self.accuracy.mean(1).clip(1e-3, 1 - 1e-3)
        shape = (count, len(mean))
        drawn: Floats = rng.beta(mean * self.evidence, (1 - mean) * self.evidence, shape) - mean
        return drawn


def team_of(
    task: str,
    prices: Mapping[int, float],
    skills: Sequence[Skill] | None,
    class_count: int,
    review_price: float | None = None,
) -> Team:
    """`prices` has one for each source that can be asked, and `skills` is indexed by source."""
    listed = [*prices.values(), review_price or 0]
    unpaid = UNPAID * min((price for price in listed if price > 0), default=1.0)
    paid = np.array([price or unpaid for price in prices.values()], np.float64)
    errors = PRESUMED_ERRORS * (1 - luck(task, class_count)) * paid.min(initial=np.inf) / paid
    accuracy = np.repeat(1 - errors[:, None], class_count, axis=1)
    evidence = np.full(len(paid), float(PRESUMED_ANSWERS))
    for place, source in enumerate(prices):
        if skills is not None and source < len(skills) and (skill := skills[source]).answers:
            seen = _cases(skill.accuracy)
            evidence[place] += seen
            accuracy[place] += (skill.merit - accuracy[place]) * seen / evidence[place]
            for each, estimate in skill.by_class.items():
                cases = _cases(estimate)
                difference = estimate.score - skill.accuracy.score
                accuracy[place, each] += difference * cases / (cases + CLASS_ANSWERS)
    review_price = None if review_price is None else review_price or unpaid
    return Team(np.array(list(prices), np.int64), paid, accuracy.clip(0, 1), evidence, review_price)


def vote_accuracies(task: str, skills: Sequence[Skill], class_count: int) -> list[float]:
    """How far to trust each source in the vote that gives a label until it is next judged."""
    team = team_of(task, dict.fromkeys(range(len(skills)), 1.0), skills, class_count)
    found: list[float] = team.accuracy.mean(1).clip(*VOTE_ACCURACY).tolist()
    return found


def luck(task: str, class_count: int) -> float:
    """What a guesser scores."""
    return 1 / max(class_count, 2) if task == "single" else 0.0


def _cases(estimate: Estimate) -> float:
    """The number of cases that would give a Wilson interval as wide as this one."""
    spread, width = estimate.score * (1 - estimate.score), max(estimate.high - estimate.low, 1e-6)
    root = np.sqrt(4 * spread**2 + width**2 * (1 - 4 * spread))
    return float(np.clip(Z_95**2 * (2 * spread - width**2 + root) / width**2, 0, estimate.n))
