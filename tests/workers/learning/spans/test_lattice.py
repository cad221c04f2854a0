"""The fast inference equals a sum over every path."""

from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest
from scipy.special import softmax

from goldloop_workers.learning.items import Items
from goldloop_workers.learning.spans.guesses import MIN_CHANCE, span_chances
from goldloop_workers.learning.spans.lattice import Lattice, decode
from goldloop_workers.learning.spans.tags import allowed, continues, kinds, to_values
from goldloop_workers.learning.spans.units import Units

UNITS = Units.of(Items(["a b", "a b c d", "a", "a b c d"]))


def every_path(scores, transitions):
    """Valid paths, their probabilities, and the transitions that each takes."""
    valid = allowed(len(transitions) - 1)
    paths, totals, taken = [], [], []
    for path in product(range(scores.shape[1]), repeat=len(scores)):
        steps = list(pairwise(np.array([0, *path])))
        if all(valid[step] for step in steps):
            paths.append(path)
            taken.append([(kinds(a), kinds(b)) for a, b in steps if not continues(b)])
            crossed = sum(transitions[each] for each in taken[-1])
            totals.append(scores[np.arange(len(path)), path].sum() + crossed)
    return np.array(paths), softmax(totals), taken


@pytest.mark.parametrize("seed", range(3))
def test_paths_marginals_and_span_chances_are_exact(seed):
    rng = np.random.default_rng(seed)
    scores, transitions = 2 * rng.normal(size=(len(UNITS), 5)), rng.normal(size=(3, 3))
    tags, log_probability, marginals = decode(scores, UNITS.lengths, transitions)
    crossings = np.zeros((3, 3))
    for item, found in enumerate(span_chances(UNITS, marginals)):
        mine, alone = UNITS.owners == item, UNITS.take(np.array([item]))
        paths, chances, taken = every_path(scores[mine], transitions)
        assert tags[mine].tolist() == paths[chances.argmax()].tolist()
        assert np.exp(log_probability[item]) == pytest.approx(chances.max())
        assert np.allclose(marginals[mine], np.tensordot(chances, np.eye(5)[paths], 1), atol=1e-6)
        spans = Counter()
        for path, chance, steps in zip(paths, chances, taken, strict=True):
            spans.update({tuple(span): chance for span in to_values(alone, path)[0]})
            np.add.at(crossings, tuple(np.array(steps).T), chance)
        likely = {span: chance for span, chance in spans.items() if chance >= MIN_CHANCE}
        assert {tuple(row[:3]): row[3] for row in found} == pytest.approx(likely, abs=1e-5)
    assert np.allclose(Lattice(UNITS.lengths).posterior(scores, transitions).crossings, crossings)


def test_a_long_text_with_extreme_scores_stays_finite():
    scores = 500 * np.random.default_rng(0).normal(size=(3000, 7)).astype(np.float32)
    tags, log_probability, marginals = decode(scores, np.array([3000]))
    assert allowed(3)[np.append(0, tags[:-1]), tags].all()
    assert np.isfinite(log_probability).all()
    assert np.allclose(marginals.sum(1), 1, atol=1e-4)
