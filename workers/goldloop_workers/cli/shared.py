"""Options of the commands that work on files."""

import click

from goldloop.cli.shared import options
from goldloop.errors import Refusal

COUNT = click.IntRange(min=1)

encoder_options = options(
    click.option(
        "--encoder",
        "encoders",
        multiple=True,
        metavar="NAME",
        help="A Hugging Face model or a folder, instead of the default encoders. Repeatable.",
    ),
    click.option(
        "--no-encoder", is_flag=True, help="Use only lexical features and own embeddings."
    ),
)


def chosen_encoders(encoders: tuple[str, ...], no_encoder: bool) -> tuple[str, ...] | None:
    """None stands for the defaults."""
    if encoders and no_encoder:
        raise Refusal("--encoder and --no-encoder contradict each other. Give one of them.")
    return () if no_encoder else encoders or None
