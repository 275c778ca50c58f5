//! Proptest strategies for this crate's inputs.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

const FRAGMENTS: [&str; 58] = [
    "the",
    "a",
    "of the",
    "Cache",
    "camelCase",
    "it's",
    "'S",
    "'",
    "x_y",
    "7",
    "2027",
    "3.14",
    "naïve",
    "e\u{301}",
    "\u{301}",
    "\u{338}",
    "ΟΔΟΣ",
    "кэш",
    "한국어",
    "\u{11a8}",
    "か\u{3099}",
    "हिंदी",
    "缓存",
    "分词器",
    "的",
    "，",
    "。",
    "（",
    "ﬁ",
    "¨",
    "🔥",
    "👩\u{200d}🔬",
    "\u{200b}",
    "\u{0}",
    "\u{a0}",
    "\u{3000}",
    "▁",
    ",",
    ".",
    "...",
    "/",
    "\"",
    "``",
    "<",
    "=",
    " ",
    " ",
    " ",
    " ",
    " ",
    "  ",
    "                    ",
    "\n",
    "\n",
    "\n\n\n",
    "\r\n",
    "\t",
    "\u{feff}",
];

/// Text of up to so many fragments that trouble tokenizers: several scripts, emoji, combining marks,
/// runs of whitespace, line ends, any other character, and `extra` ones, such as added tokens.
pub fn text(fragments: usize, extra: &[&str]) -> impl Strategy<Value = String> + use<> {
    let known: Vec<String> =
        FRAGMENTS.iter().chain(extra).map(|&fragment| fragment.into()).collect();
    let fragment = prop_oneof![20 => select(known), 1 => any::<char>().prop_map(String::from)];
    vec(fragment, 0..=fragments).prop_map(|fragments| fragments.concat())
}
