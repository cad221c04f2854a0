"""The limits on requests, from both sides. `benchmarks/limits.py` tries those on files."""

import json

import pytest

from goldloop.api.shared import MAX_JSON_BYTES

pytestmark = pytest.mark.no_exploring


def names(count):
    return [f"w{n}" for n in range(count)]


def yaml_of(size):
    return {"yaml": {"text": "classes: [a, b]\n#".ljust(size, "x")}}


def rule_with(count):
    return {"label": "sport", "keywords": names(count)}


@pytest.mark.parametrize(
    ("method", "rest", "body", "most"),
    [
        ("POST", "/assignments", lambda n: {"count": n}, 10_000),
        ("POST", "/members", lambda n: {"name": "a" * n, "role": "viewer"}, 200),
        ("POST", "/releases", lambda n: {"name": "a", "note": "a" * n}, 2_000),
        ("POST", "/rules/preview", rule_with, 200),
        ("POST", "/classes/preview", yaml_of, 1_000_000),
        ("POST", "/actions", lambda n: {"action": "queue", "items": ["t0"] * n}, 10_000),
        ("PATCH", "", lambda n: {"guidelines": "a" * n}, 50_000),
        ("PATCH", "", lambda n: {"classes": names(n)}, 1_000),
        ("PATCH", "", lambda n: {"batch": n}, 10_000),
    ],
)
def test_a_request_works_at_its_limit_and_is_told_of_it_past_that(
    sqlite_site, method, rest, body, most
):
    project = sqlite_site.project(3)
    if rest == "/releases":
        project.gold("t0")
    past = project.admin.http.request(method, project.path(rest), json=body(most + 1))
    assert past.status_code == 422
    assert str(most) in past.text.replace(",", "")
    assert project.admin.call(method, project.path(rest), body(most))


def test_a_body_is_bounded_in_size_and_depth(sqlite_site):
    project, headers = sqlite_site.project(0), {"Content-Type": "application/json"}

    def status(content, rest="/assignments"):
        return project.admin.http.post(
            project.path(rest), content=content, headers=headers
        ).status_code

    assert status("{}".ljust(MAX_JSON_BYTES)) == 200
    assert status("{}".ljust(MAX_JSON_BYTES + 1)) == 413
    assert status("[" * MAX_JSON_BYTES) == 422
    for depth in (60, 900):
        deep = '{"a":' * depth + "1" + "}" * depth
        assert status(f'{{"record": {deep}}}', "/predict") == 422
    assert status(json.dumps({"reviews": [{"item": "a"}] * 501}), "/reviews") == 422
