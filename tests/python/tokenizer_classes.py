"""Print token-count's table of the tokenizer classes of the installed transformers.

python tests/python/tokenizer_classes.py > crates/token-count/src/folder/classes.json
"""

import inspect
import json
import sys
from typing import Any

import transformers
from transformers import TokenizersBackend
from transformers.models.auto.tokenization_auto import (
    MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS,
    TOKENIZER_MAPPING_NAMES,
    tokenizer_class_from_name,
)

Row = dict[str, Any]

OPTIONS = ["add_prefix_space", "legacy", "do_lower_case", "strip_accents", "tokenize_chinese_chars"]
# A model type that is registered with one of these has its tokenizer.json loaded as it is.
GENERIC_NAMES = ["TokenizersBackend", "PythonBackend", "MistralCommonBackend"]


def names_by_class() -> dict[type, list[str]]:
    """The classes that are built on `tokenizers`. Some go by several names."""
    exported = [name for name in dir(transformers) if name.endswith(("Tokenizer", "TokenizerFast"))]
    registered = [name for name in TOKENIZER_MAPPING_NAMES.values() if name]
    classes: dict[type, list[str]] = {}
    for name in sorted({name.removesuffix("Fast") for name in exported + registered}):
        found = tokenizer_class_from_name(name)
        is_backed = inspect.isclass(found) and issubclass(found, TokenizersBackend)
        if is_backed and found is not TokenizersBackend:
            classes.setdefault(found, []).append(name)
    return classes


def model_types(names: list[str]) -> list[str]:
    """The model types that are registered with one of these names."""
    return sorted(
        model_type
        for model_type, name in TOKENIZER_MAPPING_NAMES.items()
        if name and name.removesuffix("Fast") in names
    )


def pipeline(tokenizer: Any) -> list[Any]:
    saved = json.loads(tokenizer.backend_tokenizer.to_str())
    return [saved["normalizer"], saved["pre_tokenizer"]]


def has_effect(tokenizer_class: type, option: str) -> bool:
    turned_on = tokenizer_class(**{option: True})
    turned_off = tokenizer_class(**{option: False})
    return pipeline(turned_on) != pipeline(turned_off)


def default_tokens(tokenizer: Any) -> dict[str, str | None]:
    tokens: dict[str, str | None] = {}
    for name in TokenizersBackend.SPECIAL_TOKENS_ATTRIBUTES:
        if tokenizer.init_kwargs.get(name) is not None:
            tokens[name] = str(tokenizer.init_kwargs[name])
        elif name == "pad_token" and name in tokenizer.init_kwargs:
            # A stated `None` rules out the token that tokenizer.json pads with.
            tokens[name] = None
    return tokens


def describe(tokenizer: Any, names: list[str]) -> Row:
    tokenizer_class = type(tokenizer)
    # transformers loads tokenizer.json whole only for a class with no constructor of its own.
    rebuilds = "__init__" in vars(tokenizer_class)
    types = model_types(names)
    row = {
        "names": [name.removesuffix("Tokenizer") for name in names],
        "rebuilds": rebuilds,
        "options": [name for name in OPTIONS if rebuilds and has_effect(tokenizer_class, name)],
        "tokens": default_tokens(tokenizer),
        "usual_for": [
            name for name in types if name not in MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS
        ],
        "imposed_on": [name for name in types if name in MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS],
    }
    return {key: value for key, value in row.items() if value}


def table() -> list[Row]:
    rows: list[Row] = [{"names": GENERIC_NAMES[:1], "imposed_on": model_types(GENERIC_NAMES)}]
    for tokenizer_class, names in names_by_class().items():
        try:
            tokenizer = tokenizer_class()
        except (ImportError, TypeError, ValueError) as error:
            print(f"{names[0]} cannot be made, and counts as generic: {error}", file=sys.stderr)
            continue
        rows.append(describe(tokenizer, names))
    return rows


if __name__ == "__main__":
    lines = ",\n".join(json.dumps(row) for row in table())
    print(f"[\n{lines}\n]")
