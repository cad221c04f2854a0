import io

import pytest

from goldloop.errors import Refusal
from tests.support import texts

pytestmark = pytest.mark.no_exploring

CLASSES = [
    {"name": "weather", "slots": ["negated"]},
    "cooking",
    {"name": "sport", "slots": ["Negated"]},
]


def negated(count, **more):
    """Every other text of a class with the slot is negated."""
    records = texts.rows(count, **more)
    for number, each in enumerate(records):
        if each["label"] != "cooking":
            each["slots"] = ["negated"] * (number % 2)
            each["text"] = "never do " * (number % 2) + each["text"]
    return records


def answer(api, assignment, **body):
    api.put(f"/assignments/{assignment['id']}/answer", **body)


def test_a_slot_goes_from_an_answer_through_review_to_the_export(site):
    project = site.project(6, classes=CLASSES)
    project.round(1)
    [assignment] = project.take(api := project.person("a"))
    key = assignment["item"]["id"]
    answer(api, assignment, label="weather", slots=[])
    answer(api, assignment, label="weather", slots=["NEGATED"])
    assert api.get(project.path("/recent"))["decisions"][0]["slots"] == ["negated"]
    [case] = project.get("/reviews", lane="doubt")["cases"]
    assert case["slots"] == case["answers"][0]["slots"] == ["negated"]
    project.gold(key, label="weather")
    assert project.export()[key]["slots"] == ["negated"]
    project.gold(key, label="weather", slots=[])
    assert project.export()[key]["slots"] == []
    project.gold(key, label="cooking")
    assert "slots" not in project.export()[key]
    events = project.get("/history", item=key)["events"]
    assert [each["slots"] for each in events] == [[], ["negated"], ["negated"], [], None]


def test_a_slot_that_the_class_lacks_is_refused(sqlite_site):
    project = sqlite_site.project(6, classes=CLASSES)
    with pytest.raises(Refusal, match="no slot 'negated'"):
        project.gold("t0", label="cooking", slots=["negated"])
    job = project.add([{"text": "soup", "label": "cooking", "slots": "negated"}], labels=True)
    assert "line 1: This answer's class has no slot" in job["error"]


def test_people_who_differ_only_on_a_slot_make_the_label_ambiguous(sqlite_site):
    project = sqlite_site.project(1, classes=CLASSES, opinions=2)
    project.round(1)
    for name, slots in (("a", []), ("b", ["negated"])):
        api = project.person(name)
        answer(api, project.take(api)[0], label="weather", slots=slots)
    row = project.export()["t0"]
    assert (row["tier"], row["slots"]) == ("silver_ambiguous", ["negated"])


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_slots_survive_an_export_and_an_import(sqlite_site, format):
    first, second = (sqlite_site.project(0, name=name, classes=CLASSES) for name in "ab")
    first.add([*negated(6), {"id": "x", "text": "rain", "label": "weather"}], labels=True)
    first.admin.export("a", written := io.BytesIO(), format)
    (path := sqlite_site.folder / f"a.{format}").write_bytes(written.getvalue())
    second.finished(second.admin.upload("b", path))
    assert second.export() == first.export()
    assert [row.get("slots") for row in second.export().values()][3:] == [
        ["negated"],
        None,
        ["negated"],
        None,
    ]


def test_the_model_predicts_slots(sqlite_site):
    project = sqlite_site.project(0, classes=CLASSES)
    project.add(negated(90), labels=True)
    project.add(negated(60, seed=1, prefix="d"), labels=True, split="diag", gold=True)
    project.round(0)
    [slot] = project.get("/analysis", split="diag")["findings"]["slots"]
    assert (slot["name"], slot["items"]) == ("negated", 20)
    assert slot["f1"] > 0.9
