//! The template language. The expected texts are those of transformers 5.27.

use serde_json::{Value, json};
use token_count::{Chat, ChatTemplate, Error};

fn render_chat(template: Value, chat: Value) -> Result<String, Error> {
    let config = json!({"chat_template": template});
    let chat: Chat = serde_json::from_value(chat).unwrap();
    ChatTemplate::from_config(config.as_object().unwrap())?.render(&chat)
}

fn render(template: &str) -> Result<String, Error> {
    render_chat(template.into(), json!({"messages": [{"role": "user"}], "x": "é想</think>é!"}))
}

#[track_caller]
fn gives(template: &str, expected: &str) {
    assert_eq!(render(template).unwrap(), expected);
}

#[track_caller]
fn fails(template: &str, cause: &str) {
    let message = render(template).unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn positions_in_strings_count_characters() {
    gives("{{ x[:x.find('</think>')] }}", "é想");
    gives(
        "{{ x.rfind('é') }} {{ x.index('<') }} {{ x.find('é', 1) }} {{ x.count('é', 1, -1) }}",
        "10 2 10 1",
    );
    gives(
        "{{ x[1] }}{{ x[-1] }} {{ x[2::-1] }} {{ x | length }} {{ 'é'.center(4, '想') }}",
        "想! <想é 12 想é想想",
    );
}

#[test]
fn strings_have_pythons_methods() {
    gives(
        "{{ 'a,b,c'.rsplit(',', 1) }} {{ ' a  b c '.split(maxsplit=1) }}",
        "['a,b', 'c'] ['a', 'b c ']",
    );
    gives(
        "{{ 'a=b=c'.partition('=') }} {{ 'a'.rpartition('=') }}",
        "('a', '=', 'b=c') ('', '', 'a')",
    );
    gives("{{ x.removeprefix('é想') }} {{ 'ab'.startswith(('x', 'a')) }}", "</think>é! True");
    gives(
        r"{{ 'a1'.islower() }} {{ '1'.islower() }} {{ ''.isdigit() }} {{ 'a\x1cb\r\n'.splitlines() }}",
        "True False False ['a', 'b']",
    );
    gives(r#"{{ "it's ǆ ßa ΟΣ".title() }}"#, "It'S ǅ Ssa Ος");
    gives("{{ '%s has %05.1f%%' % ('é', 2.25) }} {{ '%(a)r' % {'a': 'b'} }}", "é has 002.2% 'b'");
    gives("{{ '{}|{:>4}|{n:03d}'.format(none, 'é', n=7) }}", "None|   é|007");
}

#[test]
fn filters_are_jinjas() {
    gives(r#"{{ "it's a_b c-d" | title }}"#, "It's A_b C-D");
    gives(
        r#"{{ '"a" / <b>' | escape }} {{ '<' | safe + '<' }} {{ '<' | safe ~ '<' }}"#,
        "&#34;a&#34; / &lt;b&gt; <&lt; <<",
    );
    gives(r"{{ 'a\nb\n' | indent(2, first=true) }}", "  a\n  b\n");
    gives(
        r"{{ ['é'] | tojson(2) }} {{ {1: none, 2.5: ()} | tojson(indent='\t') }}",
        "[\"\\u00e9\"] {\n\t\"1\": null,\n\t\"2.5\": []\n}",
    );
    gives("{{ [1e-5, none, ['a']] | join(' ') }}", "1e-05 None ['a']");
    gives(
        "{{ 2.5 | round }} {{ 2.675 | round(2) }} {{ '1_0' | int }} {{ 'a' | int(7) }}",
        "2.0 2.67 10 7",
    );
    gives(
        "{{ ['b', 'A', 'a'] | sort(reverse=true) }} {{ ['b', 'B'] | unique | list }}",
        "['b', 'A', 'a'] ['b']",
    );
    gives(
        "{{ true is number }} {{ true is integer }} {{ {} is sequence }} {{ none is iterable }}",
        "True False True False",
    );
}

#[test]
fn numbers_are_formatted_with_commas_and_significant_digits() {
    gives(
        "{{ '{:,} {:>10,.1f} {:,}'.format(1234567, -1234.56, 100) }}",
        "1,234,567   -1,234.6 100",
    );
    gives(
        "{{ '%g %g %g %g %.2g' % (0.5, 100000, 999999.5, 1e-5, 0) }} {{ '{:g}'.format(0.0001) }}",
        "0.5 100000 1e+06 1e-05 0 0.0001",
    );
}

#[test]
fn text_outside_ascii_is_numeric_or_not() {
    gives("{{ x.isnumeric() }} {{ 'é'.isnumeric() }} {{ '½２'.isnumeric() }}", "False False True");
}

#[test]
fn attr_reads_attributes_and_no_items() {
    gives(
        "{{ namespace(a=1) | attr('a') }} [{{ messages[0] | attr('role') }}] {{ 'a' | attr('upper')() }}",
        "1 [] A",
    );
}

#[test]
fn a_number_lacks_the_attributes_of_other_types() {
    gives("{{ (1).start is defined }} {{ true.mapping is defined }}", "False False");
}

#[test]
fn a_template_can_ask_for_a_filter_or_a_test() {
    gives("{{ x | from_json if 'from_json' is filter else 'none' }}", "none");
    gives("{{ 'tojson' is filter }} {{ '>=' is test }} {{ 'trim' is test }}", "True True False");
}

#[test]
fn sameas_tells_equal_messages_apart() {
    let template = "{% for m in messages %}{{ m is sameas messages[-1] }} {% endfor %}";
    let chat = json!({"messages": [{"role": "user"}, {"role": "user"}]});
    assert_eq!(render_chat(template.into(), chat).unwrap(), "False True ");
    gives("{{ messages[0].copy() is sameas messages[0] }} {{ x is sameas 'a' }}", "False False");
}

#[test]
fn a_joiner_is_silent_only_at_first() {
    gives(
        "{% set comma = joiner() %}{% for a in 'abc' %}{{ comma() }}{{ a }}{% endfor %}",
        "a, b, c",
    );
}

#[test]
fn autoescape_false_is_only_a_scope() {
    gives("{% autoescape false %}{% set a = '<' %}{{ a }}{% endautoescape %}[{{ a }}]", "<[]");
}

#[test]
fn the_filter_of_a_set_block_reads_known_variables() {
    gives("{% set n = 2 %}{% set a | indent(n) %}a\nb{% endset %}{{ a }}", "a\n  b");
}

#[test]
fn operators_are_pythons() {
    gives(
        "{{ (1,) }} {{ (1, 2) == [1, 2] }} {{ {'a': 1}.items() }} {{ range(3)[::-1] }}",
        "(1,) False dict_items([('a', 1)]) range(2, -1, -1)",
    );
    gives(
        "{{ 'min ' ~ 1e-5 ~ [true] ~ none }} {{ 2.98023223876953125e-8 }}",
        "min 1e-05[True]None 2.9802322387695312e-08",
    );
    gives(
        "{{ -7 // 2 }} {{ 7 % -2 }} {{ 4 / 2 }} {{ 2 ** 3 ** 2 }} {{ 2 ** 64 }} {{ true + true }}",
        "-4 -1 2.0 64 18446744073709551616 2",
    );
    gives(
        "{{ 9007199254740993 == 9007199254740992.0 }} {{ 1 < 2 < 2 }} {{ {1: 'a'}[1.0] }}",
        "False False a",
    );
    gives(
        "{{ nothing | length }} {{ [nothing] }} {{ 'a' in nothing }} {{ nothing == none }}",
        "0 [Undefined] False False",
    );
    gives(
        "{% set d = {'items': 1, 'pop': 2} %}{{ d.items is number }} {{ d['items'] }}{{ d.pop }}",
        "False 1",
    );
    gives(r#"{{ '\101\q\u00e9' "b" }}"#, r"A\qéb");
}

#[test]
fn generators_are_true_and_run_once() {
    gives("{% set g = [0] | select %}{{ 'true' if g }}", "true");
    gives(
        "{% set g = [1, 2, 3] | map('string') %}{{ g | first }} {{ g | list }} {{ g | list }}",
        "1 ['2', '3'] []",
    );
    gives(
        "{% set n = namespace(a=0) %}{% for i in 'abc' if n.a < 2 %}{% set n.a = n.a + 1 %}{{ i }}{% endfor %}",
        "ab",
    );
}

#[test]
fn scopes_and_white_space_are_jinjas() {
    gives("{% set a = 0 %}{% for i in 'ab' %}{{ a }}{% set a = 1 %}{% endfor %}{{ a }}", "000");
    gives("{% for i in 'a' %}[{{ x }}]{% endfor %}{% set x = 1 %}", "[]");
    gives(
        "{% generation %}{% set a = 1 %}{% endgeneration %}[{{ a }}] {{ '{% generation %}' }}",
        "[] {% generation %}",
    );
    gives("{% for i in 'a' %}{% break %}{% else %}else{% endfor %}", "else");
    gives(
        "{% macro m(a, b=a) %}{{ b }}{{ varargs }}{{ c }}{% endmacro %}{% set c = 3 %}{{ m(1) }}",
        "1()3",
    );
    gives(" {# c #}\n {%+ if 1 +%}\n{% raw %}\n{{{% endraw %}\n{% endif -%} .\n", " \n\n{{.");
    gives("{% if false %}{{ x | no_such_filter }}{% endif %}.", ".");
}

#[test]
fn what_python_raises_is_an_error() {
    fails("\n{{ 'a' + nothing }}", "`nothing` is undefined (line 2)");
    fails("{{ nothing.a is defined }}", "`nothing` is undefined");
    fails("{{ 'a' + 1 }}", "str and int");
    fails("{{ 1 < 'a' }}", "int and str");
    fails("{{ [1, 'a'] | sort }}", "str and int");
    fails("{{ 1 / 0 }}", "zero");
    fails("{{ [1] | select | length }}", "generator");
    fails("{{ {}.keys() | tojson }}", "dict_keys");
    fails("{{ [].append(1) }}", "`append`");
    fails("{% for a in none %}{% endfor %}", "None");
    fails("{% for a in [] %}{{ a | startingwith }}{% endfor %}", "`startingwith`");
    fails("{% set n = namespace(_a=1) %}", "`_a`");
}

#[test]
fn the_rest_is_refused_by_name() {
    fails("{{ x | wordwrap }}", "the filter `wordwrap` is not supported");
    fails("{{ x.swapcase() }}", "`swapcase`");
    fails("{{ [1] | select }}", "printing a generator");
    fails("{{ {}.items }}", "printing a method");
    fails("{{ 2 ** 200 }}", "128 bits");
    fails("{{ '%c' % 1 }}", "`%c`");
    fails("{{ '{:09,}'.format(1) }}", "`09,`");
    fails("{{ strftime_now('%s') }}", "`%s`");
    fails("{{ '五'.isnumeric() }}", "`isnumeric`");
    fails("{{ range(3).stop }}", "`stop`");
    fails("{{ 1000 is sameas 1000 }}", "`sameas`");
    fails("{% autoescape true %}{% endautoescape %}", "`autoescape`");
    fails("{% set a | replace('a', x) %}{% endset %}", "`set` block");
    fails("{% include 'a' %}", "`include`");
}

#[test]
fn dates_have_pythons_codes() {
    gives(
        "{{ strftime_now('%f%Z%z%%') | length }} {{ strftime_now('%Y-%m-%d') | length }}",
        "7 10",
    );
    gives("{{ strftime_now('%c|%x|%X|%r|%P') | length }}", "57");
}

#[test]
fn a_chat_is_checked_as_transformers_checks_it() {
    let with = |name: &str, value: Value| {
        render_chat("[{{ tokenize }}]".into(), json!({"messages": [{"role": "user"}], name: value}))
    };
    assert_eq!(with("tokenize", false.into()).unwrap(), "[]");
    for (name, value) in
        [("tools", json!(["a"])), ("documents", json!(["a"])), ("chat_template", json!("a"))]
    {
        assert!(matches!(with(name, value), Err(Error::BadSetting(_))), "{name}");
    }
}

#[test]
fn a_broken_template_fails_only_the_chats_that_need_it() {
    let named =
        json!([{"name": "default", "template": "a"}, {"name": "tool_use", "template": "{{"}]);
    let with =
        |tools| render_chat(named.clone(), json!({"messages": [{"role": "user"}], "tools": tools}));
    assert_eq!(with(Value::Null).unwrap(), "a");
    assert!(with(json!([{}])).is_err());
}

/// A template that assigns a value to `n.a` so many times, starting from a string.
fn repeated(value: &str, times: usize) -> String {
    let assignment = ["{% set n.a = ", value, " %}"].concat();
    format!(
        "{{% set n = namespace(a='ab') %}}{{% for i in range({times}) %}}{assignment}{{% endfor %}}"
    )
}

#[test]
fn time_and_memory_have_limits() {
    fails(&repeated("n.a ~ n.a", 99), "more memory");
    fails("{{ [1] * 10 ** 12 }}", "more memory");
    fails("{{ 'a'.center(10 ** 12) }}", "more memory");
    fails("{{ '%99999999999d' % 1 }}", "more memory");
    fails("{{ [1] | tojson(indent=10 ** 12) }}", "more memory");
    fails(&repeated("'a' * 10 ** 7", 100_000), "more steps");
    fails(&(repeated("[n.a, n.a]", 99) + "{{ n.a == n.a }}"), "more steps");
    fails("{{ range(10 ** 6) | length }}", "100000");
    // Only what is still in use counts: this allocates 500 MB in all.
    gives(&(repeated("n.a + 'a' * 1000", 1000) + "{{ n.a | length }}"), "1000002");
}

#[test]
fn no_template_overflows_a_small_stack() {
    let check = || {
        let countdown = "{% macro m(n) %}{{ m(n - 1) if n else 'end' }}{% endmacro %}";
        gives(&[countdown, "{{ m(190) }}"].concat(), "end");
        fails(&[countdown, "{{ m(-1) }}"].concat(), "200 calls");
        fails(&["{{ ", &"(".repeat(10_000), " }}"].concat(), "100 levels");
        fails(&"{% if 1 %}".repeat(10_000), "100 levels");
        gives(&["{{ 0", &" + 1".repeat(10_000), " }}"].concat(), "10000");
        fails(&repeated("[n.a]", 10_000), "150 levels");
        fails(&repeated("n.a | select", 10_000), "150 levels");
        gives(
            &(repeated("{'k': n.a}", 149) + "{{ n.a | tojson | length }} {{ n.a == n.a }}"),
            "1047 True",
        );
        gives(&repeated("namespace(next=n.a, first=n)", 10_000), "");
    };
    std::thread::Builder::new().stack_size(128 << 10).spawn(check).unwrap().join().unwrap();
}
