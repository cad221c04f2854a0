import pytest


def test_health_and_the_api_description_need_no_token(sqlite_site):
    browser = sqlite_site.app.test_client()
    health = browser.get("/health")
    assert health.json == {"status": "ok"}
    assert "default-src 'self'" in health.headers["Content-Security-Policy"]
    paths = browser.get("/api/v1/openapi.json").json["paths"]
    assert "202" in paths["/api/v1/projects/{project}/rounds"]["post"]["responses"]


@pytest.mark.parametrize(
    ("method", "path", "content", "status", "cause"),
    [
        ("POST", "/projects", b"{not json", 422, "not valid JSON"),
        ("POST", "/projects", b"[]", 422, "JSON object"),
        ("POST", "/projects", b'{"name": "\\ud800"}', 422, "name"),
        ("POST", "/projects", b" " * 6_000_000, 413, "over the limit of 5,000,000 bytes"),
        ("POST", "/projects", b"[" * 100_000, 422, "not valid JSON"),
        ("POST", "/projects/p/items", b"", 422, "file: Field required"),
        ("POST", "/projects/p/rounds", b'{"size": 10001}', 422, "less than or equal to 10000"),
        ("POST", "/projects/p/rounds", b"", 409, "no items yet"),
        ("GET", "/projects/p/export?format=pdf", b"", 422, "'jsonl', 'csv'"),
        ("GET", "/projects/%00/progress", b"", 404, "no project"),
        ("GET", f"/jobs/{10**30}", b"", 404, "no job"),
        ("PUT", "/projects/p/items/x/gold", b'{"label": "sport"}', 404, "no item with id 'x'"),
        ("DELETE", "/projects", b"", 405, "not allowed"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_gets_its_cause(site, method, path, content, status, cause):
    api = site.project(0).admin
    headers = {"Content-Type": "application/json"}
    reply = api.http.request(method, path, content=content, headers=headers)
    assert reply.status_code == status
    assert cause in reply.json()["error"]


def test_an_upload_with_no_file_or_misplaced_options_is_refused(sqlite_site):
    http, file = sqlite_site.project(0).admin.http, {"file": ("a.csv", b"text\nhello\n")}
    assert "file=@PATH" in http.post("/projects/p/items", data={"file": "a.csv"}).json()["error"]
    assert "form fields" in http.post("/projects/p/items?split=test", files=file).json()["error"]
