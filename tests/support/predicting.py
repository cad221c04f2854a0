"""The predictor inside the test's process, which has loaded torch already."""

import httpx
from werkzeug import Request

from goldloop.store import Store, predictor
from goldloop_workers.predictor.app import Predictor


def in_this_process(monkeypatch):
    def start(line):
        store = Store(line.settings)
        line._open.callback(store.close)
        app = Request.application(Predictor(store).respond)
        headers = {"Authorization": "Bearer "}
        return httpx.Client(
            base_url="http://predictor", headers=headers, transport=httpx.WSGITransport(app)
        )

    monkeypatch.setattr(predictor.Predictor, "_start", start)
