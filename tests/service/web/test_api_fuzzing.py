"""Schemathesis draws requests from our own description, and checks the replies against it.

They are sent with real ids, to get past the look-ups. Then each field is given awkward values:
some of them here, and all with FUZZ=80.
"""

import copy
import io
import json
import logging
import re
import socket
from functools import cache
from urllib.parse import quote, urlencode

import hypothesis
import pytest
import schemathesis
from huggingface_hub import constants
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks
from sqlalchemy import select

from goldloop import jobs
from goldloop.api.spec import description
from goldloop.store.tables import Job
from tests.support import texts
from tests.support.fuzzing import EFFORT, NUMBERS, OTHERS, TEXTS, places, seeded, spoilt
from tests.support.predicting import in_this_process
from tests.support.seeding import busy_project, file_of

# A webhook's address would be looked up and called. Signing in is slow on purpose.
LEFT_OUT = {"add_webhook"}
SLOW = {"open_session", "set_password", "download_report"}
AWKWARD = TEXTS + NUMBERS + OTHERS
# Of the pairs of a field and an awkward value.
SHARE = EFFORT / 80
CHECKS = [
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
PAGE_FIELDS = ("next", "label", "item", "all", "true", "predicted", "start", "end", "q", "after")
PAGE_FIELDS += ("count", "offset", "kind", "state", "tier", "split", "class", "tag", "like")
PAGE_FIELDS += ("finding", "min_score", "annotator", "source", "order")
SET_UPS = [
    ("single", "image", "postgresql"),
    ("multilabel", "table", "sqlite"),
    ("spans", "text", "postgresql"),
]
if EFFORT > 1:
    SET_UPS += [
        ("single", "table", "postgresql"),
        ("multilabel", "image", "sqlite"),
        ("single", "text", "sqlite"),
        ("multilabel", "text", "postgresql"),
    ]


@pytest.fixture(autouse=True)
def cut_off(monkeypatch):
    """Generated input must reach nothing. PostgreSQL's driver does not use Python's sockets."""
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(socket.socket, "connect", lambda _, to: pytest.fail(f"contacted {to}"))
    in_this_process(monkeypatch)


def _takes_away(case):
    return case.method == "DELETE" or case.path.endswith("/erasures")


@cache
def cases():
    """Those that take something away come last."""
    drawn = []
    for result in schemathesis.openapi.from_dict(copy.deepcopy(description())).get_all_operations():
        operation = result.ok()
        about = operation.definition.raw
        varies = "requestBody" in about or len(about["parameters"]) > 1

        @hypothesis.seed(EFFORT)
        @hypothesis.settings(
            max_examples=min(1 + EFFORT, 12) if varies and about["operationId"] not in SLOW else 1,
            database=None,
            deadline=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(operation.as_strategy())
        def draw(case):
            drawn.append(case)

        if about["operationId"] not in LEFT_OUT:
            draw()
    return sorted(drawn, key=lambda it: _takes_away(it) * (1000 - len(it.path)))


def examples(real, field):
    """Bodies that the rules accept, which chance seldom finds."""
    item, (first, second, third) = real["item"], texts.CLASSES
    answer, text = {field: real[field]}, {"id": "a", "text": "rain", "embedding": [1.0]}
    to = {"name": first, "parent": second, "examples": ["a"], "slots": ["b"], "threshold": 0.5}
    changes = {
        "add": {"classes": [{"name": "new", "definition": "a", "id": None}]},
        "edit": {"name": first, "to": to},
        "rename": {"name": third, "to": "other"},
        "merge": {"classes": [first, second], "into": first},
        "split": {"name": first, "into": ["a", "b"]},
        "narrow": {"name": first, "definition": "less"},
        "yaml": {"text": f"classes: [{first}, {second}, {third}, more]"},
    }
    asked = [{"text": "rain"}, {"items": [text | {"predicate": {"start": 0, "end": 2}}]}]
    gold = answer | {"accepted": [real[field]], "reply": "why"}
    return {
        "predict": asked,
        "send_to_stream": asked,
        "put_answer": [answer],
        "put_gold": [answer, gold],
        "post_reviews": [{"reviews": [gold | {"item": item, "stamp": None}]}],
        "post_action": [
            {"action": "set", "attribute": "weight", "value": "2", "items": [item]},
            {"action": "tag", "value": "a", "filter": {"min_score": 0, "finding": None}},
        ],
        "preview_class_change": [{kind: change} for kind, change in changes.items()],
        "change_classes": [{"add": changes["add"]}],
        "preview_hard_cases": [{"item": "t0", "phrase": real["phrase"], "region": [0, 0, 1, 1]}],
        "preview_rule": [{"label": first, "keywords": ["rain"]}, {"label": first, "pattern": "r"}],
        "fix_findings": [{"ids": [1]}],
        "dismiss_findings": [{"ids": [1]}],
        "confirm_grid": [{"confirmed": [real["assignment"]], "rejected": [1]}],
        "undo_grid": [{"assignments": [real["assignment"]]}],
    }


def variants(case, real, bodies, rng):
    """The request's path, query and body: as drawn, and then plain ones with one awkward value."""
    about, body = case.operation.definition.raw, case.body if isinstance(case.body, dict) else {}
    path = {name: real.get(name, it) for name, it in case.path_parameters.items()}
    yield json.loads(json.dumps([path, dict(case.query or {}), body], default=lambda _: ""))
    if bodies is None:
        return
    schema = {}
    for content in about.get("requestBody", {}).get("content", {}).values():
        schema = description()["components"]["schemas"][content["schema"]["$ref"].split("/")[-1]]
    asked = {it["name"]: it["required"] for it in about["parameters"] if it["in"] == "query"}
    query = {name: real.get(name) for name, required in asked.items() if required}
    needed = {name: real.get(name, body.get(name)) for name in schema.get("required", ())}
    for plain in bodies or [needed | ({"file": None} if "file" in needed else {})]:
        yield (parts := copy.deepcopy([path, query, plain]))
        spots = [(holder, key) for holder, key in places(parts) if holder is not parts]
        spots += [(parts[1], name) for name in asked if name not in query]
        spots += [(parts[2], name) for name in schema.get("properties", ()) if name not in plain]
        for holder, key in (each for each in spots if each[1] not in ("project", "file")):
            before = copy.copy(holder)
            for value in (it for it in AWKWARD if rng.random() < SHARE):
                holder[key] = value
                yield parts
            holder.clear()
            (holder.update if isinstance(holder, dict) else holder.extend)(before)


def raw(value):
    return str(value).encode(errors="surrogatepass")


def request_for(case, path, query, body, file):
    address = re.sub(r"{(\w+)}", lambda it: quote(raw(path.get(it[1])), safe=""), case.path)
    listed = ((k, v if isinstance(v, list) else [v]) for k, v in query.items() if v is not None)
    given = {"query_string": urlencode([(raw(k), raw(it)) for k, v in listed for it in v])}
    if case.media_type == "multipart/form-data":
        fields = {k: raw(v).decode(errors="replace") for k, v in body.items() if v is not None}
        given["data"] = fields | {"file": (io.BytesIO(file[1]), file[0])}
    elif case.media_type:
        given |= {"data": json.dumps(body), "content_type": case.media_type}
    return {"path": address, "method": case.method} | given


def fault_in(case, reply, caplog):
    if reply.status_code == 500:
        return failures(caplog) or "500"
    try:
        # An awkward path may lead elsewhere.
        if reply.status_code != 308:
            case.validate_response(reply, checks=CHECKS)
    except FailureGroup as group:
        return repr(group.exceptions)[:1200]
    return None


def run_some_jobs(site, rng):
    with site.store.write() as session:
        queued = session.scalars(select(Job.id).where(Job.state == "queued").order_by(Job.id)).all()
        for each in rng.sample(queued, max(0, len(queued) - 8)):
            jobs.cancel(session, each)
    site.run_jobs()


def failures(caplog):
    logged = (each for each in caplog.records if each.levelno >= logging.ERROR)
    found = [logging.Formatter().formatException(each.exc_info)[-1200:] for each in logged]
    caplog.clear()
    return "\n".join(found)


@pytest.mark.parametrize(("task", "modality", "database_url"), SET_UPS, indirect=["database_url"])
def test_no_request_fails_and_replies_are_as_described(site, task, modality, caplog):
    project, real = busy_project(site, task, modality)
    site.app.testing, rng, browser = False, seeded(task), site.app.test_client(use_cookies=False)
    headers = {"Authorization": project.admin.http.headers["Authorization"]}
    file = file_of(modality, texts.MAKERS[task](3, 2, "n"))
    faults, served = set(), set()

    def note(where, given, fault):
        """At once, so that a long run can be watched with -s."""
        if (key := f"{where}: {fault[-60:]}") not in faults:
            faults.add(key)
            print(where, ascii(given)[:400], fault, sep="\n", flush=True)

    pages = [it.rule for it in site.app.url_map.iter_rules() if not it.rule.startswith("/api/")]
    for page in pages * min(EFFORT, 10):
        for query in ({}, *({name: rng.choice(TEXTS)} for name in rng.sample(PAGE_FIELDS, 2))):
            values = spoilt(real, rng) if query else real
            path = re.sub(r"<(?:\w+:)?(\w+)>", lambda it: quote(raw(values.get(it[1]))), page)  # noqa: B023
            address = f"{path}?{urlencode({k: raw(v) for k, v in query.items()})}"
            with browser.get(address, headers=headers) as reply:
                if reply.status_code >= 500:
                    note(page, address, failures(caplog))

    bodies, swept = examples(real, project.field), set(SLOW)
    for case in cases():
        name = case.operation.definition.raw["operationId"]
        plain = None if name in swept else bodies.get(name, [])
        swept.add(name)
        for parts in variants(case, real, plain, rng):
            given = request_for(case, *parts, file)
            with browser.open(**given, headers=headers, buffered=True) as reply:
                if fault := fault_in(case, reply, caplog):
                    note(name, parts, fault)
                if reply.status_code < 300:
                    served.add(case.operation.label)
        if EFFORT > 1 and plain is None and case.method != "GET":
            run_some_jobs(site, rng)
            if failed := failures(caplog):
                note(name, "its jobs", failed)
    assert not faults
    every = {case.operation.label for case in cases()}
    print(len(served), "operations succeeded, but never", sorted(every - served))
    assert len(served) > 0.7 * len(every)
