"""Whatever the docs name exists: pages, headings, files, commands, options, routes and settings."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path

import click
import pytest

from goldloop import api, cli  # noqa: F401
from goldloop.api.shared import ROUTES

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md")), ROOT / "deploy/README.md"]
SOURCES = ("benchmarks", "deploy", "scripts", "service", "tests", "ui", "workers")
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
OPTION = re.compile(r"(?<![\w-])--[a-z][\w-]*")
# Files of the user's own, in examples.
EXAMPLES = {"my_plugins.py"}


def text_of(page: Path) -> str:
    return page.read_text(encoding="utf-8")


def prose(page: Path) -> str:
    return FENCED.sub("", text_of(page))


def code() -> Iterator[tuple[str, str]]:
    """Each line of a shell example and each quoted phrase, with its page's name."""
    for page in PAGES:
        blocks = [it for kind, it in FENCED.findall(text_of(page)) if kind in ("", "sh")]
        lines = "".join(blocks).replace("\\\n", "").splitlines()
        for each in (*lines, *re.findall(r"`([^`]+)`", prose(page))):
            yield page.relative_to(ROOT).as_posix(), " ".join(each.split())


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def links(page: Path) -> Iterator[tuple[Path, str]]:
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / name).resolve() if name else page, anchor


@cache
def sources() -> list[Path]:
    found = (each for folder in SOURCES for each in (ROOT / folder).rglob("*"))
    return [each for each in found if "__pycache__" not in each.parts]


def subcommands(command: click.Command) -> dict[str, click.Command]:
    if not isinstance(command, click.Group):
        return {}
    context = click.Context(command)
    return {name: command.get_command(context, name) for name in command.list_commands(context)}


def options_of(command: click.Command) -> set[str]:
    return {"--help"}.union(*(each.opts + each.secondary_opts for each in command.params))


def options_within(command: click.Command) -> set[str]:
    return options_of(command).union(*map(options_within, subcommands(command).values()))


@cache
def programs() -> dict[str, click.Command]:
    """By the words that start them."""
    found = dict.fromkeys(("goldloop", "scripts/run"), cli.main)
    for path in ROOT.glob("benchmarks/*.py"):
        if "__main__" in text_of(path):
            found[f"python -m benchmarks.{path.stem}"] = import_module(
                f"benchmarks.{path.stem}"
            ).main
    return found


def unknown_words(command: click.Command, arguments: str) -> set[str]:
    known = options_of(command)
    for word in re.findall(r"(?<!\S)[a-z][\w-]*(?!\S)", arguments):
        if not (below := subcommands(command)):
            break
        if word not in below:
            return {word}
        command = below[word]
        known |= options_of(command)
    return set(OPTION.findall(arguments)) - known - options_within(command)


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        (page.name, target.name, anchor)
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_another_page_leads_to_every_page():
    linked = {target for page in PAGES for target, _ in links(page) if target != page}
    assert set(ROOT.glob("docs/**/*.*")) <= linked


def test_every_command_takes_the_options_that_it_is_shown_with():
    start = r"(?:^|\s)(goldloop|scripts/run|python -m benchmarks\.\w+)(?: ([^#|;&]*)|$)"
    shown = [(page, *found) for page, line in code() for found in re.findall(start, line)]
    assert len(shown) > 100
    assert not [(page, name) for page, name, _ in shown if name not in programs()]
    assert not [
        (page, name, arguments, unknown)
        for page, name, arguments in shown
        if (unknown := unknown_words(programs()[name], arguments))
    ]


def test_every_option_that_stands_alone_is_some_commands():
    known = set().union(*map(options_within, programs().values()))
    first = "|".join(subcommands(cli.main))
    assert not [
        (page, option)
        for page, line in code()
        if re.match(rf"--|… |({first}) ", line)
        for option in OPTION.findall(line)
        if option not in known and not page.startswith("deploy/")  # That page has Docker's.
    ]


def test_every_call_ends_a_route():
    """A page may give its paths under a prefix, and with its own words for the variables."""

    def fits(shown: str, path: str) -> bool:
        parts = shown.strip("/").split("/")
        ends = path.split("/")[-len(parts) :]
        return len(ends) == len(parts) and all(
            it == end or (end.startswith("<") and (place or it.isupper()))
            for place, (it, end) in enumerate(zip(parts, ends, strict=True))
        )

    routes = [(each.method, f"/api/v1{each.path}") for each in ROUTES]
    routes += [("GET", path) for path in ("/health", "/metrics", "/link")]
    calls = [
        (page, *found)
        for page, line in code()
        for found in re.findall(r"\b(GET|POST|PUT|PATCH|DELETE) (/[\w/.-]+)(?![\w…])", line)
    ]
    assert len(calls) > 50
    assert not [
        (page, method, shown)
        for page, method, shown in calls
        if not any(method == its and fits(shown, path) for its, path in routes)
    ]


@pytest.mark.parametrize(
    "pattern", [r"[\w/.-]+\.(py|js)", rf"({'|'.join(SOURCES)})/[\w/.@-]*"], ids=["file", "path"]
)
def test_every_source_file_exists(pattern):
    paths = [each.as_posix() for each in sources()] + [f"{ROOT}/{each}" for each in SOURCES]
    assert not [
        (page, line)
        for page, line in code()
        if re.fullmatch(pattern, line) and line not in EXAMPLES and "TASK" not in line
        if not any(path.endswith(f"/{line.rstrip('/')}") for path in paths)
    ]


def test_every_setting_is_read():
    files = (each for each in sources() if each.is_file() and "tests" not in each.parts)
    read = b"".join(each.read_bytes() for each in files if each not in PAGES).decode("latin-1")
    named = {name for page in PAGES for name in re.findall(r"GOLDLOOP_([A-Z_]+)", text_of(page))}
    assert not {name for name in named if name not in read}
