"""Measure the data checks: label errors and time against cleanlab, and planted near-duplicates.

    python -m benchmarks.checks errors DATA [--set NAME]
    python -m benchmarks.checks marks DATA
    python -m benchmarks.checks copies DATA
    python -m benchmarks.checks time [--items N]... [--peer]

`errors` and `--peer` need `pip install "cleanlab[datalab]"`. Both sides get the same embeddings.
`time` uses synthetic texts and embeddings.
"""

import io
import json
import random
import resource
import string
import time
from collections.abc import Callable, Sequence
from itertools import combinations, product
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image, ImageEnhance
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from benchmarks.curves import items_of, read_set
from benchmarks.shared import data_argument
from goldloop.cli.shared import table
from goldloop.tasks import TASKS, Value
from goldloop_workers.learning.checks import Data, Kind, Report, run_checks
from goldloop_workers.learning.encoders.images import DINOV2, PIXELS
from goldloop_workers.learning.encoders.sentences import MINILM
from goldloop_workers.learning.items import Items
from goldloop_workers.learning.learners import encoding
from goldloop_workers.learning.model import Labels
from goldloop_workers.simulator.dataset import Dataset

NOISE = 0.05
PLANTED = 500
PEER_STRENGTHS = (1, 10, 100)
PEER_SCORES = ("self_confidence", "normalized_margin", "confidence_weighted_entropy")
TEXT_SETS = ("agnews", "banking77", "clinc150", "sms_spam", "livedoor_ja", "stockmark_ner_ja")
OTHER_SETS = ("cifar10", "bank_marketing")
THINNED_COSINE = 0.85
ERROR_SETS = {"banking77": MINILM, "cifar10": DINOV2}
MARK_SETS = ("nlupp_banking", "reuters21578", "snips_slots")
WIDTH, CLASSES, WORDS, TOPIC_WORDS = 384, 20, 30_000, 200

Array = NDArray[Any]


def check(items: Items, task: str, classes: Sequence[str], given: Any) -> Report:
    labels = Labels(np.arange(len(items)), given, np.ones(len(items), np.float32))
    return run_checks(Data(items, task, classes, labels))


def ranking(report: Report, wrong: Array) -> tuple[float, int]:
    """Average precision of the list as it is reported: an error that it leaves out scores 0."""
    hits = wrong[[each.rows[0] for each in report.findings if each.kind == Kind.LABEL_ERROR]]
    return (hits.cumsum() / np.arange(1, len(hits) + 1))[hits].sum() / wrong.sum(), len(hits)


def datalab(vectors: Array, given: Array) -> Any:
    import pyarrow as pa
    from cleanlab import Datalab
    from datasets import Dataset as Table

    # With a fingerprint, `datasets` does not pickle the table, which fails with some pyarrows.
    labels = Table(pa.table({"label": given}), fingerprint="labels")
    lab = Datalab(labels, label_name="label", verbosity=0)
    lab.find_issues(features=vectors)
    return lab


def peer_precisions(vectors: Array, given: Array, wrong: Array) -> list[float]:
    """Datalab as it comes, and the best of cleanlab's scores on some logistic regressions."""
    from cleanlab.rank import get_label_quality_scores

    qualities = [datalab(vectors, given).get_issues("label")["label_score"]]
    for strength in PEER_STRENGTHS:
        model = LogisticRegression(alpha=1 / strength, max_iter=300)
        chances = cross_val_predict(model, vectors, given, cv=5, method="predict_proba")
        qualities += [get_label_quality_scores(given, chances, method=m) for m in PEER_SCORES]
    plain, *others = (average_precision_score(wrong, -quality) for quality in qualities)
    return [plain, max(others)]


def swapped(vectors: Array, truth: Array, nearest: int, seed: int) -> Array:
    """Some labels become one of the classes whose means are nearest to their own."""
    rng, count = np.random.default_rng(seed), truth.max() + 1
    means = normalize([vectors[truth == each].mean(0) - vectors.mean(0) for each in range(count)])
    rivals = np.argsort(-(means @ means.T), axis=1)[:, 1:]
    rows, given = rng.permutation(len(truth))[: round(NOISE * len(truth))], truth.copy()
    given[rows] = rivals[truth[rows], rng.integers(nearest, size=len(rows))]
    return given


def first_votes(data: Path, dataset: Dataset) -> Array:
    votes = pd.read_csv(data / "crowd_cifar10n" / "votes.csv").groupby("item")["label"].first()
    return np.array([dataset.classes.index(votes[Path(str(i)).stem]) for i in dataset.pool_ids])


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@data_argument
@click.option(
    "--set", "names", type=click.Choice([*ERROR_SETS]), multiple=True, default=[*ERROR_SETS]
)
def errors(data: Path, names: tuple[str, ...]) -> None:
    rows = []
    for name in names:
        dataset, encoder = read_set(data / name), ERROR_SETS[name]
        items, truth = items_of(dataset, dataset.pool, [encoder]), np.array(dataset.pool.truth)
        vectors = items.embeddings[encoder].astype(np.float32)
        noises = {"first vote": first_votes(data, dataset)} if name == "cifar10" else {}
        for nearest in () if noises else (1, 5):
            noises[f"one of the {nearest} nearest"] = swapped(vectors, truth, nearest, nearest)
        for noise, given in noises.items():
            # Names that say nothing, since cleanlab reads none.
            report = check(items, "single", list(map(str, range(len(dataset.classes)))), given)
            ours, listed = ranking(report, wrong := given != truth)
            scores = [ours, *peer_precisions(vectors, given, wrong)]
            rows.append([name, noise, wrong.sum(), listed, *(f"{each:.3f}" for each in scores)])
    click.echo(table(["set", "noise", "wrong", "listed", "ours", "Datalab", "best cleanlab"], rows))


def spoilt(task: str, value: Value, count: int, rng: random.Random) -> Value:
    """One mark is dropped, or given another class."""
    marks = TASKS[task].marks(value)
    if marks:
        each, *place = marks.pop(rng.randrange(len(marks)))
        marks += [((each + rng.randrange(1, count)) % count, place[0], place[1])] * rng.randrange(2)
    return TASKS[task].of_marks(set(marks))


@main.command()
@data_argument
def marks(data: Path) -> None:
    """Label errors among several classes an item, and among spans, with no encoder."""
    rows, rng = [], random.Random(0)
    for name in MARK_SETS:
        dataset = read_set(data / name)
        task, truth, count = dataset.task, dataset.pool.truth, len(dataset.classes)
        given = [spoilt(task, it, count, rng) if rng.random() < NOISE else it for it in truth]
        wrong = np.array([a != b for a, b in zip(given, truth, strict=True)])
        ours, listed = ranking(
            check(Items(dataset.pool.texts), task, dataset.classes, given), wrong
        )
        rows.append([name, task, wrong.sum(), listed, f"{ours:.3f}"])
    click.echo(table(["set", "task", "wrong", "listed", "average precision"], rows))


def edited_text(text: str, rng: random.Random) -> str:
    """One change of form, and one edit anywhere, even where that changes a number or a "not"."""
    at, words = rng.randrange(max(len(text) - 1, 1)), text.split(" ")
    letter = rng.choice(string.ascii_lowercase if text.isascii() else "のはをにでとがもっー")
    word = rng.randrange(len(words))
    edits = [
        text,
        text[:at] + text[at + 1 :],
        text[:at] + letter + text[at:],
        text[:at] + letter + text[at + 1 :],
        text[:at] + text[at : at + 2][::-1] + text[at + 2 :],
    ]
    if len(words) >= 10:
        edits += [" ".join(words[:word] + words[word + 1 :]), f"{text} thanks"]
    text = rng.choice(edits)
    wide = {point: point + 0xFEE0 for point in range(0x21, 0x7F)}
    forms = [text.upper(), text.translate(wide), text.replace(" ", "  "), f" {text}", f"{text}!"]
    return rng.choice(forms)


def edited_image(file: bytes, rng: random.Random) -> bytes:
    """Resized, brightened, cropped or left alone, and then compressed again."""
    image = Image.open(io.BytesIO(file)).convert("RGB")
    width, height = image.size
    scale, cut = rng.choice([0.75, 1.5, 2]), max(1, width // 32)
    edits = [
        image,
        image.resize((int(scale * width), int(scale * height))),
        ImageEnhance.Brightness(image).enhance(rng.uniform(0.85, 1.15)),
        image.crop((cut, cut, width - cut, height - cut)),
    ]
    rng.choice(edits).save(saved := io.BytesIO(), "JPEG", quality=rng.randrange(50, 95))
    return saved.getvalue()


def edited_record(text: str, rng: random.Random) -> str:
    """One cell is in capitals, or its number is off by a thousandth."""
    record = json.loads(text)
    cell = record[name := rng.choice(list(record))]
    try:
        record[name] = str(float(cell) * 1.001)
    except ValueError:
        record[name] = cell.upper()
    return json.dumps(record)


def thinned(texts: Sequence[str]) -> list[str]:
    """Without those that are close to an earlier one, by a measure that the checks do not use."""
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3)).fit_transform(texts)
    close = NearestNeighbors(metric="cosine").fit(grams).radius_neighbors(grams, 1 - THINNED_COSINE)
    return [text for row, text in enumerate(texts) if min(close[1][row], default=row) >= row]


def copied_pairs(items: Items) -> set[tuple[int, int]]:
    kinds = (Kind.DUPLICATE, Kind.NEAR_DUPLICATE)
    groups = (each.rows for each in run_checks(Data(items)).findings if each.kind in kinds)
    return {pair for rows in groups for pair in combinations(rows, 2)}


@main.command()
@data_argument
def copies(data: Path) -> None:
    """Plant copies. Every other pair that is reported counts as false, however alike it is.

    Sets hold near-copies of their own, so texts are also measured with those thinned out.
    """
    rows = []
    for name, thin in [*product(TEXT_SETS, (False, True)), *product(OTHER_SETS, [False])]:
        dataset, rng = read_set(data / name), random.Random(0)
        texts = thinned(dataset.pool.texts) if thin else list(dict.fromkeys(dataset.pool.texts))
        origins = rng.sample(range(len(texts)), PLANTED)
        if dataset.modality == "image":
            files: list[Any] = [dataset.content(text) for text in texts]
            files += [edited_image(files[row], rng) for row in origins]
            vectors = encoding("image", "single").load_encoder(PIXELS).encode(files)
            items = Items(list(map(str, range(len(files)))), {PIXELS: vectors}, "image")
        else:
            edit = edited_text if dataset.modality == "text" else edited_record
            items = Items(texts + [edit(texts[row], rng) for row in origins], {}, dataset.modality)
        found = copied_pairs(items)
        hits = len(found & {(row, len(texts) + place) for place, row in enumerate(origins)})
        own = [pair for pair in found if pair[1] < len(texts)]
        involved = len({row for pair in own for row in pair}) / len(texts)
        shares = (hits / PLANTED, hits / len(found), involved)
        rows.append(
            [name + " thinned" * thin, len(texts), len(own), *(f"{share:.1%}" for share in shares)]
        )
    headings = ["recall", "precision", "own items paired"]
    click.echo(table(["set", "items", "own pairs", *headings], rows))


def synthetic(count: int) -> tuple[Items, Array]:
    """Texts of 6 to 19 words by Zipf's law, clustered embeddings, 1% copies, 5% wrong labels."""
    rng = np.random.default_rng(0)
    letters = np.array(list(string.ascii_lowercase))
    words = np.array(
        ["".join(rng.choice(letters, rng.integers(2, 9))) for _ in range(WORDS)], object
    )
    truth = rng.integers(CLASSES, size=count)
    shares = 1 / np.arange(1, WORDS + 1)
    drawn = rng.choice(WORDS, (count, 19), p=shares / shares.sum())
    drawn[:, 2] = TOPIC_WORDS * (1 + truth) + rng.integers(TOPIC_WORDS, size=count)
    sizes = rng.integers(6, 20, count)
    texts = [" ".join(row[:size]) for row, size in zip(words[drawn], sizes, strict=True)]
    centres, spread = rng.normal(size=(CLASSES, 32)), rng.normal(size=(32, WIDTH))
    vectors = np.empty((count, WIDTH), np.float16)
    for part in np.array_split(np.arange(count), 1 + count // 10_000):
        points = (centres[truth[part]] + rng.normal(size=(len(part), 32))) @ spread
        vectors[part] = normalize(points + 3 * rng.normal(size=points.shape))
    edits = random.Random(0)
    for row in range(0, count - 1, 100):
        texts[row + 1] = edited_text(texts[row], edits)
        vectors[row + 1], truth[row + 1] = vectors[row], truth[row]
    given = np.where(rng.random(count) < NOISE, (truth + 1) % CLASSES, truth)
    return Items(texts, {"own": vectors}), given


def clocked(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


@main.command("time")
@click.option("--items", "counts", multiple=True, default=[100_000, 1_000_000])
@click.option("--peer", is_flag=True, help="Time cleanlab's Datalab too.")
def timing(counts: tuple[int, ...], peer: bool) -> None:
    for count in counts:
        items, given = synthetic(count)
        report, seconds = clocked(check, items, "single", list(map(str, range(CLASSES))), given)
        found = {each.rows[:2] for each in report.findings if "duplicate" in each.kind}
        recall = np.mean([(row, row + 1) in found for row in range(0, count - 1, 100)])
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        click.echo(f"{count:,} items: {seconds:.1f} s, {peak:.1f} GB, {recall:.1%} of the copies")
        if peer:
            _, seconds = clocked(datalab, items.embeddings["own"].astype(np.float32), given)
            click.echo(f"{count:,} items, Datalab: {seconds:.1f} s")


if __name__ == "__main__":
    main()
