//! Numbers as people write them, with a point or a comma for decimals and the other for thousands.

use anyhow::{Result, bail};

/// What spreadsheets and data frames write for no value.
const MISSING: [&str; 13] = [
    "", "-", "?", "na", "n/a", "#n/a", "<na>", "null", "none", "#div/0!", "#num!", "#ref!",
    "#value!",
];
/// These part thousands whichever the decimal mark is.
const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(in crate::data) enum DecimalMark {
    Point,
    Comma,
}

pub(super) enum Field {
    Number(f64),
    Missing,
    Text,
}

/// What a column's numbers show of how their marks are meant.
#[derive(Clone, Default)]
pub(super) struct Evidence {
    point: Uses,
    comma: Uses,
    /// A whole number such as `95` or `995`, which is written with no mark.
    has_tens_or_hundreds: bool,
}

#[derive(Clone, Default)]
struct Uses {
    for_decimals: bool,
    for_thousands: bool,
    /// The first number that could be either, such as `1,000`.
    doubt: Option<Sighting>,
}

/// A field, for a message.
#[derive(Clone)]
pub(super) struct Sighting {
    pub(super) line: u64,
    pub(super) text: String,
}

impl DecimalMark {
    fn symbol(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }

    fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }

    /// The number that `text` is, if this is its decimal mark.
    fn parse(self, text: &str) -> Option<f64> {
        let (whole, fraction) = text.split_once(self.symbol()).unwrap_or((text, ""));
        let is_separator = |c: char| c == self.other().symbol() || SPACERS.contains(&c);
        let mut plain = String::with_capacity(text.len());
        if whole.contains(is_separator) && !is_grouped(whole, is_separator) {
            return None;
        }
        plain.extend(whole.chars().filter(|&c| !is_separator(c)));
        if whole.len() < text.len() {
            plain.push('.');
            plain.push_str(fraction);
        }
        plain.parse().ok()
    }
}

/// Whether it is one to three digits, the first not 0, and then groups of three.
fn is_grouped(whole: &str, is_separator: impl Fn(char) -> bool) -> bool {
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let mut groups = whole.trim_start_matches(['+', '-']).split(is_separator);
    let first = groups.next().unwrap_or_default();
    (1..=3).contains(&first.len())
        && is_digits(first)
        && !first.starts_with('0')
        && groups.all(|group| group.len() == 3 && is_digits(group))
}

pub(super) fn is_number(text: &str) -> bool {
    matches!(Evidence::default().read(text.trim(), 0, None), Field::Number(_))
}

impl Evidence {
    /// `text` is trimmed. Unless `mark` is known, a mark that could be either is a decimal one.
    pub(super) fn read(&mut self, text: &str, line: u64, mark: Option<DecimalMark>) -> Field {
        // Nearly every field ends at one of these two, which are quicker than the general way.
        let has_decimal_comma =
            mark.map_or(self.comma.for_decimals, |mark| mark == DecimalMark::Comma);
        if has_decimal_comma
            && !text.as_bytes().contains(&b'.')
            && let Ok(value) = text.replace(',', ".").parse()
        {
            return Field::Number(value);
        }
        if mark != Some(DecimalMark::Comma)
            && let Ok(value) = text.parse()
        {
            if !self.point.for_decimals {
                self.observe_plain(text, line);
            }
            return Field::Number(value);
        }
        if let Some(rest) = text.strip_prefix('\u{2212}') {
            return self.read(&format!("-{}", rest.trim_start_matches('\u{2212}')), line, mark);
        }
        match (DecimalMark::Point.parse(text), DecimalMark::Comma.parse(text)) {
            (_, Some(value)) if mark == Some(DecimalMark::Comma) => Field::Number(value),
            (Some(value), _) if mark == Some(DecimalMark::Point) => Field::Number(value),
            (Some(_), Some(value)) => {
                if text.contains(',') {
                    self.comma.doubt.get_or_insert_with(|| Sighting { line, text: text.into() });
                }
                Field::Number(value)
            }
            (Some(value), None) => {
                self.point.for_decimals |= text.contains('.');
                self.comma.for_thousands |= text.contains(',');
                Field::Number(value)
            }
            (None, Some(value)) => {
                self.comma.for_decimals |= text.contains(',');
                self.point.for_thousands |= text.contains('.');
                Field::Number(value)
            }
            (None, None) => word(text),
        }
    }

    fn observe_plain(&mut self, text: &str, line: u64) {
        if !text.contains('.') {
            self.has_tens_or_hundreds |= matches!(text.trim_start_matches('-').len(), 2 | 3);
        } else if is_grouped(text, |c| c == '.') {
            self.point.doubt.get_or_insert_with(|| Sighting { line, text: text.into() });
        } else {
            self.point.for_decimals = true;
        }
    }
}

fn word(text: &str) -> Field {
    if text.eq_ignore_ascii_case("true") {
        Field::Number(1.0)
    } else if text.eq_ignore_ascii_case("false") {
        Field::Number(0.0)
    } else if MISSING.iter().any(|missing| text.eq_ignore_ascii_case(missing)) {
        Field::Missing
    } else {
        Field::Text
    }
}

/// The decimal mark to read the file again with, if a mark that was taken for one parts thousands.
pub(super) fn settle(columns: &[&Evidence], delimiter: Option<u8>) -> Result<Option<DecimalMark>> {
    let any = |is_seen: fn(&Evidence) -> bool| columns.iter().any(|column| is_seen(column));
    let has_decimal_points = any(|column| column.point.for_decimals);
    let has_decimal_commas = any(|column| column.comma.for_decimals);
    for column in columns {
        if let Some(doubt) = &column.comma.doubt {
            match (has_decimal_commas, any(|column| column.comma.for_thousands)) {
                (true, false) => {}
                (false, true) => return Ok(Some(DecimalMark::Point)),
                _ => return refuse(doubt),
            }
        }
        if let Some(doubt) = &column.point.doubt
            && !column.point.for_decimals
        {
            if any(|column| column.point.for_thousands) && !has_decimal_points {
                return Ok(Some(DecimalMark::Comma));
            }
            // Where commas part the fields, the decimal mark is a point.
            let is_like_thousands =
                column.has_tens_or_hundreds && !has_decimal_points && delimiter != Some(b',');
            if has_decimal_commas || is_like_thousands {
                return refuse(doubt);
            }
        }
    }
    Ok(None)
}

fn refuse<T>(Sighting { line, text }: &Sighting) -> Result<T> {
    bail!(
        "line {line}: {text:?} is ambiguous, as its mark may be a decimal one or part thousands; give --decimal point or --decimal comma"
    )
}
