"""Print the median seconds that Python takes to turn a store's blocks into keys and values.

python safetensors_restore.py FOLDER
"""

import statistics
import sys
import time
from pathlib import Path

import torch
from safetensors.torch import load_file


def restore(files: list[Path]) -> list[torch.Tensor]:
    """One copy of each byte, straight into its place."""
    blocks = [load_file(file) for file in files]
    layers, (heads, tokens, dim) = len(blocks[0]) // 2, blocks[0]["layer_0_keys"].shape
    sides = []
    for side in ("keys", "values"):
        whole = torch.empty(layers, heads, len(blocks) * tokens, dim, dtype=torch.float16)
        for layer in range(layers):
            torch.cat([block[f"layer_{layer}_{side}"] for block in blocks], 1, out=whole[layer])
        sides.append(whole)
    return sides


def load_and_stack(files: list[Path]) -> list[torch.Tensor]:
    blocks = [load_file(file) for file in files]
    layers = range(len(blocks[0]) // 2)
    return [
        torch.cat(
            [torch.stack([block[f"layer_{i}_{side}"] for i in layers]) for block in blocks], 2
        )
        for side in ("keys", "values")
    ]


if __name__ == "__main__":
    paths = sorted(Path(sys.argv[1]).glob("*.eng"))
    for way in (load_and_stack, restore):
        times = []
        for _ in range(7):
            start = time.perf_counter()
            kv = way(paths)
            times.append(time.perf_counter() - start)
            del kv
        print(statistics.median(times[2:]))
