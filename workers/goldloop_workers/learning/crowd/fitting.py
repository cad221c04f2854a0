"""What the tasks' models share: finding a fixed point, copying, and drawing other likely fits."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import linalg, sparse

from goldloop_workers.learning.crowd.votes import Case, Floats

TINY = np.float32(1e-12)

# A fit stops when no chance moves by more than this, or when it has had its steps. Large cases
# get fewer, and need fewer: each source is then well known after the first few.
SETTLED = 2e-3
MOST_STEPS, FEWEST_STEPS = 80, 14
PAIRS_IN_ALL = 50_000_000
MOMENTUM = 0.7

# Before any evidence, someone has taken this share of so many suggestions without looking.
COPYING, COPYING_ANSWERS = 0.05, 4
# A model that can be checked on so many items gets half of its say.
EARNING_ITEMS = 30
BORNE_OUT = 0.7  # So much of what it claims earns it all.
USUAL_CEILING, LOWEST_CEILING = 0.87, 0.7
REACH = 1.5  # How far past its highest chances the limit lies, in widths of their pile.
CHECKS = 10
KEPT_DOUBT = 0.03  # The least share of its doubt that a model is left with.
# With so many answers, all of one class, a source is taken for a rule that picks its own items.
RULE_ANSWERS = 5

# How far a skill may lie from what is assumed, in log odds: for a whole team, and within one.
TEAM_SPREAD, SOURCE_SPREAD = 0.7, 0.8
DRAWS = 24
# So many parameters are drawn jointly. Those with the least data behind them are drawn alone.
JOINT = 1200


def settle(
    step: Callable[[Floats], Floats], start: Floats, pairs: int, most: int = MOST_STEPS
) -> Floats:
    """Repeat `step` on some chances until they stand still.

    With one answer an item, trust in the model and in people trade off along a flat ridge, where
    plain repetition crawls. Momentum carries it along.
    """
    chances = ahead = start
    for done in range(min(max(PAIRS_IN_ALL // max(pairs, 1), FEWEST_STEPS), most)):
        chances, before = step(ahead), chances
        moved = chances - before
        if done > 2 and np.abs(moved).max(initial=0) < SETTLED:
            break
        # The limit keeps every chance between 0 and 1.
        room = np.minimum(chances, 1 - chances).clip(min=0)
        ahead = chances + (min(MOMENTUM, done / (done + 3)) * moved).clip(-room, room)
    return chances


def copying_rates(case: Case, copied: Floats) -> Floats:
    """[S], from each vote's chance of having been copied."""
    taken = case.by_source(copied) + COPYING * COPYING_ANSWERS
    return taken / (case.by_source(case.assisted) + COPYING_ANSWERS)


def earned(item_count: int, claimed: float | np.floating, found: float | np.floating) -> float:
    """The model's say, from how far above chance it claims to foretell the votes, and does.

    Without this, a model that is sure and wrong could make out that everyone else is guessing.
    """
    borne_out = float(np.clip(found / (BORNE_OUT * claimed + TINY), 0, 1))
    return borne_out * item_count**2 / (item_count**2 + EARNING_ITEMS**2)


def unchecked(case: Case) -> float:
    """How many items rest on one answer and the model, fading as others get a second look.

    Assumptions are held the more firmly the more there are, or any small misfit of the model's
    chances would decide between good people and a poor model, and the reverse.
    """
    checked = case.checked()
    lone = 0 if case.prior is None else (case.by_item() * ~checked)[case.prior.items].sum()
    return float(lone / (1 + checked.sum() / CHECKS))


def ceiling(surest: Floats) -> float:
    """The chance that the model would give where the truth is beyond doubt.

    It learned from people, and can be no surer than they are accurate. Its chances pile up under
    that limit if it is a good model, and thin out if not, when a usual accuracy is assumed.
    """
    if not len(surest):
        return 1.0
    high, highest = np.quantile(surest, [0.8, 0.98])
    return float(
        max(min(highest + REACH * (highest - high), USUAL_CEILING), highest, LOWEST_CEILING)
    )


def other_fits(scores: sparse.sparray, sources: int, clues: Floats) -> Iterator[Floats]:
    """Shifts [P] of the parameters that the data would also allow (a Laplace approximation).

    `scores` [items, P] are the slopes of each item's log likelihood. The parameters are one or more
    skills for each of the sources, then the weights of some clues, whose spreads are given.
    """
    skills = scores.shape[1] - len(clues)
    spreads = np.r_[np.full(skills, SOURCE_SPREAD), clues]
    kinds = np.r_[np.arange(skills) // max(sources, 1), np.full(len(clues), -1)]
    information = sparse.csr_array(scores.T @ scores).astype(np.float64)
    alone = information.diagonal() + spreads**-2.0
    joint = np.argsort(-information.diagonal())[:JOINT]
    alike = (kinds[joint] == kinds[joint, None]) & (kinds[joint] >= 0)
    before = np.diag(spreads[joint] ** 2.0) + TEAM_SPREAD**2 * alike
    root = linalg.cholesky(linalg.inv(before) + information[joint][:, joint].toarray())
    noise = np.random.default_rng(0).standard_normal((len(spreads), DRAWS))
    shifts = noise / np.sqrt(alone)[:, None]
    shifts[joint] = linalg.solve_triangular(root, noise[joint])
    yield from shifts.T.astype(np.float32)
