import pytest

from goldloop.errors import Refusal
from goldloop_workers.jobs.checks import learnability
from tests.support import texts


def steps_of(project):
    job = project.finished(project.admin.post(project.path("/learnability"))["job"])
    assert job["state"] == "done", job["error"]
    return {step["name"]: step for step in project.get("/learnability")["learnability"]["steps"]}


def contradictions(project):
    found = project.get("/findings", kind="contradiction")["findings"]
    return [{row["item"]["id"] for row in each["items"]} for each in found]


def test_it_finds_the_grade_that_contradicts_the_ones_below(site):
    project, rows = site.project(0), texts.rows(90)
    graded = [row | {"grade": 1 + number // 60} for number, row in enumerate(rows)]
    twins = [
        row | {"id": f"twin{number}", "label": texts.wrong(row["label"]), "grade": 3}
        for number, row in enumerate(rows[:4])
    ]
    project.add(graded + twins, labels=True)
    steps = steps_of(project)
    assert {name: step["passed"] for name, step in steps.items()} == {
        "One item": True,
        "One batch": True,
        "Grade 1": True,
        "Grade 2": True,
        "Grade 3": False,
    }
    assert [steps[f"Grade {grade}"]["taught"] for grade in (1, 2, 3)] == [60, 90, 94]
    assert sorted(contradictions(project), key=min) == [{f"t{n}", f"twin{n}"} for n in range(4)]

    project.admin.post(project.path("/actions"), action="exclude", items=[t["id"] for t in twins])
    assert not contradictions(project)
    assert all(step["passed"] for step in steps_of(project).values())


@pytest.mark.parametrize("task", ["multilabel", "spans"])
def test_other_tasks_are_tested_with_their_own_learner(sqlite_site, task):
    project, rows = sqlite_site.project(0, task=task), texts.MAKERS[task](60)
    twin = rows[1] | {"id": "twin", project.field: texts.wrong(rows[1][project.field])}
    project.add([*rows, twin], labels=True)
    steps = steps_of(project)
    assert steps["One item"]["passed"] and steps["All labels"]["passed"]
    assert {"t1", "twin"} in contradictions(project)


def test_a_sample_keeps_a_small_grade_whole(sqlite_site, monkeypatch):
    monkeypatch.setattr(learnability, "MOST_ITEMS", 40)
    project, rows = sqlite_site.project(0), texts.rows(90)
    project.add([row | {"grade": 1} for row in rows[:6]] + rows[6:], labels=True)
    steps = steps_of(project)
    assert (steps["Grade 1"]["items"], steps["With no grade"]["items"]) == (6, 34)


def test_it_needs_labels(sqlite_site):
    with pytest.raises(Refusal, match="needs labels"):
        steps_of(sqlite_site.project(6))
