import io
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.linear_model import LogisticRegression

from goldloop.dashboard.evaluation import Predictions
from goldloop.errors import Refusal
from goldloop.models import finetuning, packages
from goldloop.store.tables import Project
from goldloop_workers import load_model
from goldloop_workers.jobs.exports.packaging import model_of
from goldloop_workers.learning import classifiers
from goldloop_workers.learning.encoders import sentences
from goldloop_workers.learning.finetuning import mixing
from goldloop_workers.learning.single import deep
from goldloop_workers.learning.single.head import Head
from goldloop_workers.learning.spans import deep as span_deep
from goldloop_workers.learning.spans import encoder as span_encoder
from tests.support import texts
from tests.support.models import exported, taught

pytestmark = pytest.mark.no_exploring


def served(project):
    """The service's model, and the confidence that the round itself had in the test items."""
    with project.site.store.read() as session:
        row = session.query(Project).one()
        played = packages.find_round(session, row)
        stored = Predictions.from_bytes(played.predictions)
    return model_of(project.site.store, row, played), stored.confidence


@pytest.mark.parametrize(
    ("task", "head"),
    [
        ("single", "default"),
        ("single", "logistic"),
        ("multilabel", "default"),
        ("multilabel", "logistic"),
        ("spans", "default"),
        ("spans", "cnn-cnn-lstm"),
    ],
)
def test_the_folder_the_service_and_the_round_predict_alike(sqlite_site, task, head):
    project, test = taught(sqlite_site, task=task, head=head)
    given = [each["text"] for each in test]
    live, confidence = served(project)
    model = load_model(folder := exported(project))
    found = model.predictions(given)
    assert found == live.predictions(given) == served(project)[0].predictions(given)
    assert [each.confidence for each in found] == pytest.approx(confidence, abs=1e-4)
    assert model.card.agreed == model.card.checked == len(test)
    assert list(model.classes_) == sorted(texts.CLASSES)
    assert model.predict_proba(given).shape == (len(test), 3)
    assert model.predict_proba([]).shape == (0, 3)

    said = model.predict(given)
    if task == "spans":
        said = [[{k: it[k] for k in ("start", "end", "label")} for it in each] for each in said]
    elif task == "multilabel":
        said = [list(model.classes_[each == 1]) for each in said]
    right = np.mean([a == b[project.field] for a, b in zip(said, test, strict=True)])
    assert right > 0.6
    assert not any(
        each.encode() in file.read_bytes() for file in folder.iterdir() for each in given
    )


def records(count, seed=0, prefix="t"):
    rng = np.random.default_rng(seed)
    return [
        {
            "id": f"{prefix}{number}",
            "size": f"{rng.normal(5 * (number % 3)):.2f}".replace(".", ","),
            "colour": rng.choice(["red", "blue", ""]).item(),
            "day": f"2024-{rng.integers(1, 13):02}-{rng.integers(1, 29):02}",
            "note": each["text"],
            "label": each["label"],
        }
        for number, each in enumerate(texts.rows(count, seed))
    ]


@pytest.mark.parametrize("task", ["single", "multilabel"])
def test_a_table_model_takes_a_data_frame(sqlite_site, task):
    def make(*given):
        made = records(*given)
        return made if task == "single" else [it | {"labels": [it.pop("label")]} for it in made]

    project = sqlite_site.project(0, task=task)
    test = make(20, 1, "x")
    project.add(make(60), labels=True, modality="table")
    project.add(test, labels=True, split="test", gold=True)
    project.round(0)
    model, frame = load_model(exported(project)), pd.DataFrame(test).replace("", None)
    found = model.predictions(frame)
    assert found == model.predictions(test)
    assert [each.confidence for each in found] == pytest.approx(served(project)[1], abs=1e-4)
    with pytest.raises(Refusal, match="some of the columns"):
        model.predict([{"weight": 3}])


def picture(shade, seed):
    colours = np.random.default_rng(seed).integers(60, size=(16, 16, 3)) + 190 * np.eye(3)[shade]
    Image.fromarray(colours.astype("uint8")).save(data := io.BytesIO(), "BMP")
    return data.getvalue()


def test_an_image_model_takes_bytes_and_paths(sqlite_site, tmp_path):
    project = sqlite_site.project(0, encoders=["pixels"])
    with zipfile.ZipFile(upload := tmp_path / "images.zip", "w") as archive:
        for number in range(45):
            archive.writestr(
                f"{texts.CLASSES[number % 3]}/{number}.bmp", picture(number % 3, number)
            )
    project.finished(project.admin.upload("p", upload))
    project.round(0)
    model = load_model(exported(project))
    (path := tmp_path / "new.bmp").write_bytes(picture(2, 99))
    assert list(model.predict([picture(0, 98), path])) == ["weather", "sport"]
    Image.effect_mandelbrot((16, 16), (-2, -1, 1, 1), 9).save(path)
    assert model.predictions([path])[0].unfamiliar
    with pytest.raises(Refusal, match="Item 1 is not an image"):
        model.predict([b"words"])


def test_own_embeddings_must_come_with_the_items(sqlite_site):
    def make(*given):
        rows = enumerate(texts.rows(*given))
        return [each | {"embedding": np.eye(3)[n % 3].tolist()} for n, each in rows]

    model = load_model(exported(taught(sqlite_site, make)[0]))
    assert list(model.predict(["the"] * 3, embeddings=np.eye(3))) == texts.CLASSES
    for given, cause in ((None, "your own embeddings"), ([[1, 0]], "not as wide")):
        with pytest.raises(Refusal, match=cause):
            model.predict(["rain"], embeddings=given)


def test_a_subclass_is_reported_as_its_class_with_the_slots_that_it_has(sqlite_site):
    classes = [{"name": "outdoors", "slots": ["negated"]}, "cooking"]
    classes += [{"name": name, "parent": "outdoors"} for name in ("weather", "sport")]

    def make(*given):
        made = texts.rows(*given)
        for number, each in enumerate(made):
            if each["label"] != "cooking":
                each["slots"] = ["negated"] * (number % 2)
                each["text"] = "never do " * (number % 2) + each["text"]
        return made

    model = load_model(exported(taught(sqlite_site, make, classes=classes)[0]))
    given = ["never do rain snow fog", "goal match coach", "never do soup bread onion"]
    assert [(each.label, each.subclass, each.slots) for each in model.predictions(given)] == [
        ("outdoors", "weather", ["negated"]),
        ("outdoors", "sport", []),
        ("cooking", None, None),
    ]
    assert list(model.classes_) == ["cooking", "outdoors"]
    assert model.predict_proba(given).sum(1) == pytest.approx(1)


@pytest.mark.parametrize("task", ["single", "multilabel", "spans"])
def test_a_packaged_model_follows_a_later_merge(sqlite_site, task):
    project, _ = taught(sqlite_site, task=task)
    given = ["the goal match and soup bread", "of rain snow"]
    before = load_model(exported(project)).predict_proba(given)
    merge = {"classes": ["sport", "cooking"], "into": "leisure <b>|"}
    project.admin.post(project.path("/classes/changes"), merge=merge)
    model = load_model(folder := exported(project, 1))
    assert list(model.classes_) == ["leisure <b>|", "weather"]
    merged = before[:, :2].sum(1) if task == "single" else before[:, :2].max(1)
    assert model.predict_proba(given) == pytest.approx(np.c_[merged, before[:, 2]])
    assert r"reported as leisure \<b\>\|." in (folder / "README.md").read_text()


def test_a_threshold_that_was_set_decides(sqlite_site):
    classes = [{"name": "weather", "threshold": 0.999999}, "cooking", "sport"]
    model = load_model(exported(taught(sqlite_site, task="multilabel", classes=classes)[0]))
    [found] = model.predictions(["rain snow the soup bread"])
    assert (found.labels, found.probabilities["weather"] > 0.5) == (["cooking"], True)
    assert model.card.learned[0].threshold == 0.999999


def test_an_earlier_round_exports_as_it_was_and_its_card_says_what_it_learned_from(site):
    project, test = taught(site)
    given = [each["text"] for each in test]
    before = served(project)[0].predict_proba(given)
    project.add(texts.rows(30, 2, "more"), labels=True, gold=True)
    moved = project.admin.post(project.path("/val"), share=0.2)["moved"]
    project.round(0)
    folder = exported(project, 1)
    assert load_model(folder).predict_proba(given) == pytest.approx(before, abs=1e-6)
    point, card = project.get("/progress")["curve"][0], (folder / "README.md").read_text()
    assert f"{point['score']:.1%} (95% interval {point['low']:.1%} to " in card
    assert "| train | import | silver | 60 |" in card

    latest = load_model(exported(project)).card
    assert latest.agreed == latest.checked == 20 + moved
    assert sum(each.count for each in latest.taught if each.split == "val") == moved > 0


def test_a_model_that_differs_from_its_round_is_not_packaged(sqlite_site, monkeypatch):
    project, _ = taught(sqlite_site)
    real = Head.scores
    monkeypatch.setattr(Head, "scores", lambda *given: -real(*given))
    job = project.finished(project.admin.post(project.path("/model/package"))["job"])
    assert "answers 20 of 20 items otherwise" in job["error"]


def test_a_head_that_cannot_be_stored_serves_but_does_not_export(sqlite_site, monkeypatch):
    class Mine(LogisticRegression):
        pass

    monkeypatch.setattr(classifiers, "logistic", Mine)
    project, _ = taught(sqlite_site, head="logistic")
    assert list(served(project)[0].predict(["rain snow fog"])) == ["weather"]
    job = project.finished(project.admin.post(project.path("/model/package"))["job"])
    assert "Mine, which cannot be stored" in job["error"]


def test_what_cannot_be_downloaded_says_why(sqlite_site):
    project = sqlite_site.project(task="multilabel")
    path = project.path("/model/package")

    def refused(cause, call=project.admin.post, **given):
        with pytest.raises(Refusal, match=cause):
            call(path, **given)

    refused("no round yet")
    project.round(9)
    refused("had no labels")
    project.label(annotator := project.person("a"), 9)
    project.round(0)
    refused("no round 7", round=7)
    refused("not packaged yet", project.admin.get)
    assert annotator.http.get(path).status_code == annotator.http.post(path).status_code == 403


@pytest.mark.parametrize("task", ["single", "spans"])
def test_a_fine_tuned_encoder_travels_in_the_folder(sqlite_site, monkeypatch, task):
    real = mixing.contest
    monkeypatch.setattr(mixing, "contest", lambda *given: replace(real(*given), current=0, lead=9))
    monkeypatch.setattr(finetuning, "MIN_LABELS", 10)
    for each, kind in ((deep, sentences), (span_deep, span_encoder)):
        monkeypatch.setattr(each, "RECIPE", replace(each.RECIPE, epochs=1, most_epochs=1))
        monkeypatch.setattr(kind, "default_encoders", lambda sample: [sentences.MINILM])
    project, test = taught(sqlite_site, task=task, encoders=None)
    job = project.finished(project.admin.post(project.path("/finetune"))["job"])
    assert job["result"]["took_over"]
    project.round(0)
    folder, confidence = exported(project), served(project)[1]
    for each in ("store", "models"):
        shutil.rmtree(sqlite_site.folder / each)
    model = load_model(folder)
    assert [each.tuned_from for each in model.card.encoders] == [None, sentences.MINILM]
    found = model.predictions([each["text"] for each in test])
    assert [each.confidence for each in found] == pytest.approx(confidence, abs=0.02)
    assert {each.suffix for each in folder.rglob("*.*")} <= {".json", ".safetensors", ".md", ".txt"}
