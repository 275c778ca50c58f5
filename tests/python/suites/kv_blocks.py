from typing import Any

import torch
from safetensors.torch import load_file

from . import Cases, Context, reference


def fingerprint(tensor: Any) -> dict[str, Any]:
    """The shape, and a sum that changes when any value changes or moves."""
    values = tensor.flatten().long()
    return {"shape": list(tensor.shape), "sum": int(values @ torch.arange(1, len(values) + 1))}


def cases(context: Context) -> Cases:
    module = reference("block_pool")
    for _ in range(context.size(6, 60)):
        layers, heads, dim = (context.between(1, 3) for _ in range(3))
        pool, steps, returned = module.BlockPool("agent", "model"), [], []
        for step in range(context.between(1, 6)):
            method = context.pick(["segment", "extend", "extend", "extend"])
            tokens = context.pick([1, 255, 256, 257, context.between(1, 700)])
            numbers = torch.arange(layers * heads * tokens * dim) + step
            keys, values = ((numbers % n).view(layers, heads, tokens, dim) for n in (251, 241))
            returned.append([b.block_index for b in getattr(pool, method)(keys, values)])
            steps.append((method, tokens))
        selection = context.rng.integers(pool.n_blocks, size=3).tolist()
        given = {"sizes": [layers, heads, dim], "steps": steps, "selection": selection}
        expected = {
            "returned": returned,
            "blocks": [[b.token_start, b.token_end, b.is_full] for b in pool.blocks],
            "total_tokens": pool.total_tokens,
            "all": [fingerprint(side) for side in pool.assemble()],
            "selected": [fingerprint(side) for side in pool.assemble(selection)],
        }
        yield given, expected


def eng_cases(context: Context) -> Cases:
    """ENGRAM's own files, and the bits that its reader gives for them, widened to f32."""
    for path in sorted((context.shared / "data/eng").glob("*.eng")):
        decoded = load_file(path.with_suffix(".decoded.safetensors"))
        bits = {
            side: {"shape": list(x.shape), "bits": x.float().view(torch.int32).flatten().tolist()}
            for side, x in decoded.items()
        }
        yield {"path": str(path.resolve())}, bits
