import io
import json
import sqlite3
from contextlib import closing

import pytest

from goldloop.errors import Refusal
from goldloop.people import access, audit
from goldloop.store import database
from tests.support import texts

PASSWORD = "correct horse battery"


def events(api, **query):
    return api.get("/audit", **query)["events"][::-1]


def said(api, **query):
    return [(it["person"], it["action"], it["refused"]) for it in events(api, **query)]


def test_changes_downloads_and_missing_rights_are_kept_but_not_labelling_or_reading(site):
    project = site.project(9)
    annotator = project.person("a")
    project.round(5)
    project.gold(project.label(annotator, 2)[0])
    project.get("/progress")
    project.change(budget=20, guidelines="Private words.")
    project.admin.export("p", io.BytesIO(), format="csv")
    assert annotator.http.get(project.path("/export")).status_code == 403
    assert project.admin.http.patch(project.path(), json={"budget": -1}).status_code == 422
    project.admin.post(project.path("/unseal"))
    assert said(project.admin, project="p") == [
        *(("admin", it, False) for it in ("create_project", "upload_items", "add_member")),
        *(("admin", it, False) for it in ("start_round", "update_project", "export_items")),
        ("a", "export_items", True),
        ("admin", "unseal_test", False),
    ]
    details = [each["details"] for each in events(project.admin)]
    assert details[2] == {"name": "a", "role": "annotator"}
    assert details[4:6] == [
        {"budget": "20", "guidelines": "given"},
        {"format": "csv"},
    ]
    for path in ("/audit", "/accounts"):
        assert annotator.http.get(path).status_code == 403


def test_a_new_route_is_covered_without_a_word(sqlite_site):
    @access.allow(access.Rule.SIGNED_IN)
    def brand_new():
        return {}

    sqlite_site.app.add_url_rule("/api/v1/new", view_func=brand_new, methods=["POST"])
    (api := sqlite_site.admin()).http.post("/new", json={"size": "\0" + "9" * 999, "x": 1})
    assert said(api) == [("admin", "brand_new", False)]
    assert events(api)[0]["details"] == {"size": "9" * 199}


def test_sign_ins_are_kept_with_no_secret_and_no_words_of_an_item(sqlite_site):
    project, browser = sqlite_site.project(0), sqlite_site.app.test_client()
    project.add([*texts.rows(3), {"id": "hush id", "text": "hush text"}])
    link = project.admin.post(project.path("/members"), name="b", role="viewer")["link"]
    browser.post("/api/v1/invitation", json={"token": link.split("/")[-1], "password": PASSWORD})
    for name, password in [("b", "hush"), ("hush typed", ""), ("hush again", ""), ("b", PASSWORD)]:
        browser.post("/api/v1/session", json={"name": name, "password": password})
    assert said(project.admin)[-4:] == [
        ("b", "accept_invitation", False),
        ("b", "open_session", True),
        (None, "open_session", True),
        ("b", "open_session", False),
    ]
    project.admin.post("/me/tokens")
    project.admin.export("p", io.BytesIO(), q="hush", item="hush id")
    project.admin.post(project.path("/actions"), action="tag", value="hush", items=["hush id"])
    project.admin.post(project.path("/erasures"), item="hush id")
    assert said(project.admin)[-1] == ("admin", "erase_item", False)
    kept = json.dumps(events(project.admin))
    assert not [each for each in ("hush", "gl_", "horse") if each in kept]


def test_pages_follow_each_other_without_gap_or_repeat(sqlite_site):
    api = sqlite_site.admin()
    for _ in range(5):
        api.post("/me/tokens")
    first = api.get("/audit", limit=3)
    second = api.get("/audit", limit=3, before=first["next"])
    assert [each["id"] for each in first["events"] + second["events"]] == [5, 4, 3, 2, 1]
    assert second["next"] is None
    with pytest.raises(Refusal, match="limit"):
        api.get("/audit", limit=1_001)


def test_a_change_is_acknowledged_even_if_sqlite_is_then_too_busy_to_log_it(
    sqlite_site, monkeypatch
):
    project, details = sqlite_site.project(0), audit._details
    monkeypatch.setattr(database, "SQLITE_BUSY_SECONDS", 0)
    with closing(sqlite3.connect(sqlite_site.store.engine.url.database)) as other:

        def lock_first(response):
            other.execute("BEGIN IMMEDIATE")
            return details(response)

        monkeypatch.setattr(audit, "_details", lock_first)
        assert project.admin.call("PATCH", project.path(), {"budget": 7})["budget"] == 7
