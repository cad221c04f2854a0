"""Subclasses are learned apart, and then their chances are added up for their class."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch.nn.functional import one_hot


@dataclass(frozen=True, eq=False)
class Families:
    heads: torch.Tensor  # [F], the classes with no parent
    of_class: torch.Tensor  # [K], each class's family

    @classmethod
    def of(cls, count: int, parents: Mapping[int, int], device: torch.device) -> Families:
        def top(each: int) -> int:
            return top(parents[each]) if each in parents else each

        tops = torch.tensor([top(each) for each in range(count)], device=device)
        return cls(*torch.unique(tops, return_inverse=True))

    def pooled(self, probabilities: torch.Tensor) -> torch.Tensor:
        """[N, K] to [N, F]"""
        if len(self.heads) == len(self.of_class):
            return probabilities
        return probabilities @ one_hot(self.of_class).to(probabilities)

    def likeliest(self, probabilities: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The likeliest member of the likeliest family, and that family's chance."""
        chance, family = self.pooled(probabilities).max(1)
        within = probabilities.masked_fill(self.of_class != family[:, None], -1)
        return within.argmax(1), chance.clamp(max=1)
