"""The languages that annotators and reviewers can work in, each from one gettext catalogue.

The rules make and store their messages in English, for whoever may read them. `translate` knows
one again in the reader's own request, so English costs nothing and never imports Babel.
"""

import re
from functools import cache
from gettext import GNUTranslations, NullTranslations
from io import BytesIO
from pathlib import Path

from flask import Response, g, request
from jinja2 import Environment
from jinja2.utils import htmlsafe_json_dumps

import goldloop_ui
from goldloop.words import phrase

ENGLISH = "en"
LANGUAGES = {ENGLISH: "English", "ja": "日本語"}
FOLDER = Path(goldloop_ui.__file__).parent / "locales"
# The switch puts its choice in the address, and a cookie remembers it.
PARAMETER = "lang"
COOKIE = "goldloop_language"
COOKIE_SECONDS = 365 * 24 * 3600
# A page's script names the page's language to the API. Other callers get English.
HEADER = "X-Goldloop-Language"

PLACEHOLDER = re.compile(r"%\((\w+)\)s")
# A placeholder named so holds no user's text but a phrase, or several with one of these between.
_OURS = "our_"
_JOINTS = re.compile("(" + "|".join([phrase("; "), phrase(" or ")]) + ")")
# Refusals name roles by their values, where Babel cannot see them.
_ROLES = (
    phrase("admin"),
    phrase("engineer"),
    phrase("reviewer"),
    phrase("annotator"),
    phrase("viewer"),
)


def _pattern(english: str) -> re.Pattern[str]:
    parts = enumerate(PLACEHOLDER.split(english))
    either = (f"(?P<{part}>.+?)" if place % 2 else re.escape(part) for place, part in parts)
    return re.compile("".join(either), re.DOTALL)


class Catalogue:
    def __init__(self, language: str) -> None:
        self.words = NullTranslations()
        self.for_scripts = ""
        self._phrases: list[tuple[re.Pattern[str], list[str]]] = []
        if language != ENGLISH:
            self._read(FOLDER / f"{language}.po")

    def _read(self, path: Path) -> None:
        from babel.messages import mofile, pofile

        messages = pofile.read_po(BytesIO(path.read_bytes()))
        mofile.write_mo(compiled := BytesIO(), messages)
        self.words = GNUTranslations(BytesIO(compiled.getvalue()))
        scripts = {}
        for message in messages:
            forms = [message.id] if isinstance(message.id, str) else list(message.id)
            users = {Path(name).suffix for name, _ in message.locations}
            if ".js" in users and message.string:
                scripts[forms[0]] = message.string
            if ".py" in users:
                self._phrases += [(_pattern(form), forms) for form in forms]
        # Of two that fit, the one with more words of its own is meant.
        self._phrases.sort(key=lambda each: -len(PLACEHOLDER.sub("", each[1][0])))
        self.for_scripts = htmlsafe_json_dumps(scripts, ensure_ascii=False, separators=(",", ":"))

    def recognise(self, english: str) -> str | None:
        """The translation of what `words.phrase` or `words.plural_phrase` made."""
        for pattern, forms in self._phrases:
            if found := pattern.fullmatch(english):
                values = {
                    name: self._nested(value) if name.startswith(_OURS) else value
                    for name, value in found.groupdict().items()
                }
                if len(forms) == 1:
                    return self.words.gettext(forms[0]) % values
                if (count := values["num"].replace(",", "")).isdecimal():
                    return self.words.ngettext(forms[0], forms[1], int(count[-9:])) % values
        return None

    def _nested(self, english: str) -> str:
        return self.recognise(english) or "".join(map(self.words.gettext, _JOINTS.split(english)))


catalogue = cache(Catalogue)


def preferred() -> str:
    """The switch's choice, or else the first of the browser's languages that there is."""
    browsers = (tag.partition("-")[0].lower() for tag, liked in request.accept_languages if liked)
    wishes = request.args.get(PARAMETER), request.cookies.get(COOKIE), *browsers
    return next((each for each in wishes if each and each in LANGUAGES), ENGLISH)


def remembered(response: Response) -> Response:
    if (chosen := request.args.get(PARAMETER, "")) in LANGUAGES:
        response.set_cookie(COOKIE, chosen, max_age=COOKIE_SECONDS, httponly=True, samesite="Lax")
    return response


def current() -> str:
    """The language of the page that is being drawn, or that calls the API."""
    language: str = g.get("language") or request.headers.get(HEADER, ENGLISH)
    return language if language in LANGUAGES else ENGLISH


def translate(message: str) -> str:
    return (message and catalogue(current()).recognise(message)) or message


def translate_note(note: str) -> str:
    """A note is a person's, but its last line may be ours. A lone word may be a class's name."""
    theirs, newline, last = note.rpartition("\n")
    return theirs + newline + (translate(last) if " " in last else last)


def install(templates: Environment) -> None:
    templates.add_extension("jinja2.ext.i18n")
    templates.install_gettext_callables(  # type: ignore[attr-defined]
        lambda *given: catalogue(current()).words.gettext(*given),
        lambda *given: catalogue(current()).words.ngettext(*given),
        newstyle=True,
        pgettext=lambda *given: catalogue(current()).words.pgettext(*given),
    )
    templates.filters.update(translate=translate, translate_note=translate_note)
