"""Live rounds on a large synthetic pool, database work included.

    python -m benchmarks.scale DATA [--items N] [--team]

Texts and embeddings are blends of banking77's, as in round_time.py. The embeddings are put in the
store directly, because encoding is timed apart. It reads the worker's memory as Linux gives it.
"""

import re
import subprocess
from functools import partial
from pathlib import Path

import click
import numpy as np
from sqlalchemy import select

from benchmarks.live import (
    answer_quickly,
    percentiles,
    play,
    row,
    service,
    settle,
    time_reads,
    timed,
)
from benchmarks.round_time import load, synthesise
from goldloop.store.tables import Features, Import
from goldloop_workers.jobs.encoders import features
from goldloop_workers.learning.encoders.sentences import load_encoder
from tests.support import texts

FEW_LABELS, MANY_LABELS, ROUNDS = 770, 50_000, 5
SHARD_ITEMS = 1_024


def plant(store, items, rows):
    """Store these rows' embeddings as those of the latest import."""
    with store.write() as session:
        upload = session.scalars(select(Import).order_by(Import.id.desc())).first()
    for name, vectors in items.embeddings.items():
        source = features.Edition(name, load_encoder(name).revision)
        starts = range(rows.start, rows.stop, SHARD_ITEMS)
        for shard, start in enumerate(starts):
            path = features.shard_path(upload.project_id, upload.id, source, shard)
            end = min(start + SHARD_ITEMS, rows.stop)
            store.files.put_arrays(path, {"vectors": vectors[start:end]})
        done = {"encoder": name, "revision": source.revision, "shards": len(starts)}
        with store.write() as session:
            session.add(Features(import_id=upload.id, complete=True, **done))


def worker_memory():
    found = subprocess.run(["pgrep", "-s0", "-f", "worker --queue rounds"], capture_output=True)
    status = Path(f"/proc/{int(found.stdout)}/status").read_text()
    peak, own = (int(re.search(rf"{name}:\s+(\d+)", status)[1]) for name in ("VmHWM", "RssAnon"))
    return f"peak {peak * 1024 / 1e9:.1f} GB with mapped files; {own * 1024 / 1e9:.1f} GB its own"


def pool(data, count):
    """Synthetic items with their embeddings, and the same as records with true labels."""
    made = synthesise(load(data), count)
    names = list(made.classes.texts)
    return made, [
        {"id": str(number), "text": text, "label": names[label]}
        for number, (text, label) in enumerate(zip(made.items.texts, made.truth, strict=True))
    ]


def add_rows(server, folder, made, records, rows, labelled):
    """Import some of the pool into the project `big`, and return how long the import took."""
    api = server.api()
    api.call("PATCH", "/projects/big", {"encoders": []})
    path = texts.write(folder / "items.jsonl", records[rows], labelled)
    seconds = timed(lambda: api.wait(api.upload("big", path)))
    settle(api, "big")
    plant(server.store, made.items, rows)
    api.call("PATCH", "/projects/big", {"encoders": None})
    settle(api, "big")
    return seconds


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--items", "count", default=1_000_000)
@click.option("--team", is_flag=True, help="Use PostgreSQL, Redis and RQ.")
def main(data, count, team):
    made, records = pool(data, count + MANY_LABELS)
    truth = texts.truth(records)
    with service(team) as (server, folder):
        api = server.api()
        api.post("/projects", name="big", classes=list(made.classes.texts), auto_rounds=False)
        add = partial(add_rows, server, folder, made, records)

        def play_rounds(labels):
            waits = [play(api, "big", truth) for _ in range(ROUNDS + 1)]
            row(f"first round after an import, {labels:,} labels", f"{waits[0]:.1f} s")
            row(
                f"round request to first new item, {labels:,} labels",
                f"{np.median(waits[1:]):.2f} s",
            )
            row("the worker's memory", worker_memory())

        row(
            f"import of {count - FEW_LABELS:,} rows",
            f"{add(slice(FEW_LABELS, count), False):.1f} s",
        )
        row(f"adding {FEW_LABELS} labelled rows", f"{add(slice(0, FEW_LABELS), True):.1f} s")
        play_rounds(FEW_LABELS)
        add(slice(count, count + MANY_LABELS), True)
        play_rounds(MANY_LABELS)
        time_reads(api, "big")
        row("next item plus answer", percentiles(answer_quickly(server, "big", truth, 500)))


if __name__ == "__main__":
    main()
