import pytest
from sqlalchemy import update

from goldloop.store.tables import SignIn
from tests.conftest import open_site

pytestmark = pytest.mark.no_exploring

PASSWORD = "correct horse battery"


def sign_in(site, name, password):
    return site.app.test_client().post("/api/v1/session", json={"name": name, "password": password})


def test_guessing_a_password_is_held_up_for_that_name_alone(site):
    project = site.project(0)
    for name in "ab":
        project.person(name).put("/me/password", password=PASSWORD)
    assert [sign_in(site, "a", "wrong").status_code for _ in range(11)] == [401] * 10 + [429]
    assert "Try again in 15 min" in sign_in(site, "a", PASSWORD).json["error"]
    assert sign_in(site, "b", PASSWORD).status_code == 200
    with site.store.write() as session:
        session.execute(update(SignIn).values(created_at=0))
    assert sign_in(site, "a", PASSWORD).status_code == 200


def test_a_person_lists_and_revokes_only_their_own_tokens(sqlite_site):
    project = sqlite_site.project(0)
    api, other = project.person("a"), project.person("b")
    secret = api.post("/me/tokens")["token"]
    newest, _ = api.get("/me/tokens")["tokens"]
    assert other.http.delete(f"/me/tokens/{newest['id']}").status_code == 404
    assert sqlite_site.client(secret).get("/me")["name"] == "a"
    api.call("DELETE", f"/me/tokens/{newest['id']}")
    assert sqlite_site.client(secret).http.get("/me").status_code == 401
    assert len(api.get("/me/tokens")["tokens"]) == 1


def test_a_new_password_signs_other_browsers_out(sqlite_site):
    api = sqlite_site.project(0).person("a")
    api.put("/me/password", password=PASSWORD)
    (browser := sqlite_site.app.test_client()).post(
        "/api/v1/session", json={"name": "a", "password": PASSWORD}
    )
    assert browser.get("/account").status_code == 200
    api.put("/me/password", password=PASSWORD[::-1])
    assert browser.get("/api/v1/me").status_code == 401


@pytest.fixture
def proxied(tmp_path):
    named = {"public_url": "https://labels.test", "hosts": ("web",)}
    yield from open_site(tmp_path, f"sqlite:///{tmp_path}/goldloop.db", **named)


def test_the_service_answers_only_to_its_own_names(proxied):
    def status(host, path="/signin"):
        return proxied.app.test_client().get(path, headers={"Host": host}).status_code

    for host in ("localhost:8000", "127.0.0.1", "[::1]:80", "LABELS.test", "web:8000"):
        assert status(host) == 200, host
    for host in ("other.test", "labels.test.other.test", "127.0.0.1.other.test"):
        assert status(host) == status(host, "/api/v1/me") == 421, host
    assert status("other.test", "/health") == 200
