from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from goldloop.errors import Refusal

pytestmark = pytest.mark.no_exploring


def test_spend_never_passes_the_budget_when_everyone_works_at_once(site):
    project = site.project(200, answer_price="0.07", review_price="0.11")
    project.round(200)
    project.change(budget="3.00")
    people = [project.person(f"r{number}", "reviewer") for number in range(16)]

    def work(api):
        while done := project.label(api, 2):
            with suppress(Refusal):
                project.gold(done[0], api)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, people))
    assert 3 - 0.07 < project.get("/progress")["spent"] <= 3
    assert project.ask(people[0])["state"] == "budget"
    project.check_books()


def test_a_late_answer_is_kept_unpaid_when_the_budget_has_gone_to_others(sqlite_site):
    project = sqlite_site.project(budget=1)
    project.round(1)
    slow, quick = project.person("slow"), project.person("quick")
    [late] = project.take(slow)
    project.let_leases_run_out()
    [item] = project.label(quick, 1)
    project.answer(slow, late)
    assert [event["source"] for event in project.get("/history", item=item)["events"]] == [
        "quick",
        "slow",
    ]
    assert project.get("/progress")["spent"] == 1


def test_rounds_stop_at_the_budget_with_a_model_of_every_label_and_resume_if_it_rises(sqlite_site):
    project = sqlite_site.project(100, budget=25, batch=10, auto_rounds=True)
    api = project.person("a")
    while project.label(api, 4):
        sqlite_site.run_jobs()
    progress = project.get("/progress")
    assert (progress["spent"], progress["left"], progress["rounds"][0]["labels"]) == (25, 0, 25)
    assert project.round(10)["result"]["queued"] == 0
    project.change(budget=30)
    sqlite_site.run_jobs()
    assert len(project.label(api, 10)) == 5


def test_the_budget_cannot_drop_below_what_is_promised(sqlite_site):
    project = sqlite_site.project()
    project.round(5)
    project.take(project.person("a"), 5)
    with pytest.raises(Refusal, match="cannot go below 5"):
        project.change(budget=4)


def test_spend_is_exact_and_split_by_purpose(sqlite_site):
    project = sqlite_site.project(10, test_size=2, answer_price=0.1, review_price=0.2)
    project.round(10)
    for item in project.label(project.person("a"), 10):
        project.gold(item)
    progress = project.get("/progress")
    assert progress["spent"] == 3
    assert progress["spent_on"] == {"labelling": 0.8, "review": 1.6, "testing": 0.6}


def test_labelling_leaves_the_money_to_review_its_test_items(site):
    project = site.project(200, budget=30, test_size=40, test_share=0.3)
    project.round(30)
    api = project.person("a")
    while project.label(api, 7):
        project.check_books()
    cases = project.get("/reviews", lane="test")["cases"]
    with pytest.raises(Refusal, match="budget cannot pay"):
        project.gold(project.get("/reviews", lane="doubt")["cases"][0]["item"]["id"])
    for case in cases[:-1]:
        project.gold(case["item"]["id"])
    assert project.get("/progress")["test"]["gold"] == len(cases) - 1 >= 4
    project.check_books()


def test_leases_of_a_closed_tab_run_out_with_no_request_and_a_last_round_follows(sqlite_site):
    project = sqlite_site.project(budget=8, auto_rounds=True)
    api = project.person("a")
    for assignment in project.take(api, 8)[:5]:
        project.answer(api, assignment)
    project.let_leases_run_out()
    sqlite_site.worker_alive()
    sqlite_site.run_jobs()
    progress = project.get("/progress")
    assert (progress["reserved"], progress["rounds"][0]["labels"]) == (0, 5)
