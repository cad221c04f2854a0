"""Each task and modality through the whole loop, by the API."""

import io
import json
import random
import zipfile

import pytest
from PIL import Image

from goldloop.errors import Refusal
from tests.support import texts

pytestmark = pytest.mark.no_exploring


def play(project, rounds=2, size=25):
    person = project.person("a")
    for _ in range(rounds):
        project.round(size)
        project.label(person, size)
    for item, row in project.export().items():
        if row["split"] == "test":
            project.gold(item)
    project.round(10)
    return project.get("/progress")


@pytest.mark.parametrize(("task", "metric"), [("multilabel", "micro_f1"), ("spans", "span_f1")])
def test_a_task_is_learned_scored_and_exported(site, task, metric):
    project = site.project(150, task=task, test_size=30)
    progress = play(project)
    last = progress["curve"][-1]
    assert (progress["metric"], last["n"]) == (metric, 30)
    assert last["low"] < last["score"] <= last["high"]
    assert min(last["score"], progress["macro_f1"]["score"]) > 0.7
    exported = project.export()
    assert all(
        row[project.field] == (project.truth[item] if row["tier"] else None)
        for item, row in exported.items()
    )
    offered = [each for each in project.take(project.person("b"), 10) if each["suggestions"]]
    assert any(each["suggestions"][0] == project.truth[each["item"]["id"]] for each in offered)
    assert all(exported[each["item"]["id"]]["split"] == "train" for each in offered)


@pytest.mark.parametrize("task", ["multilabel", "spans"])
def test_an_empty_answer_is_an_answer(sqlite_site, task):
    project = sqlite_site.project(3, task=task)
    project.round(3)
    [assignment] = project.take(person := project.person("a"))
    project.answer(person, assignment, [])
    item = assignment["item"]["id"]
    assert (project.export()[item][project.field], project.export()[item]["tier"]) == ([], "silver")
    project.gold(item, **{project.field: []})
    assert project.export()[item]["tier"] == "gold_verified"
    with pytest.raises(Refusal, match=project.field):
        person.put(f"/assignments/{assignment['id']}/answer", label="sport")


def test_earlier_rounds_are_scored_on_a_test_set_of_spans_that_came_later(sqlite_site):
    project = sqlite_site.project(0, task="spans")
    project.add(texts.with_spans(40), labels=True)
    project.round(0)
    project.add(texts.with_spans(20, seed=1, prefix="x"), labels=True, gold=True, split="test")
    [point] = project.get("/progress")["curve"]
    assert (point["round"], point["n"]) == (1, 20)
    assert point["score"] > 0.7


def test_a_child_implies_its_parent_even_if_it_got_one_later(site):
    project = site.project(3, task="multilabel")
    project.gold("t0", labels=["sport"])
    project.change(classes=["weather", "cooking", {"name": "sport", "parent": "fun"}, "fun"])
    project.change(classes=["weather", "cooking", "sport", {"name": "fun", "parent": "all"}, "all"])
    assert project.export()["t0"]["labels"] == ["sport", "fun", "all"]
    with pytest.raises(Refusal, match="own ancestor"):
        project.change(
            classes=["weather", "cooking", "sport", "fun", {"name": "all", "parent": "sport"}]
        )


def test_only_multilabel_classes_have_thresholds(sqlite_site):
    with pytest.raises(Refusal, match="multi-label"):
        sqlite_site.project(0, classes=["a", {"name": "b", "threshold": 0.4}])


def test_thresholds_are_reported_and_the_engineers_is_obeyed(sqlite_site):
    project = sqlite_site.project(0, task="multilabel")
    records = texts.with_labels(60)
    records[0]["labels"] = texts.CLASSES
    project.add(records, labels=True)
    project.add(texts.with_labels(30, seed=1, prefix="x"), labels=True, gold=True, split="test")
    project.round(0)
    project.change(classes=[{"name": "weather", "threshold": 1e-9}, "cooking", "sport"])
    project.round(0)
    progress = project.get("/progress")
    assert [each["overridden"] for each in progress["thresholds"]] == [True, False, False]
    assert progress["curve"][1]["score"] < progress["curve"][0]["score"] - 0.1
    assert progress["rare_combinations"]["rarest"][0] == {"labels": texts.CLASSES, "count": 1}


def test_a_price_per_token_follows_the_text_and_stays_within_the_budget(site):
    project = site.project(30, task="spans", price_per="token", budget=100, auto_rounds=True)
    site.worker_alive()
    person, tokens = project.person("a"), 0
    while (work := project.ask(person, 2))["assignments"]:
        for assignment in work["assignments"]:
            project.answer(person, assignment)
            tokens += len(assignment["item"]["text"].split())
        site.run_jobs()
    assert work["state"] == "budget"
    assert 90 < tokens == project.get("/progress")["spent"] <= 100
    project.check_books()
    project.change(budget=200)
    assert project.take(person)


def test_a_predicate_is_shown_and_exported(sqlite_site):
    project = sqlite_site.project(0, task="spans")
    project.add([{"id": "a", "text": "rain stops play", "predicate": {"start": 5, "end": 10}}])
    project.round(1)
    [assignment] = project.take(project.person("a"))
    assert (
        assignment["item"]["predicate"]
        == project.export()["a"]["predicate"]
        == {"start": 5, "end": 10}
    )


def pictures(path, count, seed=0):
    rng = random.Random(seed)
    with zipfile.ZipFile(path, "w") as archive:
        for number in range(count):
            colour = [rng.randrange(90) for _ in range(3)]
            colour[number % 3] += 160
            Image.new("RGB", (300, 20), tuple(colour)).save(data := io.BytesIO(), "PNG")
            archive.writestr(f"{texts.CLASSES[number % 3]}/{number}.png", data.getvalue())
        archive.writestr("sport/broken.png", b"\x89PNG and no more")
    return {f"{number}.png": texts.CLASSES[number % 3] for number in range(count)}


def test_images_are_learned_and_served_only_to_members(site):
    project = site.project(0, encoders=["pixels"], test_size=20)
    project.truth = pictures(site.folder / "a.zip", 100)
    job = project.finished(project.admin.upload("p", site.folder / "a.zip", ignore_labels=True))
    assert "broken.png" in job["result"]["summary"]
    assert project.get("")["modality"] == "image"
    assert play(project, size=10)["curve"][-1]["score"] == 1

    item = project.take(person := project.person("b"))[0]["item"]
    assert not any(name in json.dumps(item) for name in texts.CLASSES)
    image, thumbnail = (item[key].removeprefix("/api/v1") for key in ("image", "thumbnail"))
    widths = [
        Image.open(io.BytesIO(person.http.get(url).content)).width for url in (image, thumbnail)
    ]
    assert widths == [300, 256]
    assert site.project(0, name="other").person("c").http.get(image).status_code == 404
    assert project.export()["0.png"]["image"] == "weather/0.png"
    assert "zip" in project.add(texts.rows(3))["error"]


def test_images_from_two_folders_may_have_the_same_names(sqlite_site):
    project, path = sqlite_site.project(0), sqlite_site.folder / "a.zip"
    for seed, added in ((0, 4), (1, 4), (1, 0), (0, 0)):
        pictures(path, 4, seed)
        assert project.finished(project.admin.upload("p", path))["result"]["added"] == added


def test_what_conll_cannot_hold_is_named(sqlite_site):
    project = sqlite_site.project(4, task="spans")
    project.gold("t0")
    [note] = project.admin.export("p", target := io.BytesIO(), "conll")
    assert b" B-" in target.getvalue().replace(b"\t", b" ")
    assert "t1" in note


def test_a_table_is_learned_and_shown_as_records(site):
    rng, project = random.Random(0), site.project(0, test_size=20)
    records = [
        {"id": f"r{n}", "size": 10 * (n % 3) + rng.random(), "shade": rng.choice(["a", "b", None])}
        | {"label": texts.CLASSES[n % 3]}
        for n in range(100)
    ]
    project.add(records)
    assert project.get("")["modality"] == "table"
    assert play(project, size=10)["curve"][-1]["score"] > 0.9
    item = project.take(project.person("b"))[0]["item"]
    assert list(item["record"]) == ["size", "shade"]
    assert project.export()[item["id"]]["record"] == item["record"]
