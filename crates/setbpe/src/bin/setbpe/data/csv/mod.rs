//! A row for each step, with or without a header.

mod fields;
mod layout;
mod numbers;

use anyhow::{Result, ensure};

use self::fields::Fields;
use self::layout::Layout;
pub(super) use self::numbers::DecimalMark;
use super::Reading;
use super::columns::{self, NOT_ACTIONS, Role};
use super::names::{self, without_unit};
use super::table::{Order, Table};

pub(super) fn read(text: &str, reading: &mut Reading<'_>) -> Result<Table> {
    let Some(layout) = Layout::of(text)? else { return Ok(Table::default()) };
    let names: Vec<_> = layout.names.iter().map(String::as_str).collect();
    let patterns = &reading.source.columns;
    ensure!(patterns.is_empty() || !names.is_empty(), "it has no header for --columns to go by");
    // These are actions whatever their names suggest.
    let claimed = if patterns.is_empty() {
        names::places(reading.codec_names(), &layout.names).into_iter().flatten().collect()
    } else {
        columns::asked_for(patterns, &names)?
    };
    let unclaimed = names.iter().copied().enumerate().filter(|(place, _)| !claimed.contains(place));
    let episode_column = columns::episode_column(unclaimed);

    let mark = reading.source.decimal;
    let fields = Fields::read(&layout, episode_column, mark, reading)?;
    let mut sheet = Sheet { names, claimed, episode_column, fields };
    if sheet.fields.values.is_empty() {
        return Ok(Table::default());
    }
    let actions = sheet.action_columns(reading)?;
    if mark.is_none() {
        let read = actions.iter().copied().chain(sheet.order_column(&actions).map(|(_, at)| at));
        let evidence: Vec<_> = read.map(|place| &sheet.fields.columns[place].evidence).collect();
        if let Some(mark) = numbers::settle(&evidence, layout.delimiter)? {
            sheet.fields = Fields::read(&layout, episode_column, Some(mark), reading)?;
        }
    }
    for line in layout.empty_rows() {
        reading.notes.add("lines whose fields are all empty, and are left out", line);
    }
    let table = sheet.into_table(&actions)?;
    reading.count(table.actions.len())?;
    Ok(table)
}

struct Sheet<'a> {
    /// Empty if there is no header.
    names: Vec<&'a str>,
    claimed: Vec<usize>,
    episode_column: Option<usize>,
    fields: Fields,
}

impl Sheet<'_> {
    fn action_columns(&self, reading: &mut Reading<'_>) -> Result<Vec<usize>> {
        if !reading.source.columns.is_empty() {
            return Ok(self.claimed.clone());
        }
        let mut actions = Vec::new();
        for (place, column) in self.fields.columns.iter().enumerate() {
            let name = self.names.get(place).copied();
            let is_bookkeeping = name.is_some_and(|name| self.is_bookkeeping(place, name, reading));
            // Text that hides numbers is an action, and will be refused as one.
            let is_text = column.is_text() && !column.hides_numbers();
            if self.claimed.contains(&place) || !is_bookkeeping && !is_text {
                actions.push(place);
                continue;
            }
            if !column.is_text() && Some(place) != self.episode_column {
                // A row of totals has its label here.
                column.check_no_text(place)?;
            }
            match name.filter(|name| !name.is_empty()) {
                _ if Some(place) == self.episode_column => {}
                Some(name) => reading.notes.add(NOT_ACTIONS, format_args!("{name:?}")),
                None if column.is_empty() => {}
                None => reading.notes.add(NOT_ACTIONS, format_args!("column {}", place + 1)),
            }
        }
        ensure!(!actions.is_empty(), "no column holds actions; name those that do with --columns");
        Ok(actions)
    }

    fn is_bookkeeping(&self, place: usize, name: &str, reading: &Reading<'_>) -> bool {
        // `T` may as well be a torque or an angle. A codec with names has settled that.
        if without_unit(name).eq_ignore_ascii_case("t") && reading.codec_names().is_empty() {
            return self.mostly_rises(place);
        }
        columns::role(name).is_some() && !self.is_index_finger(place, name, reading)
    }

    /// Whether a column named `index` is a hand's, and no count of rows.
    fn is_index_finger(&self, place: usize, name: &str, reading: &Reading<'_>) -> bool {
        let is_named = |name: &str, wanted| without_unit(name).eq_ignore_ascii_case(wanted);
        if !is_named(name, "index") || !reading.codec_names().is_empty() {
            return false;
        }
        let has_fractions = self.fields.values_of(place).any(|value| value.fract().abs() > 0.0);
        let has_thumb = self.names.iter().any(|other| is_named(other, "thumb"));
        (has_thumb || has_fractions) && !self.mostly_rises(place)
    }

    /// Whether a column rises as a clock does, which may stall or be reset now and then.
    fn mostly_rises(&self, place: usize) -> bool {
        let values: Vec<_> = self.fields.values_of(place).collect();
        let mut lengths: Vec<_> = self.fields.spans.iter().map(|span| span.rows).collect();
        if lengths.is_empty() {
            lengths.push(values.len());
        }
        let mut rest = &values[..];
        let mut changes = Vec::new();
        for length in lengths {
            let episode = rest.split_off(..length).unwrap_or_default();
            changes.extend(episode.windows(2).map(|pair| pair[1] - pair[0]));
        }
        let rises = changes.iter().filter(|&&change| change > 0.0).count();
        let falls = changes.iter().filter(|&&change| change < 0.0).count();
        changes.is_empty() || rises > 4 * falls
    }

    fn order_column(&self, actions: &[usize]) -> Option<(Role, usize)> {
        let can_order =
            |place: usize| !actions.contains(&place) && !self.fields.columns[place].is_text();
        columns::order_column(
            self.names.iter().copied().enumerate().filter(|&(at, _)| can_order(at)),
        )
    }

    fn order(&self, actions: &[usize]) -> Result<Option<Order>> {
        let Some((role, place)) = self.order_column(actions) else { return Ok(None) };
        let keys = self.fields.values_of(place).collect();
        let order = Order { column: self.names[place].into(), role, keys };
        if order.role.counts_frames() {
            self.fields.columns[place].check_no_text(place)?;
            self.fields.columns[place].check_full(place)?;
        }
        // Rows need no clock, so one that is missing in places is merely of no use.
        Ok(Some(order).filter(|order| order.keys.iter().all(|key| key.is_finite())))
    }

    fn into_table(self, actions: &[usize]) -> Result<Table> {
        for &place in actions {
            self.fields.columns[place].check_no_text(place)?;
            self.fields.columns[place].check_full(place)?;
        }
        let order = self.order(actions)?;
        let Fields { values, columns, mut spans } = self.fields;
        match self.episode_column {
            Some(place) if !columns[place].is_empty() => columns[place].check_full(place)?,
            _ => spans.clear(),
        }
        let names = actions.iter().filter_map(|&place| self.names.get(place));
        let mut table = Table {
            dimensions: actions.len(),
            names: names.map(|&name| name.into()).collect(),
            actions: Vec::with_capacity(values.len() / columns.len() * actions.len()),
            spans,
            order,
            ..Table::default()
        };
        for row in values.chunks_exact(columns.len()) {
            table.actions.extend(actions.iter().map(|&place| row[place]));
        }
        Ok(table)
    }
}
