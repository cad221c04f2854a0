import sqlite3
from concurrent.futures import Future
from functools import partial

import httpx
import pytest
from sqlalchemy import select, update

from goldloop.errors import Refusal
from goldloop.labelling import desk
from goldloop.people.accounts import TokenKind
from goldloop.store.tables import Answer, Charge, Job

pytestmark = pytest.mark.no_exploring


def together(site, monkeypatch, first, *others):
    """Serve the first request, and then the others in one transaction."""
    serve, sizes, outcomes = desk._serve, [], [Future() for _ in others]

    def serving(store, project_id, visits):
        sizes.append(len(visits))
        serve(store, project_id, visits)

    def run(request, outcome):
        try:
            outcome.set_result(request())
        except Exception as error:
            outcome.set_exception(error)

    first()
    with monkeypatch.context() as patch:
        patch.setattr(desk, "_serve", serving)
        desk.together(partial(run, *pair) for pair in zip(others, outcomes, strict=True))
    assert sizes[0] == len(others)
    return outcomes


def test_requests_that_share_a_transaction_get_their_own_items_within_the_budget(site, monkeypatch):
    p = site.project(budget=14, answer_price=1)
    p.round(14)
    people = [p.person(f"p{number}") for number in range(6)]
    asks = [lambda each=each: p.take(each, 3) for each in people]
    outcomes = together(site, monkeypatch, *asks)
    ids = [each["item"]["id"] for outcome in outcomes for each in outcome.result()]
    assert len(ids) == len(set(ids)) == 14 - 3
    p.check_books()


def test_a_refusal_or_a_repeat_among_answers_touches_no_other(site, monkeypatch):
    p = site.project(answer_price=1)
    p.round(10)
    ann = p.person("ann")
    a, b, c, d = p.take(ann, 4)
    answers = [lambda each=each: p.answer(ann, each) for each in (a, b, b, c)]
    assert not any(each.exception() for each in together(site, monkeypatch, *answers))

    wrong = lambda: p.answer(ann, a, "no such class")  # noqa: E731
    refused, kept = together(site, monkeypatch, answers[0], wrong, lambda: p.answer(ann, d))
    assert isinstance(refused.exception(), Refusal) and not kept.exception()
    with site.store.read() as session:
        for table in (Answer, Charge):
            stored = session.scalars(select(table.assignment_id))
            assert sorted(stored) == [each["id"] for each in (a, b, c, d)]
    p.check_books()


def test_an_outage_is_met_once_and_told_to_everyone(sqlite_site, monkeypatch):
    p, tries = sqlite_site.project(), []

    def fail(*_):
        tries.append(error := sqlite3.OperationalError())
        error.sqlite_errorname = "SQLITE_BUSY"
        raise error

    break_lock = partial(monkeypatch.setattr, desk.projects, "lock", fail)
    outcomes = together(sqlite_site, monkeypatch, break_lock, *[lambda: p.ask(p.admin)] * 3)
    assert len(tries) == 1
    assert all("too busy" in str(each.exception()) for each in outcomes)


def test_a_lease_that_is_sent_again_with_its_key_gets_its_first_reply(server):
    project = server.api().create_project("desk", ["a", "b"])
    project.add([{"text": f"item {number}"} for number in range(30)], split="train")
    project.wait()
    headers = {"Authorization": f"Bearer {server.secret(TokenKind.API)}", "Idempotency-Key": "k"}
    address = f"{server.url}/api/v1/projects/desk/assignments"
    first, again = (httpx.post(address, headers=headers) for _ in range(2))
    assert (again.headers["Idempotent-Replayed"], again.json()) == ("true", first.json())


def test_a_quick_team_gets_a_batch_that_outlasts_the_next_round(sqlite_site):
    def next_size(seconds_apart):
        p = sqlite_site.project(400, name=f"p{seconds_apart}", batch=20)
        p.round()
        p.label(p.admin, 20)
        with sqlite_site.store.write() as session:
            session.execute(update(Answer).values(created_at=Answer.id * seconds_apart))
            session.execute(update(Job).values(created_at=0, finished_at=2))
        p.change(auto_rounds=True)
        p.ask(p.admin)
        sqlite_site.run_jobs()
        return p.get("/rounds")["rounds"][0]["queued"]

    assert next_size(5) == 20
    assert next_size(0.05) == int(3.5 * 2 * 20 / (19 * 0.05))
