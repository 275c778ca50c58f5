"""Change one expected number in each suite of a folder, to show that the tests can fail."""

import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def numbers(parent: Any) -> Iterator[tuple[Any, Any]]:
    for key, child in parent.items() if isinstance(parent, dict) else enumerate(parent):
        if isinstance(child, dict | list):
            yield from numbers(child)
        elif type(child) in (int, float):
            yield parent, key


if __name__ == "__main__":
    for path in Path(sys.argv[1]).glob("*.json"):
        cases = json.loads(path.read_text())
        parent, key = random.choice(list(numbers([case["expected"] for case in cases])))
        value = parent[key]
        parent[key] += 1 if isinstance(value, int) else 0.003 * max(1, abs(value))
        path.write_text(json.dumps(cases))
