"""A small file for each kind of project, and how to answer its items rightly on the page."""

import csv
import io
import random
import zipfile

from PIL import Image, ImageStat

from tests.browser.support import card, drag, marked, press
from tests.support import texts

COLOURS = ["red", "green", "blue"]
SIZES = ["small", "large"]
ENTITIES = {"person": ["Ana", "Bo", "Chidi"], "place": ["Oslo", "Lima", "Accra"]}


def digit(classes, name):
    return str(list(classes).index(name) + 1)


def topics_in(text):
    return [name for name, words in texts.TOPICS.items() if set(words.split()) & set(text.split())]


def entities_in(text):
    found = [(name, label) for label, names in ENTITIES.items() for name in names if name in text]
    spans = [(text.index(name), text.index(name) + len(name), label) for name, label in found]
    return [{"start": start, "end": end, "label": label} for start, end, label in sorted(spans)]


def topic_file(folder, count):
    return texts.write(folder / "topics.jsonl", texts.rows(count))


def mixed_topics(count):
    """Texts on none, one or two of the topics."""
    rng = random.Random(0)
    words = [each.split()[:3] for each in texts.TOPICS.values()]
    mixes = (rng.sample(words, rng.choice([0, 1, 1, 2, 2])) for _ in range(count))
    return [" ".join([*map(rng.choice, mix), f"no. {n}"]) for n, mix in enumerate(mixes)]


def mixed_topic_file(folder, count):
    return texts.write(folder / "mixed.jsonl", [{"text": text} for text in mixed_topics(count)])


def entity_file(folder, count):
    rng = random.Random(0)
    people, places = ENTITIES.values()
    rows = [f"on day {n} {rng.choice(people)} went to {rng.choice(places)}" for n in range(count)]
    return texts.write(folder / "entities.jsonl", [{"text": text} for text in rows])


def image_file(folder, count):
    """Noisy 8 by 8 images, each mostly of one colour, which is also in its name."""
    rng = random.Random(0)
    with zipfile.ZipFile(folder / "colours.zip", "w") as archive:
        for number in range(count):
            channel = number % 3
            pixels = [rng.randrange(90) + 160 * (n % 3 == channel) for n in range(8 * 8 * 3)]
            Image.frombytes("RGB", (8, 8), bytes(pixels)).save(png := io.BytesIO(), "PNG")
            archive.writestr(f"{COLOURS[channel]}-{number}.png", png.getvalue())
    return folder / "colours.zip"


def table_file(folder, count):
    rng = random.Random(0)
    with (folder / "parcels.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "weight", "width", "depot", "insured"])
        for number in range(count):
            weight = rng.randrange(1, 20) + 80 * (number % 2)
            depot = rng.choice(["north", "south"])
            insured = rng.randrange(500) if number % 10 == 0 else ""
            writer.writerow([f"p{number}", weight, rng.randrange(10, 99), depot, insured])
    return folder / "parcels.csv"


def size_of(weight):
    return SIZES[float(weight) > 50]


def colour_of(page, image):
    body = page.request.get(image.get_attribute("src")).body()
    means = ImageStat.Stat(Image.open(io.BytesIO(body)).convert("RGB")).mean
    return COLOURS[means.index(max(means))]


def answer_topic(page):
    press(page, digit(texts.CLASSES, topics_in(card(page))[0]))


def answer_topics(page):
    wanted = topics_in(card(page))
    ticked = page.locator(".choice.marked .name").all_text_contents()
    keys = [digit(texts.CLASSES, name) for name in set(wanted) ^ set(ticked)]
    press(page, *([*keys, "Enter"] if wanted else ["0"]))


def answer_entities(page):
    text = card(page)
    assert not marked(page)
    for span in entities_in(text):
        drag(page, text[span["start"] : span["end"]])
        press(page, digit(ENTITIES, span["label"]))
    press(page, "Enter")


def answer_colour(page):
    press(page, digit(COLOURS, colour_of(page, page.locator("#text img"))))


def answer_size(page):
    weight = page.locator("#text .record div", has_text="weight").locator("dd").text_content()
    press(page, digit(SIZES, size_of(weight)))
