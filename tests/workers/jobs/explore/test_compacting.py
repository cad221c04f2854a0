import numpy as np
import pytest
from sqlalchemy import select

from goldloop import jobs
from goldloop.store.tables import Atlas
from goldloop.workshop import vectors
from goldloop_workers.jobs.explore import compacting, mapping
from goldloop_workers.jobs.running import Run
from goldloop_workers.learning.atlas import compact
from goldloop_workers.learning.encoders import images
from goldloop_workers.learning.items import Items, Ragged
from tests.browser import samples
from tests.support import texts


@pytest.fixture(autouse=True)
def small_segments(monkeypatch):
    monkeypatch.setattr(compacting, "SEGMENT_ITEMS", 16)


@pytest.fixture
def projected(monkeypatch):
    """How many items each projection was given."""
    counts, real = [], compact.Projection.project
    monkeypatch.setattr(
        compact.Projection,
        "project",
        lambda it, items: counts.append(len(items)) or real(it, items),
    )
    return counts


def published(site):
    with site.store.read() as session:
        atlas = session.scalars(select(Atlas)).one()
    index = vectors.Index.model_validate(atlas.vectors)
    return index, vectors.load(site.store, atlas.project_id, index)


def files(site):
    return {path.stem for path in site.folder.glob("store/projects/*/atlas/*/*")}


def test_a_small_import_projects_only_its_own_items_and_a_large_one_refits(sqlite_site, projected):
    project = sqlite_site.project(100)
    first, drawn = published(sqlite_site)[0], project.get("/map")["drawn_at"]
    projected.clear()
    project.add(texts.rows(3, seed=1, prefix="a"))
    second = published(sqlite_site)[0]
    assert (projected, second.folder, second.count) == ([3], first.folder, 103)
    assert project.get("/map")["drawn_at"] == drawn
    assert files(sqlite_site) == {"cells", "projection", *second.segments}
    project.add(texts.rows(100, seed=2, prefix="b"))
    third = published(sqlite_site)[0]
    assert third.folder != first.folder
    assert files(sqlite_site) == {"cells", "projection", *third.segments}
    assert len(project.get("/map")["points"]) == 203


def test_it_gives_way_and_resumes_without_projecting_twice(sqlite_site, projected, monkeypatch):
    real = Run.give_way

    def give_way(run):
        with monkeypatch.context() as patch:
            patch.setattr(Run, "others_wait", lambda run: run.kind == jobs.Kind.MAP)
            real(run)

    monkeypatch.setattr(Run, "give_way", give_way)
    sqlite_site.project(40)
    assert projected == [40, 16, 16, 8]  # The sample, for the cells, and then each segment.
    assert len(published(sqlite_site)[1].ids(test=False)) == 40


def test_a_sample_is_read_across_shards(sqlite_site, monkeypatch):
    monkeypatch.setattr(images, "SHARD_ITEMS", 2)
    monkeypatch.setattr(compact, "SAMPLE_ITEMS", 12)
    monkeypatch.setattr(mapping, "POINTS", 10)
    project = sqlite_site.project(0, encoders=["pixels"])
    project.finished(project.admin.upload("p", samples.image_file(sqlite_site.folder, 45)))
    found = published(sqlite_site)[1]
    points, colours = found.of(found.ids(test=False)), [key[0] for key in project.export()]
    same = np.equal.outer(colours, colours)
    assert (points @ points.T)[same].mean() > 0.3 + (points @ points.T)[~same].mean()
    drawn = project.get("/map")
    assert (len(drawn["points"]), drawn["drawn_from"]) == (10, 45)


def test_the_users_own_embeddings_decide_what_is_alike(sqlite_site):
    project = sqlite_site.project(0)
    rows = [row | {"embedding": [n % 2, 1 - n % 2, 0.5]} for n, row in enumerate(texts.rows(30))]
    project.add(rows)
    found = project.get("/similar", item="t0", count=14)["similar"]
    assert {int(each["item"]["id"][1:]) % 2 for each in found} == {0}


def test_token_vectors_are_pooled_and_a_stored_projection_gives_the_same():
    tokens = np.random.default_rng(0).normal(size=(60, 6)).astype(np.float16)
    name, pooled = compact.mean_of_tokens("e", Ragged(tokens, np.tile([0, 1, 5], 10)))
    total = tokens[1:6].astype(float).sum(0)
    assert pooled[2] == pytest.approx(total / np.linalg.norm(total), abs=1e-5)
    items = Items([row["text"] for row in texts.rows(30)], {name: pooled})
    fitted = compact.fit(items)
    restored = compact.restore(fitted.arrays(), "text", [])
    assert restored.project(items) == pytest.approx(fitted.project(items), abs=1e-5)
