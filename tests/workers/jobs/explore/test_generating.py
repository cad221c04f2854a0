import pytest

from goldloop.errors import Refusal
from tests.browser import samples
from tests.support import texts

SEED = {"id": "s", "text": "today we have rain and thunder with some soup", "label": "weather"}
RECIPE = {"item": "s", "phrase": "rain and thunder"}


def seeded(site, **settings):
    project = site.project(0, **settings)
    project.add([*texts.rows(30), SEED], labels=True)
    project.add(texts.rows(30, seed=1, prefix="u"))
    return project


def generate(project, **recipe):
    return project.finished(project.admin.post(project.path("/hard-cases"), **recipe)["job"])


def generated(project):
    rows = project.export().items()
    return {key: row for key, row in rows if "generated_as" in row.get("extra", {})}


def test_the_count_and_the_cost_come_first_and_store_nothing(sqlite_site):
    project = seeded(sqlite_site, answer_price=2, budget=9)
    found = project.admin.post(project.path("/hard-cases/preview"), **RECIPE, keep=5)
    assert found["counts"] == {"shifted": 5, "adversarial": 12, "truncated": 4, "hidden": 7}
    assert (len(found["candidates"]), found["cost"], found["affordable"]) == (28, 10, False)
    assert not generated(project)


def test_the_picks_are_marked_paired_unlabelled_and_first_in_line_after_a_round(site):
    project = seeded(site, auto_rounds=True)
    assert generate(project, **RECIPE, keep=4)["error"] is None
    made = generated(project)
    assert len(made) == 4
    for row in made.values():
        assert (row["split"], row["label"], row["extra"]["seed_id"]) == ("train", None, "s")
        assert row["extra"]["generated_as"] not in row["id"]
    pairs = [pair for row in made.values() for pair in row["extra"]["pairs"]]
    assert project.export()["s"]["extra"]["pairs"] == pairs

    taken = project.take(api := project.person("a"), 4)
    assert [each["item"]["id"] for each in taken] == list(made)
    assert not any(each["suggestions"] for each in taken)
    project.answer(api, taken[0], "weather")
    project.answer(api, taken[1], "cooking")
    [generation] = project.get("/hard-cases")["generations"]
    assert [each["like_seed"] for each in generation["cases"]] == [True, False, None, None]


def test_the_model_picks_what_it_is_unsure_of(sqlite_site):
    project = sqlite_site.project(0)
    seed = SEED | {"text": "rain thunder storm and some soup bread"}
    project.add([*texts.rows(90), seed], labels=True)
    generate(project, item="s", phrase="rain thunder storm", kinds=["truncated"], keep=1)
    # Two of the four have words of one topic alone.
    assert "soup bread" in next(iter(generated(project).values()))["text"]


def test_what_the_project_has_or_is_judged_on_is_not_made(sqlite_site):
    project = seeded(sqlite_site)
    project.add([{"id": "d", "text": "Today we have rain!", "label": "weather"}], split="diag")
    job = generate(project, **RECIPE, kinds=["truncated"])
    assert job["result"]["left_out"] >= 1
    assert "today we have rain" not in {row["text"] for row in generated(project).values()}
    assert "has each of them already" in generate(project, **RECIPE, kinds=["truncated"])["error"]


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ({"item": "diag"}, "is in Diag"),
        ({"item": "test"}, "is in Test"),
        ({"item": "u0"}, "has no label"),
        ({"item": "nothing"}, "no item with id"),
        ({"phrase": "hail"}, "does not hold"),
        ({"phrase": None}, "Give the key phrase"),
        ({"kinds": ["blur"]}, "The kinds for"),
        ({"keep": 101}, "keep"),
    ],
)
def test_a_seed_or_recipe_that_cannot_work_is_refused_at_once(sqlite_site, recipe, cause):
    project = seeded(sqlite_site)
    project.add([SEED | {"id": each, "split": each} for each in ("diag", "test")], labels=True)
    for path in ("/hard-cases/preview", "/hard-cases"):
        with pytest.raises(Refusal, match=cause):
            project.admin.post(project.path(path), **RECIPE | recipe)


def test_no_rule_prediction_or_certification_answers_in_place_of_a_person(sqlite_site, tmp_path):
    project = seeded(sqlite_site)
    generate(project, **RECIPE, keep=5)
    audit = project.admin.post(project.path("/certifications"), error_rate=0.4, audit_size=25)
    assert project.finished(audit["job"])["error"] is None
    assert project.get("/certifications")["certifications"][0]["pool"] == 30
    rule = project.admin.post(project.path("/rules"), label="sport", pattern=".")
    assert project.finished(rule["job"])["result"]["answered"] == 61
    guesses = [{"id": key, "label": "sport"} for key in ["u0", *generated(project)]]
    file = texts.write(tmp_path / "guesses.jsonl", guesses, labels=True)
    result = project.finished(project.admin.upload("p", file, to="/predictions"))["result"]
    assert (result["added"], result["skipped"]) == (1, 5)
    assert [row["label"] for row in generated(project).values()] == [None] * 5


def test_carving_val_leaves_hard_cases_and_their_seeds_together_in_train(sqlite_site):
    project = sqlite_site.project(0)
    project.add([SEED, *texts.rows(12)], labels=True)
    generate(project, **RECIPE, keep=20)
    for key in generated(project):
        project.gold(key, label="weather")
    project.admin.post(project.path("/val"), share=0.5)
    carved = {key for key, row in project.export().items() if row["split"] == "val"}
    assert carved
    assert all(key.startswith("t") for key in carved)


@pytest.mark.parametrize("task", ["multilabel", "spans"])
def test_the_other_tasks_make_them_too(sqlite_site, task):
    project, records = sqlite_site.project(0, task=task), texts.MAKERS[task](20)
    project.add(records, labels=True)
    phrase = " ".join(records[1]["text"].split()[1:3])
    assert generate(project, item="t1", phrase=phrase, keep=3)["error"] is None
    assert [row["tier"] for row in generated(project).values()] == [None] * 3


def test_an_image_is_masked_and_encoded(sqlite_site, tmp_path):
    project = sqlite_site.project(0, classes=samples.COLOURS, encoders=["pixels"])
    project.finished(project.admin.upload("p", samples.image_file(tmp_path, 9)))
    for key in project.export():
        project.gold(key, label=key.partition("-")[0])
    recipe = {"item": "red-0.png", "region": [0, 0, 1, 0.5], "keep": 6}
    found = project.admin.post(project.path("/hard-cases/preview"), **recipe)
    assert found["counts"] == {"black": 7, "noise": 7, "blur": 7}
    assert generate(project, **recipe)["error"] is None
    taken = project.take(project.person("a"), 9)
    assert {each["item"]["id"] for each in taken} == set(generated(project))
    assert len({each["item"]["image"] for each in taken}) == 6


def test_a_table_says_why_it_has_none(sqlite_site, tmp_path):
    project = sqlite_site.project(0, classes=samples.SIZES)
    project.finished(project.admin.upload("p", samples.table_file(tmp_path, 9)))
    with pytest.raises(Refusal, match="are records"):
        generate(project, item=next(iter(project.export())))
