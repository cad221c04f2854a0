"""Made-up texts that a model can learn, and the files that hold them."""

import json
import random

TOPICS = {
    "weather": "rain snow wind storm sunshine frost thunder drizzle fog forecast",
    "cooking": "soup bread garlic oven recipe pasta butter onion roast pepper",
    "sport": "goal match referee tennis coach league stadium sprint trophy tackle",
}
FILLER = "the of and this that about with for some more today we they have is"
CLASSES = list(TOPICS)
ANSWERS = ("label", "labels", "spans")


def rows(count, seed=0, prefix="t"):
    rng = random.Random(seed)
    made = []
    for number in range(count):
        label = CLASSES[number % len(CLASSES)]
        words = rng.sample(TOPICS[label].split(), 3) + rng.sample(FILLER.split(), 5)
        rng.shuffle(words)
        made.append({"id": f"{prefix}{number}", "text": " ".join(words), "label": label})
    return made


def with_labels(count, seed=0, prefix="t"):
    """Texts about none, one or two of the topics."""
    rng = random.Random(seed)
    made = []
    for number in range(count):
        labels = sorted(rng.sample(CLASSES, number % 3), key=CLASSES.index)
        words = [word for each in labels for word in rng.sample(TOPICS[each].split(), 3)]
        words += rng.sample(FILLER.split(), 4)
        rng.shuffle(words)
        made.append({"id": f"{prefix}{number}", "text": " ".join(words), "labels": labels})
    return made


def with_spans(count, seed=0, prefix="t"):
    """Texts in which every word of a topic is a span."""
    rng = random.Random(seed)
    made = []
    for number in range(count):
        text, spans = rng.choice(FILLER.split()), []
        for label in rng.choices(CLASSES, k=1 + number % 3):
            word, start = rng.choice(TOPICS[label].split()[:4]), len(text) + 1
            spans.append({"start": start, "end": start + len(word), "label": label})
            text = " ".join([text, word, *rng.sample(FILLER.split(), 2)])
        made.append({"id": f"{prefix}{number}", "text": text, "spans": spans})
    return made


# By task, what makes its records.
MAKERS = {"single": rows, "multilabel": with_labels, "spans": with_spans}


def truth(records):
    return {record["id"]: record["label"] for record in records}


def wrong(label):
    """Another answer, for any task."""
    if isinstance(label, list) and label and isinstance(label[0], dict):
        return [span | {"label": wrong(span["label"])} for span in label]
    if isinstance(label, list):
        return [each for each in CLASSES if each not in label]
    return CLASSES[(CLASSES.index(label) + 1) % len(CLASSES)]


def write(path, records, labels=False):
    kept = ({k: v for k, v in each.items() if labels or k not in ANSWERS} for each in records)
    path.write_text("".join(json.dumps(each) + "\n" for each in kept), encoding="utf-8")
    return path
