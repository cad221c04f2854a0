"""Fine-tuning with the C-score curriculum against plain fine-tuning, by epochs and over seeds.

    python -m benchmarks.curriculum DATA [--set trec] [--labels 600] [--epochs N]… [--seeds 3]

Each seed draws its own labels, which both ways share. The score is the test accuracy of a ridge
head on the encoder's embeddings alone, so that no frozen model hides a difference.
"""

import random
import tempfile
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import click
import numpy as np

from benchmarks.shared import data_argument, lines
from goldloop_workers.learning.difficulty.cscore import c_scores
from goldloop_workers.learning.encoders.sentences import MINILM, Encoder, load_encoder
from goldloop_workers.learning.finetuning import mixing
from goldloop_workers.learning.finetuning.finetune import Examples, fine_tune
from goldloop_workers.learning.model import Labels
from goldloop_workers.learning.single import deep

Records = list[dict[str, Any]]


def compare(train: Records, test: Records, epochs: tuple[int, ...], seed: int) -> dict[str, Any]:
    """By way of training, its steps and its accuracy."""
    names = sorted({row["label"] for row in train + test})
    classes, truth = (np.array([names.index(r["label"]) for r in rows]) for rows in (train, test))
    texts, start = [row["text"] for row in train], load_encoder(MINILM)
    labels = Labels(np.arange(len(train)), classes, np.ones(len(train), np.float32))

    def accuracy(encoder: Encoder) -> float:
        head = mixing.fit_head(encoder.encode(texts), labels, len(names))
        scores = head(encoder.encode([row["text"] for row in test]))
        return float((scores.argmax(1) == truth).mean())

    found = {"frozen": (0, accuracy(start))}
    ways = {"plain": None, "curriculum": c_scores(start.encode(texts), classes)}
    for count, (way, easiness) in product(epochs, ways.items()):
        examples = Examples(texts, classes, labels.weights, np.ones(len(train), bool), easiness)
        recipe = replace(deep.RECIPE, epochs=count, most_epochs=count, seed=seed)
        with tempfile.TemporaryDirectory() as folder:
            pieces = deep.pieces(start, texts)
            training = fine_tune(start, pieces, examples, recipe, Path(folder), lambda _: None)
            found[f"{count} epochs, {way}"] = training.steps, accuracy(load_encoder(folder))
    return found


@click.command(help=__doc__)
@data_argument
@click.option("--set", "name", default="trec")
@click.option("--labels", default=600)
@click.option("--epochs", multiple=True, default=[2, 4])
@click.option("--seeds", default=3)
def main(data: Path, name: str, labels: int, epochs: tuple[int, ...], seeds: int) -> None:
    pool, test = (lines(data / name / f"{part}.jsonl") for part in ("pool", "test"))
    runs = defaultdict(list)
    for seed in range(seeds):
        train = random.Random(seed).sample(pool, labels)
        for way, (steps, score) in compare(train, test, epochs, seed).items():
            runs[way].append(score)
            print(f"seed {seed}, {way}: {score:.2%} after {steps} steps", flush=True)
    for way, scores in runs.items():
        print(f"{way}: mean {np.mean(scores):.2%}, from {min(scores):.2%} to {max(scores):.2%}")


if __name__ == "__main__":
    main()
