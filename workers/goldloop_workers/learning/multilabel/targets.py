"""Answers as a matrix of items by classes."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import normalize

from goldloop.tasks import TASKS
from goldloop.tasks.marks import pack
from goldloop_workers.learning.items import Rows
from goldloop_workers.learning.model import Labels, Values
from goldloop_workers.learning.multilabel.hierarchy import Hierarchy


@dataclass(frozen=True, eq=False)
class Targets:
    """The E labelled items, each once."""

    rows: Rows  # [E]
    marks: torch.Tensor  # [E, K], the share of an item's answers that hold the class
    weights: torch.Tensor  # [E], around 1
    of_label: Rows  # [L], each label's item


def marks_of(values: Values, hierarchy: Hierarchy, device: torch.device) -> torch.Tensor:
    """[N, K]: 1 for the classes of each value and for their ancestors."""
    packed = torch.from_numpy(pack(TASKS["multilabel"], values))
    marks = torch.zeros(len(values), hierarchy.class_count)
    marks[packed[:, 0], packed[:, 1]] = 1
    return hierarchy.raise_parents(marks).to(device)


def values_of(marks: torch.Tensor) -> list[list[int]]:
    values: list[list[int]] = [[] for _ in range(len(marks))]
    for place, each in marks.nonzero().tolist():
        values[place].append(each)
    return values


def shares(marks: torch.Tensor) -> torch.Tensor:
    """[N, K + 1], rows that sum to 1. The last column is "none of these"."""
    return normalize(torch.cat([marks, 1 - marks.amax(1, keepdim=True)], 1), p=1)


def gather_targets(labels: Labels, hierarchy: Hierarchy, device: torch.device) -> Targets:
    rows, of_label = np.unique(labels.rows, return_inverse=True)
    item, given = torch.from_numpy(of_label), torch.tensor(labels.weights).float()
    answers = marks_of(labels.values, hierarchy, given.device).mul_(given[:, None])
    marks = torch.zeros(len(rows), hierarchy.class_count).index_add_(0, item, answers)
    marks /= torch.zeros(len(rows)).index_add_(0, item, given)[:, None]
    weights = torch.zeros(len(rows)).scatter_reduce_(0, item, given, "amax")
    # Only relative weights count, so all Silver learns as all Gold does.
    return Targets(rows, marks.to(device), (weights / weights.mean()).to(device), of_label)
