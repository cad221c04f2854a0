"""Classes within classes. A child implies its parent."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import torch


@dataclass(frozen=True, eq=False)
class Hierarchy:
    class_count: int
    parents: Mapping[int, int]
    # Whether a child is learned only among its parent's items, and so as a chance given the parent.
    cascade: bool = False

    @cached_property
    def _links(self) -> list[tuple[int, int]]:
        """Each child and its parent, from the top down."""

        def depth(each: int) -> int:
            return 1 + depth(self.parents[each]) if each in self.parents else 0

        return sorted(self.parents.items(), key=lambda link: depth(link[0]))

    def raise_parents(self, columns: torch.Tensor) -> torch.Tensor:
        """Marks or chances [N, K], with every parent at least as high as its children."""
        columns = columns.clone() if self.parents else columns
        for child, parent in reversed(self._links):
            columns[:, parent] = columns[:, parent].maximum(columns[:, child])
        return columns

    def chances(self, learned: torch.Tensor) -> torch.Tensor:
        """Each class's own chance [N, K], from what its classifier says."""
        if not self.cascade:
            return self.raise_parents(learned)
        chances = learned.clone()
        for child, parent in self._links:
            chances[:, child] *= chances[:, parent]
        return chances

    def families(self) -> dict[int | None, list[int]]:
        """The classes that are learned among each parent's items; under None, among all items."""
        found: dict[int | None, list[int]] = {}
        for each in range(self.class_count):
            found.setdefault(self.parents.get(each) if self.cascade else None, []).append(each)
        return found
