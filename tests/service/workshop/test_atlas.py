import json

import pytest
from click.testing import CliRunner

from goldloop.cli import atlas as commands
from goldloop.errors import Refusal
from tests.browser import samples
from tests.support import texts


def similar(project, item, count=10):
    return project.get("/similar", item=item, count=count)["similar"]


def keys(found):
    return [each["item"]["id"] for each in found]


def redraw(project):
    job = project.finished(project.admin.post(project.path("/map"))["job"])
    assert job["state"] == "done", job["error"]
    return project.get("/suggested-classes")["suggestions"]


def take(project, suggestion, action, **body):
    address = project.path(f"/suggested-classes/{suggestion['id']}")
    return project.admin.post(address, action=action, **body)


def without_sport(site, label, **settings):
    """Half of the items are labelled, and sport is no class."""
    classes = ["weather", "cooking", *(["None"] if label == "None" else [])]
    project, rows = site.project(0, classes=classes, **settings), texts.rows(300)
    given = [row | {"label": label} if row["label"] == "sport" else row for row in rows[:150]]
    project.add([row for row in given if row["label"]], labels=True)
    project.add([row for row in given if not row["label"]] + rows[150:])
    project.truth = texts.truth(rows)
    return project


def test_similar_items_share_a_topic_and_come_nearest_first(site):
    project = site.project()
    found = similar(project, "t0", 5)
    assert [project.truth[each] for each in keys(found)] == ["weather"] * 5
    assert found == sorted(found, key=lambda each: -each["similarity"])
    project.add(texts.rows(1, prefix="copy"))
    first = similar(project, "t0")[0]
    assert (first["item"]["id"], first["similarity"]) == ("copy0", pytest.approx(1, abs=1e-3))


def test_test_items_are_neither_found_nor_drawn_until_it_is_unsealed(site):
    project = site.project(30)
    project.add(texts.rows(9, prefix="x"), labels=True, split="test")
    redraw(project)
    assert set(keys(similar(project, "t0", 100))) == {f"t{n}" for n in range(1, 30)}
    assert {each["split"] for each in project.get("/map")["points"]} == {"train"}
    with pytest.raises(Refusal, match="sealed"):
        similar(project, "x0")
    project.admin.post(project.path("/unseal"))
    redraw(project)
    assert keys(similar(project, "x0"))[0] == "t0"
    assert len(project.get("/map")["points"]) == 39


def test_it_says_why_it_cannot_answer(sqlite_site):
    project = sqlite_site.project(0)
    assert project.get("/map")["points"] == redraw(project) == []
    project.admin.upload("p", texts.write(sqlite_site.folder / "items.jsonl", texts.rows(3)))
    sqlite_site.run_jobs()
    with pytest.raises(Refusal, match="no item with id"):
        similar(project, "absent")
    with pytest.raises(Refusal, match="count"):
        similar(project, "t0", 1001)
    with pytest.raises(Refusal, match="no such suggestion"):
        take(project, {"id": "1-1"}, "add")
    with pytest.raises(Refusal) as refusal:
        project.person("ann").get(project.path("/map"))
    assert refusal.value.status == 403


def test_images_with_no_encoder_are_not_mapped_and_the_job_says_so(sqlite_site):
    project = sqlite_site.project(0)
    job = project.admin.upload("p", samples.image_file(sqlite_site.folder, 6))
    project.finished(job)
    assert "needs an image encoder" in project.get("/jobs")["jobs"][0]["result"]["summary"]
    with pytest.raises(Refusal, match="not mapped yet"):
        similar(project, next(iter(project.export())))


@pytest.mark.parametrize("count", [1, 2, 3, 7])
def test_a_few_equal_items_are_mapped(sqlite_site, count):
    project = sqlite_site.project(0)
    project.add([{"id": f"t{n}", "text": "same", "label": "sport"} for n in range(count)], True)
    assert redraw(project) == []
    assert all(0 <= each["x"] <= 1 for each in project.get("/map")["points"])
    assert len(similar(project, "t0")) == count - 1


def test_images_are_like_those_of_their_colour(sqlite_site):
    project = sqlite_site.project(0, encoders=["pixels"])
    project.finished(project.admin.upload("p", samples.image_file(sqlite_site.folder, 30)))
    point = project.get("/map")["points"][0]
    colours = {key.split("-")[0] for key in [point["id"], *keys(similar(project, point["id"], 3))]}
    assert len(colours) == 1
    assert point["thumbnail"]


def test_records_added_later_are_projected_like_the_first(sqlite_site):
    project = sqlite_site.project(0, modality="table")
    rows = [
        {"id": f"r{n}", "weight": n * 7 % 41 / 2, "width": n % 7, "depot": "ns"[n % 2]}
        for n in range(40)
    ]
    project.add(rows)
    project.add([rows[17] | {"id": "again"}])
    first = similar(project, "again")[0]
    assert (first["item"]["id"], first["similarity"]) == ("r17", pytest.approx(1, abs=1e-3))


@pytest.mark.parametrize("task", texts.MAKERS)
def test_points_have_todays_labels_in_every_task(sqlite_site, task):
    project = sqlite_site.project(30, task=task)
    project.gold("t1")
    points = {each["id"]: each for each in project.get("/map")["points"]}
    assert points["t1"]["tier"] == "gold_verified"
    assert points["t1"]["classes"]
    assert all(name in json.dumps(project.truth["t1"]) for name in points["t1"]["classes"])
    assert (points["t2"]["classes"], points["t2"]["source"]) == (None, "items.jsonl")


def test_a_cluster_of_none_becomes_a_class_and_its_items_go_to_review_and_the_queue(site):
    project = without_sport(site, "None")
    found, *_ = (each for each in redraw(project) if each["kind"] == "none")
    assert found["size"] >= 40
    assert {project.truth[each] for each in found["items"] + found["nearby"]} == {"sport"}
    assert set(found["words"]) <= set(texts.TOPICS["sport"].split())

    take(project, found, "add", name="sport")
    added = project.get("")["classes"][-1]
    assert (added["name"], added["parent"]) == ("sport", None)
    with pytest.raises(Refusal, match="already added"):
        take(project, found, "add", name="games")
    assert take(project, found, "review")["changed"] == found["size"]
    assert take(project, found, "queue")["changed"] == len(found["nearby"]) > 0
    [assignment] = project.take(project.person("ann"))
    assert assignment["item"]["id"] in found["nearby"]
    assert "flagged" not in {each["kind"] for each in redraw(project)}


def test_a_topic_that_nobody_labelled_is_unfamiliar(sqlite_site):
    project = without_sport(sqlite_site, None)
    found = redraw(project)
    assert {(each["kind"], each["parent"]) for each in found} == {("unfamiliar", None)}
    assert {project.truth[key] for each in found for key in each["items"]} == {"sport"}
    with pytest.raises(Refusal, match="no class that"):
        take(project, found[0], "add", subclass=True)


def test_a_class_of_two_topics_is_offered_subclasses(sqlite_site):
    project = without_sport(sqlite_site, "cooking")
    found = redraw(project)
    assert {(each["kind"], each["parent"]) for each in found} == {("subclass", "cooking")}
    assert {project.truth[each["items"][0]] for each in found} == {"cooking", "sport"}
    take(project, found[0], "add")
    added = project.get("")["classes"][-1]
    assert (added["name"], added["parent"]) == (found[0]["name"], "cooking")
    assert project.get("/classes/history")["versions"][0]["by"]


def test_what_a_change_of_classes_sent_back_is_no_missing_class(sqlite_site):
    project = without_sport(sqlite_site, "cooking")
    narrow = {"name": "weather", "definition": "Forecasts only."}
    project.admin.post(project.path("/classes/changes"), narrow=narrow)
    sqlite_site.run_jobs()
    assert "flagged" not in {each["kind"] for each in redraw(project)}


def test_empty_answers_are_the_none_class_of_multilabel(sqlite_site):
    project = sqlite_site.project(0, task="multilabel", classes=["weather", "cooking"])
    rows = texts.rows(150)
    project.add(rows)
    for row in rows[:60]:
        project.gold(row["id"], labels=sorted({row["label"]} - {"sport"}))
    found = [each for each in redraw(project) if each["kind"] == "none"]
    assert {texts.truth(rows)[key] for each in found for key in each["items"]} == {"sport"}


def test_skipped_and_flagged_items_that_are_alike_are_suggested(sqlite_site):
    project = sqlite_site.project(150)
    project.round(60)
    ann = project.person("ann")
    for number, assignment in enumerate(project.take(ann, 50)):
        if project.truth[assignment["item"]["id"]] != "sport":
            project.answer(ann, assignment)
        elif number % 2:
            ann.put(f"/assignments/{assignment['id']}/skip")
        else:
            ann.put(f"/assignments/{assignment['id']}/flag", note="No class fits.")
    found = [each for each in redraw(project) if each["kind"] == "flagged"]
    assert {project.truth[key] for each in found for key in each["items"]} == {"sport"}


def test_the_commands_list_and_add(sqlite_site, monkeypatch):
    project = without_sport(sqlite_site, "None")
    redraw(project)
    monkeypatch.setenv("GOLDLOOP_HOME", str(sqlite_site.folder))

    def run(command, *arguments):
        return CliRunner().invoke(command, ["p", *arguments], catch_exceptions=False).stdout

    assert keys(similar(project, "t0"))[0] in run(commands.similar, "t0")
    found = json.loads(run(commands.suggest_classes, "--no-refresh", "--json"))["suggestions"][0]
    assert found["words"][0] in run(commands.suggest_classes, "--no-refresh")
    said = run(commands.suggest_classes, "--add", found["id"], "--name", "sport", "--subclass")
    assert "Added sport under None" in said
