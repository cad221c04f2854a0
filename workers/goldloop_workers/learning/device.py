"""Where tensors live."""

import os

import torch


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
