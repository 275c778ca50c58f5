//! Letter case, and classes of characters.

use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

use crate::chat::jinja::{Result, refuse};

fn is_titlecase(character: char) -> bool {
    !character.is_ascii() && character.general_category() == GeneralCategory::TitlecaseLetter
}

fn is_cased(character: char) -> bool {
    character.is_lowercase() || character.is_uppercase() || is_titlecase(character)
}

pub(super) fn is_lower(text: &str) -> bool {
    cased_are(text, char::is_lowercase)
}

pub(super) fn is_upper(text: &str) -> bool {
    cased_are(text, char::is_uppercase)
}

fn cased_are(text: &str, is_wanted: fn(char) -> bool) -> bool {
    text.contains(is_wanted) && text.chars().filter(|&character| is_cased(character)).all(is_wanted)
}

pub(super) fn is_letter(character: char) -> bool {
    character.general_category_group() == GeneralCategoryGroup::Letter
}

pub(super) fn is_decimal(character: char) -> bool {
    character.general_category() == GeneralCategory::DecimalNumber
}

/// `str.isdigit`. Of the other numbers, `²` is a digit and `½` is not.
pub(crate) fn is_digits(text: &str) -> Result<bool> {
    let is_other = |character: char| character.general_category() == GeneralCategory::OtherNumber;
    all_in_class("isdigit", text, is_decimal, is_other)
}

/// `str.isnumeric`. Of the Chinese characters, `五` is numeric and `想` is not.
pub(super) fn is_numeric(text: &str) -> Result<bool> {
    let is_chinese = |character| matches!(character, '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}');
    all_in_class("isnumeric", text, char::is_numeric, is_chinese)
}

/// Refuses where the answer depends on a character that our tables leave in doubt.
fn all_in_class(
    method: &str,
    text: &str,
    is_member: fn(char) -> bool,
    is_doubtful: fn(char) -> bool,
) -> Result<bool> {
    let may_be = !text.is_empty()
        && text.chars().all(|character| is_member(character) || is_doubtful(character));
    if may_be && let Some(doubtful) = text.chars().find(|&character| is_doubtful(character)) {
        refuse!("`{method}` of {doubtful:?}");
    }
    Ok(may_be)
}

/// `str.title`.
pub(super) fn title(text: &str) -> Result<String> {
    recase(text, |previous| !previous.is_some_and(is_cased))
}

pub(super) fn capitalize(text: &str) -> Result<String> {
    recase(text, |previous| previous.is_none())
}

/// In lower case, but for the characters that start a word, which the one before them tells.
fn recase(text: &str, starts_word: fn(Option<char>) -> bool) -> Result<String> {
    // The lower case of a sigma depends on its neighbours.
    let lowered = text.to_lowercase();
    let mut lowered = lowered.chars();
    let mut result = String::new();
    let mut previous = None;
    for character in text.chars() {
        let start = result.len();
        result.extend(lowered.by_ref().take(character.to_lowercase().len()));
        if starts_word(previous) {
            result.truncate(start);
            push_titlecase(character, &mut result)?;
        }
        previous = Some(character);
    }
    Ok(result)
}

fn push_titlecase(character: char, out: &mut String) -> Result<()> {
    let mut upper = character.to_uppercase();
    match character {
        'Ǆ'..='ǆ' => out.push('ǅ'),
        'Ǉ'..='ǉ' => out.push('ǈ'),
        'Ǌ'..='ǌ' => out.push('ǋ'),
        'Ǳ'..='ǳ' => out.push('ǲ'),
        'ŉ' => out.extend(upper),
        // Georgian has capitals, but does not start words with them.
        '\u{10d0}'..='\u{10ff}' => out.push(character),
        // Greek with an iota beneath.
        '\u{1f80}'..='\u{1fff}' if upper.len() > 1 => refuse!("the title case of {character:?}"),
        // A ligature gives several letters, as `ß` gives `Ss`.
        _ => {
            out.extend(upper.next());
            out.extend(upper.flat_map(char::to_lowercase));
        }
    }
    Ok(())
}
