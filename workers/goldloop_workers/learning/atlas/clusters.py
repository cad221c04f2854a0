"""Clusters that may be classes or subclasses which a project lacks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from torch.nn.functional import normalize

from goldloop_workers.learning.features.graph import ROWS_AT_ONCE, build_graph
from goldloop_workers.learning.items import Rows
from goldloop_workers.learning.model import no_rows

Points = NDArray[np.float32]
Kind = Literal["none", "flagged", "unfamiliar", "subclass"]

# The mean cosines, once smoothed, down to which groups are joined. Unlabelled items are cut
# finely, since a missing class may lie right beside a known one.
JOINED = 0.5
UNLABELLED_JOINED = 0.8
PARTS_JOINED = 0.25
# Groups that are nearly as alike as the items of a usual class are offered as one.
COHESION_SHARE = 0.8
MIN_COHESION = 0.1
MIN_ITEMS = 5
MIN_DOUBTED = 3  # With unlabelled items beside them to make up the rest.
MIN_UNFAMILIAR = 10
# A cluster is unfamiliar if its middle item is farther from a label than all but this share of
# the labelled items are from another.
FAR_SHARE = 0.1
MIN_LABELS = 20
MAX_LABELS_ASKED = 2000
# A class is split if each of its parts has this share of it, and they have this much in all.
PART_SHARE = 0.2
PARTS_SHARE = 0.8
# At most this share of their items may have the neighbour of this rank in another part.
PARTS_CROSSING = 0.04
PARTS_RANK = 4
MOST_OF_A_KIND = 24


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known of some points, as rows among them."""

    none: Rows
    flagged: Rows
    unlabelled: Rows
    by_class: Mapping[int, Rows]
    labelled: Points  # Also of the labelled items that are not among the points.


@dataclass(frozen=True, eq=False)
class Cluster:
    kind: Kind
    rows: Rows  # The most typical first.
    nearby: Rows = field(default_factory=no_rows)  # Unlabelled, and likely to belong.
    parent: int | None = None


def find(points: Points, evidence: Evidence) -> list[Cluster]:
    """By kind, the largest first. Unit `points` are smoothed over their neighbours first."""
    if len(evidence.labelled) + len(evidence.flagged) < MIN_DOUBTED:
        return []
    smooth = normalize(build_graph(torch.from_numpy(points))[1]).numpy()
    cohesion = _cohesion(points, evidence.by_class.values())
    free = evidence.unlabelled
    judged = np.setdiff1d(np.arange(len(points)), free)
    anchors = judged[_nearest(smooth[free], smooth[judged], 1)[1]] if len(judged) else free
    found = []
    doubted: dict[Kind, Rows] = {"none": evidence.none, "flagged": evidence.flagged}
    for kind, rows in doubted.items():
        for group in _merged(points, _groups(smooth, rows, JOINED, MIN_DOUBTED), cohesion):
            beside = free[np.isin(anchors, group)]
            nearby = beside[_nearest(smooth[beside], smooth[group], 1)[0] >= UNLABELLED_JOINED]
            if len(group) + len(nearby) >= MIN_ITEMS:
                found.append(Cluster(kind, _typical_first(points, group), nearby))
    for group in _merged(points, list(_unfamiliar(points, smooth, evidence)), cohesion):
        found.append(Cluster("unfamiliar", _typical_first(points, group)))
    splits = ((parent, _parts(points, smooth, rows)) for parent, rows in evidence.by_class.items())
    largest = sorted(splits, key=lambda split: -sum(map(len, split[1])))
    for parent, parts in largest[: MOST_OF_A_KIND // 2]:
        found += [Cluster("subclass", _typical_first(points, p), parent=parent) for p in parts]
    return found


def _cohesion(points: Points, classes: Iterable[Rows]) -> float:
    """The mean cosine of two items of a usual class. Without classes, the most it can be."""
    sums = [(points[rows].sum(0), len(rows)) for rows in classes if len(rows) > 2]
    return float(np.median([(total @ total - n) / (n * (n - 1)) for total, n in sums] or 1))


def _linked(vectors: Points, joined: float) -> Rows:
    """Each vector's group, by average linkage on dot products."""
    if len(vectors) < 2:
        return np.zeros(len(vectors), np.int64)
    distances = squareform(1 - vectors @ vectors.T, checks=False).clip(min=0)
    return np.asarray(fcluster(linkage(distances, "average"), 1 - joined, "distance"))


def _groups(smooth: Points, rows: Rows, joined: float, least: int = MIN_ITEMS) -> list[Rows]:
    """The largest first."""
    sizes = np.bincount(owners := _linked(smooth[rows], joined))
    return [rows[owners == each] for each in np.argsort(-sizes) if sizes[each] >= least]


def _merged(points: Points, groups: Sequence[Rows], cohesion: float) -> list[Rows]:
    """The largest few. Smoothing alone would cut a broad class into its topics."""
    means = np.array([points[rows].mean(0) for rows in groups])
    owners = _linked(means, max(COHESION_SHARE * cohesion, MIN_COHESION))
    merged = [np.concatenate(list(compress(groups, owners == each))) for each in np.unique(owners)]
    return sorted(merged, key=len, reverse=True)[:MOST_OF_A_KIND]


def _unfamiliar(points: Points, smooth: Points, evidence: Evidence) -> Iterator[Rows]:
    labelled = evidence.labelled
    if len(labelled) < MIN_LABELS:
        return
    asked = labelled[:: 1 + len(labelled) // MAX_LABELS_ASKED]
    far = np.quantile(_nearest(asked, labelled, 2)[0], FAR_SHARE)
    nearness = _nearest(points, labelled, 1)[0]
    for rows in _groups(smooth, evidence.unlabelled, UNLABELLED_JOINED, MIN_UNFAMILIAR):
        if np.median(nearness[rows]) < far:
            yield rows


def _nearest(points: Points, others: Points, rank: int) -> tuple[Points, Rows]:
    """For each point, the cosine and the row of the other that is `rank`-th nearest."""
    among = torch.from_numpy(others).T
    found = [
        (part @ among).topk(rank) for part in torch.split(torch.from_numpy(points), ROWS_AT_ONCE)
    ]
    cosines, rows = (torch.cat(each)[:, -1].numpy() for each in zip(*found, strict=True))
    return cosines, rows


def _parts(points: Points, smooth: Points, rows: Rows) -> list[Rows]:
    parts = [p for p in _groups(smooth, rows, PARTS_JOINED) if len(p) >= PART_SHARE * len(rows)]
    if len(parts) < 2 or sum(map(len, parts)) < PARTS_SHARE * len(rows):
        return []
    # Smoothing also pulls one broad cloud apart, so the gap is measured without it.
    members = points[np.concatenate(parts)]
    owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    nearest = _nearest(members, members, PARTS_RANK)[1]
    return parts if (owners[nearest] != owners).mean() <= PARTS_CROSSING else []


def _typical_first(points: Points, rows: Rows) -> Rows:
    order: Rows = np.argsort(-points[rows] @ points[rows].mean(0), kind="stable")
    return rows[order]
