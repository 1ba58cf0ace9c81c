//! What differs between two schemas, in words.

use std::fmt;

use crate::schema::names::{Label, pair};

/// One difference between two schemas. It displays as a sentence with no full stop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaChange {
    text: String,
    is_breaking: bool,
    breaks_saves: bool,
}

impl SchemaChange {
    /// Whether it keeps a server from serving the earlier schema's clients, and from opening its replays.
    pub fn is_breaking(&self) -> bool {
        self.is_breaking
    }

    /// Whether it keeps the earlier schema's saves from opening too. No change to a call, the input or a condition
    /// does, since a save holds no calls, and every value.
    pub fn breaks_saves(&self) -> bool {
        self.breaks_saves
    }
}

impl fmt::Display for SchemaChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[derive(Default)]
pub(super) struct Changes(pub(super) Vec<SchemaChange>);

impl Changes {
    pub(super) fn note(&mut self, text: String) {
        self.0.push(SchemaChange { text, is_breaking: false, breaks_saves: false });
    }

    pub(super) fn note_breaking(&mut self, text: String) {
        self.0.push(SchemaChange { text, is_breaking: true, breaks_saves: true });
    }

    /// Marks the changes from `first` on as being to what no save holds.
    pub(super) fn spare_saves(&mut self, first: usize) {
        self.0[first..].iter_mut().for_each(|change| change.breaks_saves = false);
    }

    /// As [`pair`], and notes what was added, removed, renamed and reordered. `prefix` goes before each name.
    pub(super) fn pair(&mut self, prefix: &str, from: &[Label], to: &[Label]) -> Vec<Option<usize>> {
        let sources = pair(from, to);
        self.note_pairs(prefix, from, to, &sources);
        sources
    }

    pub(super) fn note_pairs(&mut self, prefix: &str, from: &[Label], to: &[Label], sources: &[Option<usize>]) {
        let mut is_kept = vec![false; from.len()];
        for (Label { name, .. }, source) in to.iter().zip(sources) {
            match source.inspect(|&source| is_kept[source] = true).map(|source| from[source].name) {
                None => self.note(format!("{prefix}{name} was added")),
                Some(former) if former != *name => self.note(format!("{prefix}{former} was renamed to {name}")),
                Some(_) => {}
            }
        }
        for (gone, _) in from.iter().zip(is_kept).filter(|(_, is_kept)| !is_kept) {
            self.note(format!("{prefix}{} was removed", gone.name));
        }
        let kept: Vec<_> =
            to.iter().zip(sources).filter_map(|(label, source)| Some((label.name, (*source)?))).collect();
        if let Some([(first, _), (second, _)]) = kept.windows(2).find(|pair| pair[0].1 > pair[1].1) {
            self.note(format!("{prefix}{first} now comes before {second}"));
        }
    }
}
