"""Rows a second and peak memory of exports, on labelled copies of banking77.

    python -m benchmarks.exporting build DATA FOLDER [--database URL]
    python -m benchmarks.exporting measure FOLDER [--database URL] [--way W] [--format F]
    python -m benchmarks.exporting release FOLDER [--database URL]

Run `measure` on an otherwise idle machine with Linux. Times include starting the command.
"""

import http.client
import json
import os
import random
import re
import shutil
import subprocess
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import click

from benchmarks.explore import database_option, folder_argument, run
from benchmarks.live import row
from benchmarks.shared import data_argument, lines, opened
from goldloop.people import accounts
from tests.support import live

SIZES = (1_000, 1_000_000)


@click.group(help=__doc__)
def main():
    pass


@main.command()
@data_argument
@folder_argument
@database_option
def build(data, folder, database):
    real, rng = lines(data / "banking77/pool.jsonl"), random.Random(0)
    with opened(folder, database) as site:
        for size in SIZES:
            project = site.project(0, name=str(size), classes=sorted({it["label"] for it in real}))
            with (pool := folder / "pool.jsonl").open("w", encoding="utf-8") as file:
                for number, seed in enumerate(rng.choices(real, k=size)):
                    made = {"id": f"i{number}", "text": f"{seed['text']} {number}"}
                    file.write(f"{json.dumps(made | {'label': seed['label']})}\n")
            row(f"import {size:,}", run(site, project.admin.upload(str(size), pool)["id"]))


def by_command(env, name, format, target):
    """Returns the command's peak memory in kB."""
    arguments = [*live.COMMAND, "export", name, "--format", format, "-o", target]
    with subprocess.Popen(arguments, env=env) as command:
        _, status, usage = os.wait4(command.pid, 0)
    assert status == 0
    return usage.ru_maxrss


def by_http(server, token, name, format, target):
    with closing(http.client.HTTPConnection(urlsplit(server.url).netloc)) as connection:
        path = f"/api/v1/projects/{name}/export?format={format}"
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
        response = connection.getresponse()
        assert response.status == 200
        with target.open("wb") as file:
            shutil.copyfileobj(response, file)


@main.command()
@folder_argument
@database_option
@click.option("--way", "ways", multiple=True, default=["cli", "http", "client"])
@click.option("--format", "formats", multiple=True, default=["jsonl", "csv", "parquet"])
def measure(folder, database, ways, formats):
    with live.serving(folder, database_url=database) as server:
        api, token = server.api(), server.secret(accounts.TokenKind.API)
        status, target = Path(f"/proc/{server.process.pid}/status"), folder / "export.zip"

        def export(way, name, format):
            if way == "cli":
                return by_command(server.env, name, format, target)
            if way == "http":
                by_http(server, token, name, format, target)
            else:
                with target.open("wb") as file:
                    api.export(name, file, format)
            return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1])

        for format in formats:
            # The server loads each format's library once.
            export("http", str(SIZES[0]), format)
            for way, size in ((way, size) for way in ways for size in SIZES):
                started = time.perf_counter()
                peak = export(way, str(size), format)
                seconds = time.perf_counter() - started
                figures = f"{size / seconds:,.0f} rows/s, {seconds:.2f} s, {peak / 1e3:.0f} MB"
                row(f"{format}, {way}, {size:,} rows", figures)


@main.command()
@folder_argument
@database_option
def release(folder, database):
    with opened(folder, database) as site:
        api, path, name = site.admin(), f"/projects/{SIZES[-1]}", str(time.time())
        row("release", run(site, api.post(f"{path}/releases", name=name)["job"]["id"]))
        row("compare", run(site, api.post(f"{path}/comparisons", old=name)["job"]["id"]))


if __name__ == "__main__":
    main()
