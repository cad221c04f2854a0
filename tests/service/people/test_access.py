import re

import pytest
from sqlalchemy import select, update

from goldloop.errors import Refusal
from goldloop.people import access, accounts
from goldloop.people.access import Rule
from goldloop.store.states import Role
from goldloop.store.tables import Job, Token
from tests.conftest import open_site
from tests.support import texts
from tests.support.seeding import busy_project

PASSWORD = "correct horse battery"


def routes(app):
    for rule in app.url_map.iter_rules():
        if not rule.endpoint.endswith("static"):
            for method in rule.methods - {"HEAD", "OPTIONS"}:
                yield method, rule.rule, app.view_functions[rule.endpoint].rule


def address(pattern, values):
    return re.sub(r"<(?:\w+:)?(\w+)>", lambda match: str(values.get(match[1], 1)), pattern)


def send(site, api, method, path):
    headers = {"Authorization": api.http.headers["Authorization"]} if api else {}
    return site.app.test_client().open(path, method=method, headers=headers, buffered=True)


def test_a_route_that_annotators_can_reach_is_added_here_on_purpose(sqlite_site):
    theirs = (Rule.MEMBER, Rule.LABEL)
    paths = {path for _, path, rule in routes(sqlite_site.app) if rule in theirs}
    assert {re.sub(r".*?<(project|int:assignment)>/?", "", path) for path in paths} == {
        *("", "label", "guide", "assignments", "answer", "skip", "flag", "recent"),
        *("grid", "grid/undo", "images/<digest>", "practice", "corrections"),
        *("replies", "replies/<int:reply>/read"),
    }


def test_a_route_that_names_no_project_tells_an_outsider_of_none(sqlite_site):
    sqlite_site.project(3, name="hush").person("hush-ann")
    outsider = sqlite_site.project(0, name="other").person("outsider", "engineer")
    for method, pattern, rule in routes(sqlite_site.app):
        path = address(pattern, {})
        if rule != Rule.ANYONE:
            assert send(sqlite_site, None, method, path).status_code in (401, 302, 303), pattern
        if rule not in access.ROLES and method == "GET":
            assert b"hush" not in send(sqlite_site, outsider, method, path).data, pattern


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
    checked = 0
    for method, pattern, rule in routes(sqlite_site.app):
        if rule not in access.ROLES:
            continue
        path = address(pattern, values)

        def status(api, method=method, path=path):
            return send(sqlite_site, api, method, path).status_code

        assert status(outsider) == 404, pattern
        for role, api in people.items():
            if role not in access.ROLES[rule]:
                assert status(api) in (403, 404), (pattern, role)
            elif "<int:assignment>" in pattern and role != Role.ANNOTATOR:
                assert status(api) == 404, (pattern, role)
            else:
                assert b"Your role" not in send(sqlite_site, api, method, path).data, pattern
        checked += 1
    assert checked > 20


def test_an_annotator_reads_no_figures_labels_or_export(sqlite_site):
    project = sqlite_site.project()
    api = project.person("a")
    for rest in ("", "/progress", "/export", "/reviews", "/labels", "/history?item=t0", "/members"):
        assert api.http.get(project.path(rest)).status_code == 403
    assert api.http.post("/projects", json={"name": "mine"}).status_code == 403


@pytest.mark.parametrize("task", list(texts.MAKERS))
def test_nothing_that_an_annotator_reads_depends_on_others_answers_or_on_a_check_s_truth(
    sqlite_site, task
):
    project, real = busy_project(sqlite_site, task)
    project.add(texts.MAKERS[task](4, 5, "g"), labels=True, gold=True)
    project.change(check_share=0.5)
    me, other = project.person("me"), project.person("other")
    taken = project.take(me, 12)
    [check, *_] = checks = [each for each in taken if each["item"]["id"].startswith("g")]
    for each in taken:
        project.answer(me, each)
    [theirs] = project.take(other)
    project.answer(other, theirs)

    def seen():
        found = {}
        for method, pattern, _ in routes(sqlite_site.app):
            if method == "GET" and "/tokens" not in pattern and pattern != "/account":
                path = f"{address(pattern, real)}?item={check['item']['id']}"
                found[pattern] = send(sqlite_site, me, method, path).data
        asked = {"item": check["item"]["id"], project.field: real[project.field]}
        found["practice"] = me.http.put(project.path("/practice"), json=asked).text
        found["answer"] = me.http.put(f"/assignments/{theirs['id']}/answer", json={}).text
        return found

    before = seen()
    project.answer(other, theirs, texts.wrong(project.truth[theirs["item"]["id"]]))
    for item in (each["item"]["id"] for each in checks):
        project.gold(item, **{project.field: texts.wrong(project.truth[item])})
    assert seen() == before


def test_an_annotator_gets_no_guess_at_a_test_item_and_no_failed_round_s_cause(sqlite_site):
    project = sqlite_site.project(0, task="multilabel")
    project.add(texts.with_labels(30), labels=True)
    project.add(texts.with_labels(30, 1, "u"))
    project.add(texts.with_labels(10, 2, "x"), split="test")
    job, me = project.round(20), project.person("me")
    page = me.post(project.path("/grid"), count=100)["assignments"]
    assert page
    assert not [each for each in page if each["item"]["id"].startswith("x")]
    taken = project.take(me, 100)
    guessed = {each["item"]["id"][0] for each in taken if each["suggestions"]}
    assert (guessed, {each["item"]["id"][0] for each in taken}) == ({"u"}, {"u", "x"})

    project.add(texts.with_labels(5, 3, "v"))
    with sqlite_site.store.write() as session:
        session.execute(update(Job).where(Job.id == job["id"]).values(state="failed", error="x3"))
    message = project.ask(me)["message"]
    assert "round failed" in message
    assert "x3" not in message


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_behind_a_tls_proxy_cookies_are_secure_and_links_ignore_forwarded_names(tmp_path, scheme):
    public = f"{scheme}://labels.example.com"
    for site in open_site(tmp_path, f"sqlite:///{tmp_path}/goldloop.db", public_url=public):
        project, forwarded = site.project(0), {"X-Forwarded-Host": "elsewhere.example.com"}
        member = {"name": "new", "role": "viewer"}
        added = project.admin.http.post(project.path("/members"), json=member, headers=forwarded)
        start, _, token = added.json()["link"].rpartition("/invitation/")
        assert start == public
        accept = {"token": token, "password": PASSWORD}
        proxied = {"X-Forwarded-For": "claimed, 192.0.2.7"}
        reply = site.app.test_client().post("/api/v1/invitation", json=accept, headers=proxied)
        assert ("Secure" in reply.headers["Set-Cookie"]) == (scheme == "https")
        [event] = project.admin.get("/audit", person="new")["events"]
        assert event["address"] == "192.0.2.7 via " * (scheme == "https") + "127.0.0.1"


def test_no_password_is_hashed_for_a_stranger(sqlite_site, monkeypatch):
    monkeypatch.setattr(accounts, "hash_password", pytest.fail)
    accept = {"token": "gl_guessed", "password": PASSWORD}
    assert sqlite_site.app.test_client().post("/api/v1/invitation", json=accept).status_code == 401


def test_a_route_with_no_rule_is_closed_and_fails_these_tests(sqlite_site):
    sqlite_site.app.add_url_rule("/api/v1/forgotten", view_func=lambda: "secret")
    with pytest.raises(AttributeError, match="rule"):
        list(routes(sqlite_site.app))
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
