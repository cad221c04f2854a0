import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select, update

from goldloop.errors import Conflict, Refusal, Unavailable
from goldloop.store.tables import Receipt
from goldloop.web import receipts

pytestmark = pytest.mark.no_exploring


def keyed(api, path, key="k", **body):
    return api.call("POST", path, body, headers={"Idempotency-Key": key})


def test_twins_that_arrive_together_change_things_once(site, monkeypatch):
    project, recognise, both = site.project(12), receipts.recognise, threading.Barrier(2)
    project.round(10)

    def at_once():
        reply = recognise()
        both.wait(10)
        return reply

    def send(path, body):
        try:
            return keyed(project.admin, path, path, **body)
        except Unavailable:  # Its twin has committed, and has yet to reply.
            return None

    for path, body in [(project.path("/assignments"), {"count": 2}), ("/projects", {"name": "q"})]:
        with monkeypatch.context() as patch, ThreadPoolExecutor() as pool:
            patch.setattr(receipts, "recognise", at_once)
            replies = list(filter(None, pool.map(send, [path] * 2, [body] * 2)))
        assert replies and all(each == send(path, body) for each in replies)
    assert project.get("/progress")["counts"]["leased"] == 2
    project.check_books()


def test_a_key_is_for_one_request_of_one_caller(sqlite_site):
    project = sqlite_site.project(0)
    first = keyed(project.admin, "/me/tokens")
    assert keyed(project.admin, "/me/tokens") == first
    assert keyed(project.person("other"), "/me/tokens") != first
    with pytest.raises(Refusal, match="another request"):
        keyed(project.admin, "/projects", name="q")
    with pytest.raises(Refusal, match="200 characters"):
        keyed(project.admin, "/me/tokens", "k" * 201)
    with sqlite_site.store.read() as session:
        assert not any(b"gl_" in each[:14] for each in session.scalars(select(Receipt.reply)))


def test_a_refused_request_leaves_its_key_free(sqlite_site):
    api = sqlite_site.project(0).admin
    with pytest.raises(Conflict):
        keyed(api, "/projects", name="p")
    assert keyed(api, "/projects", name="q")["name"] == "q"


def test_a_request_that_died_after_its_change_is_not_run_again(sqlite_site):
    api = sqlite_site.admin()
    keyed(api, "/me/tokens")
    with sqlite_site.store.write() as session:
        lately = Receipt.created_at - 10
        session.execute(update(Receipt).values(status=None, reply=None, created_at=lately))
    with pytest.raises(Conflict, match="reply is lost"):
        keyed(api, "/me/tokens")
    with sqlite_site.store.write() as session:
        session.execute(update(Receipt).values(created_at=0))
    keyed(api, "/me/tokens", "later")
    with sqlite_site.store.read() as session:
        assert len(session.scalars(select(Receipt)).all()) == 1
