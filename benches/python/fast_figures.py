"""Write a robot data set's chunks as fast_tokens.py does, and print FAST's figures and times.

python fast_figures.py DATASET_DIR OUT_DIR    # LeRobot, or npy files of [episodes, steps, dims]
"""

import json
import statistics
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from fast_tokens import STEPS, chunks, fast
from scipy.fft import dct, idct
from tokenizers import Tokenizer, decoders, models, trainers


def npy_chunks(dataset: Path) -> tuple[np.ndarray, np.ndarray]:
    episodes = [episode for file in sorted(dataset.glob("*.npy")) for episode in np.load(file)]
    low, high = np.quantile(np.concatenate(episodes), [0.01, 0.99], axis=0)
    moving = high > low
    train: list[np.ndarray] = []
    test: list[np.ndarray] = []
    for rank, episode in enumerate(episodes):
        steps = np.clip((episode - low) / np.where(moving, high - low, 1) * 2 - 1, -1, 1) * moving
        starts = range(1, len(steps) - STEPS + 1, STEPS)
        (test if rank % 5 == 4 else train).extend(
            steps[a : a + STEPS] - steps[a - 1] for a in starts
        )
    return np.array(train, np.float32), np.array(test, np.float32)


def median_seconds(work: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(work, number=1, repeat=7))


def times(train: np.ndarray, test: np.ndarray) -> dict[str, float]:
    def to_texts(batch: np.ndarray) -> list[str]:
        rounded = np.rint(dct(batch, axis=1, norm="ortho") * 10)
        return ["".join(map(chr, (chunk.ravel() + 1000).astype(int))) for chunk in rounded]

    def from_texts(texts: list[str]) -> np.ndarray:
        rounded = np.array([list(map(ord, text)) for text in texts]) - 1000
        return idct(rounded.reshape(len(texts), STEPS, -1) / 10, axis=1, norm="ortho")

    bpe, alphabet = Tokenizer(models.BPE()), sorted(set("".join(to_texts(train) + to_texts(test))))
    options = {"min_frequency": 2, "show_progress": False, "initial_alphabet": alphabet}
    bpe.train_from_iterator(to_texts(train), trainers.BpeTrainer(vocab_size=4096, **options))
    bpe.decoder = decoders.Fuse()
    ids = [encoding.ids for encoding in bpe.encode_batch(to_texts(test))]
    work: dict[str, Callable[[], object]] = {
        "encode": lambda: [bpe.encode(to_texts(chunk[None])[0]).ids for chunk in test],
        "encode_batched": lambda: [encoding.ids for encoding in bpe.encode_batch(to_texts(test))],
        "decode": lambda: [from_texts([bpe.decode(one)]) for one in ids],
        "decode_batched": lambda: from_texts(bpe.decode_batch(ids)),
    }
    logits = torch.randn(1, 4096)
    softmax = median_seconds(lambda: [logits.softmax(-1) for _ in range(1000)]) / 1000
    return {name: median_seconds(run) / len(test) for name, run in work.items()} | {
        "softmax": softmax
    }


if __name__ == "__main__":
    dataset, out = map(Path, sys.argv[1:])
    train, test = chunks(dataset) if (dataset / "meta").exists() else npy_chunks(dataset)
    np.save(out / "train.npy", train)
    np.save(out / "test.npy", test)
    print(json.dumps(fast(train, test) | times(train, test) | {"dimensions": train.shape[2]}))
