import pytest

from goldloop.errors import Refusal
from goldloop.workshop import bulk
from tests.support import texts


def act(project, action, *items, **body):
    chosen = {"items": list(items)} if items else {}
    return project.admin.post(project.path("/actions"), action=action, **chosen | body)


def rows(project, **query):
    return {row["item"]["id"]: row for row in project.get("/items", count=500, **query)["items"]}


def test_attributes_are_set_cleared_and_exported(site):
    project = site.project(6)
    a, b, *_ = project.truth
    assert act(project, "tag", a, b, value="odd")["summary"] == "Tagged 2 items."
    assert act(project, "tag", a, value="odd")["skipped"] == {"already so": 1}
    act(project, "untag", b, value="odd")
    act(project, "set", a, b, attribute="grade", value=3)
    act(project, "set", b, attribute="grade")
    act(project, "pair", a, b)
    first, second = (rows(project, pair="*")[key]["attributes"] for key in (a, b))
    assert (first["tag"], first["grade"], first["pair"]) == (["odd"], ["3"], second["pair"])
    assert set(second) == {"source", "pair"}
    assert "odd" in str(project.export()[a])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"action": "tag", "filter": {}}, "needs a value"),
        ({"action": "tag", "value": "a,b", "filter": {}}, "cannot hold"),
        ({"action": "set", "attribute": "weight", "value": -1, "filter": {}}, "from 0 to"),
        ({"action": "exclude"}, "either items or filter"),
        ({"action": "exclude", "filter": {"tga": "x"}}, "tga"),
        ({"action": "exclude", "items": ["nope"]}, "no item"),
        ({"action": "pair", "filter": {"q": "zzzz"}}, "from 2"),
    ],
)
def test_an_action_that_cannot_work_is_refused(sqlite_site, body, message):
    with pytest.raises(Refusal, match=message):
        act(sqlite_site.project(3), **body)


def test_a_job_acts_on_everything_that_matches_but_a_sealed_test(site, monkeypatch):
    monkeypatch.setattr(bulk, "CHUNK", 4)
    project = site.project(20, test_size=4)
    job = act(project, "exclude", *project.truth)["job"]
    result = project.finished(job)["result"]
    assert (result["changed"], result["skipped"]) == (16, {bulk.SEALED: 4})
    job = act(project, "restore", filter={"state": "excluded"})["job"]
    assert project.finished(job)["result"]["changed"] == len(rows(project, state="free")) == 16


def test_what_is_queued_by_hand_goes_first_and_outlasts_rounds(site):
    project = site.project(40, auto_rounds=True, batch=8)
    wanted = list(rows(project, state="free"))[:3][::-1]
    assert act(project, "queue", *wanted)["changed"] == 3
    assert act(project, "queue", wanted[0])["skipped"] == {"already queued": 1}
    project.add(texts.rows(5, seed=1, prefix="n"))
    project.round(5)
    act(project, "unqueue", wanted.pop())
    assert [it["item"]["id"] for it in project.take(project.person("ann"), 2)] == wanted


def test_queueing_stays_within_the_budget_and_asks_again_about_silver(site):
    project = site.project(0, budget=3, answer_price=1, review_price=0)
    project.add(texts.rows(2), labels=True)
    project.add(texts.rows(4, seed=1, prefix="n"))
    silver, gold, *_ = project.truth
    project.gold(gold)
    skipped = act(project, "queue", *project.truth)["skipped"]
    assert skipped == {"already Gold": 1, "beyond what the budget can pay for": 2}
    project.change(guidelines="New", opinions=1)
    assert project.label(project.person("ann"), 9)[0] == silver
    project.check_books()


def test_reviewers_see_why_an_item_was_sent(site):
    project = site.project(4)
    a, b, *_ = project.truth
    project.gold(a)
    for changed in (2, 0):
        assert act(project, "review", a, b, note="Looks swapped")["changed"] == changed
    cases = project.get("/reviews", lane="flag")["cases"]
    assert [case["flags"][0]["note"] for case in cases] == ["Sent to review: Looks swapped"] * 2
    assert {case["reason"] for case in cases} == {"Sent by an engineer"}
    project.round(4)
    assert b not in project.label(project.person("ann"), 4)
    for key in (a, b):
        project.gold(key, project.person(f"rev {key}", "reviewer"))
    assert not project.get("/reviews", lane="flag")["cases"]
    assert not project.get("/replies")["replies"]


def test_exclusion_frees_leases_keeps_answers_and_is_undone(site):
    project = site.project(6, budget=100, answer_price=1, review_price=1)
    project.round(6)
    silver, gold = project.label(ann := project.person("ann"), 2)
    project.gold(gold, label=texts.wrong(project.truth[gold]), chosen="random")
    (held,) = project.take(ann)
    keys, before = [silver, gold, held["item"]["id"]], rows(project)
    act(project, "review", silver)
    act(project, "exclude", *keys, note="Spam")
    project.check_books()
    assert project.get("/progress")["spent"] == 3
    assert not project.get("/reviews")["cases"]
    project.answer(ann, held)
    assert set(rows(project, state="excluded", tier="none")) == set(keys)
    assert not set(keys) & set(project.label(ann, 6))

    assert act(project, "restore", filter={})["changed"] == 3
    after = rows(project)
    for key in (silver, gold):
        assert all(after[key][name] == before[key][name] for name in ("tier", "accepted"))
    assert after[keys[2]]["tier"] == "silver"
    events = [it["kind"] for it in project.get("/history", item=gold)["events"]]
    assert events == ["answer", "review", "exclude", "restore"]
    project.check_books()


def test_a_pilot_goes_on_without_an_excluded_item(sqlite_site):
    project = sqlite_site.project(6)
    project.admin.post(project.path("/pilot"), size=3)
    gone, *others = rows(project, state="leased")
    act(project, "exclude", gone)
    assert set(project.label(project.person("ann"), 3)) == set(others)


def test_an_item_whose_class_was_split_meanwhile_is_restored_to_review(sqlite_site):
    project = sqlite_site.project(0)
    project.add([{"id": it, "text": it, "label": it} for it in texts.CLASSES], True, gold=True)
    act(project, "exclude", filter={})
    split = {"name": "sport", "into": [{"name": "golf"}, {"name": "judo"}]}
    project.admin.post(project.path("/classes/changes"), split=split)
    sqlite_site.run_jobs()
    act(project, "restore", filter={})
    assert list(rows(project, state="flagged", tier="none")) == ["sport"]
    assert set(rows(project, tier="gold")) == set(texts.CLASSES) - {"sport"}


def change(project, **body):
    project.admin.post(project.path("/classes/changes"), **body)


NARROW = {"name": "sport", "definition": "Ball games only."}


@pytest.mark.parametrize("gold", [True, False])
@pytest.mark.parametrize("before_the_job", [True, False])
def test_a_restored_label_meets_every_change_that_it_missed(sqlite_site, gold, before_the_job):
    project = sqlite_site.project(0)
    project.add([{"id": it, "text": it, "label": it} for it in texts.CLASSES], True, gold=gold)
    if before_the_job:
        change(project, narrow=NARROW)
    act(project, "exclude", *texts.CLASSES)
    if not before_the_job:
        change(project, narrow=NARROW)
    sqlite_site.run_jobs()
    change(project, merge={"classes": ["sport", "weather"], "into": "cooking"})
    sqlite_site.run_jobs()
    act(project, "restore", *texts.CLASSES)
    after = rows(project, **{"class": "cooking"})
    assert after["weather"]["tier"] == ("gold_verified" if gold else "silver")
    assert after["sport"]["tier"] == "silver_ambiguous"
    assert [it["item"]["id"] for it in project.get("/reviews", lane="flag")["cases"]] == ["sport"]


def test_the_answers_of_a_source_that_is_brought_back_meet_a_narrowing(sqlite_site):
    project = sqlite_site.project(9)
    project.round(9)
    project.label(project.person("ann"), 9)
    project.terms("ann", set_aside=True)
    change(project, narrow=NARROW)
    sqlite_site.run_jobs()
    project.terms("ann", set_aside=False)
    sport = {key for key, label in project.truth.items() if label == "sport"}
    assert set(rows(project, tier="silver_ambiguous")) == sport != set()
    assert {it["item"]["id"] for it in project.get("/reviews", lane="flag")["cases"]} == sport
