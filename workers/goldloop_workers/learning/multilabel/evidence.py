"""What speaks for or against each class: the kernel, keywords, its name, trees or a classifier."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from scipy import sparse

from goldloop_workers.learning.classifiers import Factory, FittedClassifier, fit_one_versus_rest
from goldloop_workers.learning.multilabel.lesson import Lesson, Names
from goldloop_workers.learning.multilabel.reading import Reading
from goldloop_workers.learning.multilabel.stacking import Prior
from goldloop_workers.learning.multilabel.words import (
    Keywords,
    Vocabulary,
    find_keywords,
    name_matches,
)
from goldloop_workers.learning.ridge import Solution, solve
from goldloop_workers.learning.tables.forest import Forest, fit_forest

KERNEL = Prior(8, 3, 1)  # A score is near 1 on the class's items, and near 0 elsewhere.
FOREST = Prior(4, 3, 1)
KEYWORDS = Prior(3, 2, 2)
NAME_WORDS = Prior(1.5, 1.5, 2)
NAME_MEANING = Prior(0.5, 0.4, 0.2)  # For each standard deviation in the pool.
LOG_ODDS = Prior(1, 0.3, 0.1)
MAX_DEVIATIONS = 6.0
SUREST = 1e-4

# From some items to a number [N, K] for each class.
About = Callable[[Reading], torch.Tensor]


@dataclass(frozen=True, eq=False)
class ByKernel:
    solution: Solution

    def __call__(self, given: Reading) -> torch.Tensor:
        return self.solution.scores(given.features)


@dataclass(frozen=True, eq=False)
class ByForest:
    forest: Forest

    def __call__(self, given: Reading) -> torch.Tensor:
        return self.forest.scores(given.views)


@dataclass(frozen=True, eq=False)
class ByKeywords:
    keywords: Keywords

    def __call__(self, given: Reading) -> torch.Tensor:
        return torch.from_numpy(self.keywords.scores(given.words)).to(given.features.device)


@dataclass(frozen=True, eq=False)
class ByNameWords:
    matches: sparse.csr_array  # [W, K]

    def __call__(self, given: Reading) -> torch.Tensor:
        found = torch.from_numpy((given.words @ self.matches).toarray())
        return found.clamp(max=1).to(given.features.device)


@dataclass(frozen=True, eq=False)
class ByNameMeaning:
    directions: torch.Tensor  # [K, d]
    offsets: torch.Tensor

    def __call__(self, given: Reading) -> torch.Tensor:
        likeness = torch.addmm(self.offsets, given.features, self.directions.T)
        return likeness.clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS)


@dataclass(frozen=True, eq=False)
class ByClassifiers:
    classifiers: list[FittedClassifier]

    def __call__(self, given: Reading) -> torch.Tensor:
        chances = [each.predict(given.features)[:, 1] for each in self.classifiers]
        return torch.stack(chances, 1).logit(SUREST)


@dataclass(frozen=True, eq=False)
class Witness:
    """One kind of evidence, [N, K]."""

    name: str
    prior: Prior
    about: About
    # About a slice of the lesson's items, without their own labels.
    left_out: Callable[[slice], torch.Tensor]
    offset: float = 0  # The log odds that a score of 0 stands for, a priori.


def kernel_witness(lesson: Lesson) -> Witness:
    """Kernel ridge regression for all classes at once, with each name as one more example."""
    features, marks, noise = lesson.reading.features, lesson.marks, lesson.noise
    if names := lesson.names:
        count = marks.shape[1]
        features = torch.cat([features, names.reading.features])
        marks = torch.cat([marks, torch.eye(count, device=marks.device)])
        noise = torch.cat([noise, noise.new_full((count,), names.noise)])
    solution = lesson.solution or solve(features, marks, noise, lesson.narrowness)
    left_out = solution.left_out[: len(lesson.marks)]
    return Witness(
        "kernel",
        KERNEL,
        ByKernel(solution),
        lambda part: left_out[part],
        offset=-KERNEL.mean / 2,
    )


def forest_witness(lesson: Lesson, seed: int) -> Witness:
    forest = fit_forest(lesson.reading.views, lesson.marks, lesson.weights, seed)
    return Witness(
        "forest",
        FOREST,
        ByForest(forest),
        lambda part: forest.left_out[part],
        offset=-FOREST.mean / 2,
    )


def text_witnesses(lesson: Lesson, names: Names, vocabulary: Vocabulary) -> list[Witness]:
    words, marks, device = lesson.reading.words, lesson.marks.cpu().numpy(), lesson.marks.device
    keywords = find_keywords(words, marks, names.reading.words)
    matches = name_matches(vocabulary, names.reading.words)

    def unlearned(name: str, prior: Prior, about: About) -> Witness:
        return Witness(name, prior, about, lambda part: about(lesson.reading.take(part)))

    return [
        Witness(
            "keywords",
            KEYWORDS,
            ByKeywords(keywords),
            lambda part: torch.from_numpy(keywords.left_out(words[part], marks[part])).to(device),
        ),
        unlearned("name's words", NAME_WORDS, ByNameWords(matches)),
        unlearned("name's meaning", NAME_MEANING, ByNameMeaning(names.directions, names.offsets)),
    ]


def classifier_witness(lesson: Lesson, make: Factory, seed: int) -> Witness:
    fitted = fit_one_versus_rest(make, lesson.reading.features, lesson.marks, lesson.weights, seed)
    left_out = torch.stack([each.out_of_fold[:, 1] for each in fitted], 1).logit(SUREST)
    return Witness(fitted[0].name, LOG_ODDS, ByClassifiers(fitted), lambda part: left_out[part])
