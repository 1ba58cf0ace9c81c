//! Names: keeping those that came at run time, and pairing those of two schemas.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::{Error, Result};

/// The most that a process keeps of the names of classes, calls and streams.
const MAX_KEPT_BYTES: usize = 16 << 20;
/// About what the set takes for a name, besides its text.
const ENTRY_BYTES: usize = 48;

/// The API gives names as `&'static str`, so each distinct one is kept once, for good.
pub(super) fn keep(name: &str) -> Result<&'static str> {
    static KEPT: Mutex<(BTreeSet<&str>, usize)> = Mutex::new((BTreeSet::new(), 0));
    let (names, bytes) = &mut *KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(kept) = names.get(name) {
        return Ok(kept);
    } else if *bytes + name.len() + ENTRY_BYTES > MAX_KEPT_BYTES {
        return Err(Error::Limit { name: "the memory for all schemas' names, in bytes,", limit: MAX_KEPT_BYTES });
    }
    let kept = &*String::from(name).leak();
    names.insert(kept);
    *bytes += name.len() + ENTRY_BYTES;
    Ok(kept)
}

/// What something is called, and what it was called before.
#[derive(Clone, Copy)]
pub(super) struct Label<'a> {
    pub(super) name: &'a str,
    pub(super) was: &'a [String],
}

/// A name that is both in use and somebody's former one would mean two things in an earlier schema.
pub(super) fn check_labels<'a>(labels: impl Iterator<Item = Label<'a>> + Clone) -> Result<(), String> {
    if labels.clone().all(|label| label.was.is_empty()) {
        return Ok(());
    }
    let mut taken: FxHashSet<_> = labels.clone().map(|label| label.name).collect();
    for Label { name, was } in labels {
        if let Some(former) = was.iter().find(|former| !taken.insert(former)) {
            return Err(format!("{name} was \"{former}\", which is in use: a name that was given up stays unused"));
        }
    }
    Ok(())
}

/// For each of `to`, the one of `from` that it is: by name, or else by a former name of either. Those that share a name
/// pair off in order.
pub(super) fn pair(from: &[Label], to: &[Label]) -> Vec<Option<usize>> {
    let mut known_as = FxHashMap::<&str, VecDeque<usize>>::default();
    let (mut sources, mut is_taken) = (vec![None; to.len()], vec![false; from.len()]);
    for by_former_names in [false, true] {
        for (index, label) in from.iter().enumerate() {
            names_of(label, by_former_names).for_each(|name| known_as.entry(name).or_default().push_back(index));
        }
        for (source, label) in sources.iter_mut().zip(to).filter(|(source, _)| source.is_none()) {
            *source = names_of(label, by_former_names).find_map(|name| {
                let candidates = known_as.get_mut(name)?;
                std::iter::from_fn(|| candidates.pop_front()).find(|&at| !std::mem::replace(&mut is_taken[at], true))
            });
        }
    }
    sources
}

fn names_of<'a>(label: &Label<'a>, with_former: bool) -> impl Iterator<Item = &'a str> + use<'a> {
    std::iter::once(label.name).chain(label.was.iter().filter(move |_| with_former).map(String::as_str))
}

/// Whether a name stands at one place in `a`, and at another in `b`.
pub(super) fn any_moved(a: &[Label], b: &[Label]) -> bool {
    let is_elsewhere = |(at, source): (usize, Option<usize>)| {
        source.is_some_and(|source| source != at) && a.get(at).is_none_or(|own| own.name != b[at].name)
    };
    pair(a, b).into_iter().enumerate().any(is_elsewhere)
}
