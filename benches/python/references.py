"""Time a reference module and print the figures as JSON.

python references.py SHARED_DIR setbpe RECORDS_DIR BINS
python references.py SHARED_DIR kv-blocks FILLS
python references.py SHARED_DIR sparse-delta CACHE.h5 TABLE.npy
python references.py SHARED_DIR sparse-batch CACHE.h5 TABLE.npy warm|cold
"""

import contextlib
import importlib
import json
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


def load(name: str) -> Any:
    return importlib.import_module("load").load(name)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    result = work()
    elapsed = time.perf_counter() - start
    del result
    return elapsed


def median_seconds(work: Callable[[], object], runs: int) -> float:
    work()
    return statistics.median(seconds(work) for _ in range(runs))


def setbpe(records: str, bins: str) -> dict[str, object]:
    codes, weights = (np.load(Path(records, name)) for name in ("codes.npy", "weights.npy"))
    train = load("setbpe_train").train_spatial
    start = time.perf_counter()
    vocabulary, _ = train(codes, weights, [int(n) for n in bins.split(",")], vocab_size=4096)
    elapsed = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "seconds": elapsed,
        "peak_bytes": peak if sys.platform == "darwin" else peak * 1024,
        "merges": vocabulary.merges,
    }


def kv_blocks(fills: str) -> dict[str, object]:
    import torch

    def kv(tokens: int) -> list[Any]:
        return [torch.ones(32, 8, tokens, 128, dtype=torch.float16) for _ in range(2)]

    pool, whole, token = load("block_pool").BlockPool("agent", "model"), kv(4096), kv(1)
    segment = median_seconds(lambda: pool.segment(*whole), 7)
    assemble = median_seconds(pool.assemble, 7)

    def extend_at(fill: int) -> float:
        pool.segment(*kv(256 + fill))
        blocks, times = pool.blocks, []
        for _ in range(31):
            pool.blocks = list(blocks)
            times.append(seconds(lambda: pool.extend(*token)))
        return statistics.median(times)

    extend = [extend_at(int(fill)) for fill in fills.split(",")]
    return {"segment": segment, "assemble": assemble, "extend": extend}


def sparse_delta(cache: str, table: str) -> dict[str, object]:
    import torch

    embeddings, module = torch.from_numpy(np.load(table)), load("sparse_delta")
    return {"open": seconds(lambda: module.SparseTopkEmbCache(cache, embeddings))}


def sparse_batch(cache: str, table: str, page_cache: str) -> dict[str, object]:
    import torch

    embeddings, rng = torch.from_numpy(np.load(table)), np.random.default_rng(0)
    features = load("sparse_delta").SparseTopkEmbCache(cache, embeddings, norm_n_pairs=1)

    def batch() -> tuple[float, int]:
        sources, targets = rng.choice(list(features.name_to_idx), size=(2, 48)).tolist()
        genes = torch.from_numpy(rng.permutation(len(embeddings))[:1000])
        if page_cache == "cold":
            with open(cache, "rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_inblock
        elapsed = seconds(lambda: features.lookup_delta(sources, targets, genes))
        return elapsed, 512 * (resource.getrusage(resource.RUSAGE_SELF).ru_inblock - before)

    elapsed, read = sorted(batch() for _ in range(3))[1]
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {"seconds": elapsed, "read_bytes": read, "peak_bytes": peak}


if __name__ == "__main__":
    shared, suite, *arguments = sys.argv[1:]
    sys.path.insert(0, str(Path(shared, "reference")))
    suites: dict[str, Callable[..., dict[str, object]]] = {
        "setbpe": setbpe,
        "kv-blocks": kv_blocks,
        "sparse-delta": sparse_delta,
        "sparse-batch": sparse_batch,
    }
    with contextlib.redirect_stdout(None):
        figures = suites[suite](*arguments)
    print(json.dumps(figures))
