"""The cache tensors that transformers holds, for a tiny model of each family that we know."""

import csv
import dataclasses
import json
from pathlib import Path
from typing import Any

import torch
import transformers

from . import Cases, Context

FAMILIES = Path(__file__).parents[3] / "crates/token-count/src/kv/families.txt"
TOKENS = 19
# Sizes that no cache depends on.
SMALL = {
    **dict.fromkeys(["vocab_size", "vocab_size_per_layer_input"], 32),
    **dict.fromkeys(["intermediate_size", "intermediate_size_mlp", "moe_intermediate_size"], 16),
    **dict.fromkeys(["shared_expert_intermediate_size", "moe_shared_expert_intermediate_size"], 16),
    **dict.fromkeys(["ffn_dim", "ffn_hidden_size", "q_lora_rank", "chunk_size"], 16),
    **dict.fromkeys(["num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts"], 4),
    **dict.fromkeys(["num_experts_per_tok", "moe_k", "n_group", "topk_group"], 1),
    **dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"], 0),
    "rotary_dim": 4,
    "mamba_chunk_size": 8,
}
LINEAR = {"linear_key_head_dim": 8, "linear_value_head_dim": 4, "linear_conv_kernel_dim": 3}
LINEAR |= {"linear_num_key_heads": 2, "linear_num_value_heads": 6}
SPECIAL: dict[str, dict[str, Any]] = {
    "qwen3_next": LINEAR,
    "qwen3_5": LINEAR | {"full_attention_interval": 3},
    "qwen3_5_moe": LINEAR,
    "gemma3n": {"num_kv_shared_layers": 3},
    "mimo_v2_flash": {
        "num_key_value_heads": 2,
        "layer_types": ["full_attention", "sliding_attention"] * 6,
    },
    "granitemoehybrid": {"layer_types": ["mamba", "mamba", "attention"] * 4, "mamba_n_heads": 8},
    "nemotron_h": {
        "hybrid_override_pattern": "M*EM-M*EM-M*",
        "mamba_num_heads": 16,
        "mamba_head_dim": 4,
    },
    **dict.fromkeys(["hunyuan_v1_dense", "hunyuan_v1_moe", "ministral"], {"head_dim": 8}),
    "nemotron": {"num_key_value_heads": 2},
    "falcon_mamba": {"expand": 16, "intermediate_size": 24},
    "mamba2": {"num_heads": 16, "head_dim": 8},
    "llama4": {"attention_chunk_size": 8},
}


def settings(context: Context, family: str, config_class: Any) -> dict[str, Any]:
    defaults = {field.name: field.default for field in dataclasses.fields(config_class)}
    heads = defaults.get("num_key_value_heads") or 4
    heads = 4 if "kv_lora_rank" in defaults else heads * context.pick([1, 2])
    hidden = (128 if "_vl" in family else 16) * heads if family != "mamba2" else 64
    sizes = {"num_hidden_layers": 12, "num_attention_heads": heads, "hidden_size": hidden}
    if "_vl" in family:
        sizes |= {"num_attention_heads": 2, "num_key_value_heads": 1, "hidden_size": 256}
    chosen = {config_class.attribute_map.get(key, key): size for key, size in sizes.items()}
    options = SMALL | {"word_embed_proj_dim": hidden}
    if "kv_lora_rank" in defaults:
        options["num_key_value_heads"] = heads
    elif context.pick([True, False]):
        options |= {"num_key_value_heads": 2, "use_sliding_window": True, "max_window_layers": 7}
        options |= {"new_decoder_architecture": True, "num_kv_heads": 2}
        if family == "gemma4":
            chosen |= {"attention_k_eq_v": True, "num_global_key_value_heads": 1}
            chosen |= {"num_kv_shared_layers": 4}
    options["sliding_window"] = 6
    chosen |= {key: value for key, value in options.items() if key in defaults}
    return chosen | SPECIAL.get(family, {})


def held_bytes(cache: Any) -> int:
    total = 0
    for layer in cache.layers:
        held = [
            x for v in vars(layer).values() for x in (v.values() if isinstance(v, dict) else [v])
        ]
        size = sum(x.nbytes for x in held if isinstance(x, torch.Tensor) and x.is_floating_point())
        # transformers keeps one position fewer than a window.
        window = getattr(layer, "sliding_window", None)
        total += size * window // (window - 1) if window and window <= TOKENS else size
    return total


def cases(context: Context) -> Cases:
    transformers.logging.set_verbosity_error()
    lines = [line for line in FAMILIES.read_text().splitlines() if not line.startswith("#")]
    for family in (name for line in lines for name in line.split(":")[0].split()):
        known = [name for name in (f"{family}_text", family) if name in transformers.CONFIG_MAPPING]
        if family == "kimi_k2":
            continue
        config_class = transformers.CONFIG_MAPPING[known[0]]
        chosen = settings(context, family, config_class)
        config = config_class(**json.loads(json.dumps(chosen)))
        with torch.no_grad():
            output = transformers.AutoModel.from_config(config)(
                torch.ones(1, TOKENS, dtype=torch.long), use_cache=True
            )
        cache = output.cache_params if "cache_params" in output else output.past_key_values
        # As people write a config, and as transformers saves it.
        for written in (chosen | {"model_type": known[0]}, json.loads(config.to_json_string())):
            yield {"config": written, "tokens": TOKENS, "dtype": "f32"}, [held_bytes(cache)]


def recorded_cases(context: Context) -> Cases:
    folder = context.shared / "data/model-configs"
    with (folder / "expected.csv").open() as table:
        for name, size in list(csv.reader(table))[1:]:
            config = json.loads((folder / f"{name}.json").read_text())
            yield {"config": config, "tokens": 32768, "dtype": "bf16"}, [float(size)]
