"""The `goldloop` command. Subcommands load on use, so that help and light commands start fast."""

import atexit
import gc
import os
import re
import sys
from contextlib import suppress
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from goldloop.errors import Refusal

COMMANDS = entry_points(group="goldloop.commands")
# The order of the help. A command that is named in none, such as a plug-in's, comes last.
SECTIONS = {
    "Start here": "label status model predict export demo",
    "Projects and their data": "project import classes splits release round jobs finetune",
    "A team": "user team terms pilot statement",
    "Results": "errors report figures webhook stream",
    "Improve the data": "explore findings difficulty learnability similar suggest-classes "
    "boundaries generate",
    "Labels without people": "rule predictions certify withdraw",
    "On files, with no project": "check consensus simulate",
    "Run a server": "serve worker predictor doctor backup restore pack unpack audit erase",
}
OBJECTS_BETWEEN_COLLECTIONS = 50_000


def _outline(name: str) -> click.Command:
    """A command with only its docstring, read as text: importing them all takes too long."""
    point, found = COMMANDS[name], None
    # The signature's further lines are indented, or close its bracket.
    start = rf'^def {point.attr}\((?:.*(?<!:)\n(?=[ )]))*.*:\n +"""([^\\]*?)"""'
    with suppress(ImportError, OSError, ValueError):
        if (spec := find_spec(point.module)) and spec.origin:
            found = re.search(start, Path(spec.origin).read_text(encoding="utf-8"), re.MULTILINE)
        return click.Command(name, help=found[1]) if found else point.load()
    return click.Command(name, help="Cannot be loaded.")


class LazyGroup(click.Group):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Searching the imports for garbage, as they load and at the exit, slows every command."""
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        # Triton, which comes with torch, prints a page of leaks unless its objects are collected.
        atexit.register(lambda: gc.unfreeze() if "triton" in sys.modules else gc.freeze())
        return super().__call__(*arguments, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS.names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return COMMANDS[cmd_name].load() if cmd_name in COMMANDS.names else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = {title: names.split() for title, names in SECTIONS.items()}
        sections["Other"] = sorted(COMMANDS.names.difference(*sections.values()))
        width = max(map(len, COMMANDS.names))
        for title, names in sections.items():
            if present := [name for name in names if name in COMMANDS.names]:
                with formatter.section(title):
                    formatter.write_dl(
                        [(it.ljust(width), _outline(it).get_short_help_str(200)) for it in present]
                    )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Refusal as refusal:
            raise click.ClickException(str(refusal)) from refusal


@click.group(cls=LazyGroup, context_settings={"show_default": True, "max_content_width": 100})
@click.version_option(package_name="goldloop")
@click.option("--url", envvar="GOLDLOOP_URL", show_envvar=True, help="A server to work on.")
@click.option("--token", envvar="GOLDLOOP_TOKEN", show_envvar=True, help="Your API token there.")
@click.option("--local", is_flag=True, help="Work on this machine's data, whatever is set.")
def main(url: str | None, token: str | None, local: bool) -> None:
    """Label the fewest items that get you the model you need.

    \b
    To begin:  goldloop label messages.csv --classes billing,shipping,other
    For more:  goldloop COMMAND --help
    """
    if local:
        # The workers that a command starts must not see it either.
        os.environ.pop("GOLDLOOP_URL", None)
