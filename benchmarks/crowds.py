"""Consensus and reliability on real crowds, beside crowd-kit and cleanlab, and on simulated ones.

    python -m benchmarks.crowds DATA [votes] [texts] [spans] [intervals] [scale]

DATA holds the crowd_* folders. `votes` needs crowd-kit, and `texts` needs cleanlab.
"""

import csv
import time
import warnings
from collections import Counter
from dataclasses import replace
from functools import cache

import click
import numpy as np

from benchmarks.shared import data_argument, lines
from goldloop.formats.votes import read_votes
from goldloop.tasks import TASKS
from goldloop.tasks.marks import pack
from goldloop.tasks.spans import TOKEN
from goldloop.tasks.tally import Truth
from goldloop_workers.consensus.ballot import Content, ballot_of
from goldloop_workers.learning.crowd import Votes, judge
from tests.support.crowds import crowd

SEVEN = ("sentiment_polarity", "weather_amt", "music", "rte", "bluebird", "dog", "web")
DRAWS = 3
REVIEW_BATCH = 0.02


def load(folder):
    """The votes, and each item's true class or -1."""
    ballot = ballot_of(read_votes(folder / "votes.csv"), Content())
    with (folder / "truth.csv").open() as file:
        truth = {row["item"]: ballot.classes.index(row["label"]) for row in csv.DictReader(file)}
    return ballot, np.array([truth.get(item, -1) for item in ballot.items])


def timed(work, *arguments):
    started = time.process_time()
    return work(*arguments), time.process_time() - started


def tallies(votes, item_count, class_count):
    counts = np.zeros((item_count, class_count))
    np.add.at(counts, (votes.items, np.asarray(votes.values)), 1)
    return counts


def majority_score(counts, truth):
    """Ties are split evenly."""
    best = counts == counts.max(1, keepdims=True)
    return (best[np.arange(len(truth)), truth] / best.sum(1))[truth >= 0].mean()


def with_skills(judging):
    judgement = judging()
    assert judgement.skills
    return judgement


def from_votes(data):
    import pandas as pd
    from crowdkit.aggregation import DawidSkene

    print("set: majority, Dawid-Skene, ours | seconds: Dawid-Skene, ours | confidence, coverage")
    rows = []
    for name in (*SEVEN, "cifar10n"):
        ballot, truth = load(data / f"crowd_{name}")
        votes, known = ballot.votes, truth >= 0
        table = pd.DataFrame({"task": votes.items, "worker": votes.sources, "label": votes.values})
        theirs, their_time = timed(DawidSkene().fit_predict, table)
        ours, our_time = timed(with_skills, ballot.judge)
        right = np.asarray(votes.values) == truth[votes.items]
        covered = [
            skill.accuracy.low <= right[mine].mean() <= skill.accuracy.high
            for source, skill in enumerate(ours.skills)
            if (mine := (votes.sources == source) & known[votes.items]).sum() >= 20
        ]
        rows.append(
            [
                majority_score(tallies(votes, len(truth), len(ballot.classes)), truth),
                (theirs.sort_index().to_numpy() == truth)[known].mean(),
                (ours.values == truth)[known].mean(),
                *(their_time, our_time, ours.confidence[known].mean(), np.mean(covered)),
            ]
        )
        print(f"{name:20}", *(f"{each:.3f}" for each in rows[-1]))
    print(f"{'mean of the seven':20}", *(f"{each:.3f}" for each in np.mean(rows[:7], 0)))


def kept(votes, count, rng):
    order = np.lexsort((rng.random(len(votes.items)), votes.items))
    items = votes.items[order]
    chosen = order[np.arange(len(items)) - np.searchsorted(items, items) < count]
    return Votes(votes.items[chosen], votes.sources[chosen], np.asarray(votes.values)[chosen])


def cleanlab_errors(votes, chances, truth):
    """Wrong labels before review, and after a review of the 20% it doubts most."""
    import pandas as pd
    from cleanlab.multiannotator import get_label_quality_multiannotator
    from cleanlab.rank import get_label_quality_scores

    if len(votes.items) == len(truth):  # It has no consensus for one vote an item.
        labels = votes.values[np.argsort(votes.items)]
        quality = get_label_quality_scores(labels, chances)
    else:
        table = pd.DataFrame({"item": votes.items, "who": votes.sources, "label": votes.values})
        found = get_label_quality_multiannotator(
            table.pivot(index="item", columns="who", values="label"),
            chances,
            return_detailed_quality=False,
            return_annotator_stats=False,
            verbose=False,
        )["label_quality"]
        labels, quality = found.consensus_label.to_numpy(), found.consensus_quality_score.to_numpy()
    wrong = (labels != truth)[np.argsort(quality)]
    return wrong.mean(), wrong[len(truth) // 5 :].sum() / len(truth)


def our_errors(ballot, prior, truth):
    """Wrong labels before review, and after 10% and 20%, judging again after each 2%."""
    sizes = {"item_count": len(truth), "source_count": len(ballot.annotators), "class_count": 2}
    gold, errors = {}, []
    for _ in range(11):
        found = judge("single", ballot.votes, gold=gold, prior=prior, **sizes)
        errors.append((found.values != truth).mean())
        doubted = np.argsort(found.confidence)[: round(REVIEW_BATCH * len(truth))]
        gold |= {item: [truth[item]] for item in doubted.tolist()}
    return errors[::5]


def with_texts(data):
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    from goldloop_workers.consensus.witness import out_of_fold
    from goldloop_workers.learning.encoders import sentences
    from goldloop_workers.learning.items import Items
    from goldloop_workers.learning.model import Classes
    from goldloop_workers.learning.single import learner as single
    from goldloop_workers.standalone.encoding import embed

    folder = data / "crowd_sentiment_polarity"
    ballot, truth = load(folder)
    texts = {row["id"]: row["text"] for row in lines(folder / "items.jsonl")}
    texts, encoder = (
        [texts[item] for item in ballot.items],
        sentences.load_encoder(sentences.MINILM),
    )
    vectors = embed(encoder, texts, sentences.SHARD_ITEMS)
    pool = single.prepare(Items(texts, {encoder.name: vectors}))
    classes = Classes(ballot.classes, {encoder.name: encoder.encode(ballot.classes)})
    print("% wrong. votes: majority | cleanlab 0, 20% | with our model 0, 20% | ours 0, 10, 20%")
    for count in (1, 2, 3):
        rows = []
        for draw in range(DRAWS):
            rng = np.random.default_rng(draw)
            few = replace(ballot, votes=kept(ballot.votes, count, rng))
            counts = tallies(few.votes, len(truth), 2)
            majority = (counts + rng.random(counts.shape) / 2).argmax(1)
            linear = LogisticRegression(max_iter=1000)
            chances = cross_val_predict(
                linear, np.float32(vectors), majority, method="predict_proba"
            )
            prior = out_of_fold("single", pool, classes, few.judge(), np.arange(len(truth)))
            rows.append(
                [
                    1 - majority_score(counts, truth),
                    *cleanlab_errors(few.votes, chances, truth),
                    *cleanlab_errors(few.votes, prior.chances.astype(float), truth),
                    *our_errors(few, prior, truth),
                ]
            )
        print(count, *(f"{100 * each:.1f}" for each in np.mean(rows, 0)), flush=True)


def token_majority(text, answers):
    """The commonest BIO tag of each word, as spans."""
    spans, inside = [], False
    for word in TOKEN.finditer(text):
        tags = [
            next(
                ((k, a >= word.start()) for a, b, k in each if a < word.end() and b > word.start()),
                None,
            )
            for each in answers
        ]
        tag = Counter(tags).most_common(1)[0][0]
        if tag and inside and not tag[1] and spans[-1][2] == tag[0]:
            spans[-1][1] = word.end()
        elif tag:
            spans.append([word.start(), word.end(), tag[0]])
        inside = bool(tag)
    return spans


def of_spans(data):
    folder = data / "crowd_ner_conll"
    texts = {row["id"]: row["text"] for row in lines(folder / "items.jsonl")}
    ballot = ballot_of(replace(read_votes(folder / "votes.jsonl"), texts=texts), Content())
    true = {
        row["item"]: [
            [s["start"], s["end"], ballot.classes.index(s["label"])] for s in row["spans"]
        ]
        for row in lines(folder / "truth.jsonl")
    }
    truth = Truth(TASKS["spans"], [[true[item]] for item in ballot.items])
    answers = [[] for _ in ballot.items]
    for item, value in zip(ballot.votes.items, ballot.votes.values, strict=True):
        answers[item].append(value)
    ours = ballot.judge()
    for name, values in (
        ("majority by word", [*map(token_majority, ballot.texts, answers, strict=True)]),
        ("ours, votes alone", replace(ballot, texts=None).judge().values),
        ("ours, with texts", ours.values),
    ):
        print(f"{name:20} F1 {100 * truth.tally(pack(TASKS['spans'], values)).micro_f1():.1f}")
    exact = np.mean([a == true[item] for a, item in zip(ours.values, ballot.items, strict=True)])
    print(f"mean confidence {ours.confidence.mean():.2f}, wholly right {exact:.2f}")


@cache
def long_run(task, skills):
    if task == "single":
        return skills
    endless = crowd(task, skills, 20_000, 1)
    return [endless.score_of(source) for source in range(len(skills))]


def intervals(_, runs=20):
    print("task, votes, reviewed: coverage, width, mean error | raw share right among the reviewed")
    for task in TASKS:
        for each, reviews in ((1, 0), (1, 150), (3, 0), (3, 150)):
            rows, raw = [], []
            for seed in range(runs):
                rng = np.random.default_rng([seed, 1])
                skills = rng.uniform(0.7, 0.88) + rng.uniform(-0.1, 0.1, 5)
                made = crowd(task, skills, 1000, each, model=2, seed=seed)
                if reviews:
                    made.review(reviews)
                    seen = np.flatnonzero(np.isin(made.votes.items, list(made.gold)))
                    values = made.votes.values
                    among = made.score([values[v] for v in seen], made.votes.items[seen])
                    raw.append(among - made.score(values, made.votes.items))
                for source, skill in enumerate(made.judge().skills):
                    found = skill.accuracy
                    true = long_run(task, tuple(skills))[source]
                    width = found.high - found.low
                    rows.append([found.low <= true <= found.high, width, found.score - true])
            figures = [*np.mean(rows, 0), *([np.mean(raw)] if raw else [])]
            print(f"{task:10} {each} {reviews:3}", *(f"{x:6.3f}" for x in figures), flush=True)


def scale(_):
    print("seconds of CPU for 1,000,000 answers by 1,000 sources, skills included")
    skills = np.random.default_rng(0).uniform(0.6, 0.95, 1000)
    for task, each, classes, model in (
        ("single", 5, 10, None),
        ("single", 1, 10, 2),
        ("single", 5, 1000, None),
        ("multilabel", 5, 20, None),
        ("spans", 5, 4, None),
    ):
        made = crowd(task, skills, 1_000_000 // each, each, classes, model)
        found, seconds = timed(with_skills, made.judge)
        print(
            f"{task:10} {each} votes an item, {classes} classes, model {bool(model)}: "
            f"{seconds:.1f} s, score {made.score(found.values):.3f}",
            flush=True,
        )


PARTS = {
    "votes": from_votes,
    "texts": with_texts,
    "spans": of_spans,
    "intervals": intervals,
    "scale": scale,
}


@click.command(help=__doc__)
@data_argument
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(data, parts):
    warnings.simplefilter("ignore")
    for part in parts or PARTS:
        PARTS[part](data)


if __name__ == "__main__":
    main()
