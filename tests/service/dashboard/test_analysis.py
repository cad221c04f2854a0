import numpy as np
import pytest

from goldloop.dashboard import breakdown
from goldloop.pool import attributes
from goldloop.tasks import TASKS
from goldloop.tasks.marks import pack
from goldloop.tasks.tally import Truth
from tests.support import texts


@pytest.fixture
def project(site):
    """Diag has 90 items that the model gets right, and 12 hard ones that it takes for sport."""
    project = site.project(0, classes=[*texts.CLASSES, "None"], target=0.9)
    project.add(texts.rows(90), labels=True, gold=True)
    project.round(0)
    easy = [r | {"grade": 1 + n % 2, "tags": "a, b"} for n, r in enumerate(texts.rows(90, 1, "d"))]
    hard = [r for r in texts.rows(36, 2, "h") if r["label"] == "sport"]
    hard = [r | {"label": "None", "Grade": "Grade 3", "scope": "OOD", "tags": ["a"]} for r in hard]
    project.add(easy + hard, labels=True, gold=True, split="diag")
    project.add(texts.rows(9, 3, "s"), labels=True, split="diag")
    return project


def test_a_split_is_taken_apart_by_class_and_slice_with_denominators(project):
    report = project.get("/analysis", split="diag")
    found = report["findings"]
    assert (report["gold_only"]["n"], report["with_silver"]["n"]) == (102, 111)
    assert found["micro"]["score"] == pytest.approx(90 / 102)
    sport, none = found["classes"][2:]
    assert (sport["precision"]["n"], sport["recall"]["n"], sport["too_few"]) == (42, 30, True)
    assert (none["precision"], found["false_positives"]["score"], report["none_class"]) == (
        None,
        1,
        "None",
    )
    scores = {
        by: {
            each["value"]: (round(each["score"]["score"], 2), each["score"]["n"]) for each in slices
        }
        for by, slices in found["slices"].items()
    }
    assert scores["grade"] == {"1": (1, 45), "2": (1, 45), "3": (0, 12)}
    assert (scores["scope"], scores["tag"]["b"]) == ({"out of distribution": (0, 12)}, (1, 90))
    assert found["meets_target_up_to"] == 2
    assert sum(each["right"]["n"] for each in found["calibration"]) == 102

    assert {"true": "None", "predicted": "sport", "count": 12} in found["confusion"]
    cell = project.get("/analysis/items", split="diag", true="None", predicted="sport", count=5)
    assert (cell["total"], {case["item"]["id"][0] for case in cell["cases"]}) == (12, {"h"})


def test_what_got_worse_since_the_last_model_is_shown_by_class_and_grade(project):
    spoilt = [r | {"label": "sport"} for r in texts.rows(600, 4, "w") if r["label"] == "weather"]
    project.add(spoilt, labels=True, gold=True)
    project.round(0)
    worse = project.get("/analysis", split="diag")["findings"]["worsened"]
    assert [(each["name"], each["clear"]) for each in worse["by_class"]] == [("weather", True)]
    assert (worse["since_round"], {each["name"] for each in worse["by_grade"]}) == (1, {"1", "2"})


def test_with_no_model_or_labels_there_are_no_findings(sqlite_site):
    assert sqlite_site.project(10).get("/analysis", split="challenge")["findings"] is None


def test_spans_are_confused_only_at_the_same_place():
    task, truth = TASKS["spans"], [[[0, 3, 1], [4, 8, 2], [9, 12, 1]], [], []]
    predicted = [[[0, 3, 1], [4, 7, 2], [9, 12, 2]], [[0, 2, 1]], []]
    tally = Truth(task, [[each] for each in truth]).tally(pack(task, predicted))
    assert breakdown.confusions(tally) == {
        (1, 1): [0],
        (2, None): [0],
        (None, 2): [0],
        (1, 2): [0],
        (None, 1): [1],
    }
    assert breakdown.false_positives(tally, None).score == 0.5
    assert [each.right.n for each in breakdown.calibration(tally, np.array([0.1, 0.95, 1.0]))] == [
        1,
        2,
    ]


def test_attributes_are_read_as_people_write_them():
    given = {
        " Difficulty": "2.0",
        "Scope": "In-Scope",
        "タグ": "['x', 'y']",
        "grade ": "A",
        "other": 1,
    }
    assert attributes.of(given) == {"grade": ["2"], "scope": ["in scope"], "tag": ["x", "y"]}
