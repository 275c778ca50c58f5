"""The demo's Llama has no reference module: transformers is its oracle."""

import json

import torch
from safetensors.torch import save_file
from transformers import LlamaConfig, LlamaForCausalLM

from . import Cases, Context, floats

SIZES = {
    "vocab_size": 24,
    "hidden_size": 16,
    "intermediate_size": 20,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100.0,
    "eos_token_id": 2,
}


def cases(context: Context) -> Cases:
    torch.manual_seed(context.between(0, 2**31))
    model = LlamaForCausalLM(LlamaConfig(**SIZES)).eval().requires_grad_(False)
    for weight in model.parameters():
        weight.normal_(mean=1 if weight.ndim == 1 else 0, std=0.3)
    folder = context.out / "llama"
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps({"model_type": "llama"} | SIZES) + "\n")
    save_file(model.state_dict(), folder / "model.safetensors")

    for _ in range(context.size(2, 8)):
        tokens = context.rng.integers(24, size=context.between(2, 40)).tolist()
        logits = floats(model(torch.tensor([tokens])).logits[0, -1])
        given = {"tokens": tokens, "cached": context.between(1, len(tokens) - 1)}
        yield given, {"prefilled": logits, "restored": logits}
