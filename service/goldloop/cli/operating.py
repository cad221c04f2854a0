"""Commands for whoever runs the server: backup, restore and doctor."""

from pathlib import Path

import click

from goldloop.cli.shared import FILE, json_option, open_store, require_local, show, table


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@json_option
def backup(file: Path, as_json: bool) -> None:
    """Write everything on this server to one file, even while it runs."""
    store = open_store()

    from goldloop.operating import backups
    from goldloop.people import audit

    if not file.parent.is_dir():
        raise click.UsageError(f"There is no folder {click.format_filename(file.parent)}.")
    rows = backups.write(store, file)
    audit.note(store, "back_up", rows=rows)
    show({"rows": rows}, as_json, f"Wrote {rows:,} rows and their files. It holds credentials.")


@click.command()
@click.argument("file", type=FILE)
@json_option
def restore(file: Path, as_json: bool) -> None:
    """Put a backup on a server that has nothing yet."""
    store = open_store()

    from goldloop.operating import backups
    from goldloop.operating.doctor import files_fault
    from goldloop.people import audit

    rows = backups.restore(store, file)
    audit.note(store, "restore", rows=rows)
    with store.read() as session:
        if fault := files_fault(store, session):
            click.echo(f"Warning: a backup from before an upgrade has no files. {fault}", err=True)
    show({"rows": rows}, as_json, f"Restored {rows:,} rows{'' if fault else ' and their files'}.")


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Name what is wrong with this set-up. It exits with 1 if anything is."""
    require_local()

    from goldloop.operating.doctor import examine
    from goldloop.settings import Settings

    checks = list(examine(Settings.from_environment()))
    rows = [(each.subject, each.fault or "ok") for each in checks]
    show({"checks": [each._asdict() for each in checks]}, as_json, table(["part", "state"], rows))
    if any(each.fault for each in checks):
        raise SystemExit(1)
