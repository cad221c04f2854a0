"""`goldloop pack` and `unpack`, which move a project between servers."""

from pathlib import Path

import click

from goldloop.addresses import project_path
from goldloop.cli.shared import FILE, connect, json_option, open_store, remote, report_job


@click.command()
@click.argument("project")
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path))
@json_option
def pack(project: str, output: Path, as_json: bool) -> None:
    """Write a whole project to one archive. It holds Test, which is recorded."""
    path = project_path(project, "/archive")
    with connect() as api, click.open_file(output, "wb", lazy=True) as target:
        job = api.follow(api.post(path)["job"])
        api.download(path, target)
    report_job(job, as_json)


@click.command()
@click.argument("archive", type=FILE)
@click.option("--name", help="The project's name here; its own if left out.")
@json_option
def unpack(archive: Path, name: str | None, as_json: bool) -> None:
    """Make a project from an archive that `pack` wrote."""
    if any(remote()):
        with connect() as api, archive.open("rb") as file:
            form = {"name": name} if name else {}
            job = api.call("POST", "/archives", data=form, files={"file": file})["job"]
            report_job(api.follow(job), as_json)
        return
    store = open_store()
    from goldloop.outputs import archives
    from goldloop.people import accounts, audit
    from goldloop.web import local

    with local.client(store, working=True) as api, archive.open("rb") as file:
        with store.write() as session:
            operator = accounts.operator(session)
        # Not through the API, so that its limit on uploads does not apply.
        started, name = archives.receive(store, operator, file, name or "")
        audit.note(store, "unpack_project", name, job=started.id)
        report_job(api.follow(api.get(f"/jobs/{started.id}")), as_json)
