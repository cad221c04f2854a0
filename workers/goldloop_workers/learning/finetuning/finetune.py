"""Fine-tuning an encoder: texts and arrays in, a model folder out."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.stats import rankdata
from torch.nn.functional import cross_entropy, normalize

from goldloop.errors import Refusal
from goldloop_workers.learning.device import encoding_dtype, is_out_of_memory
from goldloop_workers.learning.encoders.sentences import token_batches
from goldloop_workers.learning.finetuning.schedule import Recipe, hardness, paces, plan
from goldloop_workers.learning.gathering import gather
from goldloop_workers.learning.items import Embeddings, Ragged, Rows, to_arrays
from goldloop_workers.learning.learners import Encoder

# Takes the share of the work that is done. It stops the work by raising.
Report = Callable[[float], None]

# The most padded tokens in one forward pass. A larger batch adds up gradients over several.
CPU_PASS_TOKENS = 1_024
GPU_PASS_TOKENS = 16_384
ENCODED_AT_ONCE = 128
SUMMED_AT_ONCE = 8_192


class Transformer(Encoder, Protocol):
    @property
    def folder(self) -> Path: ...

    @property
    def tokenizer(self) -> Any: ...

    @property
    def model(self) -> Any: ...


@dataclass(frozen=True, eq=False)
class Pieces:
    """How an encoder reads some texts: in P pieces, which give the texts' V vectors in order."""

    owners: Rows  # [P], each one's text
    tokens: Rows  # [P]
    counts: Rows  # [P], of vectors
    # From a copy of the encoder's model and some of the pieces to their vectors, end to end.
    read: Callable[[Any, Rows], torch.Tensor]
    # For the copy's config.json: what the loader would otherwise know from the model's origin.
    settings: dict[str, Any]
    # Takes out of the copy what the encoder does not run.
    trim: Callable[[Any], None] = lambda model: None


@dataclass(frozen=True, eq=False)
class Examples:
    """L texts. One appears once for each answer that is right for it."""

    texts: Sequence[str]
    classes: Rows  # [V], one for each vector that the encoder gives
    weights: NDArray[np.floating[Any]]  # [L]
    new: NDArray[np.bool_]  # [L], which of them the encoder has not been trained on
    # [V]. With these, such as C-scores, training goes from the highest to the lowest.
    easiness: NDArray[np.floating[Any]] | None = None
    # Whether one class is expected to hold most vectors.
    lopsided: bool = False


@dataclass(frozen=True)
class Training:
    device: str
    precision: str
    steps: int
    pass_tokens: int  # Lower than it began if memory ran out.


def fine_tune(
    start: Transformer,
    pieces: Pieces,
    examples: Examples,
    recipe: Recipe,
    target: Path,
    report: Report,
) -> Training:
    """Train a copy of `start`, and save it in `target` as a folder that its loader reads."""
    device = start.model.device
    batches = plan_steps(pieces, examples, recipe)
    # Encoding a piece is about a quarter of the work of training on it.
    ahead = len(pieces.owners) / (len(pieces.owners) + 4 * sum(map(len, batches)))
    embeddings = encode(start, examples.texts, lambda share: report(ahead * share))
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(recipe.seed)
        trainer = _Trainer(start, pieces, examples, to_arrays(embeddings)["vectors"], recipe)
        for step, (batch, pace) in enumerate(zip(batches, paces(len(batches)), strict=True)):
            done = (step + 0.5) / len(batches)
            trainer.step(batch, pace, partial(report, ahead + (1 - ahead) * done))
    trainer.save(target)
    precision = str(trainer.dtype).removeprefix("torch.")
    return Training(device.type, precision, len(batches), trainer.pass_tokens)


def encode(encoder: Encoder, texts: Sequence[str], report: Report) -> Embeddings:
    """Like `Encoder.encode`, in parts small enough to stop between."""
    order = np.argsort([len(text) for text in texts], kind="stable")

    def part(first: int) -> Embeddings:
        report(first / len(texts))
        return encoder.encode([texts[i] for i in order[first : first + ENCODED_AT_ONCE].tolist()])

    return gather(map(part, range(0, len(texts), ENCODED_AT_ONCE)))[np.argsort(order)]


def plan_steps(pieces: Pieces, examples: Examples, recipe: Recipe) -> list[Rows]:
    """The pieces of each step. Here the recipe's batch counts vectors."""
    shares = None
    if examples.easiness is not None:
        firsts = np.cumsum(pieces.counts) - pieces.counts
        totals = np.add.reduceat(hardness(examples.easiness, examples.classes), firsts)
        shares = (rankdata(totals / pieces.counts, "min") - 1) / len(totals)
    recipe = replace(recipe, batch=max(1, round(recipe.batch / pieces.counts.mean())))
    return list(plan(pieces.tokens, recipe, examples.new[pieces.owners], shares))


class _Trainer:
    """The encoder in float32 under a cosine classifier, which is thrown away afterwards."""

    def __init__(
        self,
        start: Transformer,
        pieces: Pieces,
        examples: Examples,
        vectors: NDArray[Any],
        recipe: Recipe,
    ) -> None:
        import transformers

        self.start, self.pieces, self.device = start, pieces, start.model.device
        # The encoder in use is shared, and its weights may be rounded to 16 bits.
        self.whole = transformers.AutoModel.from_pretrained(
            start.folder, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
        )
        model = self.whole.get_encoder() if self.whole.config.is_encoder_decoder else self.whole
        self.model = model.to(self.device).train()
        # It shares the weights as they are trained, and keeps what is trimmed, for a whole file.
        self.state = self.whole.state_dict()
        pieces.trim(self.model)
        # Most words are in no label, and moving the others would part them from their synonyms.
        self.model.get_input_embeddings().requires_grad_(False)

        _, classes = np.unique(examples.classes, return_inverse=True)
        weights = np.repeat(examples.weights[pieces.owners], pieces.counts)
        self.places = Ragged(np.arange(len(classes)), pieces.counts)
        self.classes = torch.tensor(classes, device=self.device)
        self.weights = torch.tensor(weights / weights.mean(), dtype=torch.float32).to(self.device)
        # From the classes' means, as a random classifier's first gradients would harm the encoder.
        self.centre = torch.tensor(vectors.mean(0, dtype=np.float32), device=self.device)
        sums = self.centre.new_zeros(int(classes.max()) + 1, len(self.centre))
        for first in range(0, len(vectors), SUMMED_AT_ONCE):
            some = slice(first, first + SUMMED_AT_ONCE)
            x = normalize(torch.tensor(vectors[some], device=self.device) - self.centre)
            sums.index_add_(0, self.classes[some], x * self.weights[some, None])
        self.directions = torch.nn.Parameter(normalize(sums))
        priors = np.log(np.bincount(classes)) * examples.lopsided
        self.offsets = torch.tensor(priors, dtype=torch.float32, device=self.device)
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
        lengths, usual = self.pieces.tokens[batch], len(batch) * self.pieces.counts.mean()
        while True:
            passes = list(token_batches(lengths, self.pass_tokens))
            self.optimizer.zero_grad()
            try:
                for some in passes:
                    checkpoint()
                    loss = self._loss(batch[some]) / usual
                    self.scaler.scale(loss).backward()  # type: ignore[no-untyped-call]
                break
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            # Outside the handler, whose traceback keeps the failed pass's tensors alive.
            self._shrink(len(some), int(lengths[some].max()))
        for group, rate in zip(self.optimizer.param_groups, self.rates, strict=True):
            group["lr"] = rate * pace
        self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.trained, 1.0)
        self.scaler.step(self.optimizer)
        self.scaler.update()

    def _loss(self, batch: Rows) -> torch.Tensor:
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            vectors = self.pieces.read(self.model, batch)
        cosines = normalize(vectors - self.centre) @ normalize(self.directions).T
        places = self.places[batch].vectors
        logits = self.scale * cosines + self.offsets
        return cross_entropy(logits, self.classes[places], reduction="none") @ self.weights[places]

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
        self.whole.config.update(self.pieces.settings)
        self.whole.save_pretrained(target, state_dict=self.state)
        self.start.tokenizer.save_pretrained(target)


def _training_dtype(device: torch.device) -> torch.dtype:
    """What matrix products run in. Older GPUs have only float16, which needs a scaled loss."""
    if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.bfloat16
    return encoding_dtype(device)
