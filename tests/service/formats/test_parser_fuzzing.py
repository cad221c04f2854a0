"""Valid input, damaged: each parser gives a result or a Refusal, and nothing else."""

import gzip
import io
import json

import pytest
from PIL import Image

from goldloop.crowd import matching
from goldloop.errors import Refusal
from goldloop.formats.reading import read_rows
from goldloop.formats.rows import ReadOptions
from goldloop.formats.votes import read_votes
from goldloop.formats.writing.to_csv import write_table
from goldloop.operating import backups
from goldloop.scheme import taxonomy_yaml
from goldloop.scheme.classes import Scheme
from goldloop_workers import load_model
from tests.conftest import open_site
from tests.service.formats.test_tools import STUDIO, asked, flat, lines, said, task
from tests.service.outputs.test_archives import pack, unpack
from tests.support import texts
from tests.support.exports import fetch, formats_of
from tests.support.fuzzing import EFFORT, TEXTS, Trials, damaged, mangled, seeded, zipped
from tests.support.models import exported, taught

SPAN = {"start": 0, "end": 2, "label": "PER"}
MARKED = {"from_name": "ner", "type": "labels", "value": {"start": 0, "end": 2, "labels": ["PER"]}}
FLAT = [flat(1, 1, mood={"choices": ["a", "b"]}), flat(2, 1, mood="a"), flat(1, 2, mood="a")]
TABLE = 'id,text,label,split\r\n1,"Café, ""x""\nmore",a,train\r\n2,雨です,b|c,test\r\n'
YAML = """version: 3
none_class: other
classes:
- other
- name: "a: b"
  definition: >
    Long text
  examples: [one, 'two']
  slots: [x]
  threshold: 0.5
  subclasses:
  - {name: c, was: ""}
"""
FILES = {
    "a.csv": TABLE,
    "b.csv": TABLE.encode("utf-16"),
    "a.csv.gz": gzip.compress(TABLE.encode(), mtime=0),
    "a.tsv": "Title\n\ntext\ta\tb\nHi there\t1\t0\nHo hum\t0\t1\n",
    "lists.csv": """text,labels,embedding\nHi,"['a' 'b']","[1, 2.5]"\nHo,[],"[0, 1]"\n""",
    "table.csv": "age;city;when;label\n3,5;Oslo;2020-01-02;a\n4;Rome;2021-03-04;b\n",
    "votes.csv": "item,annotator,label\n1,ann,a\n1,bo,b\n2,ann,a\n",
    "votes.jsonl": lines(*({"item": 1, "worker": who, "spans": [SPAN]} for who in "ab")),
    "a.txt": "__label__a One line\n__label__b Another\n",
    "a.conll": "-DOCSTART- O\n\n# id = 1\nAna B-PER\nLee I-PER\nran O\n\nOslo S-LOC\n",
    "columns.json": json.dumps({"text": {"0": "Hi", "1": "Ho"}, "label": {"0": "a", "1": "b"}}),
    "split.json": json.dumps({"columns": ["text", "label"], "data": [["Hi", "a"], ["Ho", "b"]]}),
    "tokens.jsonl": lines(*[{"tokens": ["Ana", "ran"], "ner_tags": ["B-PER", "O"]}] * 2),
    "own.jsonl": lines(
        {"id": 1, "text": "Al ran", "spans": [SPAN], "predicate": [3, 6], "embedding": [1, 2]}
    ),
    "studio.json": STUDIO,
    "spans.json": json.dumps([task(1, {"result": [MARKED]}), task(2, said(1))]),
    "flat.json": json.dumps(FLAT),
    "flat.csv": b"".join(write_table(list(FLAT[0]), (list(row.values()) for row in FLAT))),
    "prodigy.jsonl": lines(asked("Hi", "accept", label="a"), asked("Hoo", "reject", label="a")),
    "choice.jsonl": lines(asked("Hi", "accept", options=[{"id": "a"}, {"id": "b"}], accept=["a"])),
    "ner.jsonl": lines(asked("Al ran", "accept", spans=[SPAN], meta={"id": 1})),
    "doccano.zip": zipped(
        {
            f"{who}.jsonl": lines({"id": 1, "text": "Al", "label": [[0, 2, "P"]], "Comments": []})
            for who in "ab"
        }
    ),
    "documents.zip": zipped({"train/a/1.txt": "One", "train/b/2.txt": "Two"}),
}
OPTIONS = [
    *[ReadOptions()] * 5,
    *(ReadOptions(task=each, slotted=True) for each in texts.MAKERS),
    *(ReadOptions(modality="table"), ReadOptions(cut=True), ReadOptions(text_column="1")),
]


def picture(kind, mode="RGB"):
    Image.new(mode, (9, 7), 3).save(out := io.BytesIO(), kind)
    return out.getvalue()


def read_damaged(files, folder, count):
    trials, path = Trials(), folder / "upload"
    for name, content in files.items():
        rng = seeded(name)
        for _ in range(count * EFFORT):
            data = damaged(content.encode() if isinstance(content, str) else content, rng)
            path.write_bytes(data)
            options = rng.choice(OPTIONS)
            with trials.one((name, options.task, data)):
                if name.startswith("votes") or rng.random() < 0.1:
                    read_votes(path, options, name=name)
                else:
                    list(read_rows(path, options, name=name))
    trials.check()


def test_files_of_other_tools(tmp_path):
    read_damaged(FILES, tmp_path, 15)


def test_images(tmp_path):
    kinds = {"png": "P", "jpeg": "CMYK", "tiff": "F", "gif": "P", "webp": "RGBA", "bmp": "1"}
    images = {f"cat/a.{kind}": picture(kind, mode) for kind, mode in kinds.items()}
    listed = images | {"metadata.csv": "file_name,label\ncat/a.png,x\ncat/a.gif,y\n"}
    read_damaged({"folders.zip": zipped(images), "listed.zip": zipped(listed)}, tmp_path, 40)


@pytest.mark.parametrize("kind", list(texts.MAKERS))
def test_our_own_exports(sqlite_site, tmp_path, kind):
    project = sqlite_site.project(0, task=kind)
    project.add(texts.MAKERS[kind](4), labels=True)
    # Each reading of a workbook starts a process, so one task's is enough.
    names = [it for it in formats_of(kind) if it != "xlsx" or kind == "single"]
    files = {f"{kind}.{name}": fetch(project, name, answers=True) for name in names}
    read_damaged(files, tmp_path, 6)


def test_classes_as_yaml():
    trials, rng = Trials(), seeded()
    for _ in range(300 * EFFORT):
        text = mangled(YAML.encode(), rng).decode(errors="replace")
        with trials.one(text):
            taxonomy_yaml.read(text, Scheme("single", []))
    trials.check()


def test_patterns_and_searches(sqlite_site):
    project, trials, rng = sqlite_site.project(9), Trials(), seeded()
    for number in range(200 * EFFORT):
        valid = rng.choice([rb"\b(ra|sn)[io]\w{1,3}\C?|\p{Han}+$", b'"rain snow" wind'])
        text = mangled(valid, rng).decode(errors="replace")
        with trials.one(text):
            matching.matcher([], text or "a", ignore_case=True)("Rain é 雨 😀 snow")
        if not number % 5:
            with trials.one(text):
                project.get("/items", **{rng.choice(["q", "q", "tag", "class", "like"]): text})
    trials.check()


def test_encodings_that_are_not_for_text(tmp_path):
    (path := tmp_path / "a.csv").write_text(TABLE, encoding="utf-8")
    trials = Trials()
    for name in ("utf-8", "idna", "punycode", "unicode_escape", "hex", "undefined", *TEXTS):
        with trials.one(name):
            list(read_rows(path, ReadOptions(encoding=name)))
    trials.check()


def test_archives_and_backups(sqlite_site, tmp_path_factory, caplog):
    project, _ = taught(sqlite_site)
    archive, trials, rng = pack(project), Trials(), seeded()
    backups.write(sqlite_site.store, path := sqlite_site.folder / "backup")
    backup = path.read_bytes()
    for number in range(3 * EFFORT):
        with trials.one("an archive"):
            data = damaged(archive, rng) if number else archive
            if error := unpack(sqlite_site, data, name=f"copy {number}")["error"]:
                raise next((it.exc_info[1] for it in caplog.records), Refusal(error))
        caplog.clear()
        path.write_bytes(damaged(backup, rng))
        folder = tmp_path_factory.mktemp("empty")
        for empty in open_site(folder, f"sqlite:///{folder}/goldloop.db"):
            with trials.one("a backup"):
                backups.restore(empty.store, path)
    trials.check()


def test_a_model_s_folder(sqlite_site):
    folder, trials, rng = exported(taught(sqlite_site)[0]), Trials(), seeded()
    files = [*sorted(folder.glob("*.json")), folder / "weights.safetensors"]
    for _ in range(30 * EFFORT):
        whole = (path := rng.choice(files)).read_bytes()
        path.write_bytes(damaged(whole, rng))
        with trials.one(path.name):
            load_model(folder).predictions(["rain and snow"])
        path.write_bytes(whole)
    trials.check()
