"""The OpenAPI description, from the routes' types.

flask-openapi's own would keep one schema for each name, though several modules have a `Preview`.
"""

import inspect
import re
from functools import cache
from importlib.metadata import version
from typing import Any, get_type_hints

from flask import Response
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from goldloop.addresses import API_PREFIX
from goldloop.api.shared import ROUTES, Problem
from goldloop.people.access import Rule

Json = dict[str, Any]
_BODIES = {"body": "application/json", "form": "multipart/form-data"}


def _mode(part: str) -> JsonSchemaMode:
    return "serialization" if part == "return" else "validation"


@cache
def description() -> Json:
    """Made when it is first asked for: its schemas would slow every start."""
    hints = {view: get_type_hints(view) for *_, view in ROUTES}
    models = [(it, _mode(part)) for each in hints.values() for part, it in each.items()]
    refs, found = models_json_schema(
        [(Problem, _mode("return")), *(each for each in models if each[0] is not Response)],
        ref_template="#/components/schemas/{model}",
    )
    schemas, paths = found["$defs"], dict[str, Json]()

    def reply(words: str, model: Any) -> Json:
        schema = refs.get((model, _mode("return")))
        content = {"application/json": {"schema": schema}} if schema else {"*/*": {}}
        return {"description": words, "content": content}

    for group, method, path, rule, status, view in ROUTES:
        summary, _, details = (inspect.getdoc(view) or "").partition("\n")
        operation: Json = {
            "tags": [group.capitalize()],
            "operationId": view.__name__,
            "summary": summary,
            "description": details.strip(),
            "security": [] if rule == Rule.ANYONE else [{"token": []}],
            "parameters": [],
            "responses": {
                str(status): reply("Done", hints[view]["return"]),
                "4XX": reply("Refused", Problem),
                "5XX": reply("Failed, or not ready", Problem),
            },
        }
        for part, model in hints[view].items():
            if part in _BODIES:
                content = {_BODIES[part]: {"schema": refs[model, _mode(part)]}}
                operation["requestBody"] = {"required": True, "content": content}
            elif part != "return":
                name = refs[model, _mode(part)]["$ref"].rpartition("/")[2]
                operation["parameters"] += _parameters(part, schemas[name])
        address = API_PREFIX + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", path)
        paths.setdefault(address, {})[method.lower()] = operation
    token = {"type": "http", "scheme": "bearer"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Goldloop", "version": version("goldloop")},
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"token": token}},
    }


def _parameters(place: str, model: Json) -> list[Json]:
    return [
        {
            "name": name,
            "in": place,
            "required": name in model.get("required", ()),
            "description": schema.get("description", ""),
            "schema": schema,
        }
        for name, schema in model["properties"].items()
    ]
