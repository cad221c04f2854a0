import random

import pytest

from goldloop.crowd.records import Record, unsettled, worries
from goldloop.errors import Refusal
from goldloop.stats import Estimate
from tests.support import texts

pytestmark = pytest.mark.no_exploring

TASKS = ["single", "multilabel", "spans"]


def kinds(source):
    return [each["kind"] for each in source["worries"]]


@pytest.mark.parametrize("task", TASKS)
def test_one_answer_an_item_is_enough_to_find_careless_work(sqlite_site, task):
    project = sqlite_site.project(200, task=task)
    project.round(200)
    project.label(project.person("good"), 80)
    project.label(project.person("fine"), 80)
    careless = project.person("careless")
    project.mislabel(careless, 25)
    project.label(careless, 15)
    project.round(0)
    good, bad = (project.sources()[name] for name in ("good", "careless"))
    assert bad["record"]["accuracy"]["high"] < 0.7 < good["record"]["accuracy"]["score"]
    assert (kinds(good), bool(kinds(bad))) == ([], True)
    assert bad["cost_per_correct"] > good["cost_per_correct"] >= 1
    assert {name for name, _ in bad["record"]["by_class"]} == set(texts.CLASSES)
    assert bad["record"]["confusions"]

    def noticed():
        return any("careless needs" in it["message"] for it in project.get("/progress")["notices"])

    assert noticed()
    project.admin.call("PATCH", project.path("/team/careless"), {"paused": True})
    assert not noticed()


def test_a_wide_interval_is_unsettled_rather_than_cleared():
    def record(score, low):
        return Record(answers=30, accuracy=Estimate(score, low, 0.99, 30), merit=score)

    others = [record(0.95, 0.9)]
    assert unsettled(record(0.85, 0.5), others)
    assert not worries(record(0.85, 0.5), others)
    assert not unsettled(record(0.85, 0.8), others)


def test_an_answer_changed_after_its_review_does_not_count(sqlite_site):
    project = sqlite_site.project(40)
    project.round(40)
    good, bad = project.person("good"), project.person("bad")
    for item in project.label(good, 10):
        project.gold(item)
    for assignment in project.take(bad, 10):
        project.answer(bad, assignment, texts.wrong(project.truth[assignment["item"]["id"]]))
        project.gold(assignment["item"]["id"])
        project.answer(bad, assignment)
    project.round(0)
    people = {each["name"]: each["accuracy"] for each in project.get("/progress")["annotators"]}
    assert (people["good"]["score"], people["bad"]["score"], people["bad"]["n"]) == (1, 0, 10)
    [trusted], [doubted] = project.label(good, 1), project.label(bad, 1)
    assert project.export()[trusted]["confidence"] > 0.85 > project.export()[doubted]["confidence"]


def test_someone_who_only_accepts_the_suggestion_is_found_out(sqlite_site):
    """The model was taught one class wrongly, so its suggestions are wrong there."""
    project = sqlite_site.project(150, classes=[*texts.CLASSES, *"abcdefg"])
    seeds = texts.rows(30, seed=1, prefix="x")
    project.add([r | {"label": "a"} if r["label"] == "sport" else r for r in seeds], labels=True)
    project.round(150, strategy="random")
    rng, lazy = random.Random(0), project.person("lazy")
    honest = project.label(project.person("honest"), 70)
    taken = project.take(lazy, 70)
    for each in taken:
        project.answer(lazy, each, (each["suggestions"] or [rng.choice(texts.CLASSES)])[0])
    for item in honest[:30] + [each["item"]["id"] for each in taken[:45]]:
        project.gold(item)
    project.round(0)
    found = project.sources()
    assert (kinds(found["lazy"]), kinds(found["honest"])) == (["copying"], [])
    assert found["lazy"]["record"]["accepts"] == 1
    assert (
        found["honest"]["record"]["blind"]["n"] + found["honest"]["record"]["assisted"]["n"] == 70
    )


def test_a_recent_fall_shows_as_drift(sqlite_site):
    project = sqlite_site.project(200)
    project.round(200)
    person = project.person("tired")
    project.label(person, 170)
    project.mislabel(person, 20)
    project.round(0)
    assert "drifting" in kinds(project.sources()["tired"])


def test_the_model_lowers_a_labels_confidence_but_never_replaces_it_nor_touches_test(sqlite_site):
    project = sqlite_site.project(100, test_size=20, test_share=0.5)
    project.round(80)
    person = project.person("a")
    slips = project.mislabel(person, 6)
    project.label(person, 100)
    before = project.export()
    project.round(0)
    after = project.export()
    assert {key: row["label"] for key, row in after.items()} == {
        k: r["label"] for k, r in before.items()
    }
    assert {after[item]["split"] for item in slips} == {"train", "test"}
    for item in slips:
        assert (after[item] == before[item]) == (after[item]["split"] == "test")
    trained = [item for item, row in after.items() if row["split"] == "train"]
    least_sure = sorted(trained, key=lambda item: after[item]["confidence"])
    assert set(slips) & set(trained) <= set(least_sure[:10])


def test_setting_answers_aside_frees_their_items_and_can_be_undone(site):
    project = site.project(12)
    project.round(12)
    bad = project.person("bad")
    answered = project.mislabel(bad, 6)
    project.take(bad, 2)
    project.gold(answered[0])
    before = project.export()
    project.terms("bad", set_aside=True)
    assert [item for item, row in project.export().items() if row["tier"]] == answered[:1]
    assert project.ask(bad)["state"] == "paused"
    assert project.round(12)["result"]["queued"] == 9
    project.terms("bad", set_aside=False)
    assert {k: r["label"] for k, r in project.export().items()} == {
        k: r["label"] for k, r in before.items()
    }
    assert len(project.take(bad, 12)) == 6
    project.check_books()


def test_a_pause_and_a_quota_stop_work_and_keep_answers(site):
    project = site.project(12)
    project.round(12)
    person = project.person("a")
    project.terms("a", quota=3)
    assert len(project.label(person, 5)) == 3
    assert "quota of 3" in project.ask(person)["message"]
    project.terms("a", quota=None, paused=True)
    assert project.ask(person)["state"] == "paused"
    assert project.get("/progress")["counts"]["silver"] == 3
    project.terms("a", paused=False)
    assert project.take(person)


def test_check_items_are_gold_unmarked_and_never_repeated_or_revealed(site):
    project = site.project(40, check_share=0.5)
    project.add(texts.rows(5, seed=1, prefix="g"), labels=True, gold=True)
    project.add(texts.rows(5, seed=2, prefix="x"), labels=True, gold=True, split="test")
    project.round(40)
    person, taken = project.person("a"), []
    while more := project.take(person, 4):
        taken += more
        for each in more:
            project.answer(person, each, texts.wrong(project.truth[each["item"]["id"]]))
    ids = [each["item"]["id"] for each in taken]
    assert sorted(ids) == sorted(item for item in project.truth if item[0] != "x")
    assert len({tuple(each) for each in taken}) == 1
    assert {project.export()[f"g{n}"]["label"] == project.truth[f"g{n}"] for n in range(5)} == {
        True
    }
    assert person.get(project.path("/corrections"))["corrections"] == []
    project.check_books()


def test_an_annotator_sees_a_correction_and_can_dispute_it(site):
    project = site.project(6)
    project.round(6)
    person, other = project.person("a"), project.person("b")
    [slip], [fine] = project.mislabel(person, 1), project.label(person, 1)
    project.gold(slip, label=project.truth[slip], reply="See the guidelines.")
    project.gold(fine)
    assert other.get(project.path("/corrections"))["corrections"] == []
    [found] = person.get(project.path("/corrections"))["corrections"]
    assert (found["item"]["id"], found["accepted"]) == (slip, [project.truth[slip]])
    assert found["explanation"] == "See the guidelines."
    person.put(f"/assignments/{found['assignment']}/flag", note="I stand by it.")
    assert person.get(project.path("/corrections"))["corrections"][0]["disputed"]
    [case] = project.get("/reviews", lane="flag")["cases"]
    assert case["reason"] == "Disputed"
    project.gold(slip, label=found["label"])
    assert person.get(project.path("/corrections"))["corrections"] == []


def test_people_are_paid_their_own_prices_and_the_statement_adds_up(site):
    project = site.project(12, budget=100)
    project.round(12)
    cheap, hourly = project.person("=cheap"), project.person("hourly")
    reviewer = project.person("r", "reviewer")
    project.terms("=cheap", answer_price="0.25")
    project.terms("hourly", hourly_price=1800)
    project.terms("r", review_price=3)
    project.gold(project.label(cheap, 4)[0], reviewer)
    [assignment] = project.take(hourly, 2)  # Each holds two minutes' pay, which is 60.
    hourly.put(f"/assignments/{assignment['id']}/answer", label="sport", milliseconds=10**9)
    statement = project.get("/statement")
    owed = {line["name"]: line["amount"] for line in statement["lines"]}
    assert (owed["=cheap"], owed["r"]) == (1, 3)
    assert 0 < owed["hourly"] < 30
    assert statement["total"] == project.get("/progress")["spent"]
    assert project.get("/statement", end="2020-01-31")["lines"] == []
    assert "'=cheap" in project.admin.http.get(project.path("/statement.csv")).text
    with pytest.raises(Refusal, match="by the answer or by the hour"):
        project.terms("hourly", answer_price=1, hourly_price=1)
    project.check_books()


def test_someone_dear_running_out_of_budget_stops_nobody_cheaper(sqlite_site):
    project = sqlite_site.project(20, budget=4, auto_rounds=True)
    sqlite_site.worker_alive()
    expert, cheap = project.person("expert"), project.person("cheap")
    project.terms("expert", answer_price=5)
    assert project.ask(expert)["state"] == "budget"
    assert len(project.label(cheap, 10)) == 4


def test_a_note_added_to_ones_own_decision_is_kept_and_free(sqlite_site):
    project = sqlite_site.project(3)
    project.round(3)
    person = project.person("a")
    [slip] = project.mislabel(person, 1)
    for note in ("", "An afterthought.", "An afterthought.", ""):
        project.gold(slip, label=project.truth[slip], reply=note)
    [found] = person.get(project.path("/corrections"))["corrections"]
    assert (found["explanation"], project.get("/progress")["spent"]) == ("An afterthought.", 2)


def test_judging_is_listed_among_the_jobs_only_until_it_is_done(sqlite_site):
    project = sqlite_site.project(3)
    job = project.admin.post(project.path("/team/judge"))["job"]
    assert project.get("/jobs")["jobs"][0]["id"] == job["id"]
    assert project.finished(job)["state"] == "done"
    assert "judge" not in {each["kind"] for each in project.get("/jobs")["jobs"]}


def test_an_answer_that_the_reply_to_a_flag_gave_away_is_refused(sqlite_site):
    project = sqlite_site.project(3)
    project.round(3)
    [assignment] = project.take(person := project.person("a"))
    person.put(f"/assignments/{assignment['id']}/flag", note="Which?")
    project.gold(assignment["item"]["id"])
    with pytest.raises(Refusal, match="settled"):
        project.answer(person, assignment)


def test_a_round_is_sized_for_whoever_can_still_be_paid(sqlite_site):
    project = sqlite_site.project(20, budget=10)
    expert, _ = project.person("expert"), project.person("cheap")
    project.terms("expert", answer_price=20)
    assert project.ask(expert)["state"] == "budget"
    assert project.round(20)["result"]["queued"] == 10
