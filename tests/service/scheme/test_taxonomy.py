import pytest
from click.testing import CliRunner

from goldloop import projects
from goldloop.cli import main
from goldloop.dashboard import evaluation
from goldloop.errors import Refusal
from goldloop.scheme import recalls
from tests.support import texts

pytestmark = pytest.mark.no_exploring

TASKS = list(texts.MAKERS)
SIBLINGS = {"name": "sport", "into": ["tennis", "football"]}
RECALLS = {
    "siblings": {"split": SIBLINGS},
    "subclasses": {"split": SIBLINGS | {"subclasses": True}},
    "narrow": {"narrow": {"name": "sport", "definition": "Only with a ball."}},
}


def preview(project, **change):
    return project.admin.post(project.path("/classes/preview"), **change)


def change(project, run=True, **change):
    made = project.admin.post(project.path("/classes/changes"), **change)
    if run:
        project.site.run_jobs()
        run = [it for it in project.get("/jobs")["jobs"] if it["kind"] not in project.site.left_out]
        assert not [each["error"] for each in run if each["error"]]
    return made


def named(label):
    if isinstance(label, str):
        return {label}
    return {each["label"] if isinstance(each, dict) else each for each in label or ()}


def swapped(label, old, new):
    if isinstance(label, list):
        return [swapped(each, old, new) for each in label]
    if isinstance(label, dict):
        return label | {"label": swapped(label["label"], old, new)}
    return new if label == old else label


def about(project, name, keys=None):
    return {key for key in keys or project.truth if name in named(project.truth[key])}


def waiting(project):
    return {
        each["item"]["id"]: each
        for each in project.get("/reviews", lane="flag", count=500)["cases"]
    }


def accuracy(project, name):
    record = project.sources()[name]["record"]
    return record["answers"], round(record["accuracy"]["score"], 2)


@pytest.mark.parametrize("task", TASKS)
def test_a_merge_keeps_every_answer_and_rescores_earlier_rounds(sqlite_site, task):
    project, make = sqlite_site.project(0, task=task), texts.MAKERS[task]
    project.add(make(45), labels=True)
    # In Test the two classes are the other way round, which the merge makes right.
    test = make(30, seed=1, prefix="e")
    for each in test:
        each[project.field] = swapped(each[project.field], "sport", "cooking")
    project.add(test, labels=True, split="test", gold=True)
    project.round(0)
    before = project.get("/progress")["curve"][0]["score"]
    merge = {"classes": ["sport", "cooking"], "into": "leisure"}
    assert preview(project, merge=merge)["items"] == 0
    assert project.get("/classes")["version"] == 2

    change(project, merge=merge)
    after = project.get("/progress")["curve"][0]["score"]
    assert before + 0.1 < after <= 1
    labels = [each[project.field] for each in project.export().values()]
    assert set().union(*map(named, labels)) == {"weather", "leisure"}
    key = min(about(project, "cooking", [each["id"] for each in make(45)]))
    assert "cooking" in named(project.get("/history", item=key)["events"][0]["accepted"][0])
    project.round(0)
    project.add(make(6, seed=2, prefix="f"), labels=True, split="test", gold=True)
    assert [point["score"] > 0.6 for point in project.get("/progress")["curve"]] == [True, True]
    for page in ("", "/team", "/errors", "/boundaries", "/labels", "/classes"):
        assert project.admin.http.get(f"http://localhost{project.path(page)}").status_code == 200


def test_a_merge_reconciles_answers_and_moves_rules_and_the_none_class(site):
    project = site.project(12, opinions=2, none_class="sport")
    project.round(12)
    ann, bob = project.person("ann"), project.person("bob")
    for api, label in ((ann, "sport"), (bob, "cooking")):
        project.answer(api, taken := project.take(api)[0], label)
    project.gold(
        free := min(project.truth.keys() - {taken["item"]["id"]}), accepted=["sport", "cooking"]
    )
    assert project.export()[taken["item"]["id"]]["tier"] == "silver_ambiguous"
    project.finished(
        project.admin.post(project.path("/rules"), label="sport", keywords=["zzz"])["job"]
    )

    change(project, merge={"classes": ["sport"], "into": "cooking"})
    tiers = {key: row["tier"] for key, row in project.export().items()}
    assert (tiers[taken["item"]["id"]], tiers[free]) == ("silver", "gold_verified")
    assert project.get("")["none_class"] == "cooking"
    assert project.sources()["zzz → sport"]["rule"]["label"] == "cooking"


@pytest.mark.parametrize(
    ("task", "kind"),
    [
        *((each, "siblings") for each in TASKS),
        *zip(TASKS, ("narrow", "subclasses", "narrow"), strict=True),
    ],
)
def test_a_recall_costs_what_was_shown_and_counts_against_nobody(sqlite_site, task, kind):
    project = sqlite_site.project(24, task=task, review_price=2)
    project.round(24)
    ann, rev = project.person("ann"), project.person("rev", "reviewer")
    for key in project.label(ann, 24):
        project.gold(key, rev, chosen="random", **{project.field: project.truth[key]})
    project.round(0)
    before, spent, sport = (
        accuracy(project, "ann"),
        project.get("/progress")["spent"],
        about(project, "sport"),
    )

    shown = preview(project, **RECALLS[kind])
    assert (shown["items"], shown["gold"], shown["cost"]) == (
        len(sport),
        len(sport),
        2 * len(sport),
    )
    change(project, **RECALLS[kind])
    cases = waiting(project)
    assert cases.keys() == sport
    assert all("“sport” was" in each["flags"][0]["note"] for each in cases.values())
    gold = {key for key, row in project.export().items() if row["tier"] == "gold_verified"}
    assert gold == project.truth.keys() - sport
    project.round(0)
    assert accuracy(project, "ann") == before

    for key in sport:
        new = "weather" if kind == "narrow" else "football"
        project.gold(key, rev, **{project.field: swapped(project.truth[key], "sport", new)})
    project.round(0)
    assert not waiting(project)
    assert project.get("/progress")["spent"] == spent + shown["cost"]
    assert accuracy(project, "ann") == before
    assert ann.get(project.path("/corrections"))["corrections"] == []
    assert project.get("/progress")["silver_error"]["score"] == 0
    events = project.get("/history", item=min(sport))["events"]
    assert ["sport" in named(each["accepted"][0]) for each in events[:2]] == [True, True]
    project.check_books()


def test_a_mistake_stays_one_after_a_change_and_a_new_class_excuses_older_answers(sqlite_site):
    project = sqlite_site.project(3, none_class="weather")
    project.round(3)
    ann = project.person("ann")
    for each in project.take(ann, 3):
        project.answer(ann, each, "weather" if each["item"]["id"] == "t0" else "sport")
    project.gold("t1")
    change(project, **RECALLS["subclasses"])
    added = {"classes": ["music"], "review_none": True}
    assert preview(project, add=added)["items"] == 1
    change(project, add=added)
    assert waiting(project).keys() == {"t0", "t2"}
    project.gold("t0", label="music")
    corrected = ann.get(project.path("/corrections"))["corrections"]
    assert [each["item"]["id"] for each in corrected] == ["t1"]


def test_adding_a_class_can_send_back_the_items_with_no_labels(sqlite_site):
    project = sqlite_site.project(0, task="multilabel")
    project.add(texts.with_labels(9), labels=True)
    change(project, add={"classes": ["music"], "review_none": True})
    assert waiting(project).keys() == {"t0", "t3", "t6"}


@pytest.mark.parametrize("kind", ["siblings", "narrow"])
def test_the_test_score_stops_at_the_first_recalled_item_before_any_job_runs(sqlite_site, kind):
    site = sqlite_site
    project = site.project(0)
    project.add(texts.rows(12), labels=True)
    project.add(texts.rows(30, prefix="e"), labels=True, split="test", gold=True)
    project.round(0)

    def scored():
        with site.store.read() as session:
            return len(evaluation.of(session, projects.get(session, "p")).gold.used)

    assert preview(project, **RECALLS[kind])["test"] == 10
    change(project, run=False, **RECALLS[kind])
    counts = [scored()]
    for key in waiting(project):
        project.gold(key, label="weather")
        counts.append(scored())
    assert counts == sorted(set(counts))
    assert (len(counts), counts[-1]) == (11, 30)


def test_late_answers_from_an_open_page_are_kept(site):
    project = site.project(6)
    project.round(6)
    ann = project.person("ann")
    held = project.take(ann, 4)
    change(project, rename={"name": "weather", "to": "sky"})
    change(project, merge={"classes": ["cooking"], "into": "sky"})
    change(project, split=SIBLINGS)
    for each, label in zip(held, ("weather", "cooking", "sport", "tennis"), strict=True):
        project.answer(ann, each, label)
    keys, labels = [each["item"]["id"] for each in held], project.export()
    assert [labels[key]["label"] for key in keys] == ["sky", "sky", None, "tennis"]
    assert list(waiting(project)) == [keys[2]]
    assert project.get("/progress")["spent"] == 4
    with pytest.raises(Refusal, match="'sport' is not one of"):
        project.gold(keys[2], label="sport")


def test_a_change_that_broke_off_is_resumed_and_spares_newer_work(site, monkeypatch):
    project = site.project(0)
    project.add(texts.rows(30), labels=True, gold=True)
    step = recalls.step

    def failing(session, row, revision):
        step(session, row, revision)
        if revision.sent_back > 4:
            raise OSError("The disk is full.")

    monkeypatch.setattr(recalls, "CHUNK", 6)
    monkeypatch.setattr(recalls, "step", failing)
    job = change(project, run=False, **RECALLS["subclasses"])["job"]
    assert "disk is full" in project.finished(job)["error"]
    assert len(waiting(project)) == 4
    with pytest.raises(Refusal, match="resume it"):
        change(project, **RECALLS["narrow"])
    project.gold("t26", accepted=["sport", "tennis"])

    monkeypatch.setattr(recalls, "step", step)
    done = project.finished(project.admin.post(project.path("/classes/resume"))["job"])
    assert done["result"]["sent_back"] == 9
    assert [len(each["flags"]) for each in waiting(project).values()] == [1] * 9
    assert not project.get("/classes")["unfinished"]


def test_a_rule_whose_class_is_split_away_is_withdrawn(sqlite_site):
    project = sqlite_site.project(9)
    rule = {"label": "sport", "keywords": texts.TOPICS["sport"].split(), "name": "games"}
    project.finished(project.admin.post(project.path("/rules"), **rule)["job"])
    assert "“games”" in preview(project, split=SIBLINGS)["warnings"][-1]
    change(project, split=SIBLINGS)
    assert project.sources()["games"]["set_aside"]
    assert {each["label"] for each in project.export().values()} == {None}


def test_the_price_of_spans_by_the_token_is_held_against_the_budget(sqlite_site):
    project = sqlite_site.project(0, task="spans", price_per="token", budget=5)
    project.add(records := texts.with_spans(9), labels=True)
    sport = about(project, "sport")
    shown = preview(project, **RECALLS["narrow"])
    assert shown["cost"] == sum(
        len(each["text"].split()) for each in records if each["id"] in sport
    )
    assert (shown["budget_left"], shown["affordable"]) == (5, False)


def test_the_history_says_who_changed_what_and_a_stale_change_is_refused(site):
    project = site.project(0, classes=["a", "b", "oos"])
    eve = project.person("eve", "engineer")
    edit = {"name": "oos", "to": {"name": "other", "definition": "Neither."}}
    eve.post(project.path("/classes/changes"), version=2, edit=edit)
    with pytest.raises(Refusal, match="at version 3, by eve: Renamed “oos” to “other”"):
        change(project, version=2, remove={"name": "a"})
    project.change(guidelines="Be kind.")
    assert change(project, rename={"name": "a", "to": "a"})["version"] == 4
    assert project.get("/classes")["none_class"] == "other"
    assert [
        (each["by"], each["changes"][-1]) for each in project.get("/classes/history")["versions"]
    ] == [
        ("admin", "Changed the guidelines."),
        ("eve", "Changed the definition of “other” from none to “Neither.”."),
        ("admin", "“oos” is now the None class."),
    ]


def test_merging_a_class_into_its_own_subclass_keeps_the_tree_whole(sqlite_site):
    parents = {"top": None, "mid": "top", "low": "mid", "side": "mid"}
    project = sqlite_site.project(0, classes=[{"name": n, "parent": p} for n, p in parents.items()])
    made = change(project, merge={"classes": ["mid"], "into": "low"})["classes"]
    assert {each["name"]: each["parent"] for each in made} == {
        "top": None,
        "low": "top",
        "side": "low",
    }


def test_a_class_can_be_removed_until_labelling_begins(site):
    project = site.project(0, classes=["a", "b", {"name": "c", "parent": "a"}], none_class="a")
    change(project, merge={"classes": ["b"], "into": "a"})
    made = change(project, remove={"name": "a"})
    assert [(each["name"], each["parent"]) for each in made["classes"]] == [("c", None)]
    assert made["none_class"] is None


def test_a_bad_change_is_refused_with_its_cause(sqlite_site):
    project = sqlite_site.project(0, none_class="weather")
    project.add(texts.rows(3), labels=True)
    for bad, cause in (
        ({}, "give one of add"),
        ({"add": {"classes": ["SPORT"]}}, "are the same class"),
        ({"rename": {"name": "sport", "to": "cooking"}}, "are the same class"),
        ({"remove": {"name": "sport"}}, "merge it into another"),
        ({"merge": {"classes": ["sport"], "into": "sport"}}, "two different classes"),
        ({"merge": {"classes": ["golf"], "into": "sport"}}, "'golf' is not one of"),
        ({"split": {"name": "sport", "into": ["golf"]}}, "two parts or more"),
        ({"split": {"name": "sport", "into": ["golf", "cooking"]}}, "are the same class"),
        ({"split": {"name": "weather", "into": ["a", "b"]}}, "None class must stay"),
    ):
        for attempt in (preview, change):
            with pytest.raises(Refusal, match=cause):
                attempt(project, **bad)
    assert project.get("/classes")["version"] == 2
    assert (
        project.person("rev", "reviewer").http.post(project.path("/classes/changes")).status_code
        == 403
    )


def test_a_currency_s_sign_goes_before_the_amount_as_on_the_dashboard(sqlite_site):
    project = sqlite_site.project(0, currency="$", budget=1_200.5)
    project.add(texts.rows(9), labels=True)
    name = project.get("/classes")["classes"][0]["name"]
    summary = preview(project, narrow={"name": name, "definition": "Less."})["summary"]
    assert summary.endswith("at a cost of $3. The budget has $1,200.50 left.")
    status = CliRunner().invoke(
        main, ["status", "p"], env={"GOLDLOOP_HOME": str(sqlite_site.folder)}
    )
    assert "$0 of $1,200.50" in status.output
