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


def rows(count, seed=0, prefix="t"):
    rng = random.Random(seed)
    made = []
    for number in range(count):
        label = CLASSES[number % len(CLASSES)]
        words = rng.sample(TOPICS[label].split(), 3) + rng.sample(FILLER.split(), 5)
        rng.shuffle(words)
        made.append({"id": f"{prefix}{number}", "text": " ".join(words), "label": label})
    return made


def truth(records):
    return {record["id"]: record["label"] for record in records}


def wrong(label):
    return CLASSES[(CLASSES.index(label) + 1) % len(CLASSES)]


def write(path, records, labels=False):
    kept = ({k: v for k, v in each.items() if labels or k != "label"} for each in records)
    path.write_text("".join(json.dumps(each) + "\n" for each in kept), encoding="utf-8")
    return path
