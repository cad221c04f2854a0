"""Extremely randomised trees, for the thresholds and exceptions that a smooth kernel blurs."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import embedding_bag

from goldloop_workers.learning.features.readers import COLUMNS
from goldloop_workers.learning.features.views import Views, unwrap

TREES = 96
FOLDS = 4  # Each tree is grown without one, and so can judge it.
TRIED_SHARE = 0.5  # Of the inputs, at each split.
MAX_TRIED = 24
# Examples × inputs tried × outputs of one tree, which is what its time and memory follow.
TREE_WORK = 600_000
MIN_EXAMPLES = 128
OUTPUT_OVERHEAD = 8  # What a split costs with no output at all, in outputs.
VIEW_AXES = 8  # Of each text view. Trees make poor use of many small axes.
DECIMALS = 4  # Rounding makes equal cells equal again after `unwrap`.


@dataclass(frozen=True, eq=False)
class Forest:
    names: list[str]  # The views that it reads beside the columns.
    trees: list[Any]
    left_out: torch.Tensor  # [E, K] each example's scores from the trees that never saw it

    def scores(self, views: Views) -> torch.Tensor:
        """[N, K], on the scale of the targets."""
        inputs = _inputs(views, self.names)
        total = torch.zeros(len(inputs), self.left_out.shape[1])
        for tree in self.trees:
            total += _leaves(tree, inputs)
        return total.to(self.left_out.device) / len(self.trees)

    def portable(self) -> PlainForest:
        trees = [each.tree_ for each in self.trees]
        roots = np.cumsum([0, *(each.node_count for each in trees[:-1])])
        children = np.concatenate(
            [
                np.stack([each.children_left, each.children_right], 1) + root
                for each, root in zip(trees, roots, strict=True)
            ]
        )
        return PlainForest(
            self.names,
            roots,
            children,
            np.concatenate([each.feature for each in trees]),
            np.concatenate([each.threshold for each in trees]),
            torch.cat([torch.from_numpy(each.value[:, :, 0]).float() for each in trees]),
            max(each.max_depth for each in trees),
        )


@dataclass(frozen=True, eq=False)
class PlainForest:
    """The same trees with their M nodes end to end, which need no scikit-learn to be read."""

    names: list[str]
    roots: NDArray[np.int64]
    children: NDArray[np.int64]  # [M, 2]
    inputs: NDArray[np.int64]  # [M], which one a node tests; negative for a leaf
    thresholds: NDArray[np.float64]  # [M]
    values: torch.Tensor  # [M, K]
    depth: int

    def scores(self, views: Views) -> torch.Tensor:
        given = _inputs(views, self.names)
        nodes = np.tile(self.roots, (len(given), 1))
        for _ in range(self.depth):
            rows, trees = np.nonzero(self.inputs[nodes] >= 0)
            at = nodes[rows, trees]
            above = given[rows, self.inputs[at]] > self.thresholds[at]
            nodes[rows, trees] = self.children[at, above.astype(np.int64)]
        return embedding_bag(torch.from_numpy(nodes), self.values, mode="mean")


def fit_forest(views: Views, targets: torch.Tensor, weights: torch.Tensor, seed: int = 0) -> Forest:
    """Regression on any targets [E, K], from a table's views of at least two examples."""
    # scikit-learn takes a second to import, which only tables should pay.
    from sklearn.tree import ExtraTreeRegressor

    names = [name for name in views if name != COLUMNS]
    x, y, w = _inputs(views, names), targets.cpu().numpy(), weights.cpu().numpy()
    tried = min(max(1, round(TRIED_SHARE * x.shape[1])), MAX_TRIED)
    most = max(MIN_EXAMPLES, TREE_WORK // (tried * (y.shape[1] + OUTPUT_OVERHEAD)))
    rng = np.random.default_rng(seed % 2**64)
    orders = [rng.permutation(len(x)) for _ in range(TREES // FOLDS)]

    def grow(number: int) -> tuple[Any, NDArray[np.int64], torch.Tensor]:
        order, fold = orders[number // FOLDS], slice(number % FOLDS, None, FOLDS)
        used = np.delete(order, fold)[:most]
        tree = ExtraTreeRegressor(max_features=tried, random_state=number)
        tree.fit(x[used], y[used], w[used], check_input=False)
        return tree, order[fold], _leaves(tree, x[order[fold]])

    trees, left_out = [], torch.zeros(y.shape)
    with ThreadPoolExecutor(torch.get_num_threads()) as threads:
        for tree, held, scores in threads.map(grow, range(TREES)):
            trees.append(tree)
            left_out[held] += scores / len(orders)
    return Forest(names, trees, left_out.to(targets.device))


def _inputs(views: Views, names: list[str]) -> NDArray[np.float32]:
    values = unwrap(views[COLUMNS]).cpu().round(decimals=DECIMALS)
    axes = [views[name][:, :VIEW_AXES].cpu() for name in names]
    inputs = torch.cat([values, *axes], 1)
    return (inputs if inputs.shape[1] else torch.zeros(len(inputs), 1)).numpy()


def _leaves(tree: Any, inputs: NDArray[np.float32]) -> torch.Tensor:
    """`tree.predict`, in float32 and with one shape for any number of rows and outputs."""
    values = torch.from_numpy(tree.tree_.value[:, :, 0]).float()
    return values.index_select(0, torch.from_numpy(tree.tree_.apply(inputs)))
