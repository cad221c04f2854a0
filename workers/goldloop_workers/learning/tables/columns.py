"""From records to numbers on one scale."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from goldloop_workers.learning.tables.cells import Cell, Parser, Record, as_text
from goldloop_workers.learning.tables.kinds import (
    MAX_LEVELS,
    Kind,
    by_column,
    judge,
    levels_of,
    parse,
)

Cells = Sequence[Cell | None]
Numbers = NDArray[np.float64]

# Of a record, once encoded. The fullest columns are kept: JSON records may each bring new keys.
MAX_VALUES = 2048
KNOTS = 256
TAIL_SHARE = 0.01
RANK_SHARE = 0.5
MAX_RANK_SLOPE = 6.0  # A normal column's ranks rise by at most 1.4 deviations for each of its own.
DAY_SECONDS = 86_400
CYCLES = {"season": 365.2425 * DAY_SECONDS, "weekday": 7 * DAY_SECONDS, "hour": DAY_SECONDS}
CYCLE_RADIUS = 0.7
MIN_VARIANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Feature:
    """One aspect of a column, which the labels may find more or less relevant."""

    name: str
    column: str
    encode: Callable[[Cells], Numbers]  # Gives [N, width].


@dataclass(frozen=True, eq=False)
class Columns:
    kinds: dict[str, Kind]
    features: list[Feature]
    owners: torch.Tensor  # [d], the feature of each value
    mean: torch.Tensor  # [d]
    radius: float  # The root mean square distance of a record from the mean.

    def values(self, records: Sequence[Record]) -> torch.Tensor:
        """[N, d], centred, and of length 1 on average."""
        parts = [f.encode([record.get(f.column) for record in records]) for f in self.features]
        return (_joined(parts, len(records)) - self.mean) / self.radius

    def excess(self, records: Sequence[Record]) -> torch.Tensor:
        """[N], how far a number lies outside its column's range. `values` cuts that off."""
        found = np.zeros(len(records))
        for feature in self.features:
            if isinstance(scaled := feature.encode, Scaled):
                numbers = parse(scaled.parser, [record.get(feature.column) for record in records])
                low, high = scaled.knots[[0, -1]]
                outside = np.abs(numbers - numbers.clip(low, high))
                outside = outside / (high - low or 1)
                found = np.fmax(found, outside)
        return torch.from_numpy(np.log1p(found)).float()

    @property
    def worded(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind in ("text", "prose")]

    def words(self, records: Sequence[Record]) -> list[str]:
        """Each record's text columns as one text."""
        worded = self.worded
        return [" ".join(as_text(r[name]) for name in worded if name in r) for r in records]


def find_columns(records: Sequence[Record]) -> Columns:
    present = by_column(records)
    kinds: dict[str, Kind] = {}
    features, parts, width = [], [], 0
    for name in sorted(present, key=lambda name: (-len(present[name]), name))[:MAX_VALUES]:
        if width >= MAX_VALUES:
            break
        reading = judge(name, present[name])
        kinds[name] = reading.kind
        cells = [record.get(name) for record in records]
        for feature in _features(name, reading.kind, reading.parser, cells):
            part = feature.encode(cells)
            if part.var(0).sum() > MIN_VARIANCE:
                features.append(feature)
                parts.append(part)
                width += part.shape[1]
    values = _joined(parts, len(records))
    widths = torch.tensor([part.shape[1] for part in parts], dtype=torch.long)
    mean = values.mean(0)
    radius = float((values - mean).square().sum(1).mean().sqrt()) if parts else 1.0
    return Columns(kinds, features, torch.repeat_interleave(widths), mean, radius)


def _joined(parts: Sequence[Numbers], count: int) -> torch.Tensor:
    return torch.from_numpy(np.concatenate([np.zeros((count, 0)), *parts], 1, dtype=np.float32))


def _features(name: str, kind: Kind, parser: Parser, cells: Cells) -> Iterator[Feature]:
    if kind == "category":
        counts = Counter(level for cell in cells if cell is not None for level in levels_of(cell))
        places = {level: place for place, (level, _) in enumerate(counts.most_common(MAX_LEVELS))}
        yield Feature(name, name, Indicators(places))
    if kind not in ("number", "date"):
        return
    numbers = parse(parser, cells)
    yield Feature(name, name, Scaled(parser, *_scale(numbers[~np.isnan(numbers)])))
    yield Feature(f"{name} (missing)", name, Missing(parser))
    if kind == "date":
        for cycle, seconds in CYCLES.items():
            # Within one turn, a cycle repeats what the date itself says.
            if np.nanmax(numbers) - np.nanmin(numbers) > seconds and np.nanstd(numbers % seconds):
                yield Feature(f"{name} ({cycle})", name, Cycle(parser, seconds))


def _scale(numbers: Numbers) -> tuple[Numbers, Numbers]:
    """Knots of a rising map from a column's values to a deviation of about 1 around 0.

    It is part rank, which tames heavy tails, and part value, which keeps the gaps between
    clusters. A column that seldom leaves one value stays small, as a rare category does.
    """
    ordered = np.sort(numbers)
    knots = np.unique(np.quantile(ordered, np.linspace(0, 1, KNOTS), method="nearest"))
    ranks = (np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")) / 2
    values = _standard(knots, ordered)
    # Ranks alone would pull a crowd of near-copies apart: a step needs a real gap or ratio too.
    gaps = np.diff(values)
    if knots[0] >= 0 and len(knots) > 1:
        gaps = np.maximum(
            gaps, np.diff(_standard(*(np.log(x + knots[1]) for x in (knots, ordered))))
        )
    steps = np.minimum(np.diff(ranks) / len(ordered) * 12**0.5, MAX_RANK_SLOPE * gaps)
    heights = np.cumsum(np.append(0, steps))
    spread = np.interp(ordered, knots, heights)
    return knots, RANK_SHARE * (heights - spread.mean()) + (1 - RANK_SHARE) * spread.std() * values


def _standard(knots: Numbers, numbers: Numbers) -> Numbers:
    """The knots' standard scores. The tails are cut off, unless they are all that varies."""
    low, high = np.quantile(numbers, [TAIL_SHARE, 1 - TAIL_SHARE])
    if low < high:
        knots, numbers = knots.clip(low, high), numbers.clip(low, high)
    scores: Numbers = (knots - numbers.mean()) / (numbers.std() or 1)
    return scores


@dataclass(frozen=True, eq=False)
class Scaled:
    parser: Parser
    knots: Numbers
    heights: Numbers

    def __call__(self, cells: Cells) -> Numbers:
        numbers = parse(self.parser, cells)
        return np.where(np.isnan(numbers), 0, np.interp(numbers, self.knots, self.heights))[:, None]


@dataclass(frozen=True)
class Missing:
    parser: Parser

    def __call__(self, cells: Cells) -> Numbers:
        missing: Numbers = np.isnan(parse(self.parser, cells))[:, None] * 1.0
        return missing


@dataclass(frozen=True)
class Cycle:
    parser: Parser
    seconds: float

    def __call__(self, cells: Cells) -> Numbers:
        angles = parse(self.parser, cells) % self.seconds * (2 * np.pi / self.seconds)
        circle: Numbers = np.nan_to_num(np.stack([np.cos(angles), np.sin(angles)], 1))
        return CYCLE_RADIUS * circle


@dataclass(frozen=True, eq=False)
class Indicators:
    """A column for each level, then one for all others and one for a missing cell."""

    places: dict[str, int]

    def __call__(self, cells: Cells) -> Numbers:
        found = np.zeros((len(cells), len(self.places) + 2))
        columns = {
            cell: [-1] if cell is None else [self.places.get(each, -2) for each in levels_of(cell)]
            for cell in set(cells)
        }
        rows = np.repeat(np.arange(len(cells)), [len(columns[cell]) for cell in cells])
        found[rows, [column for cell in cells for column in columns[cell]]] = 1
        return found
