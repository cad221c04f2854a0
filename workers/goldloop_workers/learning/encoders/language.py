"""Whether texts are English, which decides between English and multilingual encoders."""

import re
from collections.abc import Sequence

SAMPLE_TEXTS = 2000
SAMPLE_CHARACTERS = 400
MAX_FOREIGN_SHARE = 0.15  # Of the texts that show a language at all.
FOREIGN_LETTER_SHARE = 0.3
MIN_ENGLISH_WORD_SHARE = 0.03  # English prose has about 0.3 of these words, headlines about 0.1.
MIN_WORDS_PER_TEXT = 4  # Anything shorter may be keywords, which have no function words.

_WORD = re.compile(r"[^\W\d_]+")
# Function words, without those that English shares with another common language.
_ENGLISH = frozenset(
    _WORD.findall(
        """the and that with this you your what how why when where which who have has had not
        are were been be it its from they their she his would could should can does did my
        about there but or if at of to for is by get please"""
    )
)
_FOREIGN = frozenset(
    _WORD.findall(
        """le les des une est et je pas pour dans que qui vous mon mes sur avec ne du au ce
        der das und ist nicht ich ein eine mit für auf wie mein meine zu den wir sie kann
        el los las una por para es mi cómo qué del se puedo está la de en
        il di che non sono della gli mio mia come
        não uma meu minha com os um como em
        het een niet ik mijn van voor zijn hoe
        och att är jag inte det på og ikke jeg til med
        nie się jest jak czy na ja ei että
        bir ve bu için yang dan saya tidak untuk ini itu ang ng mga kwa ya wa"""
    )
) - {"come", "com"}


def is_english(texts: Sequence[str]) -> bool:
    """Judge by an evenly spaced sample. Texts that give no sign either way count as English."""
    step = max(1, len(texts) // SAMPLE_TEXTS)
    sample = [
        _WORD.findall(texts[i][:SAMPLE_CHARACTERS].lower()) for i in range(0, len(texts), step)
    ]
    leanings = [_leaning(words) for words in sample]
    foreign = sum(leaning < 0 for leaning in leanings)
    decided = sum(leaning != 0 for leaning in leanings)
    if foreign > MAX_FOREIGN_SHARE * max(decided, len(sample) / 2):
        return False
    # Sentences with no English function words are in a language that is not listed above.
    words = [word for text in sample for word in text]
    if len(words) < MIN_WORDS_PER_TEXT * len(sample):
        return True
    return sum(word in _ENGLISH for word in words) >= MIN_ENGLISH_WORD_SHARE * len(words)


def _leaning(words: list[str]) -> int:
    """Positive for English, negative for another language, zero when there is no telling."""
    letters = "".join(words)
    if sum(not letter.isascii() for letter in letters) > FOREIGN_LETTER_SHARE * len(letters):
        return -1
    return sum((word in _ENGLISH) - (word in _FOREIGN or not word.isascii()) for word in words)
