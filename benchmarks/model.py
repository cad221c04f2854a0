"""An exported model: how well it tells unfamiliar items, and how fast and steadily it predicts.

    python -m benchmarks.model unfamiliar DATA [SET…]
    python -m benchmarks.model build DATA FOLDER
    python -m benchmarks.model speed DATA FOLDER

Unfamiliar items are clinc150's out-of-scope queries. In any other set they are the items of a
random quarter of the classes, which are taken out of the pool.
"""

import shutil
import tempfile
import time
from pathlib import Path

import click
import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.curves import default_encoders, items_of, read_set
from benchmarks.shared import data_argument, opened
from goldloop.formats.reading import read_rows
from goldloop.models.model_cards import UNFAMILIAR_SHARE
from goldloop_workers import load_model
from goldloop_workers.learning.features.familiarity import find_familiarity
from tests.support.models import exported

LABELS = 2000
TIMED = 500


@click.group(help=__doc__)
def main():
    pass


def split(data, name, lexical):
    """The pool without the strange classes, the test items, and which of those are strange."""
    dataset = read_set(data / name)
    names, count = [] if lexical else default_encoders(dataset), len(dataset.classes)
    pool, test = (items_of(dataset, part, names) for part in (dataset.pool, dataset.test))
    strange = np.random.default_rng(0).permutation(count)[: count // 4]
    if "oos" in dataset.classes:
        strange = [dataset.classes.index("oos")]
    kept = np.flatnonzero(~np.isin(dataset.pool.truth, strange))
    return pool.take(kept), test, np.isin(dataset.test.truth, strange)


@main.command()
@data_argument
@click.argument("sets", nargs=-1)
@click.option("--lexical", is_flag=True)
def unfamiliar(data, sets, lexical):
    for name in sets or ("clinc150", "banking77", "letter"):
        pool, test, strange = split(data, name, lexical)
        scores = find_familiarity(pool).unfamiliarity(test)
        flagged = scores > 1 - UNFAMILIAR_SHARE
        print(
            f"{name}: flags {flagged[~strange].mean():.1%} of {(~strange).sum():,} ordinary and "
            f"{flagged[strange].mean():.1%} of {strange.sum():,} unfamiliar items; "
            f"AUROC {roc_auc_score(strange, scores):.3f}"
        )


@main.command()
@data_argument
@click.argument("folder", type=Path)
def build(data, folder):
    """A project of banking77's whole pool with the default encoders, and its exported model."""
    rows = list(read_rows(data / "banking77/pool.jsonl"))
    told = set(np.random.default_rng(0).permutation(len(rows))[:LABELS].tolist())
    records = [
        {"text": row.text, "label": row.labels[0] if place in told else None}
        for place, row in enumerate(rows)
    ]
    records += [
        {"text": row.text, "label": row.labels[0], "split": "test", "tier": "gold_verified"}
        for row in list(read_rows(data / "banking77/test.jsonl"))[::3]
    ]
    with tempfile.TemporaryDirectory() as scratch, opened(Path(scratch)) as site:
        project = site.project(0, classes=[], encoders=None)
        project.add(records, labels=True)
        project.round(0)
        started = time.perf_counter()
        shutil.move(exported(project), folder)
        print(f"Exported in {time.perf_counter() - started:.1f} s")
    print(f"{sum(each.stat().st_size for each in folder.iterdir()) / 1e6:.0f} MB")


@main.command()
@data_argument
@click.argument("folder", type=Path)
def speed(data, folder):
    texts = [row.text for row in read_rows(data / "banking77/test.jsonl")][::6][:TIMED]
    started = time.perf_counter()
    model = load_model(folder)
    model.predict(["warm"])
    print(f"Loaded in {time.perf_counter() - started:.1f} s")
    alone, seconds = [], []
    for text in texts:
        started = time.perf_counter()
        alone.append(model.predict_proba([text])[0])
        seconds.append(time.perf_counter() - started)
    print("One text: p50 {:.1f} ms, p95 {:.1f} ms".format(*np.percentile(seconds, [50, 95]) * 1000))
    started = time.perf_counter()
    together = model.predict_proba(texts)
    print(f"Together: {len(texts) / (time.perf_counter() - started):.0f} texts/s")
    same, gaps = np.argmax(alone, 1) == together.argmax(1), np.abs(alone - together).max(1)
    print(
        f"Alone and together, {same.sum()} of {len(texts)} labels are the same; probabilities "
        f"differ by {np.median(gaps):.4f} at the median and {gaps.max():.4f} at most"
    )


if __name__ == "__main__":
    main()
