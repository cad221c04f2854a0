import re

import pytest
from sqlalchemy import select

from goldloop import access, accounts
from goldloop.access import Rule
from goldloop.errors import Refusal
from goldloop.store.states import Role
from goldloop.store.tables import Token

PASSWORD = "correct horse battery"


def routes(app):
    for rule in app.url_map.iter_rules():
        if not rule.endpoint.endswith("static"):
            for method in rule.methods - {"HEAD", "OPTIONS"}:
                yield method, rule.rule, app.view_functions[rule.endpoint].rule


def test_only_these_api_routes_are_open_to_anyone(sqlite_site):
    open_to_all = {path for _, path, rule in routes(sqlite_site.app) if rule == Rule.ANYONE}
    assert {path for path in open_to_all if path.startswith("/api") or "<project>" in path} == {
        "/api/v1/session",
        "/api/v1/invitation",
        "/api/v1/openapi.json",
    }


def test_every_project_route_turns_away_strangers_outsiders_and_lesser_roles(sqlite_site):
    project, other = sqlite_site.project(), sqlite_site.project(0, name="other")
    job = project.round(5)["id"]
    people = {role: project.person(role, role) for role in access.ROLES[Rule.MEMBER]}
    outsider = other.person("outsider", "engineer")
    [assignment] = project.take(people[Role.ANNOTATOR])
    values = {"project": "p", "job": job, "assignment": assignment["id"]}
    browser = sqlite_site.app.test_client()
    checked = 0
    for method, pattern, rule in routes(sqlite_site.app):
        if rule not in access.ROLES:
            continue
        path = re.sub(r"<(?:\w+:)?(\w+)>", lambda match: str(values.get(match[1], 1)), pattern)

        def status(api, method=method, path=path):
            headers = {"Authorization": api.http.headers["Authorization"]} if api else {}
            return browser.open(path, method=method, headers=headers).status_code

        assert status(None) in (401, 302, 303), pattern
        assert status(outsider) == 404, pattern
        for role, api in people.items():
            if role not in access.ROLES[rule]:
                assert status(api) in (403, 404), (pattern, role)
        checked += 1
    assert checked > 20


def test_an_annotator_reads_no_figures_labels_or_export(sqlite_site):
    project = sqlite_site.project()
    api = project.person("a")
    for rest in ("", "/progress", "/export", "/reviews", "/labels", "/history?item=t0", "/members"):
        assert api.http.get(project.path(rest)).status_code == 403
    assert api.http.post("/projects", json={"name": "mine"}).status_code == 403


def test_a_route_with_no_rule_is_closed(sqlite_site):
    sqlite_site.app.add_url_rule("/api/v1/forgotten", view_func=lambda: "secret")
    assert sqlite_site.admin().http.get("/forgotten").status_code == 403


@pytest.fixture
def invited(sqlite_site):
    project = sqlite_site.project(0)
    added = project.admin.post(project.path("/members"), name="new", role="engineer")
    return added["link"].rpartition("/")[2]


def test_an_invitation_works_once_and_sets_a_password(sqlite_site, invited):
    browser = sqlite_site.app.test_client()
    accept = {"token": invited, "password": PASSWORD}
    cookie = browser.post("/api/v1/invitation", json=accept).headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=Lax" in cookie
    assert browser.post("/api/v1/invitation", json=accept).status_code == 401
    for password, status in ((PASSWORD, 200), ("wrong", 401)):
        reply = browser.post("/api/v1/session", json={"name": "new", "password": password})
        assert reply.status_code == status


def test_a_cookie_writes_only_with_the_csrf_token_and_not_after_signing_out(sqlite_site, invited):
    browser = sqlite_site.app.test_client()
    browser.post("/api/v1/invitation", json={"token": invited, "password": PASSWORD})
    secret = browser.get_cookie(access.COOKIE).value
    header = {access.CSRF_HEADER: accounts.digest(f"csrf:{secret}")}
    assert browser.patch("/api/v1/projects/p", json={}).status_code == 403
    assert browser.patch("/api/v1/projects/p", json={}, headers=header).status_code == 200
    browser.delete("/api/v1/session", headers=header)
    browser.set_cookie(access.COOKIE, secret)
    assert browser.get("/api/v1/me").status_code == 401


def test_tokens_are_stored_hashed_and_serve_one_purpose(sqlite_site, invited):
    with sqlite_site.store.read() as session:
        assert not [each for each in session.scalars(select(Token.digest)) if "gl_" in each]
    assert sqlite_site.client(invited).http.get("/me").status_code == 401


def test_adding_an_existing_account_gives_no_way_into_it(sqlite_site):
    project = sqlite_site.project(0)
    engineer = project.person("e", "engineer")
    added = engineer.post(project.path("/members"), name="admin", role="viewer", token=True)
    assert (added["token"], added["link"]) == (None, None)


def test_a_removed_member_loses_access(sqlite_site):
    project = sqlite_site.project(0)
    api = project.person("a")
    project.admin.call("DELETE", project.path("/members/a"))
    assert api.http.get(project.path("/guide")).status_code == 404


def test_a_name_that_another_engineer_took_needs_confirming_and_a_reset_ends_its_tokens(
    sqlite_site,
):
    first, second = sqlite_site.project(0), sqlite_site.project(0, name="second")
    body = {"name": "taken", "role": "engineer"}
    token = first.person("e", "engineer").post(first.path("/members"), **body, token=True)["token"]
    with pytest.raises(Refusal, match="e made it"):
        second.admin.post(second.path("/members"), **body)
    second.admin.post(second.path("/members"), **body, existing=True)
    assert len(sqlite_site.client(token).get("/projects")["projects"]) == 2
    with sqlite_site.store.write() as session:
        accounts.reset(session, accounts.get(session, "taken"))
    assert sqlite_site.client(token).http.get("/projects").status_code == 401
