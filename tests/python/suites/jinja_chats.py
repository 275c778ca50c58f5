"""The chats that templates are tried on."""

from typing import Any

# Its variables are the values that generated templates work on.
VALUES_CHAT: dict[str, Any] = {
    "messages": [
        {"role": "user", "content": " Héllo, <b>wörld</b>\n"},
        {"role": "assistant", "content": None, "reasoning": "想"},
        {"role": "tool", "content": [{"type": "text", "text": "it's"}]},
    ],
    "s": 'naïve 缓存</think> a-b ΟΔΟΣ\n\n  it\'s "x" 🔥',
    "n": 3,
    "f": 1e-5,
    "xs": [3, 1, 2.5, True, -7],
    "words": ["b", "A", "é", "a", "", "B"],
    "d": {"b": 1, "A": [None, 1e16], "items": "own", "pop": 2, "é": {"k": "\x7f\u2028"}},
    "rows": [{"a": 2, "b": "x"}, {"a": 1, "b": "Y", "c": None}, {"a": 2, "b": "X"}],
    "big": 2**63 + 1,
}

PARAMETERS = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "description": 'A city\'s name,\nsuch as <Zürich> & "東京"'},
        "unit": {"type": "string", "enum": ["°C", "°F"], "default": "°C"},
        "step": {"type": ["number", "null"], "minimum": 1e-5, "default": None, "nullable": True},
        "days": {"type": "array", "items": {"type": "integer"}, "description": "Which days"},
        "tags": {"type": "array"},
        "area": {"type": "object", "properties": {"items": {"type": "boolean"}}, "required": []},
        "either": {"oneOf": [{"type": "string"}, {"type": "integer", "description": "An id"}]},
    },
    "required": ["city"],
}
PLAIN_PARAMETERS = {
    "type": "object",
    "properties": {"city": {"type": "string", "description": "Where"}},
    "required": ["city"],
}


def tools(parameters: dict[str, Any]) -> list[dict[str, Any]]:
    function = {
        "name": "weather",
        "description": "Gives it.\nIt's <fast>.",
        "parameters": parameters,
    }
    return [{"type": "function", "function": function}]


def tool_round(arguments: Any, content: str | None) -> list[dict[str, Any]]:
    function = {"name": "weather", "arguments": arguments}
    call = {"id": "call12345", "type": "function", "function": function}
    return [
        {"role": "assistant", "content": content, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call12345", "name": "weather", "content": '{"°C": 3}'},
    ]


SYSTEM = {"role": "system", "content": "Be brief. Ça va?"}
USER = {"role": "user", "content": "  Wetter in Zürich? 天气 🔥\n"}
REPLY = {"role": "assistant", "content": "It's <cold> & wet.\n"}
ARGUMENTS = {"city": "Zürich", "step": 1e-5, "days": [1, 2], "area": {"items": True}, "tags": None}
PARTS = [{"type": "text", "text": "Qu'est-ce? "}, {"type": "image"}, {"type": "text", "text": "二"}]

CHATS: list[dict[str, Any]] = [
    {"messages": [USER], "add_generation_prompt": True},
    {
        "messages": [SYSTEM, USER, REPLY, USER],
        "add_generation_prompt": True,
        "enable_thinking": False,
    },
    {"messages": [USER, {**REPLY, "content": "<think>\né想\n</think>\n\nÀ"}, USER, REPLY]},
    {"messages": [USER, REPLY, USER, {**REPLY, "reasoning": "Hm, 冷."}], "enable_thinking": True},
    {"messages": [SYSTEM, USER], "tools": tools(PARAMETERS), "add_generation_prompt": True},
    {"messages": [USER, *tool_round(ARGUMENTS, None), REPLY], "tools": tools(PARAMETERS)},
    {"messages": [USER, *tool_round(ARGUMENTS, ""), REPLY, USER], "tools": tools(PLAIN_PARAMETERS)},
    {"messages": [USER, *tool_round('{"city": "é"}', "On it.")], "tools": tools(PLAIN_PARAMETERS)},
    {"messages": [{**USER, "content": PARTS}, {**REPLY, "content": PARTS[:1]}], "tools": []},
    {"messages": [SYSTEM, USER, {**REPLY, "content": None, "tool_calls": None}]},
    {"messages": [USER], "documents": [{"title": "Été", "text": "Warm.\nDry."}]},
]
