"""Chat templates, as transformers renders them.

A case with `on_refusal` is a generated template, which token-count may refuse by name. The others
come from the folder that `KINDLING_TEMPLATES` names, and must be rendered.
"""

import json
import os
import random
import warnings
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerFast

from . import Cases, Context
from .jinja_chats import CHATS, VALUES_CHAT
from .jinja_grammar import Grammar

TOKENIZER = PreTrainedTokenizerFast(
    tokenizer_object=Tokenizer(models.BPE()), bos_token="<s>", eos_token="</s>"
)


def outcome(template: str, chat: dict[str, Any]) -> dict[str, Any]:
    """The text, or None where Python raises. The length is a number to spoil."""
    options = {name: value for name, value in chat.items() if name != "messages"}
    try:
        with warnings.catch_warnings(action="ignore"):
            text = TOKENIZER.apply_chat_template(
                chat["messages"], chat_template=template, tokenize=False, **options
            )
        return {"text": text, "bytes": len(str(text).encode())}
    except Exception:
        return {"text": None, "bytes": 0}


def cases(context: Context) -> Cases:
    (context.out / "jinja").mkdir()
    (context.out / "jinja/chats.json").write_text(json.dumps([VALUES_CHAT, *CHATS]) + "\n")

    grammar = Grammar(random.Random(context.between(0, 2**32)))
    for _ in range(context.size(200, 30_000)):
        template = grammar.template()
        expected = outcome(template, VALUES_CHAT)
        yield {"template": template, "chat": 0, "on_refusal": expected}, expected

    if context.is_live and (folder := os.environ.get("KINDLING_TEMPLATES")):
        for path in sorted(Path(folder).rglob("*.jinja")):
            template = path.read_text()
            for number, chat in enumerate(CHATS, 1):
                yield {"template": template, "chat": number}, outcome(template, chat)
