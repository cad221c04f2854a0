"""Bring each language's catalogue up to date with the messages in templates, Python and scripts."""

from io import BytesIO
from pathlib import Path

from babel.messages import Catalog, extract, pofile

from goldloop.languages import ENGLISH, FOLDER, LANGUAGES

ROOT = Path(__file__).resolve().parent.parent
SOURCES = {
    "service/**/*.py": ("python", {"phrase": None, "plural_phrase": (1, 2)}),
    "ui/**/*.html": ("jinja2.ext:babel_extract", extract.DEFAULT_KEYWORDS),
    "ui/**/*.js": ("javascript", {"_": None, "ngettext": (1, 2)}),
}
OPTIONS = {"silent": "false", "parse_template_string": True, "jsx": False}


def extracted() -> Catalog:
    """A message's places are bare file names, so that moving code leaves the catalogues alone."""
    found = Catalog(project="Goldloop")
    for files, (method, keywords) in SOURCES.items():
        for path in sorted(ROOT.glob(files)):
            source = path.read_bytes()
            if any(f"{name}(".encode() in source for name in keywords):
                messages = extract.extract(method, BytesIO(source), keywords, options=OPTIONS)
                for _, message, _, context in messages:
                    found.add(message, locations=[(path.name, None)], context=context)
    return found


def read(language: str) -> Catalog:
    if (path := FOLDER / f"{language}.po").exists():
        return pofile.read_po(BytesIO(path.read_bytes()))
    return Catalog(language, project="Goldloop", header_comment="", fuzzy=False)


def untranslated(catalogue: Catalog) -> list[str]:
    forms = ((each, each.string if each.pluralizable else [each.string]) for each in catalogue)
    return [each.id for each, said in forms if each.id and (each.fuzzy or not all(said))]


if __name__ == "__main__":
    template = extracted()
    for language in LANGUAGES.keys() - {ENGLISH}:
        catalogue = read(language)
        catalogue.update(template, no_fuzzy_matching=True, update_creation_date=False)
        with (FOLDER / f"{language}.po").open("wb") as file:
            pofile.write_po(file, catalogue, width=100, ignore_obsolete=True)
        left = untranslated(catalogue)
        print(f"{language}.po: {len(left)} to translate", *left, sep="\n  ")
