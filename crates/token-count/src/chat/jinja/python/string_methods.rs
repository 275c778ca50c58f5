//! The methods of `str`. Positions count characters. On markup, most give markup.

use super::lookup::characters;
use super::split::Side;
use super::{Arguments, Buffer, Kind, Text, Value, case, format, is_space, lines};
use crate::chat::jinja::{Result, fail, limits, refuse};

impl<'a> Text<'a> {
    pub(crate) fn call(&self, name: &str, arguments: Arguments<'a>) -> Result<Value<'a>> {
        match name {
            "strip" => return self.strip(name, arguments, &[Side::Left, Side::Right]),
            "lstrip" => return self.strip(name, arguments, &[Side::Left]),
            "rstrip" => return self.strip(name, arguments, &[Side::Right]),
            "startswith" | "endswith" => return self.has_affix(name, arguments),
            // The others read all of the text.
            _ => limits::scan(self)?,
        }
        let side = if name.starts_with('r') { Side::Right } else { Side::Left };
        match name {
            "find" | "rfind" | "index" | "rindex" | "count" => self.search(name, arguments, side),
            "split" | "rsplit" => {
                let [separator, cuts] = arguments
                    .bind(name, [("sep", Some(Value::None)), ("maxsplit", Some(Value::Int(-1)))])?;
                self.split_from(side, optional_text(&separator)?, at_most(&cuts)?)
            }
            "partition" | "rpartition" => {
                let [separator] = arguments.bind_in_order(name, [("sep", None)])?;
                self.partition_from(side, searched(&separator)?)
            }
            "splitlines" => {
                let [keeps_ends] = arguments.bind(name, [("keepends", Some(false.into()))])?;
                let lines = lines(self, keeps_ends.flag()?);
                Value::collect(Kind::List, lines.map(|line| Ok(self.part(line)?.into())))
            }
            "removeprefix" | "removesuffix" => {
                let [affix] = arguments.bind_in_order(name, [("affix", None)])?;
                let affix: &str = affix.text()?;
                let rest = if name == "removeprefix" {
                    self.strip_prefix(affix)
                } else {
                    self.strip_suffix(affix)
                };
                Ok(self.part(rest.unwrap_or(self))?.into())
            }
            "replace" => {
                let [old, new, count] = arguments.bind_in_order(
                    name,
                    [("old", None), ("new", None), ("count", Some(Value::Int(-1)))],
                )?;
                self.replace_all(searched(&old)?, &self.inserted(new)?, at_most(&count)?)
            }
            "join" => {
                let [items] = arguments.bind_in_order(name, [("iterable", None)])?;
                self.join(items.iterate()?.map(|item| self.inserted(item?)))
            }
            "format" => format::braces(self, &arguments),
            "center" | "ljust" | "rjust" => self.justify(name, arguments),
            "zfill" => {
                let [width] = arguments.bind_in_order(name, [("width", None)])?;
                let (sign, digits) = self.split_at(usize::from(self.starts_with(['+', '-'])));
                let mut filled = Buffer::default();
                filled.push(sign)?;
                filled.repeat("0", width.count()?.saturating_sub(self.chars().count()))?;
                filled.push(digits)?;
                Ok(self.finish(filled))
            }
            _ => {
                let result = self.call_plain(name)?;
                arguments.finish(name).map(|()| result)
            }
        }
    }

    /// The methods that take no argument.
    fn call_plain(&self, name: &str) -> Result<Value<'a>> {
        let all_are = |is_wanted: fn(char) -> bool| !self.is_empty() && self.chars().all(is_wanted);
        if !self.is_ascii() {
            // Each character is looked up in Unicode's tables.
            limits::spend(self.len())?;
        }
        Ok(match name {
            "lower" => self.similar(&self.to_lowercase())?.into(),
            "upper" => self.similar(&self.to_uppercase())?.into(),
            "title" => self.similar(&case::title(self)?)?.into(),
            "capitalize" => self.similar(&case::capitalize(self)?)?.into(),
            "islower" => case::is_lower(self).into(),
            "isupper" => case::is_upper(self).into(),
            "isdigit" => case::is_digits(self)?.into(),
            "isdecimal" => all_are(case::is_decimal).into(),
            "isalpha" => all_are(case::is_letter).into(),
            "isalnum" => {
                all_are(|character| case::is_letter(character) || character.is_numeric()).into()
            }
            "isnumeric" => case::is_numeric(self)?.into(),
            "isspace" => all_are(is_space).into(),
            "isascii" => self.is_ascii().into(),
            _ => refuse!("the method `{name}` of this string"),
        })
    }

    fn finish(&self, buffer: Buffer) -> Value<'a> {
        Self::from(buffer).with_markup(self.is_markup).into()
    }

    /// An argument that goes into the result. Markup takes any value, and escapes it.
    fn inserted(&self, value: Value<'a>) -> Result<Self> {
        if self.is_markup { value.into_text()?.escape() } else { value.text().cloned() }
    }

    pub(crate) fn join(&self, items: impl Iterator<Item = Result<Self>>) -> Result<Value<'a>> {
        let mut joined = Buffer::default();
        for (position, item) in items.enumerate() {
            if position > 0 {
                joined.push(self)?;
            }
            joined.push(&item?)?;
        }
        Ok(self.finish(joined))
    }

    fn replace_all(&self, old: &str, new: &str, count: usize) -> Result<Value<'a>> {
        let mut replaced = Buffer::default();
        let mut end = 0;
        for (start, _) in self.match_indices(old).take(count) {
            limits::spend(1)?;
            replaced.push(&self[end..start])?;
            replaced.push(new)?;
            end = start + old.len();
        }
        replaced.push(&self[end..])?;
        Ok(self.finish(replaced))
    }

    fn strip(&self, name: &str, arguments: Arguments<'a>, sides: &[Side]) -> Result<Value<'a>> {
        let [only] = arguments.bind_in_order(name, [("chars", Some(Value::None))])?;
        let only = optional_text(&only)?;
        let is_stripped = |character: char| {
            let is_paid = limits::skim(only.map_or(0, str::len)).is_ok();
            is_paid && only.map_or_else(|| is_space(character), |only| only.contains(character))
        };
        let rest = sides.iter().fold(&**self, |rest, side| side.trim(rest, is_stripped));
        Ok(self.part(rest)?.into())
    }

    fn justify(&self, name: &str, arguments: Arguments<'a>) -> Result<Value<'a>> {
        let [width, fill] =
            arguments.bind_in_order(name, [("width", None), ("fillchar", Some(" ".into()))])?;
        let width = width.count()?;
        let fill = self.inserted(fill)?;
        if fill.chars().count() != 1 {
            fail!("`{name}` fills with one character");
        }
        let margin = width.saturating_sub(self.chars().count());
        let before = match name {
            "ljust" => 0,
            "rjust" => margin,
            _ if width % 2 == 1 => margin.div_ceil(2),
            _ => margin / 2,
        };
        let mut padded = Buffer::default();
        padded.repeat(&fill, before)?;
        padded.push(self)?;
        padded.repeat(&fill, margin - before)?;
        Ok(self.finish(padded))
    }

    fn has_affix(&self, name: &str, arguments: Arguments<'a>) -> Result<Value<'a>> {
        let (affixes, window) = self.window(name, arguments)?;
        for affix in affixes.as_tuple().unwrap_or(std::slice::from_ref(&affixes)) {
            let affix: &str = affix.text()?;
            limits::skim(affix.len())?;
            let has_it = |window: &Window<'_>| match name {
                "startswith" => window.text.starts_with(affix),
                _ => window.text.ends_with(affix),
            };
            if window.as_ref().is_some_and(has_it) {
                return Ok(true.into());
            }
        }
        Ok(false.into())
    }

    fn search(&self, name: &str, arguments: Arguments<'a>, side: Side) -> Result<Value<'a>> {
        let (wanted, window) = self.window(name, arguments)?;
        let wanted: &str = searched(&wanted)?;
        if name == "count" {
            return Ok(window.map_or(0, |window| window.text.matches(wanted).count()).into());
        }
        let found = window.and_then(|Window { text, start }| {
            let offset = if side == Side::Left { text.find(wanted) } else { text.rfind(wanted) }?;
            Some(start + text[..offset].chars().count())
        });
        match found {
            Some(position) => Ok(position.into()),
            None if name.ends_with("index") => fail!("`{name}` does not find its argument"),
            None => Ok(Value::Int(-1)),
        }
    }

    /// A search's first argument, and where the others tell it to look. A start after the end is nowhere.
    fn window(
        &self,
        name: &str,
        arguments: Arguments<'a>,
    ) -> Result<(Value<'a>, Option<Window<'_>>)> {
        let [wanted, start, end] = arguments.bind_in_order(
            name,
            [("sub", None), ("start", Some(Value::None)), ("end", Some(Value::None))],
        )?;
        if matches!((&start, &end), (Value::None, Value::None)) {
            return Ok((wanted, Some(Window { text: self, start: 0 })));
        }
        let length = Value::Text(self.clone()).len()?;
        let position = |given: &Value<'a>, default: usize| match given {
            Value::None => Ok(default),
            _ if given.integer()? < 0 => {
                Ok(length.saturating_add_signed(given.integer()? as isize))
            }
            _ => given.count(),
        };
        let start = position(&start, 0)?;
        let count = position(&end, length)?.min(length).checked_sub(start);
        Ok((wanted, count.map(|count| Window { text: characters(self, start, count), start })))
    }
}

/// A part of a string, and the position of its first character.
struct Window<'t> {
    text: &'t str,
    start: usize,
}

/// A string to search for. Preparing a search reads all of it.
fn searched<'v, 'a>(value: &'v Value<'a>) -> Result<&'v Text<'a>> {
    let text = value.text()?;
    limits::scan(text)?;
    Ok(text)
}

fn optional_text<'v>(value: &'v Value<'_>) -> Result<Option<&'v str>> {
    if matches!(value, Value::None) { Ok(None) } else { Ok(Some(searched(value)?)) }
}

/// A count where a negative one means all.
fn at_most(count: &Value<'_>) -> Result<usize> {
    Ok(usize::try_from(count.integer()?).unwrap_or(usize::MAX))
}
