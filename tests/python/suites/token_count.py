import json
from typing import Any

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoTokenizer

from . import Cases, Context, reference

PIECES = [
    *"the cache keeps blocks of Keys and values , it's 4096 3.14 naïve e\u0301 . !".split(),
    *["缓存", "分词器", "🔥", "👩‍🔬", " ", " ", " ", " ", "    ", "\n", "\r\n", "\t", "<s>"],
]
HUB_MODELS = [
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-bert/bert-base-uncased",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
    "sentence-transformers/all-MiniLM-L6-v2",
]


# Prints what tool templates print, in the ways that they do.
PRINTING_TEMPLATE = (
    "{% for message in messages %}{{ message }}{{ message | tojson(indent=2) }}{% endfor %}\n"
    "{{ tools | string }} {{ tools | tojson(ensure_ascii=true, sort_keys=true) }}{{ eos_token }}"
)


def text(context: Context, pieces: int) -> str:
    return "".join(context.pick(PIECES) for _ in range(context.between(0, pieces)))


def cases(context: Context) -> Cases:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(vocab_size=120, special_tokens=["<s>"], show_progress=False)
    tokenizer.train_from_iterator([*PIECES, *(text(context, 200) for _ in range(20))], trainer)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    folder = context.out / "tokenizer"
    folder.mkdir()
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"tokenizer_class": "PreTrainedTokenizerFast"}) + "\n"
    )

    counter = reference("token_counter").TokenCounter(str(folder))
    for _ in range(context.size(8, 200)):
        sample, geometry = text(context, 30), context.rng.integers(1, 100, size=4).tolist()
        ids, count = counter.encode(sample), counter.count(sample)
        assert not counter._use_fallback
        names = ["n_layers", "n_kv_heads", "head_dim", "dtype_bytes"]
        expected = {
            "ids": ids,
            "count": count,
            "decoded": counter.decode(ids),
            "bytes": counter.compute_kv_vram_bytes(count, *geometry),
            "gib": counter.compute_kv_vram_gb(count, **dict(zip(names, geometry, strict=True))),
        }
        yield {"text": sample, "geometry": geometry}, expected


def hub_cases(context: Context) -> Cases:
    """The ids are those of `tokenizers`, as transformers overrides parts of a tokenizer's file.

    The texts are those of transformers, which removes spaces before punctuation for t5-small.
    """
    for model in HUB_MODELS:
        tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        texts = [text(context, 300) for _ in range(20)]
        ids = [tokenizer.encode(sample, add_special_tokens=False).ids for sample in texts]
        decoded = AutoTokenizer.from_pretrained(model).decode(ids, skip_special_tokens=True)
        yield {"model": model, "texts": texts}, {"ids": ids, "texts": decoded}


def chat_cases(context: Context) -> Cases:
    model = HUB_MODELS[1]
    framing = AutoTokenizer.from_pretrained(model)
    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    for turns in range(1, 9):
        roles = [context.pick(["system", "user", "assistant"]) for _ in range(turns)]
        messages: Any = [{"role": role, "content": text(context, 40)} for role in roles]
        prompts = turns % 2 == 0
        numbers = [10.0 ** context.between(-9, 22), context.rng.random(), None, True]
        tools: Any = [{"name": text(context, 9), "default": numbers}] if turns > 3 else None
        messages[-1] |= {"name": None, "reasoning": text(context, 9)}
        template = PRINTING_TEMPLATE if turns > 2 else None
        rendered = framing.apply_chat_template(
            messages, tools, chat_template=template, tokenize=False, add_generation_prompt=prompts
        )
        count = len(tokenizer.encode(rendered, add_special_tokens=False).ids)
        chat = {"messages": messages, "tools": tools, "add_generation_prompt": prompts}
        given = {"model": model, "template": template, "chat": chat}
        yield given, {"text": rendered, "count": count}
