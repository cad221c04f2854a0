"""The `goldloop` command. Subcommands load on use, so that help and light commands start fast."""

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
def main() -> None:
    """Label the fewest items that get you the model you need."""
