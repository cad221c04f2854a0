from concurrent.futures import ThreadPoolExecutor

import pytest

from goldloop.errors import Refusal
from tests.support import texts

pytestmark = pytest.mark.no_exploring


@pytest.fixture
def project(site):
    project = site.project(20)
    project.round(20)
    return project


def history(project, assignment):
    found = project.get("/history", item=assignment["item"]["id"])
    return [(event["kind"], event["accepted"]) for event in found["events"]]


def label_of(project, assignment):
    row = project.export()[assignment["item"]["id"]]
    return row["label"], row["tier"]


def test_an_answer_sent_many_times_at_once_is_one_answer_and_one_charge(project):
    api = project.person("a")
    [assignment] = project.take(api)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: project.answer(api, assignment, "Sport "), range(8)))
    assert history(project, assignment) == [("answer", ["sport"])]
    assert label_of(project, assignment) == ("sport", "silver")
    assert project.get("/progress")["spent"] == 1


def test_edits_and_undo_are_appended_and_free(project):
    api = project.person("a")
    [assignment] = project.take(api)
    project.answer(api, assignment, "sport")
    project.answer(api, assignment, "cooking")
    assert api.get(project.path("/recent"))["decisions"][0]["label"] == "cooking"
    api.call("DELETE", f"/assignments/{assignment['id']}/answer")
    assert label_of(project, assignment) == (None, None)
    assert project.take(api, resume=True)[0]["id"] == assignment["id"]
    project.answer(api, assignment, "weather")
    assert [kind for kind, _ in history(project, assignment)] == [
        "answer",
        "answer",
        "undo",
        "answer",
    ]
    assert label_of(project, assignment) == ("weather", "silver")
    assert project.get("/progress")["spent"] == 1
    project.check_books()


def test_a_late_answer_is_kept_and_a_disagreement_is_ambiguous(project):
    slow, quick = project.person("slow"), project.person("quick")
    [first] = project.take(slow)
    project.let_leases_run_out()
    [second] = project.take(quick)
    assert second["item"] == first["item"]
    project.answer(quick, second, "sport")
    project.answer(slow, first, "cooking")
    assert label_of(project, first)[1] == "silver_ambiguous"
    assert project.get("/progress")["spent"] == 2


def test_a_class_that_does_not_exist_is_named_and_the_assignment_stays_open(project):
    api = project.person("a")
    [assignment] = project.take(api)
    with pytest.raises(Refusal, match="'golf' is not one of this project's classes"):
        project.answer(api, assignment, "golf")
    project.answer(api, assignment, "sport")
    assert label_of(project, assignment) == ("sport", "silver")


def test_an_answer_never_changes_gold(project):
    api = project.person("a")
    [assignment] = project.take(api)
    project.gold(assignment["item"]["id"], label="sport")
    project.answer(api, assignment, texts.wrong("sport"))
    api.call("DELETE", f"/assignments/{assignment['id']}/answer")
    assert label_of(project, assignment) == ("sport", "gold_verified")


def test_a_skipped_item_goes_to_someone_else_and_then_to_review(project):
    first, second = project.person("first"), project.person("second")
    [assignment] = project.take(first)
    first.put(f"/assignments/{assignment['id']}/skip")
    assert project.take(first)[0]["item"] != assignment["item"]
    [again] = project.take(second)
    assert again["item"] == assignment["item"]
    second.put(f"/assignments/{again['id']}/skip")
    [case] = project.get("/reviews")["cases"]
    assert (case["item"], case["reason"]) == (assignment["item"], "Skipped")
    assert project.get("/progress")["spent"] == 0

    project.answer(first, assignment)
    assert project.get("/reviews")["waiting"] == {
        "test": 0,
        "flag": 0,
        "doubt": 1,
        "pilot": 0,
        "audit": 0,
    }


def test_a_reply_to_a_flag_reaches_the_annotator_and_the_item_comes_back(project):
    api, other = project.person("a"), project.person("b")
    [assignment] = project.take(api)
    api.put(f"/assignments/{assignment['id']}/flag", note="Is chess a sport?")
    [case] = project.get("/reviews")["cases"]
    assert case["flags"] == [{"source": "a", "note": "Is chess a sport?", "version": None}]
    project.admin.post(project.path("/replies"), item=case["item"]["id"], reply="It is.")

    assert other.get(project.path("/replies"))["replies"] == []
    [reply] = api.get(project.path("/replies"))["replies"]
    assert (reply["note"], reply["reply"]) == ("Is chess a sport?", "It is.")
    api.put(project.path(f"/replies/{reply['id']}/read"))
    assert api.get(project.path("/replies"))["replies"] == []
    [again] = project.take(api)
    assert again["item"] == assignment["item"]
    api.put(f"/assignments/{again['id']}/flag", note="Is chess a sport?")
    assert project.get("/reviews")["waiting"]["flag"] == 1
