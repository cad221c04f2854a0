import pytest
from sqlalchemy import select

from goldloop import projects
from goldloop.pool import attributes
from goldloop.pool.attributes import Name
from goldloop.store.tables import Item
from tests.support import texts


def score(project):
    project.round(0)
    return project.get("/analysis", split="diag")["findings"]["micro"]


@pytest.mark.parametrize("weight", [0, 0.02])
def test_a_sampling_weight_scales_training(sqlite_site, weight):
    project = sqlite_site.project(0)
    right = texts.rows(30)
    wrong = [
        each | {"id": f"w{copy}{each['id']}", "label": texts.wrong(each["label"])}
        for each in right
        for copy in range(2)
    ]
    project.add(right + wrong, labels=True)
    project.add(texts.rows(30, 1, "d"), labels=True, split="diag", gold=True)
    assert score(project)["score"] < 0.4
    with sqlite_site.store.write() as session:
        ids = session.scalars(select(Item.id).where(Item.key.like("w%"))).all()
        attributes.put(session, projects.get(session, "p"), ids, Name.WEIGHT, weight)
    assert score(project)["score"] > 0.9


def test_pairs_are_scored_whole_and_weights_leave_the_score_alone(site):
    project = site.project(0)
    project.add([*texts.rows(60), {"id": "r", "text": "rain"}], labels=True)
    tests = [each | {"pair": number // 2} for number, each in enumerate(texts.rows(10, 1, "d"))]
    tests[0] |= {"label": "sport", "sampling_weight": 50}
    project.add(tests, labels=True, split="diag", gold=True)
    # An import keeps a pair in one split, but an edit may not.
    with site.store.write() as session:
        ids = session.scalars(select(Item.id).where(Item.key == "r")).all()
        attributes.put(session, projects.get(session, "p"), ids, Name.PAIR, "4")
    assert score(project)["score"] == pytest.approx(0.9)
    pairs = project.get("/analysis", split="diag")["findings"]["whole_pairs"]
    assert (pairs["score"], pairs["n"]) == (0.75, 4)


def test_a_weight_that_is_no_number_is_refused_with_its_line(sqlite_site):
    job = sqlite_site.project(0).add([{"text": "a"}, {"text": "b", "sampling_weight": "high"}])
    assert "line 2: A weight must be a number from 0 to 100" in job["error"]
