"""The map of the pool: suggested classes, and "more like this" at scale.

    python -m benchmarks.atlas classes DATA [SET…] [--lexical]
    python -m benchmarks.atlas build DATA HOME [--items N]
    python -m benchmarks.atlas search HOME

`build` makes a synthetic pool: texts and MiniLM embeddings are blends of banking77's, as in
round_time.py. The embeddings are put in the store directly, because encoding is timed apart.
"""

import time
from pathlib import Path

import click
import numpy as np
from sqlalchemy import select

from benchmarks.curves import items_of, read_set
from benchmarks.live import percentiles, row, timed
from benchmarks.round_time import Data, synthesise
from benchmarks.scale import plant
from benchmarks.shared import FOLDER, data_argument, opened
from goldloop import jobs
from goldloop.store.tables import Atlas, Item, Project
from goldloop.workshop import atlas, vectors
from goldloop_workers.jobs.explore import mapping
from goldloop_workers.jobs.worker import Worker
from goldloop_workers.learning.atlas import clusters, compact
from goldloop_workers.learning.encoders.images import DINOV2
from goldloop_workers.learning.encoders.sentences import MINILM
from tests.support import texts

SEEDS = range(10, 15)
HELD_SHARE = 0.1
ADDED, QUERIES, NEAREST = 1_000, 300, 20


def load(data, name, lexical=False):
    dataset = read_set(data / name)
    names = [] if lexical else [DINOV2 if dataset.modality == "image" else MINILM]
    return items_of(dataset, dataset.pool, names), np.array(dataset.pool.truth)


def sample(items, truth, rng):
    rows = rng.permutation(len(items))[: mapping.POINTS]
    projection = compact.fit(items.take(rows[: compact.SAMPLE_ITEMS]))
    return projection.project(items.take(rows)), truth[rows]


def hold_out(points, truth, labels, rng):
    """A tenth of the classes each become None, are never labelled, and are joined to another."""
    count = max(1, round(HELD_SHARE * (truth.max() + 1)))
    none, unseen, joined, hosts = rng.permutation(truth.max() + 1)[: 4 * count].reshape(4, count)
    given = np.arange(truth.max() + 1)
    given[joined] = hosts
    labelled = (np.arange(len(truth)) < labels) & ~np.isin(truth, unseen)
    is_none = labelled & np.isin(truth, none)
    said = np.where(labelled & ~is_none, given[truth], -1)
    evidence = clusters.Evidence(
        none=np.flatnonzero(is_none),
        flagged=np.zeros(0, np.int64),
        unlabelled=np.flatnonzero(~labelled),
        by_class={each: np.flatnonzero(said == each) for each in np.unique(said[said >= 0])},
        labelled=points[labelled],
    )
    found = clusters.find(points, evidence)
    for kind, held in (("none", none), ("unfamiliar", unseen), ("subclass", [*joined, *hosts])):
        counts = [np.bincount(truth[each.rows]) for each in found if each.kind == kind]
        tops = [(each.argmax(), each.max() / each.sum()) for each in counts]
        right = [top for top, purity in tops if top in held and purity > 0.5]
        yield len(set(right)), len(held), len(right), len(tops), sum(p for _, p in tops)


@click.group(help=__doc__)
def main():
    pass


@main.command("classes")
@data_argument
@click.argument("names", nargs=-1)
@click.option("--lexical", is_flag=True, help="Use no encoder.")
def suggested_classes(data, names, lexical):
    """A class is recovered if it is more than half of a suggestion."""
    for name in names or ("banking77", "clinc150"):
        items, truth = load(data, name, lexical)
        rngs = [np.random.default_rng(seed) for seed in SEEDS]
        samples = [(*sample(items, truth, rng), rng) for rng in rngs]
        for labels in (500, 2_000):
            totals = np.sum([list(hold_out(x, y, labels, rng)) for x, y, rng in samples], 0)
            for kind, its in zip(("None", "unlabelled", "joined"), totals, strict=True):
                recovered, held, right, offered, purity = its
                row(
                    f"{name} | {labels:,} | {kind}",
                    f"{recovered:.0f} of {held:.0f} | {right:.0f} of {offered:.0f} | "
                    f"{purity / max(offered, 1):.0%}",
                )


@main.command()
@data_argument
@click.argument("home", type=click.Path(path_type=Path))
@click.option("--items", "count", default=1_000_000)
def build(data, home, count):
    """Import and map a pool, then add to it. One item in five hundred is labelled."""
    made = synthesise(Data(*load(data, "banking77"), None), count + ADDED)
    site = click.get_current_context().with_resource(opened(home))
    project = site.project(0, classes=[str(each) for each in np.unique(made.truth)])
    worker = Worker(site.store, jobs.Queue.HEAVY)

    def seconds_to_map(**arguments):
        with site.store.write() as session:
            it = session.scalars(select(Project)).one()
            it.active_encoders = list(made.items.embeddings)
            job = atlas.start(session, it)
            job.arguments = arguments
        started = time.process_time()
        worker.perform(job.id)
        assert project.admin.get(f"/jobs/{job.id}")["state"] == "done"
        return f"{time.process_time() - started:.2f} s of CPU"

    for rows in (slice(0, count), slice(count, count + ADDED)):
        records = [
            {"id": str(n), "text": made.items.texts[n]}
            | {"label": str(made.truth[n]) if n % 500 == 0 else None}
            for n in range(rows.start, rows.stop)
        ]
        path = texts.write(site.folder / "items.jsonl", records, labels=True)
        worker.perform(project.admin.upload("p", path)["id"])
        with site.store.write() as session:  # Nothing is left to give way to.
            while waiting := session.scalars(jobs.CLAIMABLE).first():
                jobs.cancel(session, waiting.id)
        plant(site.store, made.items, rows)
        row(f"mapping {len(records):,} new items", seconds_to_map())
    row("drawing again", seconds_to_map(redraw=True))


@main.command()
@click.argument("home", type=FOLDER)
def search(home):
    """Through the API in this process. Recall is against comparing every stored vector."""
    site = click.get_current_context().with_resource(opened(home))
    api = site.admin()
    with site.store.read() as session:
        atlas = session.scalars(select(Atlas)).one()
        index = vectors.Index.model_validate(atlas.vectors)
        ids = np.random.default_rng(0).choice(index.last_item_id, QUERIES) + 1
        keys = [session.get_one(Item, each).key for each in ids.tolist()]
    first, *rest = (
        timed(lambda key=key: api.get("/projects/p/similar", item=key, count=NEAREST))
        for key in keys
    )
    row(f"first search among {index.count:,}", f"{1000 * first:.0f} ms")
    row("later searches", percentiles(rest))
    row("the map as JSON", percentiles([timed(lambda: api.get("/projects/p/map")) for _ in "123"]))
    found = vectors.load(site.store, atlas.project_id, index)
    queries = found.of(ids)
    cosines = [queries @ (it["codes"] * it["scales"][:, None]).T for it in found.segments]
    best = np.hstack([np.partition(each, -NEAREST)[:, -NEAREST:] for each in cosines])
    ours = np.array([found.nearest(each, NEAREST, test=False)[1] for each in queries])
    row(f"recall at {NEAREST}", f"{(ours >= np.sort(best)[:, -NEAREST, None] - 1e-6).mean():.1%}")


if __name__ == "__main__":
    main()
