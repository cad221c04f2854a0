import pytest
from click.testing import CliRunner

from goldloop.cli import main
from goldloop.errors import Refusal

pytestmark = pytest.mark.no_exploring

PASSWORD = "correct horse battery"


def accept(site, link, password=PASSWORD):
    browser, given = site.app.test_client(), {"token": link.rpartition("/")[2]}
    reply = browser.post("/api/v1/invitation", json=given | {"password": password})
    return browser if reply.status_code == 200 else None


def signs_in(site, name, password=PASSWORD):
    given = {"name": name, "password": password}
    return site.app.test_client().post("/api/v1/session", json=given).status_code == 200


def test_a_reset_ends_every_way_in_and_its_link_works_once(sqlite_site):
    project = sqlite_site.project(0)
    api = project.person("a")
    api.put("/me/password", password=PASSWORD)
    for _ in range(10):
        signs_in(sqlite_site, "a", "forgotten")
    link = project.admin.post("/accounts/a/reset")["link"]
    assert api.http.get("/me").status_code == 401
    assert not signs_in(sqlite_site, "a")
    assert accept(sqlite_site, link, "a brand new password")
    assert not accept(sqlite_site, link)
    assert signs_in(sqlite_site, "a", "a brand new password")


def test_a_disabled_account_has_no_way_in_until_it_is_enabled(site):
    project = site.project(0)
    link = project.admin.post(project.path("/members"), name="a", role="viewer")["link"]
    browser = accept(site, link)
    for disabled in (True, False):
        project.admin.call("PATCH", "/accounts/a", {"disabled": disabled})
        assert browser.get("/api/v1/me").status_code == (401 if disabled else 200)
        assert signs_in(site, "a") != disabled
        listed = project.admin.get("/accounts")["accounts"][0]
        assert (listed["disabled"], listed["roles"]) == (disabled, {"p": "viewer"})
    with pytest.raises(Refusal, match="your own account"):
        project.admin.call("PATCH", "/accounts/admin", {"disabled": True})


def test_an_engineer_gets_no_way_into_an_account_that_someone_else_holds(sqlite_site):
    project = sqlite_site.project(0)
    engineer, members = project.person("e", "engineer"), project.path("/members")
    unused = engineer.post(members, name="a", role="viewer", token=True)["token"]
    link = engineer.post(members, name="b", role="viewer")["link"]
    for name in ("a", "b"):
        engineer.call("DELETE", f"{members}/{name}")
        again = engineer.post(members, name=name, role="viewer", existing=True)
        assert (again["link"], again["token"]) == (None, None)
        assert engineer.http.post(f"/accounts/{name}/reset").status_code == 403
    assert not accept(sqlite_site, unused)

    home = {"GOLDLOOP_HOME": str(sqlite_site.folder)}
    given = ["user", "add", "b", "--role", "admin", "--existing"]
    assert accept(sqlite_site, CliRunner().invoke(main, given, env=home).stdout.split()[5])
    assert not accept(sqlite_site, link, "the engineer's choice")
