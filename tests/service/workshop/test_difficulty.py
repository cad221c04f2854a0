import numpy as np
import pytest
from PIL import Image
from sqlalchemy import select

from goldloop import jobs
from goldloop.errors import Refusal
from goldloop.store.tables import Item, Job, Score
from goldloop_workers.jobs.checks import scoring
from tests.support import texts


def with_errors(site, task="single"):
    project, rows = site.project(0, task=task), texts.MAKERS[task](150)
    rows[1][project.field] = texts.wrong(rows[1][project.field])
    rows[2]["grade"] = 4
    project.add(rows, labels=True)
    return project


def scores(site):
    with site.store.read() as session:
        return dict(session.execute(select(Item.key, Score.c_score).join_from(Item, Score)).all())


def ids(rows):
    return [row["item"]["id"] for row in rows]


@pytest.mark.parametrize("task", ["single", "multilabel"])
def test_a_wrong_label_is_confidently_wrong(sqlite_site, task):
    project = with_errors(sqlite_site, task)
    report = project.get("/difficulty")
    assert ids(report["items"]["wrong"])[0] == "t1"
    assert min(row["c_score"] for row in report["items"]["typical"]) >= 0.8
    for relation in report["distribution"]["relations"].values():
        assert sum(each["items"] for each in relation["bins"]) == 150
    signed = report["distribution"]["relations"]["signed"]
    assert signed["confidence"] > 0 > signed["entropy"]
    sport = project.get("/difficulty", label="Sport")
    assert sum(sport["group"]["forms"]["same_class"]["histogram"]) == sport["group"]["items"] < 150
    assert all("sport" in str(row["accepted"]) for row in sport["items"]["typical"])


def test_only_labelled_items_outside_test_keep_a_score(site):
    project = with_errors(site)
    project.admin.post(project.path("/actions"), action="exclude", items=["t1"])
    assert "t1" not in ids(project.get("/difficulty")["items"]["wrong"])
    project.add(texts.rows(5, 1, "sealed"), labels=True, split="test")
    project.add(texts.rows(1, 2, "diag"), labels=True, split="diag")
    project.add(texts.rows(5, 3, "bare"))
    assert set(scores(site)) == {f"t{n}" for n in range(150) if n != 1} | {"diag0"}
    assert all(0 <= score <= 1 for score in scores(site).values())


def test_suggested_grades_go_only_to_items_with_none(site):
    project = with_errors(site)
    job = project.finished(project.admin.post(project.path("/difficulty/grades"))["job"])
    assert job["result"]["changed"] == 149
    with site.store.read() as session:
        extras = dict(session.execute(select(Item.key, Item.extra)).all())
    assert (str(extras["t1"]["grade"]), str(extras["t2"]["grade"])) == ("6", "4")


def test_scoring_many_labels_gives_way_and_resumes(sqlite_site, monkeypatch):
    score_part, sizes = scoring._score_part, []

    def interrupted(run, corpus, whole, scheme, lesson, read_at):
        sizes.append(len(lesson.item_ids))
        score_part(run, corpus, whole, scheme, lesson, read_at)
        with run.write() as (session, project, _):
            jobs.ensure(session, project, jobs.Kind.GRADE, "Another job")

    monkeypatch.setattr(scoring, "PART_LABELS", 60)
    monkeypatch.setattr(scoring, "_score_part", interrupted)
    with_errors(sqlite_site)
    with sqlite_site.store.read() as session:
        assert session.scalar(select(Job.attempt).where(Job.kind == jobs.Kind.CHECK)) >= 3
    assert len(scores(sqlite_site)) == sum(sizes) == 150


@pytest.mark.parametrize(("task", "count", "cause"), [("spans", 30, "spans"), ("single", 5, "20")])
def test_it_says_why_there_are_no_scores(sqlite_site, task, count, cause):
    project = sqlite_site.project(0, task=task)
    project.add(texts.MAKERS[task](count), labels=True)
    assert cause in project.get("/difficulty")["unavailable"]
    with pytest.raises(Refusal, match=cause):
        project.admin.post(project.path("/difficulty/grades"))


@pytest.mark.parametrize("modality", ["table", "image"])
def test_records_and_images_are_scored_and_learned(sqlite_site, modality):
    project = sqlite_site.project(0, modality=modality, encoders=["pixels"] * (modality == "image"))
    rng, folder = np.random.default_rng(0), sqlite_site.folder / "items"
    lines = ["x,y,z,label"]
    for number in range(45):
        point, label = np.eye(3)[number % 3] + rng.uniform(0, 0.2, 3), texts.CLASSES[number % 3]
        lines.append(",".join([*map(str, point), label]))
        (folder / label).mkdir(parents=True, exist_ok=True)
        pixels = (180 * point + rng.uniform(0, 30, (16, 16, 3))).astype(np.uint8)
        Image.fromarray(pixels).save(folder / label / f"{number}.png")
    (table := sqlite_site.folder / "items.csv").write_text("\n".join(lines))
    project.finished(project.admin.upload("p", table if modality == "table" else folder))
    assert project.get("/difficulty")["distribution"]["overall"]["forms"]["signed"]["median"] > 0.7
    job = project.finished(project.admin.post(project.path("/learnability"))["job"])
    assert "every step" in job["result"]["summary"]
