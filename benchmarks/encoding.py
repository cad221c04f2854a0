"""Encoding speed against sentence-transformers' defaults, in one run.

pip install sentence-transformers
python -m benchmarks.encoding DATA
"""

import click
import numpy as np

from benchmarks.live import timed
from benchmarks.shared import data_argument, lines
from goldloop_workers.learning.device import best_device, encoding_dtype
from goldloop_workers.learning.encoders.sentences import E5, MINILM, MULTILINGUAL, load_encoder

CASES = (
    (MINILM, "banking77", 2_048),
    (MINILM, "agnews", 512),
    (E5, "banking77", 1_024),
    (E5, "agnews", 256),
    (MULTILINGUAL, "livedoor_ja", 1_024),
)
REPEATS = 3


def compare(name, texts):
    """Each side's best rate, taking turns, and the least cosine between their embeddings."""
    from sentence_transformers import SentenceTransformer

    ours, theirs = load_encoder(name), SentenceTransformer(name)
    prefixed = [ours.prefix + text for text in texts]
    mine, peer = [], []
    seconds = [
        (
            timed(lambda: mine.append(ours.encode(texts))),
            timed(lambda: peer.append(theirs.encode(prefixed))),
        )
        for _ in range(REPEATS)
    ]
    # Our embedding starts with the last layer's, which is all that theirs holds.
    last = mine[0][:, : peer[0].shape[1]].astype(np.float32)
    cosines = (
        (last * peer[0]).sum(1) / np.linalg.norm(last, axis=1) / np.linalg.norm(peer[0], axis=1)
    )
    return *len(texts) / np.min(seconds, axis=0), cosines.min()


@click.command(help=__doc__)
@data_argument
@click.option("--encoder", "names", multiple=True, help="Only this one's cases.")
@click.option("--whole", is_flag=True, help="Every text of each pool, as a GPU needs.")
def main(data, names, whole):
    print(f"On {best_device()}, in {encoding_dtype(best_device())}.\n")
    print("| encoder | texts | Goldloop | sentence-transformers | ratio | least cosine |")
    print("| --- " * 6 + "|")
    for name, source, count in CASES:
        if names and name not in names:
            continue
        texts = [each["text"] for each in lines(data / source / "pool.jsonl")]
        texts = texts if whole else texts[:count]
        ours, theirs, cosine = compare(name, texts)
        print(
            f"| {name.rpartition('/')[2]} | {len(texts):,} of {source} | {ours:.0f}/s "
            f"| {theirs:.0f}/s | {ours / theirs:.2f}× | {cosine:.4f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
