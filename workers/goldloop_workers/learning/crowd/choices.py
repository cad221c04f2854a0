"""For one class an item: the classes worth considering, and their chances before any vote.

Arrays are [C + 1, N]: C listed classes for each item, then all its other classes as one.
"""

import numpy as np

from goldloop_workers.learning.crowd.fitting import KEPT_DOUBT, TINY, ceiling, earned
from goldloop_workers.learning.crowd.votes import Case, Floats, Prior, numbered, sums
from goldloop_workers.learning.items import Rows

MOST_LISTED, FEWEST_LISTED = 12, 4
PAIRS = 3_000_000  # Votes × listed classes.
# No model is taken at its word that a class is less likely than this, over the number of classes.
FLOOR = 2e-3
TRUST_ITEMS = 30_000  # Enough to fit a few weights.
CLASS_ITEMS = 2  # Every class is taken to have so many items more.
CHUNK_CELLS = 4_000_000


def list_classes(case: Case, given: Rows, shown: Rows, common: Floats) -> Rows:
    """[C, N]: the Gold class, those with most votes, the model's best, then the commonest."""
    count, items = case.class_count, case.votes.items
    width = min(count, int(np.clip(PAIRS // max(len(items), 1), FEWEST_LISTED, MOST_LISTED)))
    if width == count:
        return np.repeat(np.arange(count)[:, None], case.item_count, axis=1)
    listed = np.full((width, case.item_count), -1)
    filled = np.zeros(case.item_count, np.int64)

    def offer(owners: Rows, classes: Rows) -> None:
        new = (filled[owners] < width) & (listed[:, owners] != classes).all(0)
        owners = owners[new]
        listed[filled[owners], owners] = classes[new]
        filled[owners] += 1

    offer(np.array(list(case.gold), np.int64), np.array(list(case.gold.values()), np.int64))
    keys, places = numbered(items * count + given)
    keys = keys[np.lexsort((-np.bincount(places), keys // count))]
    owners = keys // count
    ranks = np.arange(len(keys)) - np.searchsorted(owners, owners)
    for rank in range(width):
        offer(owners[ranks == rank], keys[ranks == rank] % count)
    offer(np.flatnonzero(shown >= 0), shown[shown >= 0])
    if case.prior is not None:
        for best in _likeliest(np.asarray(case.prior.chances), width).T:
            offer(case.prior.items, best)
    for each in np.argsort(-common)[:width]:
        short = np.flatnonzero(filled < width)
        offer(short, np.full(len(short), each))
    return listed


def _likeliest(chances: Floats, count: int) -> Rows:
    found = []
    for chunk in np.array_split(chances, 1 + chances.size // CHUNK_CELLS):
        best = np.argpartition(chunk, -count, axis=1)[:, -count:]
        order = np.argsort(-np.take_along_axis(chunk, best, 1), axis=1)
        found.append(np.take_along_axis(best, order, 1))
    return np.concatenate(found)


def with_rest(shares: Floats) -> Floats:
    """Adds the row for what the listed shares leave of 1."""
    return np.vstack([shares, (1 - shares.sum(0)).clip(min=1e-6)]).astype(np.float32)


def normalised(logs: Floats) -> Floats:
    chances: Floats = np.exp(logs - logs.max(0))
    chances /= chances.sum(0)
    return chances


class Belief:
    """How common each class is, tilted by the model and the suggestion as far as they deserve."""

    def __init__(self, case: Case, given: Rows, listed: Rows, shown: Rows, common: Floats) -> None:
        self.listed, self.common = listed, common.copy()
        self.has_rest = len(listed) < case.class_count
        self.counted = case.by_item() > 0
        modelled = np.zeros(case.item_count, bool)
        clues = []  # Each with the mean and spread of its weight, before any data.
        if case.prior is not None:
            modelled[case.prior.items] = True
            clues.append((self._of_model(case, case.prior, given), 1.0, 0.5))
        # A suggestion tells little that the model does not, but much where it is all there is.
        for among, mean in ((modelled, 0.0), (~modelled, float(np.log(2 * case.class_count)))):
            if (among & (shown >= 0)).any():
                suggested = np.vstack([(listed == shown) & among, np.zeros_like(among)])
                clues.append((suggested, mean, 0.5 if among is modelled else 1.0))
        shape = (len(clues), len(listed) + 1, case.item_count)
        self.clues = np.array([clue for clue, _, _ in clues], np.float32).reshape(shape)
        self.means = np.array([mean for _, mean, _ in clues], np.float32)
        self.spreads = np.array([spread for _, _, spread in clues], np.float32)
        self.weights = self.means.copy()
        telling = np.flatnonzero(self.clues.any((0, 1)) & self.counted)
        self._sample = telling[:: 1 + len(telling) // TRUST_ITEMS]

    def _of_model(self, case: Case, prior: Prior, given: Rows) -> Floats:
        """How far the model moves each class from its usual chance, in logs."""
        chances, listed = np.asarray(prior.chances, np.float32), self.listed[:, prior.items]
        said = with_rest(chances[np.arange(len(chances)), listed])
        usual = with_rest(chances.mean(0)[listed])
        voted = np.array([case.by_item(row[case.votes.items] == given) for row in self.listed])
        voted, claims = voted[:, prior.items], (said - usual)[:-1]
        claimed = (claims**2 * voted.sum(0)).sum()
        found = (claims * (voted - usual[:-1] * voted.sum(0))).sum()
        say = earned(int(self.counted[prior.items].sum()), claimed, found)
        # Take out of its doubt what is only other people's mistakes.
        best = said[:-1].argmax(0), np.arange(len(chances))
        top, least = said[best], 1 / case.class_count
        sure = least + (top - least) * (1 - least) / max(ceiling(top) - least, 1e-3)
        most = 1 - KEPT_DOUBT * (1 - top)
        sure = np.minimum(sure, most)
        sure = np.maximum(top, sure)
        said *= (1 - sure) / (1 - top + TINY)
        said[best] = sure
        lift, floor = np.zeros((len(said), case.item_count), np.float32), FLOOR * least
        lift[:, prior.items] = np.log((said + floor) / (usual + floor))
        return say * lift

    def logs(self) -> Floats:
        logs = np.log(with_rest(self.common[self.listed]))
        if not self.has_rest:
            logs[-1] = -np.inf
        for weight, clue in zip(self.weights, self.clues, strict=True):
            logs += weight * clue
        return logs

    def learn(self, before: Floats, after: Floats) -> None:
        """One step towards the weights under which chances before and after the votes agree."""
        count = len(self.common)
        found, expected = (
            sums(self.listed, each[:-1] * self.counted, count)
            + self.common * each[-1, self.counted].sum()
            for each in (after, before)
        )
        self.common *= (found + CLASS_ITEMS) / (expected + CLASS_ITEMS * count * self.common)
        self.common = (self.common / self.common.sum()).clip(min=TINY)
        if len(self._sample):
            clues, before, after = (each[..., self._sample] for each in (self.clues, before, after))
            clues = centred(clues, before)
            slope = np.einsum("fcn,cn->f", clues, after)
            slope -= (self.weights - self.means) / self.spreads**2
            curve = np.einsum("fcn,gcn->fg", clues * before, clues) + np.diag(self.spreads**-2)
            self.weights += np.linalg.solve(curve, slope).clip(-0.5, 0.5)


def centred(clues: Floats, chances: Floats) -> Floats:
    found: Floats = clues - (clues * chances).sum(1, keepdims=True)
    return found
