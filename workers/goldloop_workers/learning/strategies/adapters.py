"""modAL's query functions as strategies. They need the `modal-strategies` extra.

modAL's own learners fail on scikit-learn 1.8 and later, so its functions are handed a stand-in
that answers from Goldloop's head.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from goldloop.errors import Refusal
from goldloop_workers.learning.strategies import Picks, Strategy, beliefs, least_confidence
from goldloop_workers.learning.strategies.candidates import Candidates
from goldloop_workers.learning.strategies.committee import MEMBERS, committee

try:
    from modAL import batch, disagreement, uncertainty
except ImportError as error:
    raise Refusal(
        "Strategies that start with 'modal:' need modAL where the rounds run. Install Goldloop "
        f"with its modal-strategies extra, or run: pip install modAL-python ({error})."
    ) from error

# Ranked batch compares every candidate with every label again for each pick, and a committee's
# votes are [C, members, K], so these functions see only the least confident candidates.
RANKED_SHORTLIST = 1000
COMMITTEE_SHORTLIST = 4000

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class _Learner:
    """What modAL asks of a learner. It always asks about all candidates, so `X` goes unread."""

    candidates: Candidates
    on_transformed = False

    @property
    def X_training(self) -> Array:
        known = torch.cat([self.candidates.labelled, self.candidates.pending]).cpu().numpy()
        # modAL's cold start can pick one item twice. The origin is equally far from every item.
        return known if len(known) else np.zeros((1, known.shape[1]), known.dtype)

    def predict_proba(self, X: Array) -> Array:
        return beliefs(self.candidates).cpu().numpy()


class _Committee:
    def __init__(self, candidates: Candidates) -> None:
        members = list(committee(candidates, beliefs(candidates)))
        self.votes = torch.stack(members, 1).cpu().numpy()  # [C, members, K]
        self.classes_ = np.arange(candidates.class_count)

    def __len__(self) -> int:
        return MEMBERS

    def __iter__(self) -> Any:
        return iter(range(MEMBERS))

    def vote(self, X: Array) -> Array:
        return np.asarray(self.votes.argmax(2))

    def vote_proba(self, X: Array) -> Array:
        return self.votes

    def predict_proba(self, X: Array) -> Array:
        return np.asarray(self.votes.mean(1))


def adapt(
    query: Callable[..., tuple[Array, Array]],
    stand_in: Callable[[Candidates], object] = _Learner,
    *,
    shortlist: int | None = None,
    order: Callable[[Array], Array] = lambda scores: np.argsort(-scores, kind="stable"),
) -> Strategy:
    """A strategy from a modAL function. Most return picks unsorted: `order` ranks their scores."""

    def strategy(candidates: Candidates) -> Picks:
        rows = np.arange(len(candidates))
        if shortlist:
            rows = least_confidence(replace(candidates, size=max(shortlist, candidates.size)))
            candidates = candidates.take(rows)
        features = candidates.features.cpu().numpy()
        picks, scores = query(stand_in(candidates), features, n_instances=candidates.size)
        ranked = picks[order(scores)]
        return np.asarray(rows[ranked], dtype=np.int64)

    return strategy


uncertainty_sampling = adapt(uncertainty.uncertainty_sampling)
margin_sampling = adapt(uncertainty.margin_sampling, order=np.argsort)
entropy_sampling = adapt(uncertainty.entropy_sampling)
uncertainty_batch_sampling = adapt(
    batch.uncertainty_batch_sampling,
    shortlist=RANKED_SHORTLIST,
    order=lambda scores: np.arange(len(scores)),
)
vote_entropy_sampling = adapt(
    disagreement.vote_entropy_sampling, _Committee, shortlist=COMMITTEE_SHORTLIST
)
consensus_entropy_sampling = adapt(
    disagreement.consensus_entropy_sampling, _Committee, shortlist=COMMITTEE_SHORTLIST
)
max_disagreement_sampling = adapt(
    disagreement.max_disagreement_sampling, _Committee, shortlist=COMMITTEE_SHORTLIST
)
