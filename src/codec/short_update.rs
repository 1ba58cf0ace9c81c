//! Builds the same bits as [`write_update`](super::update::write_update) in a register, for the many updates that fit.

use super::difference::{self, Difference};
use super::update::write_mask;
use crate::bits::{BitSink, Word};
use crate::schema::class::{Class, Field, Storage};
use crate::schema::kind::Shape;

/// How a field is written, worked out once for its class.
#[derive(Clone, Copy)]
enum Step {
    Number(usize, Difference),
    Point(usize, Difference),
    Other,
}

pub(crate) struct ShortUpdates(Vec<Step>);

/// What an update is made from. Each slice may go on past the actor.
#[derive(Clone, Copy)]
pub(crate) struct Change<'a> {
    /// The fields that may be sent.
    pub(crate) live: u64,
    /// The tick at which each field last changed.
    pub(crate) stamps: &'a [u64],
    /// The words at the baseline, and now.
    pub(crate) base: &'a [u32],
    pub(crate) now: &'a [u32],
}

impl ShortUpdates {
    pub(crate) fn new(class: &Class) -> Self {
        let step = |field: &Field| match (&field.storage, &field.kind.0) {
            (Storage::Inline(range), Shape::Number(number)) if range.len() == 1 && difference::applies_to(number) => {
                Step::Number(range.start, Difference::of(number))
            }
            (Storage::Inline(range), Shape::Vector(number, 3)) if difference::applies_to(number) => {
                Step::Point(range.start, Difference::of(number))
            }
            _ => Step::Other,
        };
        Self(class.fields.iter().map(step).collect())
    }

    /// Gives `None` if a value on the heap changed, which is seldom short, and may be very long.
    #[inline(always)]
    pub(crate) fn encode(&self, class: &Class, change: &Change, baseline: u64) -> Option<Word> {
        let (mut mask, mut body, Change { base, now, .. }) = (0, Word::default(), *change);
        for (field, (&step, &stamp)) in self.0.iter().zip(change.stamps).enumerate() {
            if stamp <= baseline || change.live >> field & 1 == 0 {
                continue;
            }
            mask |= 1 << field;
            match step {
                Step::Number(word, difference) => difference.write(*base.get(word)?, *now.get(word)?, &mut body),
                Step::Point(word, difference) => {
                    difference.write_point(base.get(word..)?.first_chunk()?, now.get(word..)?.first_chunk()?, &mut body)
                }
                Step::Other => body = write_other(&class.fields[field], base, now, body)?,
            }
        }
        let mut update = Word::default();
        write_mask(mask, self.0.len(), &mut update);
        update.write(body.bits, body.len);
        Some(update)
    }
}

#[inline(never)]
fn write_other(field: &Field, base: &[u32], now: &[u32], mut out: Word) -> Option<Word> {
    let Storage::Inline(range) = &field.storage else { return None };
    difference::write(&field.kind, &base[range.clone()], &now[range.clone()], &mut out);
    Some(out)
}
