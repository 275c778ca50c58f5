"""Record some of transformers' logits for the demo's prompt, for the demo to check its own by."""

import json
from pathlib import Path

import torch
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

if __name__ == "__main__":
    root = Path(__file__).parents[2]
    tour, licence = root / "crates/demo/src/tour", (root / "LICENSE-APACHE").read_text()
    prompt = (tour / "prompt.txt").read_text().replace("{document}", licence)
    # transformers' own tokenizer overrides the file's splitting of digits.
    ids = Tokenizer.from_pretrained(MODEL).encode(prompt, add_special_tokens=False).ids
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    with torch.no_grad():
        logits = model(torch.tensor([ids])).logits[0, -1]
    tokens = logits.topk(16).indices.tolist() + list(range(0, len(logits), 1024))
    recorded = [(token, round(float(logits[token]), 5)) for token in tokens]
    (tour / "logits.json").write_text(json.dumps(recorded) + "\n")
