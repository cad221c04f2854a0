"""A threshold for each class (S-Cut), tuned for the pool and not for the items that were asked.

Asked items lie near the boundary, so the F1 among them is not the pool's. Here the pool says how
many items fall between any two cuts, and the labels say how many of those belong to the class.
"""

import torch

CUTS = 49  # Evenly spaced between 0 and 1.
# A class's labels are weighed against the model as if it stood for so many of them between each
# two cuts. So a rare class keeps the threshold that is best if the model is calibrated.
MODEL_LABELS = 20.0
PASSES = 3
LOWEST = 0.1  # Below it, a pre-ticked class would nearly always have to be unticked.


def tune_thresholds(pool: torch.Tensor, chances: torch.Tensor, marks: torch.Tensor) -> list[float]:
    """Thresholds [K], from the chances of a sample of the pool [N, K] and of labelled items [E, K].

    Each maximises the micro-F1 given the others' thresholds, plus 1/K of its class's own F1.
    """
    cuts = torch.arange(1, CUTS + 1, device=pool.device) / (CUTS + 1)
    items, expected = _by_bin(pool, pool)
    labels, surprise = _by_bin(chances, marks - chances)
    members = (expected + items * surprise / (labels + MODEL_LABELS)).clamp(min=0).minimum(items)
    true = members.sum(1, keepdim=True)
    found, claimed = _above(members), _above(items)  # [K, CUTS]
    own = 2 * found / (claimed + true).clamp(min=1e-6)
    together = 2 * found.sum(0) / (claimed.sum(0) + true.sum()).clamp(min=1e-6)
    usual = (together.max() / 2).clamp(min=LOWEST)
    # Where cuts tie, as they do if no item lies between them, the one nearest the usual wins.
    nearness = -1e-5 * (cuts - usual).abs() - 2 * (cuts < LOWEST)
    best = nearness.argmax().repeat(len(found), 1)
    for _ in range(PASSES):
        now_found, now_claimed = found.gather(1, best), claimed.gather(1, best)
        total = (now_claimed.sum() - now_claimed + claimed + true.sum()).clamp(min=1e-6)
        micro = 2 * (now_found.sum() - now_found + found) / total
        best = (micro + own / len(found) + nearness).argmax(1, keepdim=True)
    return [(place + 1) / (CUTS + 1) for place in best[:, 0].tolist()]


def _by_bin(chances: torch.Tensor, amounts: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """How many items lie between each two cuts, and the sum of their amounts: [K, CUTS + 1]."""
    bins = (chances * (CUTS + 1)).long().clamp_(max=CUTS)
    zeros, ones = (
        chances.new_zeros(CUTS + 1, chances.shape[1]),
        chances.new_ones(()).expand_as(bins),
    )
    return zeros.scatter_add(0, bins, ones).T, zeros.scatter_add(0, bins, amounts).T


def _above(sums: torch.Tensor) -> torch.Tensor:
    return sums.flip(1).cumsum(1).flip(1)[:, 1:]
