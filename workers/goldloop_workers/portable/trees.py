"""A tree of dataclasses as JSON and safetensors. A file can name only the classes listed here."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from scipy import sparse

from goldloop.errors import Refusal
from goldloop_workers.learning import calibration, classifiers, ridge
from goldloop_workers.learning.features import graph, lexical, pool, readers, views
from goldloop_workers.learning.features.familiarity import Familiarity, Placer
from goldloop_workers.learning.finetuning import mixing
from goldloop_workers.learning.items import TRAINING_ONLY, Arrays
from goldloop_workers.learning.multilabel import evidence, hierarchy, words
from goldloop_workers.learning.multilabel import head as stack
from goldloop_workers.learning.multilabel import learner as multilabel
from goldloop_workers.learning.single import families, head
from goldloop_workers.learning.single import learner as single
from goldloop_workers.learning.spans import chain, deep_head, features, light
from goldloop_workers.learning.spans import evidence as span_evidence
from goldloop_workers.learning.spans import head as span_head
from goldloop_workers.learning.spans import learner as spans
from goldloop_workers.learning.tables import cells, columns, forest, metric
from goldloop_workers.learning.tables import head as table_head
from goldloop_workers.portable.model import Fitted

TREE, WEIGHTS, ESTIMATORS = "predictor.json", "weights.safetensors", "estimators.skops"

# By their names in files. Changing a name, or a field, makes a new `model_cards.FORMAT`.
CLASSES: dict[str, type[Any]] = {
    "model.Fitted": Fitted,
    "familiarity.Familiarity": Familiarity,
    "familiarity.Placer": Placer,
    "pool.Describer": pool.Describer,
    "readers.Reader": readers.Reader,
    "lexical.Topics": lexical.Topics,
    "graph.Graph": graph.Graph,
    "views.Axes": views.Axes,
    "views.Globe": views.Globe,
    "views.Blend": views.Blend,
    "ridge.Solution": ridge.Solution,
    "blend.TunedHead": mixing.TunedHead,
    "single.Predictor": single.Predictor,
    "single.Borrowed": single.Borrowed,
    "single.Tempered": single.Tempered,
    "families.Families": families.Families,
    "head.Head": head.Head,
    "head.Trend": head.Trend,
    "calibration.Calibration": calibration.Calibration,
    "classifiers.FittedClassifier": classifiers.FittedClassifier,
    "classifiers.Estimate": classifiers.Estimate,
    "multilabel.learner.Predictor": multilabel.Predictor,
    "multilabel.hierarchy.Hierarchy": hierarchy.Hierarchy,
    "multilabel.words.Vocabulary": words.Vocabulary,
    "multilabel.words.Keywords": words.Keywords,
    "multilabel.head.Weighed": stack.Weighed,
    "multilabel.head.ByFamily": stack.ByFamily,
    "multilabel.head.Corrected": stack.Corrected,
    "multilabel.evidence.ByKernel": evidence.ByKernel,
    "multilabel.evidence.ByForest": evidence.ByForest,
    "multilabel.evidence.ByKeywords": evidence.ByKeywords,
    "multilabel.evidence.ByNameWords": evidence.ByNameWords,
    "multilabel.evidence.ByNameMeaning": evidence.ByNameMeaning,
    "multilabel.evidence.ByClassifiers": evidence.ByClassifiers,
    "tables.head.TableBlend": table_head.TableBlend,
    "tables.metric.Space": metric.Space,
    "tables.forest.PlainForest": forest.PlainForest,
    "tables.columns.Columns": columns.Columns,
    "tables.columns.Feature": columns.Feature,
    "tables.columns.Scaled": columns.Scaled,
    "tables.columns.Missing": columns.Missing,
    "tables.columns.Cycle": columns.Cycle,
    "tables.columns.Indicators": columns.Indicators,
    "tables.cells.NumberParser": cells.NumberParser,
    "tables.cells.DateParser": cells.DateParser,
    "spans.learner.Predictor": spans.Predictor,
    "spans.head.RidgeReader": span_head.RidgeReader,
    "spans.evidence.Ridge": span_evidence.Ridge,
    "spans.features.Pool": features.Pool,
    "spans.chain.Chain": chain.Chain,
    "spans.light.LightReader": light.LightReader,
    "spans.deep_head.BlendedReader": deep_head.BlendedReader,
    "spans.deep_head.UnitHead": deep_head.UnitHead,
}
NAMES = {each: name for name, each in CLASSES.items()}

# Beyond scikit-learn's public estimators and NumPy's arrays, which skops itself trusts.
TRUSTED = [
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
]


class Unstorable(Refusal):
    def __init__(self, part: str) -> None:
        super().__init__(
            f"This round's head holds {part}, which cannot be stored without running code on "
            "loading. Choose a built-in head, start a round, and export that one."
        )


def write(tree: object) -> dict[str, bytes]:
    """The files, by name."""
    arrays: Arrays = {}
    estimators: list[Any] = []

    def keep(array: Any) -> str:
        """Named by content, so that equal arrays are stored once."""
        array = np.array(array, order="C")
        digest = hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes())
        arrays[name := digest.hexdigest()[:20]] = array
        return name

    def node(value: Any) -> Any:
        match value:
            case None | bool() | int() | float() | str():
                return value
            case np.generic():
                return value.item()
            case list():
                return [node(each) for each in value]
            case tuple():
                return {"tuple": node(list(value))}
            case Mapping():
                return {"dict": [node(list(pair)) for pair in value.items()]}
            case np.ndarray():
                return {"array": keep(value)}
            case torch.Tensor():
                return {"tensor": keep(value.detach().cpu().numpy())}
            case torch.device():
                return {"device": None}
            case sparse.csr_array():
                return {"sparse": node([value.data, value.indices, value.indptr, value.shape])}
            case forest.Forest():
                return node(value.portable())
        if (name := NAMES.get(type(value))) is not None:
            wanted = (each.name for each in fields(value) if each.metadata != TRAINING_ONLY)
            return {name: {each: node(getattr(value, each)) for each in wanted}}
        if not hasattr(value, "predict_proba"):
            raise Unstorable(f"a {type(value).__name__}")
        estimators.append(value)
        return {"estimator": len(estimators) - 1}

    files = {TREE: json.dumps(node(tree)).encode(), WEIGHTS: safetensors.numpy.save(arrays)}
    return files | ({ESTIMATORS: _write_estimators(estimators)} if estimators else {})


def read(files: Mapping[str, bytes]) -> Any:
    """The inverse of `write`, on the CPU."""
    arrays = safetensors.numpy.load(files[WEIGHTS])
    estimators = _read_estimators(files[ESTIMATORS]) if ESTIMATORS in files else []

    def value(node: Any) -> Any:
        if not isinstance(node, dict):
            return [value(each) for each in node] if isinstance(node, list) else node
        ((kind, content),) = node.items()
        match kind:
            case "tuple":
                return tuple(value(content))
            case "dict":
                return dict(value(content))
            case "array":
                return arrays[content]
            case "tensor":
                return torch.from_numpy(arrays[content])
            case "device":
                return torch.device("cpu")
            case "sparse":
                *parts, shape = value(content)
                matrix = sparse.csr_array(tuple(parts), shape)
                matrix.check_format()
                return matrix
            case "estimator":
                return estimators[content]
        if kind not in CLASSES:
            raise ValueError(f"{kind[:100]!r} is no part of a Goldloop model")
        return CLASSES[kind](
            **{
                each.name: None if each.metadata == TRAINING_ONLY else value(content[each.name])
                for each in fields(CLASSES[kind])
            }
        )

    return value(json.loads(files[TREE]))


def _write_estimators(estimators: list[Any]) -> bytes:
    # It imports all of scikit-learn, which the default heads do without.
    import skops.io

    try:
        data: bytes = skops.io.dumps(estimators)
    except Exception as error:  # A plug-in's objects may raise anything.
        raise Unstorable(f"a {type(estimators[0]).__name__}") from error
    if others := sorted(set(skops.io.get_untrusted_types(data=data)) - set(TRUSTED)):
        raise Unstorable(", ".join(others))
    return data


def _read_estimators(data: bytes) -> Any:
    import skops.io

    return skops.io.loads(data, trusted=TRUSTED)
