"""Time every page and read, and the writes, commands and client calls, on one project.

    python -m benchmarks.sweep SET [--items N] [--home FOLDER] [--only KIND]

SET is a folder with pool.jsonl and test.jsonl of texts with `labels`. The project has the pool's
texts, each with words of another after it, and no encoder. A tenth come labelled by 20 sources.
Rows are printed slowest first.
"""

import itertools
import json
import random
import re
import statistics
import tempfile
from pathlib import Path

import click

from benchmarks.live import settle, timed
from goldloop.web.app import create_app
from tests.support import live, texts

PROJECT, SOURCES, REPEATS = "/projects/p", 20, 3
KINDS = ("reads", "writes", "commands", "client")
# These change state, or need what this project does not have.
UNREAD = re.compile(r"static|<token>|<digest>|vendor|<comparison>|<int:comparison>")
COMMANDS = """--help; audit; boundaries p; classes show p; classes history p; classes export p;
    difficulty p; doctor; errors p; explore p; export p -o OUT; figures p curve; findings p; jobs p;
    project list; project members p; release list p; release export p first -o OUT; report p -o OUT;
    round p; similar p 0; splits p; statement p; status p; stream p; suggest-classes p; team p;
    user list; webhook p; model p -o OUT; pack p -o OUT; backup OUT"""


def read(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def fill(server, folder, source, count):
    rng, pool, api = random.Random(0), read(source / "pool.jsonl"), server.api()
    records = []
    for number in range(count):
        seed, tail = rng.choice(pool), rng.choice(pool)["text"].split()[-3:]
        records.append({"id": str(number), "text": " ".join([seed["text"], *tail])})
        if number % 10 == 0:
            records[-1] |= {"labels": seed["labels"], "annotator": f"s{rng.randrange(SOURCES)}"}
    names = sorted({name for each in pool for name in each["labels"]})
    api.post("/projects", name="p", task="multilabel", classes=names, encoders=[])
    api.call("PATCH", PROJECT, {"auto_rounds": False})
    test = texts.write(folder / "test.jsonl", read(source / "test.jsonl")[:1000], True)
    api.wait(api.upload("p", test, split="test", gold=True))
    api.wait(api.upload("p", texts.write(folder / "pool.jsonl", records, True)))
    api.post(f"{PROJECT}/members", name="ann", role="annotator")
    for _ in range(5):
        api.wait(api.post(f"{PROJECT}/rounds", size=40)["job"])
        for each in api.post(f"{PROJECT}/assignments", count=20)["assignments"]:
            api.put(f"/assignments/{each['id']}/answer", labels=rng.choice(pool)["labels"])
    for path, body in (("checks", {}), ("map", {}), ("releases", {"name": "first"})):
        api.wait(api.post(f"{PROJECT}/{path}", **body)["job"])
    settle(api, "p")


def reads(server, _):
    api = server.api()
    values = {"project": "p", "job": 1, "name": "admin", "table": "curve", "release": "first"}
    for rule in create_app(server.store).url_map.iter_rules():
        if "GET" in rule.methods and not UNREAD.search(rule.rule):
            path = re.sub(r"<(?:\w+:)?(\w+)>", lambda it: str(values.get(it[1], 1)), rule.rule)
            path += "?item=0" * path.endswith(("/similar", "labels/history", "/p/history"))
            yield f"GET {path}", lambda at=server.url + path: api.http.get(at).status_code


def writes(server, _):
    api, numbers = server.api(), itertools.count()
    label = api.get(f"{PROJECT}/guide")["classes"][0]["name"]
    word = max(api.get(f"{PROJECT}/history", item="10")["item"]["text"].split(), key=len)

    def post(path, **body):
        reply = api.post(PROJECT + path, **body)
        return api.wait(reply["job"]) if reply.get("job") else reply

    yield "round, to its end", lambda: post("/rounds", size=20)
    yield "judge, to its end", lambda: post("/team/judge")
    yield "grid", lambda: post("/grid")
    yield "review", lambda: post("/reviews", reviews=[{"item": "10", "labels": [label]}])
    yield "tag an item", lambda: post("/actions", action="tag", value="x", items=["0"])
    yield "preview a rule", lambda: post("/rules/preview", label=label, keywords=["thanks"])
    yield "preview hard cases", lambda: post("/hard-cases/preview", item="10", phrase=word)
    yield "add a member", lambda: post("/members", name=f"m{next(numbers)}", role="viewer")
    yield "change a setting", lambda: api.call("PATCH", PROJECT, {"batch": 20 + next(numbers)})
    yield "compare with a release", lambda: post("/comparisons", old="first")


def commands(server, folder):
    numbers = itertools.count()

    def run(words):
        out = folder / f"{next(numbers)}.jsonl"
        arguments = (out if word == "OUT" else word for word in words)
        return live.command(server.env, *arguments, check=False).returncode

    for words in map(str.split, COMMANDS.split(";")):
        yield f"goldloop {' '.join(words)}", lambda words=words: run(words)


def client(server, _):
    api = server.api()
    project = api.project("p")
    for name in ("guide", "settings", "jobs", "progress", "export"):
        yield f"Project.{name}", getattr(project, name)
    yield "Client.projects", api.projects
    yield "Project.take and answer", lambda: project.answer(project.take()[0], [])
    yield "Project.predict, one text", lambda: project.predict("thanks a lot")
    yield "Project.predict, 1,000 texts", lambda: project.predict(list(map(str, range(1000))))


def measure(name, call):
    """The first time, and the median of the others. What takes seconds is done once more."""
    outcomes = []
    first = timed(lambda: outcomes.append(call()))
    later = statistics.median(timed(call) for _ in range(1 if first > 1 else REPEATS))
    refused = isinstance(outcomes[0], int) and outcomes[0] not in (0, 200)
    return later, first, f"{name} (ends with {outcomes[0]})" if refused else name


@click.command(help=__doc__)
@click.argument("source", metavar="SET", type=click.Path(exists=True, path_type=Path))
@click.option("--items", "count", default=300_000)
@click.option("--home", type=Path, help="Keep the project here, and use it if it is there.")
@click.option("--only", type=click.Choice(KINDS), multiple=True, default=KINDS)
def main(source, count, home, only):
    with (
        tempfile.TemporaryDirectory() as folder,
        live.serving(home or Path(folder, "home")) as server,
    ):
        if not server.api().get("/projects")["projects"]:
            fill(server, Path(folder), source, count)
        for kind, calls in zip(KINDS, (reads, writes, commands, client), strict=True):
            if kind in only:
                rows = sorted(itertools.starmap(measure, calls(server, Path(folder))), reverse=True)
                median = statistics.median(later for later, _, _ in rows)
                print(f"\n{len(rows)} {kind}, median {1000 * median:.0f} ms\n")
                print("| call | ms | the first time |\n| --- | --- | --- |")
                for later, first, name in rows:
                    print(f"| {name} | {1000 * later:.0f} | {1000 * first:.0f} |", flush=True)


if __name__ == "__main__":
    main()
