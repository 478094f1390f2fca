"""What this machine computes fast."""

import torch


def has_bf16(accelerator: str) -> bool:
    """Where a CPU lacks the instructions, bfloat16 is a hundred times slower than float32."""
    if accelerator == "cpu":
        return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
    return accelerator in ("cuda", "gpu") and torch.cuda.is_available() and torch.cuda.is_bf16_supported(False)
