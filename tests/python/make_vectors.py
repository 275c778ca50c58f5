"""Run the references on random inputs of our own, and record inputs and outputs.

Each suite becomes `<suite>.json`: a list of `{"input": ..., "expected": ...}`.
"""

import argparse
import contextlib
import json
import shutil
import sys
from pathlib import Path

import numpy as np
from suites import (
    Context,
    cache_stats,
    jinja,
    kv_blocks,
    kv_layouts,
    llama,
    setbpe,
    sparse_delta,
    token_count,
)

SUITES = {
    "cache_stats": cache_stats.cases,
    "jinja": jinja.cases,
    "kv_blocks": kv_blocks.cases,
    "llama": llama.cases,
    "setbpe": setbpe.cases,
    "sparse_delta": sparse_delta.cases,
    "token_count": token_count.cases,
}
LIVE_SUITES = {
    "eng_files": kv_blocks.eng_cases,
    "hub_tokenizers": token_count.hub_cases,
    "hub_chats": token_count.chat_cases,
    "kv_layouts": kv_layouts.cases,
    "kv_recorded": kv_layouts.recorded_cases,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("out", type=Path, help="is replaced")
    parser.add_argument("--live", type=int, metavar="SEED", help="make more and larger cases")
    args = parser.parse_args()
    is_live = args.live is not None
    sys.path.insert(0, str(args.shared / "reference"))
    shutil.rmtree(args.out, ignore_errors=True)
    args.out.mkdir(parents=True)

    for name, cases in (SUITES | (LIVE_SUITES if is_live else {})).items():
        context = Context(np.random.default_rng(args.live or 0), args.shared, args.out, is_live)
        with contextlib.redirect_stdout(None):
            lines = [
                json.dumps({"input": given, "expected": expected}, separators=(",", ":"))
                for given, expected in cases(context)
            ]
        (args.out / f"{name}.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
        print(f"{name}: {len(lines)} cases")


if __name__ == "__main__":
    main()
