import random

import numpy as np
import pytest
from sqlalchemy import func, insert, select, update

from goldloop.errors import Refusal
from goldloop.search import segments, text
from goldloop.store.tables import Finding, FindingItem, Item, Label, Score, Segment, StaleItem
from goldloop.words import class_key
from tests.support import texts

RECORDS = [
    {"id": "a", "text": "明日の天気は？", "label": "weather", "tags": "jp, ask", "grade": 2},
    {"id": "b", "text": "ｶﾞｽｺﾝﾛで煮る", "label": "cooking", "tags": "jp", "source": "web"},
    {"id": "c", "text": "ＲＡＩＮ  stops play 100%", "label": "sport", "scope": "oos"},
    {"id": "d", "text": "play in the rain 𠮷", "pair": "p1", "grade": 5, "generated_as": "shifted"},
    {"id": "e", "text": "rain in Val", "split": "val"},
    {"id": "secret", "text": "rain in Test", "split": "test", "label": "weather"},
]


def found(project, **query):
    reply = project.get("/items", **{"count": 500} | query)
    assert reply["total"] == len(reply["items"])
    assert not reply["unindexed"]
    return "".join(row["item"]["id"] for row in reply["items"])


def count(site, table):
    with site.store.read() as session:
        return session.scalar(select(func.count()).select_from(table))


def index(project):
    assert project.finished(project.admin.post(project.path("/index"))["job"])["state"] == "done"


@pytest.fixture
def project(site):
    made = site.project(0)
    made.add(RECORDS, labels=True)
    return made


def test_the_index_finds_what_a_plain_scan_finds():
    rng = random.Random(0)

    def words(most):
        return "".join(rng.choices("ab c天気𠮷", k=rng.randint(0, most)))

    pool = [words(20) for _ in range(300)]
    segment = text.index(pool)
    for terms in ([words(4) or "a", words(1) or "z"][: rng.randint(1, 2)] for _ in range(300)):
        share = rng.choice([1, 0.01])
        among = np.array([rng.random() < share for _ in pool])
        expected = among & [all(term in each for term in terms) for each in pool]
        assert text.match(segment, terms, among).tolist() == expected.tolist()
    assert not text.match(text.index([class_key(" ")]), ["a"], np.ones(1, bool)).any()


def test_search_ignores_case_and_width_and_never_sees_a_sealed_test(project):
    expected = {"天": "a", "天気": "a", "ガス": "b", "rain": "cde", "play　RAIN": "cd", "𠮷": "d"}
    expected |= {'"rain stops"': "c", '"play rain"': "", "%": "c", "_": "", "test": "", '"': ""}
    assert {q: found(project, q=q) for q in expected} == expected
    assert found(project, item=["secret", "d", "a", "gone"]) == "da"
    with pytest.raises(Refusal, match="sealed"):
        found(project, split="test")


def test_filters_combine_and_values_of_one_filter_add_up(project):
    cases = [
        ({"class": ["weather", "sport"]}, "ac"),
        ({"tag": "jp", "source": "web"}, "b"),
        ({"source": "items.jsonl", "tag": "*"}, "a"),
        ({"grade": "G2"}, "a"),
        ({"scope": "OOS", "q": "rain"}, "c"),
        ({"tier": "none"}, "de"),
        ({"tier": ["silver", "gold"], "min_label_confidence": 0.85}, "abc"),
        ({"split": "val", "state": "free"}, "e"),
        ({"generated": "true", "pair": "p1"}, "d"),
        ({"generated": "false", "order": "newest"}, "ecba"),
        ({"annotator": "items.jsonl"}, "abc"),
    ]
    assert [found(project, **query) for query, _ in cases] == [ids for _, ids in cases]
    page = project.get("/items", count=2, offset=2)
    assert ([it["item"]["id"] for it in page["items"]], page["next"]) == (["c", "d"], 4)
    for wrong in ({"class": "no"}, {"annotator": "no"}, {"grade": 9}, {"finding": 1}, {"tg": 1}):
        with pytest.raises(Refusal):
            found(project, **wrong)


def test_a_change_by_anyone_shows_at_once_and_after_indexing(project, site):
    project.gold("d", label="cooking")
    with site.store.write() as session:
        ids = dict(session.execute(select(Item.key, Item.id)).all())
        scores = {"a": 0.9, "b": 0.2, "c": 0.5}
        rows = [{"item_id": ids[key], "c_score": it, "project_id": 1} for key, it in scores.items()]
        session.execute(insert(Score), rows)
        session.execute(update(Label).where(Label.item_id == ids["a"]).values(confidence=0.4))
        finding = Finding(project_id=1, kind="conflict", key="", digest="", message="", score=1)
        finding.size = 2
        session.add(finding)
        session.flush()
        session.add_all(FindingItem(finding_id=finding.id, item_id=ids[it]) for it in "ac")
    for _ in range(2):
        assert found(project, **{"class": "cooking"}) == "bd"
        assert found(project, tier="none") == "e"
        assert found(project, max_label_confidence=0.5) == "a"
        assert found(project, min_score=0.2, max_score=0.5) == "bc"
        assert found(project, order="hardest") == "bcade"
        assert found(project, finding=finding.id, q="rain") == "c"
        index(project)
    assert count(site, StaleItem) == 0


def test_an_annotator_is_found_by_the_answers_that_stand(sqlite_site):
    project = sqlite_site.project(6)
    project.round(6)
    kept, undone = project.take(ann := project.person("ann"), 2)
    for each in (kept, undone):
        project.answer(ann, each)
    ann.call("DELETE", f"/assignments/{undone['id']}/answer")
    assert found(project, annotator="ann") == kept["item"]["id"]
    with pytest.raises(Refusal, match="engineer"):
        ann.get(project.path("/items"))


@pytest.mark.parametrize("task", ["single", "multilabel", "spans"])
def test_a_class_includes_its_subclasses(sqlite_site, task):
    kinds = [{"name": "top"}, {"name": "low", "parent": "top"}, {"name": "other"}]
    project = sqlite_site.project(0, task=task, classes=kinds)
    value = {
        "single": str,
        "multilabel": lambda name: [name],
        "spans": lambda name: [{"start": 0, "end": 4, "label": name}],
    }[task]
    rows = [
        {"id": it[0], "text": f"some {it}", project.field: value(it)} for it in ("low", "other")
    ]
    project.add(rows, labels=True)
    assert found(project, **{"class": "top"}) == "l"


def test_items_that_wait_for_the_index_are_found_or_reported(site, monkeypatch):
    project = site.project(0)
    with monkeypatch.context() as patch:
        patch.setattr(segments, "added", lambda *_: [])
        project.add(texts.rows(30))
    assert count(site, Segment) == 0
    assert project.get("/items", q="e")["total"] == sum("e" in it["text"] for it in texts.rows(30))

    monkeypatch.setattr(segments, "MOST_READ", 10)
    monkeypatch.setattr(segments, "FEW_READ", 4)
    assert project.get("/items")["unindexed"] == 26
    reply = project.admin.post(project.path("/actions"), action="tag", value="x", filter={})
    assert project.finished(reply["job"])["result"]["changed"] == 30
    assert found(project, tag="x").count("t") == 30


def test_workers_index_what_has_changed_and_segments_stay_few(sqlite_site, monkeypatch):
    monkeypatch.setattr(segments, "ITEMS", 16)
    monkeypatch.setattr(segments, "STALE_ITEMS", 1)
    monkeypatch.setattr(segments, "RESTS", 0)
    project = sqlite_site.project(40)
    keys = list(project.truth)
    for key in keys[::2]:
        project.admin.post(project.path("/actions"), action="tag", value="x", items=[key])
        sqlite_site.worker_alive()
        sqlite_site.run_jobs()
    assert count(sqlite_site, StaleItem) == 0
    assert found(project, tag="x") == "".join(keys[::2])
    assert found(project) == "".join(keys)
    index(project)
    assert (
        len(sqlite_site.store.files.inside(segments.folder(1))) == count(sqlite_site, Segment) < 10
    )
