"""Where tensors live, and what to do when they do not fit."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from goldloop.errors import Refusal


def best_device() -> torch.device:
    """CUDA, else MPS, else the CPU, unless the operator has named one."""
    if named := os.environ.get("GOLDLOOP_DEVICE", "").strip():
        return torch.device(named)
    if torch.cuda.is_available():
        return torch.device("cuda")
    if torch.backends.mps.is_available():
        return torch.device("mps")
    return torch.device("cpu")


def solving_device(device: torch.device) -> torch.device:
    """Where to factorise matrices: MPS has no float64 and lacks some decompositions."""
    return torch.device("cpu") if device.type == "mps" else device


def encoding_dtype(device: torch.device) -> torch.dtype:
    """The narrowest float that the hardware runs natively; an emulated one is slower."""
    if device.type == "cuda":
        # Some model families overflow in float16.
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    if device.type == "cpu":
        capabilities = torch.cpu.get_capabilities()
        if capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"):
            return torch.bfloat16
    return torch.float32


def is_out_of_memory(error: Exception) -> bool:
    """Only CUDA has an exception of its own for it."""
    signs = ("out of memory", "can't allocate memory", "alloc_failed")
    known = isinstance(error, torch.OutOfMemoryError | MemoryError)
    return known or any(sign in str(error).lower() for sign in signs)


def within_memory(
    work: Callable[[NDArray[Any]], NDArray[Any]], batch: NDArray[Any]
) -> NDArray[Any]:
    """`work(batch)`, in halves for as long as it runs out of memory."""
    try:
        return work(batch)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
    # Outside the handler, whose traceback keeps the failed pass's tensors alive.
    if len(batch) == 1:
        raise Refusal(
            "The encoder ran out of memory on a single item. Free some memory, or choose a "
            "smaller encoder."
        )
    return np.concatenate([within_memory(work, half) for half in np.array_split(batch, 2)])
