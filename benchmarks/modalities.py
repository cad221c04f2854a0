"""Measure the label saving, round time and encoding speed on images and tables.

    python -m benchmarks.modalities saving DATA BASELINES [--set NAME]
    python -m benchmarks.modalities encoding DATA

DATA/NAME holds pool.zip and test.zip, or pool.csv and test.csv. BASELINES/NAME.json holds the
peer's `best` curve. A set without one is compared with plain scikit-learn, run here: logistic
regression and a forest, each with random and margin sampling, and the best of them at each round.
Every run of ours is that of `goldloop simulate`: from no labels, 10 rounds, 3 seeds.
"""

import io
import json
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

import click
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from benchmarks.curves import (
    ROUNDS,
    Curve,
    batch_of,
    default_encoders,
    read_set,
    saving,
    seed_curves,
)
from benchmarks.shared import FOLDER, data_argument, table
from goldloop_workers.learning.encoders import images
from goldloop_workers.learning.features.pool import prepare_pool
from goldloop_workers.learning.items import Items
from goldloop_workers.simulator.dataset import Dataset

SHARED = ("cifar10", "letter", "bank_marketing")
PICTURED_DIGITS = "digit_images"
# scikit-learn's own sets and their labels a round. Rounds of 40 would use them up, or solve them.
BUNDLED = {"digits": 10, PICTURED_DIGITS: 10, "breast_cancer": 5, "wine": 3}
TEST_SHARE = 1 / 3
PEER_HEADS = (partial(LogisticRegression, max_iter=500), RandomForestClassifier)
TIMED_IMAGES = 64

Array = NDArray[Any]


def load(data: Path, name: str) -> Dataset:
    with TemporaryDirectory() as scratch:
        return read_set(write_bundled(name, Path(scratch)) if name in BUNDLED else data / name)


def write_bundled(name: str, folder: Path) -> Path:
    loader = getattr(datasets, f"load_{'digits' if name == PICTURED_DIGITS else name}")
    frame = loader(as_frame=True).frame.rename(columns={"target": "label"})
    test = frame.sample(frac=TEST_SHARE, random_state=0)
    pool = frame.drop(test.index).sample(frac=1, random_state=0)
    for split, rows in (("pool", pool), ("test", test)):
        if name != PICTURED_DIGITS:
            rows.to_csv(folder / f"{split}.csv", index=False)
            continue
        with ZipFile(folder / f"{split}.zip", "w") as archive:
            for number, *greys, label in rows.itertuples():
                image = Image.fromarray((np.reshape(greys, (8, 8)) * 255 / 16).astype(np.uint8))
                with archive.open(f"{label}/{number}.png", "w") as file:
                    image.save(file, "PNG")
    return folder


def plain_features(dataset: Dataset) -> list[Array]:
    """Of the pool and the test set: raw pixels, or standardised columns with one-hot categories."""
    texts, count = dataset.pool.texts + dataset.test.texts, len(dataset.pool.texts)
    if dataset.modality == "image":
        files = [dataset.content(text) for text in texts]
        opened = [Image.open(io.BytesIO(file)) for file in files if isinstance(file, bytes)]
        return np.split(np.stack([np.asarray(image).ravel() / 255 for image in opened]), [count])
    typed = pd.read_csv(io.StringIO(pd.DataFrame(map(json.loads, texts)).to_csv(index=False)))
    values = pd.get_dummies(typed).to_numpy(dtype=float)
    return np.split(StandardScaler().fit(values[:count]).transform(values), [count])


def plain_peer(dataset: Dataset, batch: int, seeds: int) -> Curve:
    pool, test = plain_features(dataset)
    truth, test_truth = np.array(dataset.pool.truth), np.array(dataset.test.truth)

    def run(make: Callable[..., Any], by_margin: bool, seed: int) -> Curve:
        order, curve = np.random.default_rng(seed).permutation(len(pool)), []
        for count in range(batch, batch * ROUNDS + 1, batch):
            asked, free = order[:count], order[count:]
            if len(set(truth[asked])) < 2:
                curve.append(float(np.mean(test_truth == truth[asked[0]])))
                continue
            model = make(random_state=seed).fit(pool[asked], truth[asked])
            curve.append(model.score(test, test_truth))
            if by_margin:
                chances = np.sort(model.predict_proba(pool[free]))
                order[count:] = free[np.argsort(chances[:, -1] - chances[:, -2], kind="stable")]
        return curve

    ways = product(PEER_HEADS, (False, True))
    curves = [np.mean([run(make, by, seed) for seed in range(seeds)], 0) for make, by in ways]
    best: Curve = np.max(curves, 0).tolist()
    return best


def saving_row(name: str, dataset: Dataset, baseline: Path, seeds: int) -> list[str]:
    batch = BUNDLED.get(name) or batch_of(dataset)
    encoders = default_encoders(dataset) if dataset.modality == "image" else []
    encoders = [images.PIXELS] if name == PICTURED_DIGITS else encoders
    curves = seed_curves(dataset, encoders, ("default", "random"), seeds, batch)
    ours, random = (curve.scores.mean(0).tolist() for curve in curves)
    known = baseline.exists()
    peer = json.loads(baseline.read_text())["best"] if known else plain_peer(dataset, batch, seeds)
    for title, curve in (("the default", ours), ("random selection", random), ("the peer", peer)):
        click.echo(f"{name}, {title}: {' '.join(f'{score:.1%}' for score in curve)}", err=True)
    scores = [f"{100 * curve[number - 1]:.1f}" for number in (4, 10) for curve in (peer, ours)]
    savings = [f"{saving(ours, other):.2f}" for other in (peer, random)]
    # The median over seeds leaves out the imports that a process's first round pays for.
    slowest = np.median(curves[0].seconds, 0).max()
    return [name, str(batch), *scores, *savings, f"{slowest:.2f} s"]


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command("saving")
@data_argument
@click.argument("baselines", type=FOLDER)
@click.option("--set", "names", multiple=True, default=[*SHARED, *BUNDLED], help="Only these sets.")
@click.option("--seeds", type=click.IntRange(min=1), default=3)
def measure_saving(data: Path, baselines: Path, names: tuple[str, ...], seeds: int) -> None:
    header = ["set", "labels a round", "round 4: peer", "Goldloop", "round 10: peer", "Goldloop"]
    rows = [[*header, "saving over the peer", "over random selection", "slowest round"]]
    rows += [saving_row(n, load(data, n), baselines / f"{n}.json", seeds) for n in names]
    click.echo(table(rows))


def speed_row(title: str, count: int, work: Callable[[], object]) -> list[str]:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return [title, f"{count:,}", f"{count / wall:,.1f}", f"{count / cpu:,.1f}"]


@main.command("encoding")
@data_argument
def measure_encoding(data: Path) -> None:
    rows = [["work", "items", "items a second", "items a core-second"]]
    for name in SHARED:
        dataset = load(data, name)
        texts = dataset.pool.texts
        if dataset.modality == "table":
            work = partial(prepare_pool, Items(texts, modality="table"))
            rows.append(speed_row(f"{name}: read the columns, prepare the pool", len(texts), work))
            continue
        for encoder in map(images.load_encoder, images.default_encoders(texts)):
            timed = texts if encoder.name == images.PIXELS else texts[:TIMED_IMAGES]
            files: list[Any] = [dataset.content(text) for text in timed]
            title = f"{name}: {encoder.name}"
            rows.append(speed_row(title, len(files), partial(encoder.encode, files)))
    click.echo(table(rows))


if __name__ == "__main__":
    main()
