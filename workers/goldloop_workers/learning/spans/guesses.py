"""From a tagger's reading to spans with their chances, and to what an annotator is offered."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from goldloop.tasks import spans
from goldloop.tasks.marks import Mark
from goldloop.tasks.spans import Spans
from goldloop_workers.learning.model import Guesses
from goldloop_workers.learning.spans.tagger import Examples, Reading
from goldloop_workers.learning.spans.tags import to_values
from goldloop_workers.learning.spans.units import Units, split

MIN_CHANCE = 0.02
# A span raises the expected F1 if its chance is over half that F1.
GUESSED_CHANCE = 0.3
# A phrase is offered if it has had one class in over this share of its labelled occurrences.
CONSISTENCY = 2 / 3

Phrase = tuple[str, ...]


def span_chances(units: Units, marginals: NDArray[np.float32]) -> list[NDArray[np.float64]]:
    """For each item, [S, 4]: start, end, class and chance, likeliest first.

    The chance that a span goes on depends only on its class and place, so the marginals give it.
    """
    begins, goes_on = marginals[:, 1::2], marginals[:, 2::2]
    following = np.roll(goes_on * (units.positions > 0)[:, None], -1, 0)
    stays = (following / (begins + goes_on).clip(min=1e-9)).clip(max=1)
    first, each = np.nonzero((begins >= MIN_CHANCE) & (units.bounds[:, 1:] > 0))
    last, alive = first, begins[first, each]
    found = [np.empty((0, 4))]
    while len(first):
        chance = alive * (1 - stays[last, each])
        found.append(np.stack([first, last, each, chance], 1)[chance >= MIN_CHANCE])
        alive = alive * stays[last, each]
        kept = alive >= MIN_CHANCE
        first, last, each, alive = first[kept], last[kept] + 1, each[kept], alive[kept]
    rows = np.concatenate(found)
    first, last = rows[:, :2].T.astype(np.int64)
    rows[:, 0], rows[:, 1] = units.bounds[first, 0], units.bounds[last, 1]
    owners = units.owners[first]
    counts = np.bincount(owners, minlength=len(units.lengths))
    return np.split(rows[np.lexsort((-rows[:, 3], owners))], np.cumsum(counts)[:-1])


def guesses_of(units: Units, reading: Reading) -> Guesses:
    chances = span_chances(units, reading.marginals)
    values, confidence = [], np.exp(reading.log_probability).astype(np.float32)
    for place, best in enumerate(to_values(units, reading.tags)):
        likely = {
            (int(each), int(start), int(end)): chance
            for start, end, each, chance in chances[place].tolist()
            if chance >= GUESSED_CHANCE
        }
        values.append(spans.without_overlaps(likely))
        # Each span that the best path lacks makes the whole less likely, by its odds.
        for mark in set(spans.marks(values[-1])) - set(spans.marks(best)):
            confidence[place] *= min(likely[mark], 0.5) / (1 - min(likely[mark], 0.5))
    return Guesses(values, confidence, chances)


def with_known_phrases(examples: Examples, units: Units, values: list[Spans]) -> list[Spans]:
    """The values, and in their gaps any phrases labelled consistently before, longest first."""
    labelled: dict[Phrase, Counter[int]] = defaultdict(Counter)
    theirs = examples.units
    for text, value in zip(theirs.items.texts, to_values(theirs, examples.tags), strict=True):
        for start, end, each in value:
            phrase = tuple(text[start:end][a:b] for a, b in split(text[start:end]))
            labelled[phrase][each] += 1
    here = list(_occurrences(units, set(labelled)))
    seen = Counter(phrase for phrase, _ in _occurrences(theirs, {phrase for phrase, _ in here}))
    known: list[list[Mark]] = [[] for _ in values]
    for phrase, first in sorted(here, key=lambda found: -len(found[0])):
        each, count = labelled[phrase].most_common(1)[0]
        if count > CONSISTENCY * seen[phrase]:
            start, end = units.bounds[first, 0], units.bounds[first + len(phrase) - 1, 1]
            known[units.owners[first]].append((each, int(start), int(end)))
    return [
        spans.without_overlaps(chain(spans.marks(value), more))
        for value, more in zip(values, known, strict=True)
    ]


def _occurrences(units: Units, phrases: set[Phrase]) -> Iterator[tuple[Phrase, int]]:
    """Each phrase that is found, and its first unit."""
    lengths = defaultdict(set)
    for phrase in phrases:
        lengths[phrase[0]].add(len(phrase))
    words, room = units.words, (units.lengths[units.owners] - units.positions).tolist()
    for first, word in enumerate(words):
        for length in lengths.get(word, ()):
            if length <= room[first] and (found := tuple(words[first : first + length])) in phrases:
                yield found, first
