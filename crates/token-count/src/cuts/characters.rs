//! The few characters that cuts are made between. Each has had its category since early Unicode, so
//! no library's tables disagree, and none changes by composing with the one before it.

/// Letters of the main scripts, and ASCII digits.
pub(super) fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric()
        || is_han(character)
        || matches!(character,
            'À'..='Ö' | 'Ø'..='ö' | 'ø'..='ſ' | 'Α'..='Ρ' | 'Σ'..='Ω' | 'ά'..='ώ' | 'Ѐ'..='џ'
            | '\u{5d0}'..='\u{5ea}' | '\u{621}'..='\u{63a}' | '\u{641}'..='\u{64a}' | '\u{905}'..='\u{939}'
            | '\u{e01}'..='\u{e2e}' | 'ぁ'..='ん' | 'ァ'..='ヶ' | '가'..='힣')
}

pub(super) fn is_han(character: char) -> bool {
    matches!(character, '\u{4e00}'..='\u{9fa5}')
}

/// Punctuation that is never part of the word before it, and that no mark after it changes.
pub(super) fn is_stop(character: char) -> bool {
    character.is_ascii_punctuation() && !"'_<=>".contains(character)
        || matches!(character, '，' | '。' | '、' | '；' | '：' | '！' | '？' | '（' | '）')
}

pub(super) fn may_end_a_part(character: char) -> bool {
    is_plain(character) || is_stop(character)
}

pub(super) fn may_start_a_part(character: char) -> bool {
    matches!(character, ' ' | '\n' | '\t') || is_stop(character) || is_han(character)
}
