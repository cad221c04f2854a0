"""The light tagger of Shen et al. 2017. It needs no download, and trains on from round to round.

It is so small that it always runs on the CPU.
"""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from goldloop_workers.learning.encoders.sentences import token_batches
from goldloop_workers.learning.finetuning.schedule import Recipe, paces, plan
from goldloop_workers.learning.items import Arrays, Items, Rows
from goldloop_workers.learning.model import Request
from goldloop_workers.learning.spans.light_network import Network, Text, vocabulary
from goldloop_workers.learning.spans.tagger import Examples, Reading, Tagger
from goldloop_workers.learning.spans.tags import OUTSIDE
from goldloop_workers.learning.spans.units import Units

RECIPE = Recipe(epochs=3, most_epochs=30, steps=110, learning_rate=7e-3, replay=4)
STEP_UNITS = 192
READ_UNITS = 4096
# A long text is read in stretches, each with some more units on either side as context.
STRETCH, MARGIN = 96, 12


@dataclass(frozen=True, eq=False)
class _Windows:
    """W stretches that hold each unit once. Each field is [W], and counts through all units."""

    first: Rows
    lengths: Rows
    own_first: Rows  # Without the context.
    own_end: Rows

    @staticmethod
    def of(units: Units) -> _Windows:
        own_first = np.flatnonzero(units.positions % STRETCH == 0)
        owners = units.owners[own_first]
        start, end = units.starts[owners], (units.starts + units.lengths)[owners]
        first, own_end = np.maximum(own_first - MARGIN, start), np.minimum(own_first + STRETCH, end)
        return _Windows(first, np.minimum(own_end + MARGIN, end) - first, own_first, own_end)

    def padded(self, batch: Rows) -> tuple[Rows, torch.Tensor, NDArray[np.bool_]]:
        """Each [B, S]: the units, which are not padding, and which are not context either."""
        steps = np.arange(self.lengths[batch].max())
        real = steps < self.lengths[batch, None]
        places = self.first[batch, None] + steps
        own = (places >= self.own_first[batch, None]) & (places < self.own_end[batch, None])
        return places * real, torch.from_numpy(real), own


@dataclass(frozen=True, eq=False)
class LightReader:
    state: Arrays
    class_count: int

    @cached_property
    def _network(self) -> Network:
        network = Network(self.state["known"], self.class_count, np.random.default_rng(0))
        network.resume(self.state)
        return network

    def __call__(self, units: Units) -> Reading:
        return _read(self._network, units)


def fit_tagger(pool: Items, examples: Examples, request: Request) -> Tagger:
    rng = np.random.default_rng([request.seed % 2**64, len(examples.rows)])
    network = Network(vocabulary(examples.units), examples.class_count, rng)
    start, taught = request.start or {}, _codes(examples)
    continued = "taught" in start and network.resume(start)
    new = ~np.isin(taught, start["taught"] if continued else [])
    steps = _train(network, examples, new, rng) if new.any() else 0
    record = {
        "head": "cnn-cnn-lstm",
        "summary": f"CNN-CNN-LSTM tagger, trained {'on' if continued else 'afresh'} "
        f"with {new.sum():,} new labels",
        "continued": continued,
        "new_labels": int(new.sum()),
        "steps": steps,
    }
    read = LightReader(network.state(), examples.class_count)
    return Tagger(record, read, state=read.state | {"taught": taught})


def _codes(examples: Examples) -> Rows:
    """One number for each label, so that a corrected label is a new one."""
    tags = np.split(examples.tags, examples.units.starts[1:])
    codes: Rows = (examples.rows << 32) | np.array([zlib.crc32(each.tobytes()) for each in tags])
    return codes


def _train(
    network: Network, examples: Examples, new: NDArray[np.bool_], rng: np.random.Generator
) -> int:
    units = examples.units
    text, windows = Text.of(units, network.known), _Windows.of(units)
    weights = (examples.weights / examples.weights.mean()).astype(np.float32)[units.owners]
    size = max(1, round(STEP_UNITS / windows.lengths.mean()))
    recipe = replace(RECIPE, batch=size, seed=int(rng.integers(2**32)))
    batches = list(plan(windows.lengths, recipe, new[units.owners[windows.first]]))
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)
    for batch, pace in zip(batches, paces(len(batches)), strict=True):
        places, real, own = windows.padded(batch)
        tags = torch.from_numpy(examples.tags[places])
        before = torch.nn.functional.pad(tags[:, :-1], (1, 0), value=OUTSIDE)
        found, _ = network.decode(network.encode(text, places, real, rng), before)
        losses = -found.gather(2, tags[..., None])[..., 0] * torch.from_numpy(weights[places] * own)
        optimizer.zero_grad()
        (losses.sum() / STEP_UNITS).backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimizer.param_groups[0]["lr"] = recipe.learning_rate * pace
        optimizer.step()
    return len(batches)


def _read(network: Network, units: Units) -> Reading:
    text, windows = Text.of(units, network.known), _Windows.of(units)

    @torch.inference_mode()
    def logs(noise: np.random.Generator | None) -> NDArray[np.float32]:
        found = np.empty((len(units), len(network.barred)), dtype=np.float32)
        for batch in token_batches(windows.lengths, READ_UNITS):
            places, real, own = windows.padded(batch)
            features = network.encode(text, places, real, noise)
            found[places[own]] = network.greedy(features).numpy()[own]
        return found

    def sample(count: int, rng: np.random.Generator) -> Rows:
        return np.stack([logs(rng).argmax(1) for _ in range(count)])

    best = logs(None)
    return Reading(best.argmax(1), np.add.reduceat(best.max(1), units.starts), np.exp(best), sample)
