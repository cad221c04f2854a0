"""Labels that no person makes: rules, imported predictions, and the model's own."""

import json

import pytest
from sqlalchemy import update

from goldloop.crowd import matching
from goldloop.errors import Refusal
from goldloop.store.states import ItemState
from goldloop.store.tables import Item
from tests.support import texts

pytestmark = pytest.mark.no_exploring


def add_rule(project, **rule):
    job = project.finished(project.admin.post(project.path("/rules"), **rule)["job"])
    assert job["state"] == "done", job["error"]


def by_origin(project, origin):
    return {item: row for item, row in project.export().items() if row.get("origin") == origin}


def withdraw(project, source, aside=True):
    path = project.path(f"/sources/{source}")
    project.finished(project.admin.call("PATCH", path, {"set_aside": aside})["job"])


def test_a_rule_is_previewed_applied_outside_test_judged_and_withdrawn(site):
    project = site.project(150, test_size=30)
    project.add(texts.rows(60, seed=1, prefix="g"), labels=True, gold=True)
    rule = {"label": "weather", "keywords": ["Rain", "snow"]}
    matching_ = {
        item
        for item, row in project.export().items()
        if {"rain", "snow"} & set(row["text"].split())
        and (row["split"], row["tier"]) == ("train", None)
    }
    preview = project.admin.post(project.path("/rules/preview"), **rule)
    assert (preview["matched"], preview["agreement"]["score"]) == (len(matching_), 1)
    assert not by_origin(project, "rule")

    add_rule(project, name="wet", **rule)
    assert set(by_origin(project, "rule")) == matching_
    source = project.sources()["wet"]
    assert (source["rule"]["label"], source["record"]["accuracy"]["score"] > 0.9) == (
        "weather",
        True,
    )
    project.add([{"id": "later", "text": "more rain"}, {"id": "no", "text": "a train"}])
    assert set(by_origin(project, "rule")) == matching_ | {"later"}
    withdraw(project, source["id"])
    assert not by_origin(project, "rule")
    assert project.round(500)["result"]["queued"] == 122
    withdraw(project, source["id"], False)
    assert set(by_origin(project, "rule")) == matching_ | {"later"}


def test_span_rules_add_up_and_are_not_learned_from(sqlite_site):
    project = sqlite_site.project(0, task="spans")
    project.add([{"id": "a", "text": "😀 rain, 東京で Goal"}, {"id": "b", "text": "nothing"}])
    add_rule(project, label="weather", pattern=r"r\w+n|東京")
    add_rule(project, label="sport", keywords=["goal"])
    found = [tuple(span.values()) for span in project.export()["a"]["spans"]]
    assert found == [(2, 6, "weather"), (8, 10, "weather"), (12, 16, "sport")]
    assert project.round(5)["result"]["queued"] == 1
    assert project.get("/rounds")["rounds"][0]["labels"] == 0
    # With the pool used up, people go on to what only a rule has answered.
    assert [each["item"]["id"] for each in project.take(project.person("p"), 5)] == ["b", "a"]


def test_a_pattern_that_would_backtrack_for_ever_simply_finds_nothing():
    assert matching.matcher([], "(a+)+$", ignore_case=True)("a" * 99_999 + "!") == []


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("(", "missing"), (r"(a)\1", "back-references"), (".{1000}", "too large")],
)
def test_an_unusable_pattern_is_refused(sqlite_site, pattern, cause):
    with pytest.raises(Refusal, match=cause):
        add_rule(sqlite_site.project(3), label="sport", pattern=pattern)


def predict(project, rows, name="an LLM"):
    path = project.site.folder / "llm.csv"
    path.write_text("id,label,why\n" + "".join(f"{item},{label},so\n" for item, label in rows))
    return project.finished(project.admin.upload("p", path, to="/predictions", name=name))


def test_predictions_are_a_source_of_their_own_and_never_reach_test(site):
    project = site.project(30, test_size=6)
    error = predict(project, [*project.truth.items(), ("t99", "sport")])["error"]
    assert "llm.csv, line 32" in error
    assert not by_origin(project, "predictions")
    assert predict(project, project.truth.items())["result"]["skipped"] == 6
    assert {row["split"] for row in by_origin(project, "predictions").values()} == {"train"}
    assert project.sources()["an LLM"]["answers"] == 24
    assert project.get("/progress")["spent"] == 0


def audit(project, answer):
    cases = project.get("/reviews", lane="audit", count=500)["cases"]
    assert {(case["blind"], case["guess"]) for case in cases} == {(True, None)}
    rulings = [
        {"item": (item := case["item"]["id"]), project.field: answer(item), "chosen": "audit"}
        for case in cases
    ]
    project.admin.post(project.path("/reviews"), reviews=rulings)
    project.site.run_jobs()
    return project.get("/certifications")["certifications"][0]


def taught(site, task="single", **settings):
    project = site.project(400, task=task, test_size=20, **settings)
    project.add(texts.MAKERS[task](90, seed=1, prefix="g"), labels=True, gold=True)
    return project


def certify(project, **body):
    body = {"error_rate": 0.2, "audit_size": 50} | body
    return project.finished(project.admin.post(project.path("/certifications"), **body)["job"])


@pytest.mark.parametrize("task", ["single", "multilabel", "spans"])
def test_the_model_labels_what_an_audit_certifies_and_never_learns_from_it(site, task):
    project = taught(site, task)
    assert certify(project)["state"] == "done"
    assert not by_origin(project, "model")
    assert project.round(1000)["result"]["queued"] == 330
    found = audit(project, project.truth.get)
    made = by_origin(project, "model")
    assert (
        len(made)
        == found["outcome"]["labelled"]
        == project.get("/progress")["counts"]["model_made"]
        > 250
    )
    assert sum(
        row[project.field] != project.truth[item] for item, row in made.items()
    ) <= 0.2 * len(made)
    assert {(row["split"], row["tier"]) for row in made.values()} == {("train", "silver")}
    assert project.round(1000)["result"]["queued"] == 330 - len(made)
    assert project.get("/rounds")["rounds"][0]["labels"] < 90 + 50 + 1
    assert project.get("/reviews")["waiting"]["doubt"] == 0
    withdraw(project, found["source_id"])
    assert project.round(1000)["result"]["queued"] == 330


def test_a_failed_audit_labels_nothing_and_a_retry_is_counted(sqlite_site):
    project = taught(sqlite_site)
    certify(project)
    with pytest.raises(Refusal, match="under way"):
        certify(project)
    found = audit(project, lambda item: texts.wrong(project.truth[item]))
    assert (found["outcome"]["labelled"], found["source_id"]) == (0, None)
    assert "certifies nothing" in found["summary"]
    certify(project)
    item = project.get("/reviews", lane="audit")["cases"][0]["item"]["id"]
    project.admin.put(project.path(f"/items/{item}/gold"), label=project.truth[item])
    project.admin.call("DELETE", project.path("/certifications"))
    assert [each["attempt"] for each in project.get("/certifications")["certifications"]] == [2, 1]
    assert project.round(1000)["result"]["queued"] == 329


def test_a_forecast_keeps_to_the_budget_and_neither_it_nor_an_unread_audit_is_an_attempt(site):
    project = taught(site, budget=45)
    job = project.admin.post(project.path("/certifications/forecast"))["job"]
    found = project.finished(job)["result"]["prospects"]
    assert all(each["cost"] == each["audit_size"] <= 45 for each in found)
    assert 0.02 < found[0]["error_rate"] <= found[-1]["error_rate"] == 0.2
    certify(project, audit_size=found[-1]["audit_size"])
    project.admin.call("DELETE", project.path("/certifications"))
    assert not project.get("/certifications")["certifications"]
    assert project.round(1000)["result"]["queued"] == 45


def test_what_is_kept_back_pays_for_the_audit_by_the_token_at_a_reviewers_own_price(sqlite_site):
    project = taught(sqlite_site, "spans", price_per="token", budget=2000, test_share=0)
    project.admin.call("PATCH", project.path("/team/admin"), {"review_price": 3})
    certify(project)
    project.round(1000)
    taken = project.take(project.person("a"), 1000)
    assert 0 < len(taken) < 330
    assert audit(project, project.truth.get)["state"] == "done"


def test_a_spent_budget_leaves_reviewers_the_audit_even_of_an_item_just_answered(sqlite_site):
    project = taught(sqlite_site, budget=55, test_share=0)
    certify(project)
    project.round(100)
    project.label(project.person("a"), 5)
    with sqlite_site.store.write() as session:
        audited = update(Item).where(Item.state == ItemState.AUDITED)
        session.execute(audited.values(state=ItemState.LEASED))
    assert {case["chosen"] for case in project.get("/reviews")["cases"]} == {"audit"}
    assert audit(project, project.truth.get)["state"] == "done"


@pytest.mark.parametrize("task", ["single", "spans"])
def test_neither_a_rule_nor_predictions_replace_a_certified_label(sqlite_site, task):
    project = taught(sqlite_site, task)
    certify(project)
    source = audit(project, project.truth.get)["source_id"]
    made = by_origin(project, "model")
    add_rule(project, label="weather", pattern=r"\w+$")
    predict(project, [(item, "sport" if task == "single" else "[]") for item in made])
    assert by_origin(project, "model") == made
    withdraw(project, source)
    assert set(by_origin(project, "predictions")) == set(made)


def test_an_audit_that_is_too_small_or_too_dear_is_refused(sqlite_site):
    project = taught(sqlite_site, budget=60)
    assert "takes at least" in certify(project, audit_size=5)["error"]
    with pytest.raises(Refusal, match="would cost 100"):
        certify(project, audit_size=100)


def test_the_models_labels_stay_marked_through_an_export_and_an_import(sqlite_site):
    project = taught(sqlite_site)
    certify(project)
    audit(project, project.truth.get)
    copy = sqlite_site.project(0, name="copy")
    (path := sqlite_site.folder / "out.jsonl").write_text(
        "\n".join(map(json.dumps, project.export().values()))
    )
    copy.finished(copy.admin.upload("copy", path))
    assert set(by_origin(copy, "model")) == set(by_origin(project, "model"))

    path.write_text("\n".join(map(json.dumps, by_origin(project, "model").values())))
    drawn = sqlite_site.project(0, name="drawn", test_size=50)
    drawn.finished(drawn.admin.upload("drawn", path, gold=True))
    assert {(row["split"], row["tier"]) for row in drawn.export().values()} == {
        ("train", "silver"),
        ("test", None),
    }


def test_machines_never_outvote_a_person_however_many_agree(sqlite_site):
    project = sqlite_site.project(60)
    project.round(60)
    project.label(project.person("a"), 60)
    said = [
        (item, texts.wrong(label) if item < "t16" else label)
        for item, label in project.truth.items()
    ]
    assert len({predict(project, said)["result"]["source_id"] for _ in range(2)}) == 1
    for name, rows in (("second", said[::-1]), ("third", said[1:])):
        predict(project, rows, name)
    project.round(0)
    rows = project.export()
    assert {item: row["label"] for item, row in rows.items()} == project.truth
    assert (rows["t1"]["tier"], rows["t2"]["tier"]) == ("silver_ambiguous", "silver")


def test_a_rule_says_nothing_of_other_classes_and_is_judged_on_its_own(sqlite_site):
    project = sqlite_site.project(60, task="multilabel")
    project.round(60)
    project.label(project.person("a"), 60)
    for label, words in texts.TOPICS.items():
        add_rule(project, name=label, label=label, keywords=words.split())
    with pytest.raises(Refusal, match="already"):
        add_rule(project, label=label, keywords=words.split())
    for item, row in project.export().items():
        assert (row["labels"], row["tier"]) == (project.truth[item], "silver")
    assert project.sources()["sport"]["record"]["accuracy"]["score"] == 1


def test_predictions_neither_unblind_an_audit_nor_free_what_is_out(sqlite_site):
    project = taught(sqlite_site, budget=70, test_share=0)
    certify(project)
    project.round(100)
    held = {each["item"]["id"] for each in project.take(project.person("a"), 100)}
    assert len(held) == 20  # The rest of the budget is kept for the audit.
    source = predict(project, project.truth.items())["result"]["source_id"]
    audited, doubted = (
        {case["item"]["id"] for case in project.get("/reviews", lane=lane, count=500)["cases"]}
        for lane in ("audit", "doubt")
    )
    assert audited.isdisjoint(doubted)
    withdraw(project, source)
    assert audit(project, project.truth.get)["outcome"]["labelled"]
    assert held.isdisjoint(by_origin(project, "model"))


def test_with_predictions_for_the_whole_pool_people_check_them_beside_the_test(sqlite_site):
    project = sqlite_site.project(200, test_size=40)
    predict(project, project.truth.items())
    splits = {item: row["split"] for item, row in project.export().items()}
    done = project.label(project.person("a"), 40)
    assert 1 <= [splits[item] for item in done].count("test") <= 6
