"""The default strategy: for each token paid for, cover the most units that the model is unsure of.

This is uncertainty herding over units. A text gains Σₙ uₙ·max(k(n, text) − cₙ, 0), where uₙ is the
doubt about unit n, k its similarity to the text's nearest unit, and cₙ that to anything picked.
"""

import numpy as np
import torch

from goldloop_workers.learning.ridge import kernel
from goldloop_workers.learning.spans.strategies import Candidates, Priorities
from goldloop_workers.learning.spans.units import Units

DOUBTFUL_UNITS = 2500  # Its square is held in memory.
NARROWNESS = 4.0
OVERHEAD_TOKENS = 1.0  # Turning to a text costs something, however short it is.
MAX_COVERED_UNITS = 8192


def cover_doubt(candidates: Candidates) -> Priorities:
    units, pool = candidates.units, candidates.pool
    # Until the model finds a span there is no boundary, and the whole pool is worth covering.
    informed = candidates.reading.tags.any()
    doubts = candidates.doubts if informed else np.ones(len(units), dtype=np.float32)
    costs = candidates.costs + OVERHEAD_TOKENS
    # The texts that the cover does not reach follow in order of plain doubt for each token.
    priorities: Priorities = np.add.reduceat(doubts, units.starts) / costs
    promise = doubts * priorities[units.owners] ** 0.5 if informed else doubts
    shortlist = np.sort(np.argsort(-promise, kind="stable")[:DOUBTFUL_UNITS])
    features = pool.describe(units, shortlist)
    texts, owners = np.unique(units.owners[shortlist], return_inverse=True)
    near = kernel(features, features, NARROWNESS)
    index = torch.from_numpy(owners).to(pool.device)[:, None].expand_as(near)
    reach = near.new_zeros(len(texts), len(near)).scatter_reduce_(0, index, near, "amax")
    weights = torch.from_numpy(doubts[shortlist]).to(near)
    prices = torch.from_numpy(costs[texts].astype(np.float32)).to(near)

    cover = torch.zeros_like(weights)
    if len(candidates.covered):
        rows = candidates.rng.permutation(candidates.covered)
        known = Units.of(pool.items.take(rows[: 1 + int(MAX_COVERED_UNITS / pool.mean_units)]))
        theirs = pool.describe(known, np.arange(len(known)))
        cover = kernel(features, theirs, NARROWNESS).amax(1)

    picks: list[int] = []
    spent, gains = 0, (reach - cover).clamp_(min=0) @ weights
    while len(picks) < min(candidates.size, len(texts)) and spent < (candidates.budget or np.inf):
        pick = int((gains / prices).argmax())
        picks.append(int(texts[pick]))
        spent += candidates.costs[picks[-1]]
        # Only the units that this pick covers better change anyone's gain.
        raised = (reach[pick] > cover).nonzero()[:, 0]
        before, after = cover[raised], reach[pick, raised]
        gains -= reach.index_select(1, raised).clamp_(before, after).sub_(before) @ weights[raised]
        gains[pick], cover[raised] = -torch.inf, after
    priorities[picks] = priorities.max() + np.arange(len(picks), 0, -1)
    return priorities
