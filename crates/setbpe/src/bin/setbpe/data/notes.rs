//! What was left out or moved while reading, said once however many files it is true of.

use std::collections::HashSet;
use std::fmt::Display;

use kindling_cli::note;

const MOST_LISTED: usize = 10;

#[derive(Default)]
pub(super) struct Notes {
    topics: Vec<Topic>,
}

struct Topic {
    text: &'static str,
    items: Vec<String>,
    seen: HashSet<String>,
}

impl Notes {
    /// Lists `item`, such as a column or an episode, after `text`.
    pub(super) fn add(&mut self, text: &'static str, item: impl Display) {
        let place = self.topics.iter().position(|topic| topic.text == text);
        let place = place.unwrap_or(self.topics.len());
        if place == self.topics.len() {
            self.topics.push(Topic { text, items: Vec::new(), seen: HashSet::new() });
        }
        let topic = &mut self.topics[place];
        if topic.seen.insert(item.to_string()) {
            topic.items.push(item.to_string());
        }
    }

    pub(super) fn print(&self) {
        for topic in &self.topics {
            note(format_args!("{}: {}", topic.text, abridge(&topic.items)));
        }
    }
}

/// The first few items, and how many more there are.
pub(crate) fn abridge(items: &[impl Display]) -> String {
    let listed: Vec<_> = items.iter().take(MOST_LISTED).map(ToString::to_string).collect();
    match items.len() - listed.len() {
        0 => listed.join(", "),
        more => format!("{} and {more} more", listed.join(", ")),
    }
}
