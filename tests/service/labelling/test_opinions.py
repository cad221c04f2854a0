"""Several answers to one item: a fixed number, routing, and the pilot with its practice."""

import pytest

from goldloop.errors import Refusal
from tests.support import texts

pytestmark = pytest.mark.no_exploring


@pytest.mark.parametrize("task", ["single", "multilabel", "spans"])
def test_each_item_gets_its_opinions_from_different_people_and_the_majority_wins(site, task):
    project = site.project(9, task=task, opinions=3)
    project.round(9)
    first = project.mislabel(project.person("a"), 9)
    assert project.take(project.person("idle"), 4)
    project.let_leases_run_out()
    for name in "bc":
        person = project.person(name)
        assert sorted(project.label(person, 20)) == sorted(first)
        assert not project.take(person)
    assert project.ask(project.person("d"))["state"] == "finished"
    project.round(0)
    for item, row in project.export().items():
        assert (row[project.field], row["tier"]) == (project.truth[item], "silver_ambiguous")
    team = project.get("/team")
    assert (team["agreement"]["n"], project.get("/progress")["spent"]) == (9, 27)
    assert team["agreement"]["score"] < 0.5
    project.check_books()


def test_a_review_ends_the_call_for_opinions(sqlite_site):
    project = sqlite_site.project(2, opinions=2)
    project.round(2)
    settled, open_ = project.label(project.person("a"), 2)
    project.gold(settled)
    assert project.label(project.person("b"), 2) == [open_]


def test_routing_starts_with_different_prices_and_sends_doubts_for_a_second_opinion(site):
    project = site.project(150)
    cheap, other, expert = map(project.person, ("cheap", "other", "expert"))
    project.ask(other)
    assert not project.get("/team")["routing"]
    project.terms("expert", answer_price=5)
    project.round(80)
    project.label(cheap, 70)
    slips = project.mislabel(cheap, 10)
    project.round(20)
    again = {each["item"]["id"] for each in project.take(other, 10)}
    assert len(again & set(slips)) >= 7
    # Nothing is worth five times the price here, and yet the expert is not left idle.
    assert len(project.take(expert, 5)) == 5
    project.check_books()


def test_items_are_routed_to_whoever_is_good_at_their_class(sqlite_site):
    project = sqlite_site.project(300, routing=True)
    people = {name: project.person(name) for name in ("weather", "sport")}
    project.round(120, strategy="random")
    for weakness, person in people.items():
        for each in project.take(person, 60):
            right = project.truth[each["item"]["id"]]
            project.answer(person, each, texts.wrong(right) if right == weakness else right)
            project.gold(each["item"]["id"])
    project.round(0)
    project.round(90, strategy="random")
    for weakness, person in people.items():
        assert weakness not in {project.truth[e["item"]["id"]] for e in project.take(person, 20)}


@pytest.fixture
def piloted(site):
    """A pilot of five on which two people disagreed three times."""
    project = site.project(20, pass_mark=0.6)
    project.round(20)
    project.admin.post(project.path("/pilot"), size=5)
    a, b = project.person("a"), project.person("b")
    project.items = project.label(a, 5)
    assert project.mislabel(b, 3) + project.label(b, 2) == project.items
    return project


def test_a_pilot_opens_its_disagreements_for_review(piloted):
    cases = piloted.get("/reviews", lane="pilot")["cases"]
    assert {case["item"]["id"] for case in cases} == set(piloted.items[:3])
    assert piloted.get("/team")["pilot"] == {
        "open": True,
        "size": 5,
        "answers": {"a": 5, "b": 5},
        "disagreements": 3,
        "settled": 0,
    }
    with pytest.raises(Refusal, match="already open"):
        piloted.admin.post(piloted.path("/pilot"))
    piloted.admin.call("DELETE", piloted.path("/pilot"))
    assert set(piloted.label(piloted.person("late"), 20)).isdisjoint(piloted.items)
    piloted.check_books()


def test_closing_a_pilot_returns_what_nobody_answered(sqlite_site):
    project = sqlite_site.project(6)
    project.admin.post(project.path("/pilot"), size=4)
    project.take(project.person("a"), 1)
    project.admin.call("DELETE", project.path("/pilot"))
    project.let_leases_run_out()
    project.round(6)
    assert len(project.take(project.person("b"), 10)) == 6


def practise(project, api, right):
    standing = api.post(project.path("/practice"))
    while item := standing["item"] and standing["item"]["id"]:
        truth = project.truth[item]
        label = truth if standing["done"] < right else texts.wrong(truth)
        api.put(project.path("/practice"), item=item, label=label)
        reply = api.put(project.path("/practice"), item=item, label=truth)
        assert (reply["accepted"], reply["explanation"]) == ([truth], f"About {truth}.")
        standing = reply["standing"]
    return standing


def test_newcomers_practise_on_what_was_settled_and_must_pass(piloted):
    for item in piloted.items[:3]:
        piloted.gold(item, label=piloted.truth[item], reply=f"About {piloted.truth[item]}.")
    spent = piloted.get("/progress")["spent"]
    good, weak = piloted.person("good"), piloted.person("weak")
    assert piloted.ask(good)["state"] == "practice"
    with pytest.raises(Refusal, match="not your next"):
        good.put(piloted.path("/practice"), item=piloted.items[3], label="sport")
    assert [practise(piloted, *each)["passed"] for each in ((good, 2), (weak, 1))] == [True, False]
    assert [piloted.ask(each)["state"] for each in (good, weak)] == ["ready", "paused"]
    assert piloted.get("/progress")["spent"] == spent
    piloted.terms("weak", practise_again=True)
    assert practise(piloted, weak, 3)["passed"]


def test_a_pilot_outlasts_ordinary_review_and_setting_someone_aside(sqlite_site):
    project = sqlite_site.project(10)
    project.admin.post(project.path("/pilot"), size=4)
    items = project.label(project.person("a"), 4)
    assert project.get("/reviews")["cases"] == []
    project.terms("a", set_aside=True)
    assert project.label(project.person("b"), 4) == items


def test_no_opinions_are_ordered_of_an_item_that_was_settled_meanwhile(sqlite_site):
    project = sqlite_site.project(1, opinions=3)
    project.round(1)
    [assignment] = project.take(person := project.person("a"))
    project.gold("t0")
    project.answer(person, assignment)
    assert project.take(project.person("b")) == []
