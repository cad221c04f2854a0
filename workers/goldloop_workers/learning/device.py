"""Where tensors live."""

import torch


def best_device() -> torch.device:
    """CUDA, else MPS, else the CPU."""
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
        return torch.float16
    if device.type == "cpu":
        capabilities = torch.cpu.get_capabilities()
        if capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"):
            return torch.bfloat16
    return torch.float32
