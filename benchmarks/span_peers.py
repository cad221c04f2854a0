"""The peers for spans: a CRF with least confidence, and Shen's tagger with MNLP.

It needs `pip install python-crfsuite`, and `spans.py` runs it.

Each starts from a random batch and runs 10 rounds of 500 tokens, for 3 seeds. What a round leaves
unspent goes to the next. The CRF scores a fresh random 2,000 items of the pool each round, and the
tagger as many as it does in the service.
"""

import hashlib
import json
import re
import tempfile
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.curves import ROUNDS, Curve
from benchmarks.shared import lines
from goldloop.tasks import spans
from goldloop.tasks.marks import pack
from goldloop.tasks.spans import Spans
from goldloop.tasks.tally import Truth
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.learners import learner
from goldloop_workers.learning.model import Classes, Request, class_text
from goldloop_workers.learning.simulation import simulate
from goldloop_workers.standalone.encoding import cache_folder

SETS = ("conll2003", "wnut17", "snips_slots", "stockmark_ner_ja")
BATCH_TOKENS = 500
SEEDS = 3
CRF_SCORED_ITEMS = 2000
CRF_SETTINGS = {"c1": 0.05, "c2": 0.01, "max_iterations": 50, "feature.possible_transitions": True}


@dataclass(frozen=True)
class Part:
    texts: list[str]
    truth: list[Spans]


@dataclass(frozen=True)
class Data:
    classes: list[str]
    pool: Part
    test: Part


def read(folder: Path) -> Data:
    pool, test = (lines(folder / name) for name in ("pool.jsonl", "test.jsonl"))
    classes = sorted({span["label"] for row in pool + test for span in row["spans"]})

    def part(rows: list[dict]) -> Part:
        truth = [
            sorted([s["start"], s["end"], classes.index(s["label"])] for s in row["spans"])
            for row in rows
        ]
        return Part([row["text"] for row in rows], truth)

    return Data(classes, part(pool), part(test))


@cache
def _shape(word: str) -> str:
    """Xxxdd for Abc12. A script without case goes by its name, such as H for hiragana."""

    def kind(each: str) -> str:
        if each.isalpha() and not (each.isupper() or each.islower()):
            return unicodedata.name(each, "?")[0]
        return "X" if each.isupper() else "x" if each.islower() else "d" if each.isdigit() else each

    return "".join(map(kind, word))


def _features(text: str) -> list[list[str]]:
    words = ["<s>"] * 2 + spans.TOKEN.findall(text) + ["</s>"] * 2
    lower = [word.lower() for word in words]
    brief = [re.sub(r"(.)\1+", r"\1", _shape(word)) for word in words]
    found = []
    for i in range(2, len(words) - 2):
        word = lower[i]
        own = ["bias", f"shape={_shape(words[i])[:8]}"]
        for n in range(1, min(len(word), 5)):
            own += [f"prefix={word[:n]}", f"suffix={word[-n:]}"]
        for step in (-2, -1, 0, 1, 2):
            own += [f"word{step}={lower[i + step]}", f"brief{step}={brief[i + step]}"]
        for step in (-2, -1, 0, 1):
            own.append(f"words{step}={lower[i + step]}|{lower[i + step + 1]}")
        for step in (-1, 0):
            own.append(f"briefs{step}={brief[i + step]}|{brief[i + step + 1]}")
        own += [f"suffix{step}={lower[i + step][-3:]}" for step in (-1, 1)]
        found.append([*own, f"around={'|'.join(brief[i - 1 : i + 2])}"])
    return found


def _tags(text: str, value: Spans) -> list[str]:
    tokens = [match.span() for match in spans.TOKEN.finditer(text)]
    tags = ["O"] * len(tokens)
    for start, end, each in value:
        inside = [i for i, (first, last) in enumerate(tokens) if first < end and last > start]
        for i in inside:
            tags[i] = f"{'B' if i == inside[0] else 'I'}{each}"
    return tags


def _spans(text: str, tags: Sequence[str]) -> Spans:
    found: Spans = []
    for match, before, tag in zip(spans.TOKEN.finditer(text), ["O", *tags], tags, strict=False):
        if tag[0] == "I" and before[1:] == tag[1:]:
            found[-1][1] = match.end()
        elif tag != "O":
            found.append([*match.span(), int(tag[1:])])
    return found


def crf_runs(data: Data) -> Iterator[Curve]:
    import pycrfsuite

    pool, test = data.pool, data.test
    features = cache(lambda text: pycrfsuite.ItemSequence(_features(text)))
    sizes = np.array([spans.units(text) for text in pool.texts])
    right = Truth(spans, [[value] for value in test.truth])

    for seed in range(SEEDS):
        rng, curve = np.random.default_rng(seed), []
        trainer = pycrfsuite.Trainer(params=CRF_SETTINGS, verbose=False)
        asked = np.zeros(len(sizes), dtype=bool)
        ranked = rng.permutation(len(sizes))
        for done in range(1, ROUNDS + 1):
            fitting = np.cumsum(sizes[ranked]) <= done * BATCH_TOKENS - sizes[asked].sum()
            for row in ranked[: max(1, fitting.sum())]:
                asked[row] = True
                trainer.append(features(pool.texts[row]), _tags(pool.texts[row], pool.truth[row]))
            with tempfile.NamedTemporaryFile() as file:
                trainer.train(file.name)
                tagger = pycrfsuite.Tagger()
                tagger.open(file.name)
            guesses = [_spans(text, tagger.tag(features(text))) for text in test.texts]
            curve.append(right.tally(pack(spans, guesses)).micro_f1())
            free = rng.permutation(np.flatnonzero(~asked))[:CRF_SCORED_ITEMS]
            sure = [tagger.probability(tagger.tag(features(pool.texts[row]))) for row in free]
            ranked = free[np.argsort(sure, kind="stable")]
        yield curve


def tagger_runs(data: Data) -> Iterator[Curve]:
    pool, test = learner("spans").prepare(Items(data.pool.texts)), Items(data.test.texts)
    classes = Classes([class_text(name) for name in data.classes])
    for seed in range(SEEDS):
        request = Request(BATCH_TOKENS, "mnlp", seed, head="cnn-cnn-lstm", task="spans")
        steps = simulate(pool, data.pool.truth, classes, test, data.test.truth, request, ROUNDS)
        yield [step.score for step in steps]


# Raise a peer's version when it changes, so that its cached curves are made again.
PEERS: dict[str, tuple[int, Callable[[Data], Iterator[Curve]]]] = {
    "CRF, least confidence": (1, crf_runs),
    "CNN-CNN-LSTM, MNLP": (1, tagger_runs),
}


def peer_curve(folder: Path, name: str) -> Curve:
    version, runs = PEERS[name]
    digest = hashlib.sha256(f"{name} {version}".encode())
    for file in ("pool.jsonl", "test.jsonl"):
        digest.update((folder / file).read_bytes())
    path = cache_folder() / f"peer-{digest.hexdigest()}.json"
    if not path.exists():
        curves = list(runs(read(folder)))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(curves))
    return np.mean(json.loads(path.read_text()), axis=0).tolist()


def peer_curves(folder: Path) -> dict[str, Curve]:
    """Each peer's mean over the seeds, on the set in `folder`."""
    return {name: peer_curve(folder, name) for name in PEERS}
