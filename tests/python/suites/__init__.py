"""Each module makes the cases of one crate, clear of the references' known faults."""

import importlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Cases = Iterator[tuple[dict[str, Any], Any]]


@dataclass
class Context:
    rng: np.random.Generator
    shared: Path
    out: Path
    is_live: bool

    def size(self, committed: int, live: int) -> int:
        return live if self.is_live else committed

    def between(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high, endpoint=True))

    def pick(self, options: list[Any]) -> Any:
        return options[self.between(0, len(options) - 1)]


def reference(name: str) -> Any:
    return importlib.import_module("load").load(name)


def floats(tensor: Any) -> list[float]:
    """A tensor's values, without the digits that f32 does not have."""
    return [float(f"{value:.7g}") for value in tensor.flatten().tolist()]
