"""What a span's own words say of it, learned from the spans that turn out true and false."""

import re

import numpy as np

from goldloop.formats.fields.spans import UNSPACED
from goldloop_workers.learning.crowd.proposals import Proposals
from goldloop_workers.learning.crowd.votes import Case, Flags, Floats, numbered, sums

_WITHIN_WORD = re.compile(f"[^\\W{UNSPACED}]{{2}}")
# The same words' share of being true with the same class elsewhere is told apart at these levels.
LEVELS = (0.15, 0.4, 0.7)
# So many spans must bear a trait out before it counts for half.
SPANS = 30


class Wording:
    def __init__(self, case: Case, proposals: Proposals, among: Flags) -> None:
        """`among` [M] are the proposals to learn from and to judge."""
        assert case.texts is not None
        self.marks = np.flatnonzero(among)
        columns = (proposals.items, proposals.starts, proposals.ends)
        phrases: dict[str, int] = {}
        rows = []
        for item, start, end in zip(*(each[self.marks].tolist() for each in columns), strict=True):
            text = case.texts[item]
            words = text[start:end]
            cuts = (start and _WITHIN_WORD.match(text, start - 1)) or _WITHIN_WORD.match(
                text, end - 1
            )
            capitals = words[:1].isupper() + 2 * words.rpartition(" ")[2][:1].isupper()
            # Whether the next word and the last are capitalised, as in a name that was cut short.
            beside = (
                text[end + 1 : end + 2].isupper()
                + 2 * text[max(start - 30, 0) : start].rstrip().rpartition(" ")[2][:1].isupper()
            )
            rows.append((phrases.setdefault(words, len(phrases)), bool(cuts), capitals, beside))
        phrase, *self.traits = np.array(rows, np.int64).reshape(-1, 4).T
        self.alike = numbered(phrase * case.class_count + proposals.classes[self.marks])[1]
        self.others = sums(self.alike, None, 0)[self.alike] - 1

    def odds(self, chances: Floats) -> Floats:
        """[M], log likelihood ratios, as if the traits were independent."""
        true = chances[self.marks]
        elsewhere = (sums(self.alike, true, 0)[self.alike] - true + 0.25) / (self.others + 0.5)
        record = np.where(self.others > 0, 1 + np.digitize(elsewhere, LEVELS), 0)
        usual = (true.sum() + 1) / (len(true) + 2)
        odds = np.zeros_like(chances)
        for trait in (*self.traits, record):
            shares = (sums(trait, true, 0) + SPANS * usual) / (sums(trait, None, 0) + SPANS)
            odds[self.marks] += np.log(shares / (1 - shares) * (1 - usual) / usual)[trait]
        return odds
