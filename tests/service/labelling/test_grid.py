import pytest

from goldloop.errors import Refusal
from tests.support import texts

pytestmark = pytest.mark.no_exploring


@pytest.fixture
def project(site):
    project = site.project(120, test_size=20, budget=100)
    project.add(texts.rows(12, seed=1, prefix="x"), labels=True)
    project.round(6)
    return project


def page(project, api, **body):
    found = api.post(project.path("/grid"), **{"count": 8} | body)
    return found, [each["id"] for each in found["assignments"]]


def labels(project):
    return {
        item: row["label"]
        for item, row in project.export().items()
        if row["tier"] and item[0] == "t"
    }


def test_a_page_is_confirmed_in_one_stroke_and_only_what_is_kept_is_paid(project):
    found, ids = page(project, person := project.person("a"), label="sport")
    items = [each["item"]["id"] for each in found["assignments"]]
    assert {project.truth[item] for item in items} == {found["label"]} == {"sport"}
    assert {project.export()[item]["split"] for item in items} == {"train"}
    for _ in range(2):
        person.put(project.path("/grid"), confirmed=ids[1:], rejected=ids[:1])
    assert labels(project) == dict.fromkeys(items[1:], "sport")
    assert project.get("/progress")["spent"] == 7
    assert project.take(person)[0]["item"]["id"] == items[0]
    project.check_books()


def test_undo_holds_the_page_again_and_a_second_try_is_free(project):
    found, ids = page(project, person := project.person("a"))
    person.put(project.path("/grid"), confirmed=ids[1:], rejected=ids[:1])
    person.post(project.path("/grid/undo"), assignments=ids)
    assert (labels(project), project.get("/progress")["counts"]["leased"]) == ({}, 8)
    person.put(project.path("/grid"), confirmed=ids[:-1], rejected=ids[-1:])
    assert set(labels(project)) == {each["item"]["id"] for each in found["assignments"][:-1]}
    assert project.get("/progress")["spent"] == 8
    project.check_books()


def test_pages_are_never_shared_and_one_that_is_left_comes_back(project):
    a, b = project.person("a"), project.person("b")
    (first, ids), (second, _) = (page(project, each, label="sport") for each in (a, b))
    mine, theirs = ({each["item"]["id"] for each in it["assignments"]} for it in (first, second))
    assert mine.isdisjoint(theirs)
    with pytest.raises(Refusal, match="not from a grid page of yours"):
        b.put(project.path("/grid"), confirmed=ids)
    page(project, a, label="weather")
    assert project.get("/progress")["counts"]["leased"] == 8 + len(theirs)
    project.take(a, 1, resume=True)
    assert project.get("/progress")["counts"]["leased"] == 1 + len(theirs)
    project.check_books()


def test_with_no_labels_the_grid_says_what_to_do(sqlite_site):
    project = sqlite_site.project()
    project.round(5)
    found, ids = page(project, project.person("a"))
    assert (ids, found["state"]) == ([], "waiting")
    assert "one by one" in found["message"]


def test_leafing_through_the_pages_leaves_the_queue_as_it_was(project):
    person = project.person("a")
    for label in texts.CLASSES:
        page(project, person, label=label)
    project.take(person, 1, resume=True)
    assert project.get("/progress")["counts"]["queued"] >= 5
