"""The CNN-CNN-LSTM network of Shen et al. 2017, scaled down to train within a round on a CPU."""

import unicodedata
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import nn
from torch.nn.functional import embedding, pad

from goldloop_workers.learning.items import Arrays, Rows
from goldloop_workers.learning.spans.tags import OUTSIDE, allowed, tag_count
from goldloop_workers.learning.spans.units import Units

# The commonest words of the labels get a vector each, which bounds the stored state.
MOST_WORDS = 16_000
# Characters share so many vectors, and so do their kinds.
CHARACTERS, KINDS = 2048, 128
# Of a longer word, the two ends are read.
SPELLED = 12
# Further from the predicate than this, only the side counts.
REACH = 8
CHARACTER_WIDTH, SPELLING_WIDTH, WORD_WIDTH, CONTEXT_WIDTH, DECODER_WIDTH = 24, 64, 40, 96, 48
DILATIONS = (1, 2)
DROPOUT = 0.15
WORD_DROPOUT = 0.5
# How widely each table's first values are spread. A character or word that training never meets
# stays at 0, and so says nothing.
SPREADS = {"characters": 0, "words": 0, "kinds": 0.6, "previous": 0.7, "distances": 0.3}


def word_keys(words: Sequence[str]) -> Rows:
    return np.array([zlib.crc32(w.casefold().encode(errors="replace")) for w in words], np.int64)


def vocabulary(units: Units) -> Rows:
    """The keys of the words that have vectors, in order."""
    return np.unique(word_keys([word for word, _ in Counter(units.words).most_common(MOST_WORDS)]))


def _places(keys: Rows, known: Rows) -> Rows:
    """Each key's row among the word vectors. Row 0 stands for every unknown word."""
    places = known.searchsorted(keys).clip(max=len(known) - 1)
    return np.where(known[places] == keys, places + 1, 0)


@lru_cache(maxsize=1 << 16)
def _character(each: str) -> tuple[int, int]:
    """Its own number, and one for its case and script, which carries over to unseen characters."""
    kind = unicodedata.category(each) + unicodedata.name(each, "").partition(" ")[0]
    return 2 + ord(each.lower()[0]) % (CHARACTERS - 2), 2 + zlib.crc32(kind.encode()) % (KINDS - 2)


@dataclass(frozen=True, eq=False)
class Text:
    """T units as numbers. They are made of V distinct words."""

    types: Rows  # [T], which of the V
    distances: Rows  # [T], from the predicate; 0 where the item has none
    words: Rows  # [V]
    spellings: Rows  # [V, SPELLED + 2, 2]; 1 marks a word's ends, and 0 pads

    @staticmethod
    def of(units: Units, known: Rows) -> Text:
        distinct, types = units.types
        half = SPELLED // 2
        cut = [word if len(word) <= SPELLED else word[:half] + word[-half:] for word in distinct]
        lengths = np.array([len(word) for word in cut])[:, None]
        places = np.arange(SPELLED + 2)
        spellings = np.zeros((len(cut), len(places), 2), dtype=np.int64)
        spellings[places <= lengths + 1] = 1
        letters = np.array([_character(each) for each in "".join(cut)]).reshape(-1, 2)
        spellings[(places > 0) & (places <= lengths)] = letters
        return Text(types, _distances(units), _places(word_keys(distinct), known), spellings)


def _distances(units: Units) -> Rows:
    at, marked = units.positions, units.in_predicate
    first = np.minimum.reduceat(np.where(marked, at, len(units)), units.starts)[units.owners]
    last = np.maximum.reduceat(np.where(marked, at, -1), units.starts)[units.owners]
    before = np.minimum(at - first, 0)
    after = np.maximum(at - last, 0)
    signed = (before + after).clip(-REACH, REACH)
    return np.where(last < 0, 0, signed + REACH + 1)


def _with_neighbours(x: torch.Tensor, step: int) -> torch.Tensor:
    """[B, S, 3d]. A linear layer on this is a convolution, without a set-up for each new shape."""
    wide = pad(x, (0, 0, step, step))
    return torch.cat([wide[:, : -2 * step], x, wide[:, 2 * step :]], 2)


def _dropped(x: torch.Tensor, noise: np.random.Generator | None) -> torch.Tensor:
    if noise is None:
        return x
    kept = noise.integers(256, size=x.shape, dtype=np.uint8) >= round(256 * DROPOUT)
    return x * torch.from_numpy(kept * np.float32(1 / (1 - DROPOUT)))


class Network(nn.Module):
    """Dropout is drawn from a NumPy generator that is passed in, so a seed decides everything."""

    def __init__(self, known: Rows, class_count: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.known, tags = known, tag_count(class_count)
        self.barred = torch.from_numpy(~allowed(class_count))
        self.characters = nn.Embedding(CHARACTERS, CHARACTER_WIDTH)
        self.kinds = nn.Embedding(KINDS, CHARACTER_WIDTH)
        self.spelling = nn.Linear(3 * CHARACTER_WIDTH, SPELLING_WIDTH)
        self.words = nn.Embedding(len(known) + 1, WORD_WIDTH)
        width = SPELLING_WIDTH + WORD_WIDTH
        self.distances = nn.Embedding(2 * REACH + 2, width)
        self.context = nn.ModuleList(
            nn.Linear(3 * (CONTEXT_WIDTH if depth else width), CONTEXT_WIDTH)
            for depth in range(len(DILATIONS))
        )
        width += CONTEXT_WIDTH
        self.previous = nn.Embedding(tags, DECODER_WIDTH)
        self.decoder = nn.LSTM(width + DECODER_WIDTH, DECODER_WIDTH, batch_first=True)
        self.output = nn.Linear(width + DECODER_WIDTH, tags)
        for name, each in self.named_parameters():
            usual = each.shape[1] ** -0.5 if each.dim() > 1 else 0
            spread = SPREADS.get(name.partition(".")[0], usual)
            each.data = torch.from_numpy(rng.normal(0, spread, each.shape)).float()
        self.distances.weight.data[0] = 0

    def state(self) -> Arrays:
        return {"known": self.known} | {k: v.numpy() for k, v in self.state_dict().items()}

    def resume(self, state: Arrays) -> bool:
        """Take over an earlier network's weights, if that is what `state` holds."""
        mine = self.state()
        if any(k not in state or state[k].shape[1:] != v.shape[1:] for k, v in mine.items()):
            return False
        del mine["known"]
        rows = np.append(0, _places(self.known, state["known"]))
        mine.pop("words.weight")[:] = state["words.weight"][rows]
        for name, weights in mine.items():  # The tags of new classes come last.
            weights[: len(state[name])] = state[name][: len(weights)]
        return True

    def encode(
        self, text: Text, places: Rows, real: torch.Tensor, noise: np.random.Generator | None
    ) -> torch.Tensor:
        """Features [B, S, d] of the units at `places` [B, S]. Where `real` is false they pad."""
        types, inverse = np.unique(text.types[places], return_inverse=True)
        letters, kinds = torch.from_numpy(text.spellings[types]).unbind(2)
        there = (letters > 0)[..., None]
        x = (self.characters(letters) + self.kinds(kinds)) * there
        spelled = (self.spelling(_with_neighbours(x, 1)).relu() * there).max(1).values
        words = text.words[text.types[places]]
        if noise is not None:
            words = words * (noise.random(words.shape) >= WORD_DROPOUT)
        own = torch.cat(
            [embedding(torch.from_numpy(inverse), spelled), self.words(torch.from_numpy(words))], 2
        )
        x = own = _dropped(own + self.distances(torch.from_numpy(text.distances[places])), noise)
        for depth, (layer, step) in enumerate(zip(self.context, DILATIONS, strict=True)):
            found = _dropped(layer(_with_neighbours(x * real[..., None], step)).relu(), noise)
            x = x + found if depth else found
        return torch.cat([own, x], 2)

    def decode(
        self, features: torch.Tensor, before: torch.Tensor, memory: object = None
    ) -> tuple[torch.Tensor, object]:
        """Log-probabilities [B, S, tags], given the tag `before` each unit; and the memory."""
        hidden, memory = self.decoder(torch.cat([features, self.previous(before)], 2), memory)
        logits = self.output(torch.cat([features, hidden], 2))
        return logits.masked_fill(self.barred[before], -1e4).log_softmax(2), memory

    def greedy(self, features: torch.Tensor) -> torch.Tensor:
        """Log-probabilities [B, S, tags], each given the likeliest tags before it."""
        before, memory, steps = torch.full((len(features), 1), OUTSIDE), None, []
        for column in features.split(1, dim=1):  # type: ignore[no-untyped-call]
            step, memory = self.decode(column, before, memory)
            before = step.argmax(2)
            steps.append(step)
        return torch.cat(steps, 1)
