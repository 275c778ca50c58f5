//! Chat templates. The expected texts are those of transformers 5.27.

use std::fs;

use serde_json::{Value, json};
use token_count::{Chat, ChatTemplate, Error};

fn render(template: &str, chat: Value) -> Result<String, Error> {
    let config =
        json!({"chat_template": template, "bos_token": {"content": "<s>"}, "sep_token": "|"});
    ChatTemplate::from_config(config.as_object().unwrap())?
        .render(&serde_json::from_value(chat).unwrap())
}

#[test]
fn values_print_as_in_python() {
    let value = json!({"z": [1e-5, 1.0, 1e22, null, true], "a": "it's é\n\u{a0}<"});
    for (template, expected) in [
        ("{{ x }}", r#"{'z': [1e-05, 1.0, 1e+22, None, True], 'a': "it's é\n\xa0<"}"#),
        ("{{ x.z[3] }} {{ x.z | string }}{{ x.nothing }}", "None [1e-05, 1.0, 1e+22, None, True]"),
        (
            "{{ x | tojson }}",
            "{\"z\": [1e-05, 1.0, 1e+22, null, true], \"a\": \"it's é\\n\u{a0}<\"}",
        ),
        (
            "{{ x | tojson(sort_keys=true, ensure_ascii=true, separators=(',', ':')) }}",
            r#"{"a":"it's \u00e9\n\u00a0<","z":[1e-05,1.0,1e+22,null,true]}"#,
        ),
        ("{{ {'k': [1], 'e': []} | tojson(indent=1) }}", "{\n \"k\": [\n  1\n ],\n \"e\": []\n}"),
    ] {
        assert_eq!(
            render(template, json!({"messages": [{"role": "user"}], "x": value})).unwrap(),
            expected
        );
    }
}

#[test]
fn absent_tools_are_none_and_null_fields_are_absent() {
    let chat = || json!({"messages": [{"role": "assistant", "content": null, "reasoning": "hm"}]});
    for (template, expected) in [
        ("{% if tools is iterable and tools | length > 0 %}tools{% endif %}", ""),
        (
            "{{ tools is none }} {{ documents is none }} {{ messages[0].content is undefined }}",
            "True True True",
        ),
        (
            "{{ messages | trim }}",
            "[{'thinking': 'hm', 'role': 'assistant', 'reasoning': 'hm', 'reasoning_content': 'hm'}]",
        ),
        ("{{ bos_token }}\r\n  {%- generation %}\r\n{{ sep_token }}{% endgeneration %}\n", "<s>|"),
    ] {
        assert_eq!(render(template, chat()).unwrap(), expected);
    }
    assert!(
        [json!([]), json!([{"from": "human"}])].iter().all(|messages| render(
            "",
            json!({"messages": messages})
        )
        .is_err())
    );
    assert!(
        render("{{ raise_exception('roles must alternate') }}", chat())
            .unwrap_err()
            .to_string()
            .contains("roles must alternate")
    );
}

#[test]
fn a_template_is_found_where_models_keep_it() {
    let folder = tempfile::tempdir().unwrap();
    let rendered = |tools| {
        ChatTemplate::load(folder.path())?.render(&Chat {
            tools,
            messages: vec![json!({"role": "user"})],
            ..Chat::default()
        })
    };
    assert!(matches!(rendered(None), Err(Error::NoChatTemplate(_))));
    let named = json!([{"name": "tool_use", "template": "tools"}, {"name": "default", "template": "plain"}]);
    fs::write(
        folder.path().join("tokenizer_config.json"),
        json!({"chat_template": named, "eos_token": "!"}).to_string(),
    )
    .unwrap();
    assert_eq!(
        [rendered(None).unwrap(), rendered(Some(vec![json!({})])).unwrap()],
        ["plain", "tools"]
    );
    fs::write(folder.path().join("chat_template.jinja"), "own{{ eos_token }}\n").unwrap();
    assert_eq!(rendered(None).unwrap(), "own!");
}
