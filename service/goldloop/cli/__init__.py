"""The `goldloop` command. Subcommands load on use, so that help and light commands start fast."""

import os
from importlib.metadata import entry_points
from typing import Any

import click

from goldloop.errors import Refusal

COMMANDS = entry_points(group="goldloop.commands")


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS.names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return COMMANDS[cmd_name].load() if cmd_name in COMMANDS.names else None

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
    """Label the fewest items that get you the model you need."""
    if local:
        # The workers that a command starts must not see it either.
        os.environ.pop("GOLDLOOP_URL", None)
