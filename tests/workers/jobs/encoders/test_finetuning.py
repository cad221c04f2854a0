import random
import shutil
from dataclasses import replace

import pytest

from goldloop import jobs
from goldloop.models import finetuning
from goldloop.store.tables import Label
from goldloop_workers.jobs.encoders import finetuning as job_body
from goldloop_workers.jobs.worker import Worker
from goldloop_workers.learning.encoders import sentences
from goldloop_workers.learning.encoders.sentences import MINILM
from goldloop_workers.learning.finetuning import finetune, mixing
from goldloop_workers.learning.single import deep
from goldloop_workers.learning.single import learner as single
from goldloop_workers.learning.spans import deep as span_deep
from goldloop_workers.learning.spans import encoder as span_encoder
from tests.support import texts, upkeep

pytestmark = pytest.mark.no_exploring


def short_rows():
    """Two words each, as training time goes by the token."""
    made = [
        {"id": f"{first}-{second}", "text": f"{first} {second}", "label": label}
        for label, words in texts.TOPICS.items()
        for first in words.split()
        for second in words.split()
        if first < second
    ]
    random.Random(0).shuffle(made)
    return made


ROWS = short_rows()


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(finetuning, "MIN_LABELS", 10)
    for task in (deep, span_deep):
        monkeypatch.setattr(task, "RECIPE", replace(task.RECIPE, epochs=1, most_epochs=1))
    monkeypatch.setattr(job_body, "REPORT_SECONDS", 0)
    monkeypatch.setattr(mixing, "FOLD_SHARE", 0.4)


@pytest.fixture
def project(sqlite_site, quick, monkeypatch):
    monkeypatch.setattr(sentences, "default_encoders", lambda sample: [MINILM])
    made = sqlite_site.project(0, encoders=None)
    made.add(ROWS[:30], labels=True)
    made.add(ROWS[30:40], labels=True, split="test", gold=True)
    return made


@pytest.fixture
def winning(monkeypatch):
    """The frozen model makes no mistake on these texts, so nothing could beat it."""
    real = mixing.contest
    monkeypatch.setattr(mixing, "contest", lambda *given: replace(real(*given), current=0, lead=9))


@pytest.fixture
def trainings(monkeypatch):
    """The encoder and the examples that each training started from."""
    seen, real = [], finetune.fine_tune

    def fine_tune(start, pieces, examples, *rest):
        seen.append((start, examples))
        return real(start, pieces, examples, *rest)

    monkeypatch.setattr(finetune, "fine_tune", fine_tune)
    return seen


def request(project, **body):
    return project.admin.post(project.path("/finetune"), **body)["job"]


def tune(project, **body):
    job = project.finished(request(project, **body))
    assert job["state"] == "done", job["error"]
    return job["result"]


def next_model(project):
    project.round(3)
    return project.get("/rounds")["rounds"][0]["model"]


def stored(project):
    return list((project.site.folder / "store").glob("projects/*/models/*"))


def test_a_model_that_does_not_win_changes_nothing(project, trainings, monkeypatch):
    fitted, real = [], single.fit

    def fit(pool, classes, labels, *rest):
        fitted.extend(pool.items.texts[row] for row in labels.rows)
        return real(pool, classes, labels, *rest)

    monkeypatch.setattr(single, "fit", fit)
    result = tune(project, curriculum=True)
    [(_, examples)] = trainings
    given = [row["text"] for row in ROWS[:30]]
    outside = [text for text, held in zip(given, mixing.in_fold(given), strict=True) if not held]
    assert examples.texts == fitted == outside
    assert examples.easiness is not None
    assert (result["took_over"], result["n"]) == (False, 30 - len(outside))
    for part in (f"n = {result['n']}", "current model 100.0%", result["device"], "stays"):
        assert part in result["summary"]
    assert "finetuned" not in next_model(project)
    assert not stored(project)


def test_a_winner_serves_rounds_and_later_items_but_not_review(project, winning, monkeypatch):
    def doubts():
        with project.site.store.read() as session:
            return session.query(Label.priority, Label.guess).order_by(Label.item_id).all()

    project.add(ROWS[40:50])
    project.round(3, seed=0)
    before = doubts()
    assert any(priority is not None for priority, _ in before)
    assert tune(project)["took_over"]
    project.round(3, seed=0)
    assert doubts() == before

    # Another machine has only the store.
    shutil.rmtree(project.site.folder / "models")
    project.add(ROWS[50:55], labels=True)
    project.add(ROWS[55:60], labels=True, split="test", gold=True)
    assert "all-MiniLM-L6-v2 fine-tuned on" in next_model(project)["summary"]
    curve = project.get("/progress")["curve"]
    assert [(point["labels"], point["n"]) for point in curve] == [(30, 15), (30, 15), (35, 15)]
    assert curve[-1]["score"] == 1

    real, mixed = mixing.mix, []

    def backwards(logits, powers):
        mixed.append(len(logits))
        return real(logits, powers)[:, ::-1].copy()

    monkeypatch.setattr(mixing, "mix", backwards)
    next_model(project)
    assert mixed == [10, 15]  # The candidates for the batch, then the test items.
    assert project.get("/progress")["curve"][-1]["score"] < 0.7
    project.change(encoders=[])
    project.site.run_jobs()
    assert "finetuned" not in next_model(project)


def test_the_next_one_continues_and_the_round_of_the_one_it_replaced_still_exports(
    project, winning, trainings
):
    tune(project)
    first = next_model(project)["finetuned"]["job"]
    corrected = next(row for row in ROWS if row["text"] == trainings[0][1].texts[0])
    project.gold(corrected["id"], label=texts.wrong(corrected["label"]))
    project.add(ROWS[40:46], labels=True)
    assert tune(project)["continued"]
    start, examples = trainings[1]
    new = {text for text, is_new in zip(examples.texts, examples.new, strict=True) if is_new}
    assert new == set(examples.texts) - set(trainings[0][1].texts) | {corrected["text"]}
    assert start.folder.parent == project.site.folder / "models"
    assert next_model(project)["finetuned"]["job"] > first

    assert "every label already" in tune(project)["summary"]
    assert len(stored(project)) == 2
    packaging = project.admin.post(project.path("/model/package"), round=1)["job"]
    assert project.finished(packaging)["state"] == "done"
    project.add(ROWS[50:55], labels=True, split="test", gold=True)
    assert [point["round"] for point in project.get("/progress")["curve"]] == [2]
    run = [job for job in project.get("/jobs")["jobs"] if job["kind"] not in project.site.left_out]
    assert {job["state"] for job in run} == {"done"}


def test_a_replaced_one_that_no_round_used_is_cleared_away(project, winning, monkeypatch):
    tune(project)
    [first] = stored(project)
    project.add(ROWS[40:46], labels=True)
    tune(project)
    upkeep.let_hours_pass(project.site, monkeypatch)
    assert len(stored(project)) == 1
    assert "finetuned" in next_model(project)
    assert not first.exists()


def test_it_takes_over_only_once_the_pool_is_encoded_and_resumes_there(
    project, winning, trainings, monkeypatch
):
    monkeypatch.setattr(sentences, "SHARD_ITEMS", 16)
    job = request(project)
    path = texts.write(project.site.folder / "more.jsonl", ROWS[40:45], labels=True)
    worker = Worker(project.site.store, jobs.Queue.HEAVY)
    worker.perform(project.admin.upload(project.name, path)["id"])
    worker.perform(job["id"])
    assert project.admin.get(f"/jobs/{job['id']}")["state"] == "queued"
    worker.perform(project.admin.post(project.path("/rounds"))["job"]["id"])
    assert "finetuned" not in project.get("/rounds")["rounds"][0]["model"]
    assert project.finished(job)["result"]["took_over"]
    assert len(trainings) == 1
    assert "finetuned" in next_model(project)
    assert project.get("/rounds")["rounds"][0]["labels"] == 35


def test_cancelling_stops_the_training(project, monkeypatch):
    job, real = request(project), finetune._Trainer.step

    def step(self, *given):
        project.admin.post(f"/jobs/{job['id']}/cancel")
        real(self, *given)
        pytest.fail("training went on")

    monkeypatch.setattr(finetune._Trainer, "step", step)
    assert project.finished(job)["error"] == jobs.CANCELLED
    assert not stored(project)


def test_spans_go_through_the_same_job(sqlite_site, quick, winning, trainings, monkeypatch):
    def doubts():
        project.round(3, seed=0)
        with sqlite_site.store.read() as session:
            return session.query(Label.priority, Label.guess).order_by(Label.item_id).all()

    monkeypatch.setattr(span_encoder, "default_encoders", lambda sample: [MINILM])
    rows = texts.with_spans(50)
    project = sqlite_site.project(0, task="spans", encoders=None)
    project.add(rows[:30], labels=True)
    project.add(rows[30:40], labels=True, split="test", gold=True)
    project.add(rows[40:])
    before = doubts()
    assert any(priority is not None for priority, _ in before)
    result = tune(project, curriculum=True)
    given = [row["text"] for row in rows[:30]]
    outside = [text for text, held in zip(given, mixing.in_fold(given), strict=True) if not held]
    assert trainings[0][1].texts == outside
    assert (result["took_over"], result["n"]) == (True, 30 - len(outside))
    assert result["challenger"] > 0.9
    assert "span F1" in result["summary"]
    assert doubts() == before
    assert "all-MiniLM-L6-v2 fine-tuned on" in next_model(project)["summary"]
    assert project.get("/progress")["curve"][-1]["score"] > 0.9

    corrected = next(row for row in rows if row["text"] == outside[0])
    project.gold(corrected["id"], spans=[])
    assert (tune(project)["new_labels"], len(stored(project))) == (1, 2)

    real = mixing.mix
    monkeypatch.setattr(mixing, "mix", lambda *given: real(*given)[:, ::-1].copy())
    next_model(project)
    assert project.get("/progress")["curve"][-1]["score"] < 0.5


def test_spans_that_are_all_empty_are_refused(sqlite_site, quick, monkeypatch):
    monkeypatch.setattr(span_encoder, "default_encoders", lambda sample: [MINILM])
    project = sqlite_site.project(0, task="spans", encoders=None)
    project.add([row | {"spans": []} for row in texts.with_spans(20)], labels=True)
    assert "labels that differ" in project.finished(request(project))["error"]
