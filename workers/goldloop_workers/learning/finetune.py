"""Fine-tuning an encoder: texts and arrays in, a model folder out."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy, normalize

from goldloop.errors import Refusal
from goldloop_workers.learning.device import encoding_dtype
from goldloop_workers.learning.encoders import Encoder, pool_tokens, token_batches

Rows = NDArray[np.int64]
# Takes the share of the work that is done. It stops the work by raising.
Report = Callable[[float], None]

WARM_UP_SHARE = 0.1
# So many batches are sorted by length together, which saves most of the padding.
SORTED_BATCHES = 8
# The most padded tokens in one forward pass. A larger batch adds up gradients over several.
CPU_PASS_TOKENS = 1_024
GPU_PASS_TOKENS = 16_384
ENCODED_AT_ONCE = 128
# A curriculum starts on this share of each class, and has let in all of it by halfway.
EASY_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class Examples:
    """Each field is [L]. A text appears once for each class that is right for it."""

    texts: Sequence[str]
    classes: Rows
    weights: NDArray[np.floating[Any]]
    # Which of them the encoder has not been trained on. None means all.
    new: NDArray[np.bool_] | None = None
    # With these, such as C-scores, training goes from the highest to the lowest.
    easiness: NDArray[np.floating[Any]] | None = None


@dataclass(frozen=True)
class Recipe:
    # Few examples get more epochs, up to the most, to come to about `steps`.
    epochs: int = 2
    most_epochs: int = 8
    steps: int = 120
    batch: int = 32
    # For an encoder 384 wide. Wider ones take proportionally less.
    learning_rate: float = 2e-4
    # Old examples replayed in each epoch, for each new one.
    replay: float = 2.0
    seed: int = 0


@dataclass(frozen=True)
class Training:
    device: str
    precision: str
    steps: int
    pass_tokens: int  # Lower than it began if memory ran out.


def fine_tune(
    start: Encoder, examples: Examples, recipe: Recipe, target: Path, report: Report
) -> Training:
    """Train a copy of `start`, and save it in `target` as a folder that `load_encoder` reads."""
    device = start.model.device
    batches = list(plan(examples, _lengths(start, examples.texts), recipe))
    # Encoding a text is about a quarter of the work of training on it.
    ahead = len(examples.texts) / (len(examples.texts) + 4 * sum(map(len, batches)))
    vectors = encode(start, examples.texts, lambda share: report(ahead * share))
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(recipe.seed)
        trainer = _Trainer(start, examples, vectors, recipe)
        for step, batch in enumerate(batches):
            done = (step + 0.5) / len(batches)
            pace = min(done / WARM_UP_SHARE, (1 - done) / (1 - WARM_UP_SHARE))
            trainer.step(batch, pace, partial(report, ahead + (1 - ahead) * done))
    trainer.save(target)
    precision = str(trainer.dtype).removeprefix("torch.")
    return Training(device.type, precision, len(batches), trainer.pass_tokens)


def encode(encoder: Encoder, texts: Sequence[str], report: Report) -> NDArray[np.float16]:
    """Like `Encoder.encode`, in pieces small enough to stop between."""
    order = np.argsort([len(text) for text in texts], kind="stable")
    pieces = []
    for first in range(0, len(texts), ENCODED_AT_ONCE):
        report(first / len(texts))
        pieces.append(encoder.encode([texts[i] for i in order[first : first + ENCODED_AT_ONCE]]))
    return np.concatenate(pieces)[np.argsort(order)]


def _lengths(encoder: Encoder, texts: Sequence[str]) -> Rows:
    return np.array([len(ids) for ids in encoder.tokenize(texts)])


def plan(examples: Examples, lengths: Rows, recipe: Recipe) -> Iterator[Rows]:
    """The examples of each step, in order."""
    rng = np.random.default_rng(recipe.seed)
    new = np.ones(len(lengths), dtype=bool) if examples.new is None else examples.new
    old = np.flatnonzero(~new)
    hardness = _hardness(examples)
    replays = min(math.ceil(recipe.replay * new.sum()), len(old))
    wanted = round(recipe.steps * recipe.batch / (int(new.sum()) + replays))
    epochs = max(recipe.epochs, min(wanted, recipe.most_epochs))
    for epoch in range(epochs):
        replayed = rng.permutation(old)[:replays]
        rows = rng.permutation(np.concatenate([np.flatnonzero(new), replayed]))
        if epoch < epochs // 2:
            rows = rows[hardness[rows] < EASY_SHARE + (1 - EASY_SHARE) * epoch / (epochs // 2)]
        window = SORTED_BATCHES * recipe.batch
        for first in range(0, len(rows), window):
            some = rows[first : first + window]
            some = some[np.argsort(lengths[some], kind="stable")]
            batches = np.array_split(some, math.ceil(len(some) / recipe.batch))
            yield from (batches[i] for i in rng.permutation(len(batches)))


def _hardness(examples: Examples) -> NDArray[np.float64]:
    """The share of each example's class that is easier than it, so that no class starts late."""
    hardness = np.zeros(len(examples.classes))
    if examples.easiness is not None:
        for each in np.unique(examples.classes):
            rows = np.flatnonzero(examples.classes == each)
            order = np.argsort(-examples.easiness[rows], kind="stable")
            hardness[rows[order]] = np.arange(len(rows)) / len(rows)
    return hardness


class _Trainer:
    """The encoder in float32 under a cosine classifier, which is thrown away afterwards."""

    def __init__(
        self, start: Encoder, examples: Examples, vectors: NDArray[Any], recipe: Recipe
    ) -> None:
        import transformers

        self.start, self.texts, self.device = start, examples.texts, start.model.device
        # The encoder in use is shared, and its weights may be rounded to 16 bits.
        self.whole = transformers.AutoModel.from_pretrained(
            start.folder, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
        )
        model = self.whole.get_encoder() if self.whole.config.is_encoder_decoder else self.whole
        self.model = model.to(self.device).train()
        # Most words are in no label, and moving the others would part them from their synonyms.
        self.model.get_input_embeddings().requires_grad_(False)

        _, classes = np.unique(examples.classes, return_inverse=True)
        self.classes = torch.tensor(classes, device=self.device)
        self.weights = torch.tensor(examples.weights, dtype=torch.float32, device=self.device)
        self.weights /= self.weights.mean()
        # From the classes' means, as a random classifier's first gradients would harm the encoder.
        x = torch.tensor(vectors, device=self.device).float()
        self.centre = x.mean(0)
        sums = x.new_zeros(int(classes.max()) + 1, x.shape[1])
        sums.index_add_(0, self.classes, normalize(x - self.centre) * self.weights[:, None])
        self.directions = torch.nn.Parameter(normalize(sums))
        # From cosines to logits. So low that the loss keeps drawing each class together.
        self.scale = 3 + 1.5 * math.log(len(sums))

        self.trained = [each for each in self.model.parameters() if each.requires_grad]
        rate = recipe.learning_rate * min(384 / self.model.config.hidden_size, 1)
        self.rates = (rate, 1e-3)
        self.optimizer = torch.optim.AdamW(
            [{"params": self.trained}, {"params": [self.directions]}], fused=True
        )
        self.dtype = _training_dtype(self.device)
        self.scaler = torch.amp.GradScaler("cuda", enabled=self.dtype == torch.float16)
        self.pass_tokens = CPU_PASS_TOKENS if self.device.type == "cpu" else GPU_PASS_TOKENS

    def step(self, batch: Rows, pace: float, checkpoint: Callable[[], None]) -> None:
        ids = self.start.tokenize([self.texts[row] for row in batch])
        lengths = np.array([len(each) for each in ids])
        while True:
            passes = list(token_batches(lengths, self.pass_tokens))
            self.optimizer.zero_grad()
            try:
                for some in passes:
                    checkpoint()
                    loss = self._loss([ids[i] for i in some], batch[some]) / len(batch)
                    self.scaler.scale(loss).backward()  # type: ignore[no-untyped-call]
                break
            except (RuntimeError, MemoryError) as error:
                if not _is_out_of_memory(error):
                    raise
            # Outside the handler, whose traceback keeps the failed pass's tensors alive.
            self._shrink(len(some), int(lengths[some].max()))
        for group, rate in zip(self.optimizer.param_groups, self.rates, strict=True):
            group["lr"] = rate * pace
        self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.trained, 1.0)
        self.scaler.step(self.optimizer)
        self.scaler.update()

    def _loss(self, ids: Sequence[list[int]], rows: Rows) -> torch.Tensor:
        longest, pad = max(map(len, ids)), self.start.tokenizer.pad_token_id or 0
        padded = [each + [pad] * (longest - len(each)) for each in ids]
        mask = torch.arange(longest) < torch.tensor([len(each) for each in ids])[:, None]
        mask = mask.to(self.device)  # [B, tokens]
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            output = self.model(
                input_ids=torch.tensor(padded, device=self.device),
                attention_mask=mask.long(),
                output_hidden_states=True,
            )
        vectors = normalize(pool_tokens(output.hidden_states, mask) - self.centre)
        logits = self.scale * vectors @ normalize(self.directions).T
        losses = cross_entropy(logits, self.classes[rows], reduction="none")
        return losses @ self.weights[rows]

    def _shrink(self, texts: int, longest: int) -> None:
        if texts == 1:
            raise Refusal(
                f"The {self.device.type} device ran out of memory on a single text of {longest} "
                "tokens. Free some memory, or choose a smaller encoder."
            )
        self.pass_tokens = texts * longest // 2
        if self.device.type == "cuda":
            torch.cuda.empty_cache()

    def save(self, target: Path) -> None:
        if not all(each.isfinite().all() for each in self.trained):
            raise Refusal("Training diverged: some weights are no longer numbers.")
        # The prefix is otherwise known from the model's name, which the folder does not keep.
        self.whole.config.text_prefix = self.start.prefix
        self.whole.save_pretrained(target)
        self.start.tokenizer.save_pretrained(target)


def _training_dtype(device: torch.device) -> torch.dtype:
    """What matrix products run in. Older GPUs have only float16, which needs a scaled loss."""
    if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.bfloat16
    return encoding_dtype(device)


def _is_out_of_memory(error: Exception) -> bool:
    """Only CUDA has an exception of its own for it."""
    signs = ("out of memory", "can't allocate memory", "alloc_failed")
    known = isinstance(error, torch.OutOfMemoryError | MemoryError)
    return known or any(sign in str(error).lower() for sign in signs)
