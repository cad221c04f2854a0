"""Writing Label Studio's tasks, and the labelling config that shows them."""

from collections.abc import Iterator
from xml.etree import ElementTree

from goldloop.chunks import chunked
from goldloop.formats.exported import Export, to_json, written_fields
from goldloop.formats.rows import Answer, Record

_CONTROL = "label"
# By modality: the tag that shows an item, and the key of its data.
_OBJECTS = {"text": ("Text", "text"), "image": ("Image", "image"), "table": ("Table", "record")}
_META = ("tier", "slots", "confidence", "origin")
_MACHINES = ("predictions", "rule", "model")


def write_tasks(export: Export) -> Iterator[bytes]:
    tasks = (_task(number, record, export) for number, record in enumerate(export.records, 1))
    yield b"["
    for place, block in enumerate(chunked(tasks)):
        yield b"," * bool(place) + b"\n" + b",\n".join(map(to_json, block))
    yield b"\n]\n"


def _task(number: int, record: Record, export: Export) -> Record:
    meta = written_fields(record, export.always)
    label, said = meta.pop(export.answer), meta.pop("answers", [])
    accepted = meta.pop("accepted", [] if label is None else [label])
    own = ("id", _OBJECTS[export.kind.modality][1], "split", "predicate", "extra")
    data = {name: meta[name] for name in own if name in meta}
    if export.kind.modality == "table":
        # By these an import knows one of our exports, and takes `record` for the item.
        data |= {"tier": record["tier"], export.answer: None}

    def annotation(answer: Answer | None, gold: bool = False) -> Record:
        result = _result(answer, record, export)
        return {"result": result, "was_cancelled": answer is None, "ground_truth": gold}

    annotations = [
        annotation(each[export.answer]) | {"completed_by": {"email": each["annotator"]}}
        for each in said
    ]
    predictions = []
    if (record["tier"] or "").startswith("gold"):
        annotations += [annotation(each, gold=True) for each in accepted]
    elif record.get("origin") in _MACHINES:
        made = {"model_version": record["origin"], "score": record.get("confidence")}
        predictions.append({"result": _result(label, record, export)} | made)
    elif label is not None and all(each[export.answer] != label for each in said):
        # Nobody gave just this answer: it was put together from several.
        annotations.append(annotation(label))
    task = {
        "id": number,
        "data": data,
        "meta": {name: meta[name] for name in _META if name in meta},
    }
    return task | {"annotations": annotations, "predictions": predictions}


def _result(answer: Answer | None, record: Record, export: Export) -> list[Record]:
    names = {"from_name": _CONTROL, "to_name": _OBJECTS[export.kind.modality][1]}
    if not answer:
        return []
    if export.kind.task != "spans":
        choices = [answer] if isinstance(answer, str) else answer
        return [names | {"type": "choices", "value": {"choices": choices}}]
    values = (
        {"start": span["start"], "end": span["end"], "labels": [span["label"]]}
        | {"text": record["text"][span["start"] : span["end"]]}
        for span in answer
    )
    return [names | {"type": "labels", "value": value} for value in values]


def write_config(export: Export) -> Iterator[bytes]:
    (tag, key), task = _OBJECTS[export.kind.modality], export.kind.task
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, tag, name=key, value=f"${key}")
    entry = "Label" if task == "spans" else "Choice"
    control = ElementTree.SubElement(view, f"{entry}s", name=_CONTROL, toName=key)
    if task != "spans":
        control.set("choice", "multiple" if task == "multilabel" else "single")
    for each in export.about.classes:
        ElementTree.SubElement(control, entry, value=each.name)
    ElementTree.indent(view)
    yield ElementTree.tostring(view, "unicode").encode() + b"\n"
