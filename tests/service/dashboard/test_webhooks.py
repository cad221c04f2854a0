import base64
import hmac
import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from sqlalchemy import update

from goldloop.dashboard import deliveries
from goldloop.errors import Refusal
from goldloop.store.tables import Delivery
from tests.support import texts

pytestmark = pytest.mark.no_exploring


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.got.append((self.headers, body))
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.got, server.status, server.url = [], 204, f"http://127.0.0.1:{server.server_port}/in"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def allow_private(site, allowed=True):
    site.store.settings = replace(site.store.settings, private_webhooks=allowed)


def notify(site):
    deliveries.queue_news(site.store)
    deliveries.send_due(site.store)


def later(site):
    with site.store.write() as session:
        session.execute(update(Delivery).where(Delivery.due_at.is_not(None)).values(due_at=0))
    notify(site)


def test_each_event_is_posted_once_and_signed(site, receiver):
    allow_private(site)
    project = site.project(100, budget=50, target=0.8)
    project.add(texts.rows(60, seed=1, prefix="x"), labels=True, gold=True, split="test")
    project.round(50)
    secret = project.admin.post(project.path("/webhooks"), url=receiver.url)["secret"]
    notify(site)
    assert receiver.got == []
    project.label(project.person("a"), 46)
    project.round(0)
    for _ in range(2):
        notify(site)
    events = {(event := json.loads(body))["type"]: event["data"] for _, body in receiver.got}
    assert len(receiver.got) == len(events) == 4
    assert (events["round_finished"]["number"], events["review_waiting"]["doubt"]) == (2, 46)
    assert (events["budget_low"]["spent"], events["target_reached"]["target"]) == (46, 0.8)
    for headers, body in receiver.got:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        digest = hmac.digest(base64.b64decode(secret[6:]), signed, "sha256")
        assert headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"
    assert secret not in json.dumps(project.get("/webhooks"))


def test_a_failure_is_retried_with_the_same_id_and_at_last_given_up(sqlite_site, receiver):
    allow_private(sqlite_site)
    project, receiver.status = sqlite_site.project(), 307
    hook = project.admin.post(
        project.path("/webhooks"), url=receiver.url, events=["round_finished"]
    )
    project.round(1)
    notify(sqlite_site)
    notify(sqlite_site)
    assert len(receiver.got) == 1
    for _ in range(9):
        later(sqlite_site)
    assert (len(receiver.got), len({headers["webhook-id"] for headers, _ in receiver.got})) == (
        7,
        1,
    )
    [state] = project.get("/webhooks")["webhooks"][0]["deliveries"]
    assert (state["delivered"], state["retrying"], state["error"]) == (
        False,
        False,
        "It answered 307.",
    )
    project.admin.call("DELETE", project.path(f"/webhooks/{hook['id']}"))
    assert project.get("/webhooks") == {"webhooks": []}


def test_a_private_address_needs_the_operators_leave_when_set_and_when_sent(sqlite_site, receiver):
    project = sqlite_site.project()
    with pytest.raises(Refusal, match="GOLDLOOP_PRIVATE_WEBHOOKS"):
        project.admin.post(project.path("/webhooks"), url=receiver.url)
    allow_private(sqlite_site)
    with pytest.raises(Refusal, match="needs admin"):
        project.person("e", "engineer").post(project.path("/webhooks"), url=receiver.url)
    project.admin.post(project.path("/webhooks"), url=receiver.url)
    allow_private(sqlite_site, False)
    project.round(1)
    notify(sqlite_site)
    assert receiver.got == []


def test_an_address_is_judged_by_where_it_leads():
    private = ["10.1.2.3", "100.64.0.1", "169.254.0.7", "::1", "fd00::1", "224.0.0.1", "0.0.0.0"]
    wrapped = ["::ffff:10.1.2.3", "64:ff9b::a01:203", "2002:a01:203::"]
    assert not any(map(deliveries.is_public, private + wrapped))
    assert all(map(deliveries.is_public, ["11.1.2.3", "2400::1", "::ffff:11.1.2.3"]))
