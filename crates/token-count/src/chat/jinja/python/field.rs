//! One field of a format, such as `%5.2f` or `{:>8}`.

use super::lookup::characters;
use super::print::{float, widen_exponent};
use super::{Buffer, Number, Value};
use crate::chat::jinja::{Error, Result, fail, limits, refuse};

/// Rust formats to no more than 65,535 places.
const MAX_PRECISION: usize = 1000;

/// Writes a value as what follows the colon in `{:>8}` says.
pub(super) fn write_with_spec(value: Value<'_>, spec: &str, out: &mut Buffer) -> Result<()> {
    if spec.is_empty() {
        return out.push(&value.into_text()?);
    }
    let unsupported =
        || Error::unsupported(format_args!("the format `{spec}` of this {}", value.type_name()));
    let field = Field::after_colon(spec)?.ok_or_else(unsupported)?;
    match (&value, value.as_number(), field.kind) {
        (Value::Text(text), _, None | Some('s'))
            if field.sign.is_empty() && !field.has_zero && !field.has_commas =>
        {
            field.write_text(text, '<', out)
        }
        (_, Some(Number::Int(number)), None | Some('d' | 'x' | 'X' | 'o'))
            if field.precision.is_none() =>
        {
            field.write_int(number, out)
        }
        (_, Some(Number::Float(number)), None) if field.precision.is_none() => {
            field.write_float(number, out)
        }
        (_, Some(number), Some('f' | 'e' | 'g')) => field.write_float(number.to_float(), out),
        _ => Err(unsupported()),
    }
}

/// How one value is written.
#[derive(Default)]
pub(super) struct Field {
    fill: Option<char>,
    /// `<`, `>` or `^`.
    align: Option<char>,
    /// What comes before a number that is not negative.
    sign: &'static str,
    /// Whether a number is filled with zeros after its sign.
    has_zero: bool,
    width: usize,
    /// Whether commas part the thousands.
    has_commas: bool,
    precision: Option<usize>,
    kind: Option<char>,
}

impl Field {
    /// Reads the likes of `-8.2f`.
    pub(super) fn after_percent(rest: &mut &str) -> Result<Self> {
        let (flags, after) =
            rest.split_at(rest.len() - rest.trim_start_matches(['-', '+', ' ', '0']).len());
        *rest = after;
        let mut field = Self {
            align: flags.contains('-').then_some('<'),
            sign: ["+", " "].into_iter().find(|sign| flags.contains(sign)).unwrap_or_default(),
            has_zero: flags.contains('0') && !flags.contains('-'),
            width: take_number(rest),
            ..Self::default()
        };
        field.read_ending(rest)?;
        Ok(field)
    }

    /// Reads the likes of `*>+8.2f`, if that is all there is.
    fn after_colon(mut spec: &str) -> Result<Option<Self>> {
        let mut field = Self::default();
        if let Some((at, align)) =
            spec.char_indices().take(2).filter(|(_, align)| "<>^".contains(*align)).last()
        {
            field.fill = spec[..at].chars().next();
            field.align = Some(align);
            spec = &spec[at + 1..];
        }
        if take(&mut spec, '+') {
            field.sign = "+";
        }
        field.has_zero = take(&mut spec, '0');
        field.width = take_number(&mut spec);
        field.has_commas = take(&mut spec, ',');
        let has_bare_dot = spec
            .split_once('.')
            .is_some_and(|(_, after)| !after.starts_with(|first: char| first.is_ascii_digit()));
        field.read_ending(&mut spec)?;
        let has_odd_zero = field.has_zero && (field.align.is_some() || field.has_commas);
        let has_odd_commas = field.has_commas && matches!(field.kind, Some('x' | 'X' | 'o'));
        let is_known = spec.is_empty() && !has_bare_dot && !has_odd_zero && !has_odd_commas;
        Ok(is_known.then_some(field))
    }

    /// Reads the precision and the kind.
    fn read_ending(&mut self, rest: &mut &str) -> Result<()> {
        self.precision = take(rest, '.').then(|| take_number(rest));
        if self.precision > Some(MAX_PRECISION) {
            refuse!("a precision over {MAX_PRECISION}");
        }
        let mut after = rest.chars();
        self.kind = after.next();
        *rest = after.as_str();
        Ok(())
    }

    pub(super) fn write_for_percent(&self, value: &Value<'_>, out: &mut Buffer) -> Result<()> {
        match self.kind {
            Some('s') => self.write_text(&value.clone().into_text()?, '>', out),
            Some('r') => self.write_text(&value.repr()?, '>', out),
            Some('d' | 'i') => self.write_int(value.number()?.to_int()?, out),
            Some('x' | 'X' | 'o') => {
                self.write_int(value.as_int().ok_or_else(|| value.is_not("an integer"))?, out)
            }
            Some('f' | 'e' | 'g') => self.write_float(value.number()?.to_float(), out),
            Some(other) => refuse!("the format `%{other}`"),
            None => fail!("a format ends at `%`"),
        }
    }

    fn write_int(&self, number: i128, out: &mut Buffer) -> Result<()> {
        let size = number.unsigned_abs();
        let least = self.precision.unwrap_or(0);
        let digits = match self.kind {
            Some('x') => format!("{size:0least$x}"),
            Some('X') => format!("{size:0least$X}"),
            Some('o') => format!("{size:0least$o}"),
            _ => format!("{size:0least$}"),
        };
        self.write_number(if number < 0 { "-" } else { self.sign }, &digits, out)
    }

    fn write_float(&self, number: f64, out: &mut Buffer) -> Result<()> {
        let size = number.abs();
        let places = self.precision.unwrap_or(6);
        let digits = match self.kind {
            Some('e') => widen_exponent(format!("{size:.places$e}")),
            Some('g') => general(size, places.max(1)),
            Some(_) => format!("{size:.places$}"),
            None => float(size),
        };
        self.write_number(if number.is_sign_negative() { "-" } else { self.sign }, &digits, out)
    }

    fn write_number(&self, sign: &str, digits: &str, out: &mut Buffer) -> Result<()> {
        limits::spend(digits.len())?;
        if !self.has_zero {
            let digits = if self.has_commas { &with_commas(digits) } else { digits };
            return self.pad(&format!("{sign}{digits}"), '>', out);
        }
        out.push(sign)?;
        out.repeat("0", self.width.saturating_sub(sign.len() + digits.len()))?;
        out.push(digits)
    }

    fn write_text(&self, text: &str, default_align: char, out: &mut Buffer) -> Result<()> {
        let kept = self.precision.map_or(text, |count| characters(text, 0, count));
        self.pad(kept, default_align, out)
    }

    fn pad(&self, text: &str, default_align: char, out: &mut Buffer) -> Result<()> {
        let fill = self.fill.unwrap_or(' ').to_string();
        let margin = self.width.saturating_sub(text.chars().count());
        let before = match self.align.unwrap_or(default_align) {
            '<' => 0,
            '^' => margin / 2,
            _ => margin,
        };
        out.repeat(&fill, before)?;
        out.push(text)?;
        out.repeat(&fill, margin - before)
    }
}

/// The kind `g`: so many significant digits, less the zeros at their end.
fn general(size: f64, significant: usize) -> String {
    let scientific = format!("{size:.*e}", significant - 1);
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    match exponent.parse::<isize>() {
        Ok(power) if (-4..significant as isize).contains(&power) => {
            let places = (significant - 1).saturating_add_signed(-power);
            trim_fraction(&format!("{size:.places$}")).into()
        }
        _ => widen_exponent(format!("{}e{exponent}", trim_fraction(mantissa))),
    }
}

fn trim_fraction(number: &str) -> &str {
    if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number }
}

fn with_commas(number: &str) -> String {
    let mut grouped = number.to_owned();
    let mut end = number.bytes().take_while(u8::is_ascii_digit).count();
    while end > 3 {
        end -= 3;
        grouped.insert(end, ',');
    }
    grouped
}

/// Takes a character if it comes next.
pub(super) fn take(rest: &mut &str, wanted: char) -> bool {
    let after = rest.strip_prefix(wanted);
    *rest = after.unwrap_or(rest);
    after.is_some()
}

/// No digits are zero.
fn take_number(rest: &mut &str) -> usize {
    let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    *rest = after;
    if digits.is_empty() { 0 } else { digits.parse().unwrap_or(usize::MAX) }
}
