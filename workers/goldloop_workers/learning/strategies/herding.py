"""The default strategy: cover the items that the model is unsure of.

This is uncertainty herding: greedily maximise Σₙ uₙ·max(k(n, x) − cₙ, 0), where uₙ is the doubt
about item n and cₙ its similarity to the nearest item that is labelled, pending or picked.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

from goldloop_workers.learning.strategies.candidates import Candidates

# The Gaussian kernel k narrows as there are more items to cover the pool with.
ITEMS_AT_UNIT_WIDTH = 60
MAX_NARROWNESS = 4.0
TRUSTED_CLASSES = 4  # Up to so many, doubt is the model's own odds.

MIN_SHORTLIST = 800
MAX_SHORTLIST = 2500  # Its square is held in memory.
MAX_SHORTLIST_SHARE = 0.35
SHORTLIST_PER_CLASS = 32
SHORTLIST_PER_PICK = 2
MAX_LABELLED = 8192  # A sample of so many covers about as much as all of them.

# A class is rare while it has fewer labels than this, and than this share of the average class's.
RARE_LABELS = 10
RARE_SHARE = 0.2
SEARCH_SHARE = 0.05  # The most of a batch that goes on looking for rare classes.
SEARCHES_PER_CLASS = 2
SEARCH_SHORTLIST = 64


def uncertainty_herding(candidates: Candidates) -> NDArray[np.int64]:
    """A few likely examples of rare classes, then a cover of the doubtful items."""
    picks = _search_for_rare_classes(candidates)
    return cover_shortlist(candidates, *_shortlist(candidates, picks), picks)


def cover_shortlist(
    candidates: Candidates, rows: torch.Tensor, doubt: torch.Tensor, first: list[int]
) -> NDArray[np.int64]:
    """Fill a batch that starts with `first` by herding among `rows`, given all the doubt [C]."""
    if len(candidates.labelled) > MAX_LABELLED:
        sample = candidates.rng.permutation(len(candidates.labelled))[:MAX_LABELLED]
        labelled = candidates.labelled[sample]  # type: ignore[index]
    else:
        labelled = candidates.labelled
    picks, wanted = list(first), candidates.size - len(first)
    # A large batch is herded in parts, each from an even slice of the shortlist.
    parts = -(-len(rows) // MAX_SHORTLIST)
    for part in range(parts):
        mine = rows[part::parts]
        known = torch.cat([labelled, candidates.pending, candidates.features[picks]])
        count = len(range(part, wanted, parts))
        picks += mine[herd(candidates.features[mine], doubt[mine], known, count)].tolist()
    return np.array(picks, dtype=np.int64)


def herd(features: torch.Tensor, doubt: torch.Tensor, known: torch.Tensor, count: int) -> list[int]:
    """Greedy picks among `features` [S, d], given their doubt [S] and the items `known` [M, d]."""
    narrowness = min(((len(known) + count) / ITEMS_AT_UNIT_WIDTH) ** 0.5, MAX_NARROWNESS)
    kernel = (features @ features.T).sub_(1).mul_(narrowness).exp_()
    cover = torch.zeros_like(doubt)
    if len(known):
        cover = (narrowness * ((features @ known.T).amax(1) - 1)).exp()
    gains = (kernel - cover).clamp_(min=0) @ doubt
    picks = []
    for _ in range(count):
        pick = int(gains.argmax())
        picks.append(pick)
        # Only the few items that this pick covers better change anyone's gain.
        raised = (kernel[pick] > cover).nonzero()[:, 0]
        before, after = cover[raised, None], kernel[pick, raised, None]
        gains -= doubt[raised] @ kernel.index_select(0, raised).clamp_(before, after).sub_(before)
        gains[pick] = -torch.inf
        cover[raised] = after[:, 0]
    return picks


def _shortlist(candidates: Candidates, taken: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
    """The candidates worth covering, and the doubt [C] about all of them."""
    doubt = candidates.features.new_ones(len(candidates))
    length = MAX_SHORTLIST
    # Until two classes are seen there is no boundary, and the whole pool is worth covering.
    seen = len(torch.unique(candidates.labelled_classes))
    if candidates.probabilities is not None and seen > 1:
        best, second = candidates.probabilities.topk(2).values.T
        # Among many classes, a cluster far from any label is often confidently wrong.
        softening = min(1.0, (TRUSTED_CLASSES / candidates.class_count) ** 0.5)
        doubt = (second / best).clamp(min=1e-12) ** softening
        share = int(MAX_SHORTLIST_SHARE * len(candidates))
        doubtful = min(SHORTLIST_PER_CLASS * candidates.class_count, share)
        wrong = min(int(candidates.breadth * float((1 - best).sum())), len(candidates) // 2)
        length = min(max(doubtful, wrong, MIN_SHORTLIST), MAX_SHORTLIST)
    length = min(max(length, SHORTLIST_PER_PICK * candidates.size), len(candidates) - len(taken))
    doubt[taken] = -1
    return doubt.argsort(descending=True, stable=True)[:length], doubt


def _search_for_rare_classes(candidates: Candidates) -> list[int]:
    """A rare class is too small to be worth covering, but its name and few labels point to it."""
    if candidates.names is None or not len(candidates.labelled):
        return []
    classes = candidates.labelled_classes
    counts = classes.bincount(minlength=candidates.class_count)
    is_rare = counts < min(RARE_LABELS, RARE_SHARE * len(classes) / len(counts))
    budget = round(SEARCH_SHARE * candidates.size)
    rare = is_rare.nonzero()[:, 0]
    rare = rare[candidates.rng.permutation(len(rare))[:budget]]  # type: ignore[index]
    if not len(rare):
        return []
    # Centring takes out what all names share, such as being short.
    names = normalize(candidates.names - candidates.names.mean(0))[rare]
    leads = normalize(names + (rare[:, None] == classes).to(names) @ candidates.labelled)
    scores = leads @ candidates.features.T  # [rare, C]
    near = torch.unique(scores.topk(min(SEARCH_SHORTLIST, len(candidates))).indices)
    # An item beside a label of a common class most likely belongs to that class.
    common = candidates.labelled[~is_rare[classes]]
    scores = scores[:, near] - (candidates.features[near] @ common.T).amax(1) / 2
    best = near[scores.topk(min(SEARCHES_PER_CLASS, len(near))).indices]
    return list(dict.fromkeys(best.T.flatten().tolist()))[:budget]
