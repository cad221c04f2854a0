"""The classes as a YAML file. Every value is read as the text that was typed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import yaml
from pydantic import ValidationError

from goldloop.errors import Refusal
from goldloop.scheme.classes import MAX_CLASSES, MAX_DEPTH, ClassInput, ClassView, Scheme
from goldloop.values import describe
from goldloop.words import class_key

TOP_KEYS = ("version", "none_class", "classes")
CLASS_KEYS = ("name", "was", "definition", "examples", "slots", "threshold", "subclasses")
# Each level of subclasses is a list and a mapping.
MAX_NESTING = 2 * MAX_DEPTH + 4
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
HEADER = """\
# To rename a class, change its name and add `was: OLD NAME`.
# Without `version`, this file replaces the classes whatever has changed since.
"""


@dataclass(frozen=True)
class Document:
    version: int | None
    none_class: str | None
    classes: list[ClassInput]


def in_tree_order(
    classes: Sequence[ClassView], parent: str | None = None, depth: int = 0
) -> Iterator[tuple[ClassView, int]]:
    """Each class after its parent, with its depth."""
    parents = {each.parent for each in classes}
    for each in classes:
        if each.parent == parent:
            yield each, depth
            if each.name in parents:
                yield from in_tree_order(classes, each.name, depth + 1)


def write(scheme: Scheme, version: int, none_class: str | None) -> str:
    top: list[dict[str, Any]] = []
    entries: dict[str, dict[str, Any]] = {}
    for each, _ in in_tree_order(scheme.classes):
        entry = {key: value for key in CLASS_KEYS if (value := getattr(each, key, None))}
        entries[each.name] = entry
        (entries[each.parent].setdefault("subclasses", []) if each.parent else top).append(entry)
    whole = {"version": version, **({"none_class": none_class} if none_class else {})}
    return HEADER + yaml.safe_dump(
        whole | {"classes": top}, allow_unicode=True, sort_keys=False, width=100
    )


def _fault(where: Any, cause: str) -> Refusal:
    return Refusal(f"Line {where.start_mark.line + 1}: {cause}")


def _compose(text: str) -> yaml.Node:
    """Nothing is constructed, so no tag has an effect and no name turns into a number."""
    try:
        depth = 0
        for event in yaml.parse(text, LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent):
                raise _fault(event, "aliases are not allowed. Write it out, or put it in quotes.")
            if getattr(event, "tag", None):
                raise _fault(event, "tags are not allowed. Put text that starts with ! in quotes.")
            if depth > MAX_NESTING:
                raise _fault(event, f"subclasses can be nested {MAX_DEPTH} deep, and no deeper.")
        root: yaml.Node | None = yaml.compose(text, LOADER)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        begun = (
            f" {error.context} on line {error.context_mark.line + 1}" if error.context_mark else ""
        )
        raise Refusal(f"Line {line}: this is not YAML: {error.problem}{begun}.") from error
    except yaml.reader.ReaderError as error:
        line = text[: text.find(chr(error.character))].count("\n") + 1
        raise Refusal(f"Line {line}: YAML cannot hold this control character.") from error
    if root is None:
        raise Refusal("Line 1: the file is empty. It needs a list under `classes`.")
    return root


def _mapping(node: yaml.Node, keys: Sequence[str]) -> dict[str, yaml.Node]:
    if not isinstance(node, yaml.MappingNode):
        raise _fault(node, f"expected keys such as {', '.join(keys)}.")
    found: dict[str, yaml.Node] = {}
    for key, value in node.value:
        if (name := _text(key)) not in keys:
            raise _fault(key, f"{name[:50]!r} is not one of {', '.join(keys)}.")
        if name in found:
            raise _fault(key, f"{name} is given twice.")
        found[name] = value
    return found


def _text(node: yaml.Node | None) -> str:
    if node is not None and not isinstance(node, yaml.ScalarNode):
        raise _fault(node, "expected text. If it has a colon or a bracket, put it in quotes.")
    return str(node.value) if node else ""


def _list(node: yaml.Node | None) -> list[yaml.Node]:
    if isinstance(node, yaml.SequenceNode):
        return list(node.value)
    if node is not None and node.value:
        raise _fault(node, "expected a list, with a dash before each entry.")
    return []


def _entries(
    listed: yaml.Node | None, parent: str | None, scheme: Scheme
) -> Iterator[tuple[yaml.Node, ClassInput]]:
    for node in _list(listed):
        parts = {"name": node} if isinstance(node, yaml.ScalarNode) else _mapping(node, CLASS_KEYS)
        was = _text(parts.get("was"))
        if was and class_key(was) not in scheme.ids:
            raise _fault(parts["was"], f"{was[:200]!r} is not one of this project's classes.")
        try:
            made = ClassInput(
                id=scheme.ids[class_key(was)] if was else None,
                parent=parent,
                **{key: _text(parts.get(key)) for key in ("name", "definition")},
                **{key: list(map(_text, _list(parts.get(key)))) for key in ("examples", "slots")},
                threshold=_text(parts.get("threshold")) or None,
            )
        except ValidationError as error:
            key = str(error.errors()[0]["loc"][0])
            raise _fault(parts.get(key, node), describe(error)) from error
        yield node, made
        yield from _entries(parts.get("subclasses"), made.name, scheme)


def read(text: str, scheme: Scheme) -> Document:
    """The file is the whole truth: what it leaves out of a class is emptied."""
    parts = _mapping(root := _compose(text), TOP_KEYS)
    if "classes" not in parts:
        raise _fault(root, "the file needs a list under `classes`.")
    found: dict[str, ClassInput] = {}
    for node, each in _entries(parts["classes"], None, scheme):
        if twin := found.get(class_key(each.name)):
            raise _fault(node, f"{twin.name!r} and {each.name!r} are the same class.")
        if len(found) == MAX_CLASSES:
            raise _fault(node, f"a project can have {MAX_CLASSES:,} classes.")
        found[class_key(each.name)] = each
    version, none = _text(parts.get("version")), _text(parts.get("none_class"))
    if version and not (version.isdecimal() and len(version) < 10):
        raise _fault(parts["version"], "the version is a whole number.")
    if none and class_key(none) not in found:
        renamed = (each for each in found.values() if each.id == scheme.ids.get(class_key(none), 0))
        if not (none := next((each.name for each in renamed), "")):
            raise _fault(parts["none_class"], "the None class is not among the classes.")
    classes = list(found.values())
    # Nesting alone must not move the keys that annotators know.
    if list(found) == [class_key(each.name) for each, _ in in_tree_order(scheme.classes)]:
        classes = [found[class_key(each.name)] for each in scheme.classes]
    return Document(int(version) if version else None, none or None, classes)
