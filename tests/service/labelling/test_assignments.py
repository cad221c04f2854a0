from concurrent.futures import ThreadPoolExecutor

import pytest

from goldloop.errors import Refusal
from goldloop.models import rounds
from goldloop_workers.jobs.rounds import lessons
from tests.support import texts

pytestmark = pytest.mark.no_exploring


def ids(assignments):
    return [each["item"]["id"] for each in assignments]


def test_no_item_goes_to_two_of_32_people_asking_at_once(site):
    project = site.project(300)
    project.round(256)
    people = [project.person(f"a{number}") for number in range(32)]
    with ThreadPoolExecutor(32) as pool:
        taken = pool.map(lambda api: [i for _ in range(4) for i in project.label(api, 2)], people)
        taken = [item for each in taken for item in each]
    assert len(taken) == len(set(taken)) == 256
    project.check_books()


def test_items_of_a_closed_tab_return_and_nobody_is_told_all_done_meanwhile(site):
    project = site.project(5)
    project.round(5)
    gone, other = project.person("gone"), project.person("other")
    held = ids(project.take(gone, 5))
    assert project.ask(other)["state"] == "waiting"
    project.let_leases_run_out()
    assert sorted(project.label(other, 10)) == sorted(held)
    assert project.ask(other)["state"] == "finished"


def test_resuming_gives_back_what_is_held_and_asking_again_does_not(sqlite_site):
    project = sqlite_site.project()
    project.round(10)
    api = project.person("a")
    first, second = project.take(api, 2), project.take(api, 2)
    assert not set(ids(first)) & set(ids(second))
    assert ids(project.take(api, 4, resume=True)) == ids(first + second)


def test_test_items_are_mixed_in_at_the_share_and_never_carry_suggestions(sqlite_site):
    names = texts.CLASSES + [f"other {number}" for number in range(10)]
    project = sqlite_site.project(500, classes=names, test_size=100, test_share=0.2)
    api = project.person("a")
    project.round(20)
    project.label(api, 20)
    project.round(200)
    taken = project.take(api, 120)
    splits = {key: row["split"] for key, row in project.export().items()}
    test = [each for each in taken if splits[each["item"]["id"]] == "test"]
    blind = [each for each in taken if not each["suggestions"]]
    assert 18 <= len(test) <= 26
    assert all(each in blind for each in test)
    assert len(test) < len(blind) < 70


def test_a_used_up_pool_hands_out_the_rest_of_the_test_sample_and_then_is_finished(sqlite_site):
    project = sqlite_site.project(20, test_size=10, auto_rounds=True)
    api = project.person("a")
    assert len(project.label(api, 50)) == 20
    sqlite_site.run_jobs()
    assert project.ask(api)["state"] == "finished"
    assert project.get("/progress")["rounds"][0]["labels"] == 16


def test_with_no_worker_labelling_goes_on_at_random_and_says_why(sqlite_site):
    project = sqlite_site.project()
    project.admin.post(project.path("/rounds"), size=10)
    work = project.ask(project.person("a"), 3)
    assert len(work["assignments"]) == 3
    assert "no worker is running" in work["message"]
    assert "No worker is running" in project.get("/progress")["notices"][0]["message"]


def test_after_a_failed_round_labelling_goes_on_and_says_why(sqlite_site, monkeypatch):
    def fail(*_, **__):
        raise MemoryError("out of memory")

    monkeypatch.setattr(lessons, "run_round", fail)
    sqlite_site.worker_alive()
    project = sqlite_site.project(auto_rounds=True)
    work = project.ask(project.person("a"), 3)
    assert len(work["assignments"]) == 3
    assert "the last round failed" in work["message"]
    assert "out of memory" in project.get("/progress")["notices"][0]["message"]


def test_people_wait_briefly_for_a_round_and_then_get_random_items(sqlite_site, monkeypatch):
    project = sqlite_site.project()
    sqlite_site.worker_alive()
    api = project.person("a")
    assert "engineer starts a round" in project.ask(api)["message"]
    monkeypatch.setattr(rounds, "PATIENCE_SECONDS", 1000)
    project.change(auto_rounds=True)
    assert project.ask(api)["message"] == "The model is choosing the next items."
    monkeypatch.setattr(rounds, "PATIENCE_SECONDS", 0)
    assert len(project.take(api, 2)) == 2


def test_an_assignment_is_only_its_holders(sqlite_site):
    project = sqlite_site.project()
    project.round(5)
    [assignment] = project.take(project.person("a"))
    for api in (project.person("b"), project.admin):
        with pytest.raises(Refusal, match="no assignment"):
            project.answer(api, assignment)
