"""The cache tensors that transformers holds, for tiny models of each family that we know."""

import csv
import dataclasses
import inspect
import json
import re
import tempfile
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
    "mimo_v2_flash": {"num_key_value_heads": 2},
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
# Every key that some family's size depends on, or that published configs suggest it does, with
# values that differ from those of `settings`.
PROBES: dict[str, list[Any]] = {
    **dict.fromkeys(["num_hidden_layers", "n_layer", "n_layers", "num_layers"], [7]),
    **dict.fromkeys(["num_attention_heads", "n_head", "n_heads", "attention_heads"], [2]),
    **dict.fromkeys(["hidden_size", "n_embd", "n_embed", "d_model"], [128]),
    **dict.fromkeys(["num_key_value_heads", "num_kv_heads", "num_global_key_value_heads"], [1]),
    **dict.fromkeys(["swa_num_key_value_heads", "linear_num_key_heads"], [1]),
    **dict.fromkeys(["head_dim", "v_head_dim", "global_head_dim", "index_head_dim"], [96]),
    **dict.fromkeys(["swa_head_dim", "swa_v_head_dim", "kv_lora_rank", "qk_rope_head_dim"], [24]),
    **dict.fromkeys(["linear_key_head_dim", "linear_value_head_dim", "intermediate_size"], [12]),
    **dict.fromkeys(["linear_num_value_heads", "num_heads", "mamba_head_dim"], [8]),
    **dict.fromkeys(["mamba_num_heads", "mamba_n_heads"], [32]),
    **dict.fromkeys(["mamba_d_state", "ssm_state_size", "state_size"], [10]),
    **dict.fromkeys(["mamba_d_conv", "conv_kernel", "linear_conv_kernel_dim"], [5]),
    **dict.fromkeys(["mamba_expand", "expand", "mamba_n_groups", "n_groups"], [4]),
    **dict.fromkeys(["sliding_window", "sliding_window_size", "attention_chunk_size"], [10]),
    **dict.fromkeys(["sliding_window_pattern", "no_rope_layer_interval"], [3]),
    **dict.fromkeys(["full_attention_interval", "attn_layer_period"], [6]),
    **dict.fromkeys(["attn_layer_offset", "max_window_layers", "num_kv_shared_layers"], [2]),
    **dict.fromkeys(["use_sliding_window", "multi_query"], [True, False]),
    **dict.fromkeys(["new_decoder_architecture", "attention_k_eq_v"], [True, False]),
    **dict.fromkeys(["no_rope_layers", "hybrid_layer_pattern"], [[0, 1, 1] * 4]),
    **dict.fromkeys(
        ["layer_types", "layers_block_type"],
        [
            ["full_attention"] * 12,
            ["sliding_attention", "full_attention"] * 6,
            ["linear_attention", "full_attention"] * 6,
        ],
    ),
    "hybrid_override_pattern": ["M*-" * 4],
    "use_bidirectional_attention": [True, "all"],
    "per_layer_config": [{"1": {"sliding_window": 4}}, {"1": {"num_key_value_heads": 1}}],
}
# The defaults of these make a model of full size.
NEVER_LEFT_OUT = {"num_hidden_layers", "num_attention_heads", "hidden_size", "intermediate_size"}
# transformers' cache reads these from the config of any model.
READ_BY_THE_CACHE = {"layer_types", "sliding_window", "attention_chunk_size", "per_layer_config"}
# How many changes to its own keys each family gets in one run. The seed chooses them.
CHANGES = 5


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


def load(written: dict[str, Any]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "config.json").write_text(json.dumps(written))
        return transformers.AutoConfig.from_pretrained(folder)


def measure(written: dict[str, Any]) -> int:
    with torch.no_grad():
        output = transformers.AutoModel.from_config(load(written))(
            torch.ones(1, TOKENS, dtype=torch.long), use_cache=True
        )
    return held_bytes(output.cache_params if "cache_params" in output else output.past_key_values)


def model_types() -> dict[str, str]:
    """transformers' name for the text model of each family that it has."""
    lines = [line for line in FAMILIES.read_text().splitlines() if not line.startswith("#")]
    families = [name for line in lines for name in line.split(":")[0].split()]
    return {
        family: f"{family}_text" if f"{family}_text" in transformers.CONFIG_MAPPING else family
        for family in families
        if family not in ("*", "kimi_k2")
    }


def own_keys(config_class: Any) -> set[str]:
    """The probes that transformers' source for a family may read from a config."""
    config_file = Path(inspect.getfile(config_class))
    names = set(re.findall(r"\w+", config_file.read_text())) | READ_BY_THE_CACHE | {"head_dim"}
    for model_file in config_file.parent.glob("modeling_*.py"):
        names |= set(re.findall(r'config(?:\.|, ")(\w+)', model_file.read_text()))
    return names & PROBES.keys()


def changed_configs(base: dict[str, Any], config_class: Any) -> list[dict[str, Any]]:
    """`base` with each of its family's keys changed, null, and left out."""
    configs = []
    for key in sorted(own_keys(config_class)):
        configs += [base | {key: value} for value in [*PROBES[key], None]]
    needed = NEVER_LEFT_OUT | {config_class.attribute_map.get(key) for key in NEVER_LEFT_OUT}
    for key in sorted(base.keys() & PROBES.keys() - needed):
        configs.append({name: value for name, value in base.items() if name != key})
    return configs


def cases(context: Context, changes: int = CHANGES) -> Cases:
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)

    def case(written: dict[str, Any], size: int) -> tuple[dict[str, Any], list[int]]:
        return {"config": written, "tokens": TOKENS, "dtype": "f32"}, [size]

    for family, model_type in model_types().items():
        config_class = transformers.CONFIG_MAPPING[model_type]
        base = settings(context, family, config_class) | {"model_type": model_type}
        size = measure(base)
        # As people write a config, and as transformers saves it.
        yield case(base, size)
        yield case(json.loads(load(base).to_json_string()), size)

        # One model shows that the keys of other families have no effect. We get them one by one.
        foreign = sorted(PROBES.keys() - own_keys(config_class))
        assert measure(base | {key: PROBES[key][0] for key in foreign}) == size, family
        for key in foreign:
            for value in PROBES[key]:
                yield case(base | {key: value}, size)

        configs = changed_configs(base, config_class)
        for index in context.rng.permutation(len(configs))[:changes]:
            try:
                changed_size = measure(configs[index])
            except Exception:  # transformers cannot run this config, so it has no size.
                continue
            yield case(configs[index], changed_size)


def recorded_cases(context: Context) -> Cases:
    folder = context.shared / "data/model-configs"
    with (folder / "expected.csv").open() as table:
        for name, size in list(csv.reader(table))[1:]:
            config = json.loads((folder / f"{name}.json").read_text())
            yield {"config": config, "tokens": 32768, "dtype": "bf16"}, [float(size)]
