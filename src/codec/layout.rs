//! How each field of a class is written in an update, worked out once.

use std::ops::Range;

use super::difference::{self, Difference};
use crate::schema::class::{Class, Field, Storage};
use crate::schema::kind::Shape;
use crate::schema::number::Coding;

/// The usual kinds of field, each with its first word. They need no look at their [`Field`].
#[derive(Clone, Copy)]
pub(super) enum Step {
    Number(u16, Difference),
    Point(u16, Difference),
    Rotation(u16, Difference),
    /// A flag, a small enum or a float, in this many bits.
    Whole(u16, u32),
    Other,
}

impl Step {
    /// None for [`Other`](Self::Other).
    #[inline(always)]
    pub(super) fn words(self) -> Range<usize> {
        let (first, count) = match self {
            Self::Number(first, _) | Self::Whole(first, _) => (first, 1),
            Self::Point(first, _) => (first, 3),
            Self::Rotation(first, _) => (first, 4),
            Self::Other => (0, 0),
        };
        first.into()..usize::from(first) + count
    }
}

pub(crate) struct Layout {
    steps: Box<[Step]>,
    word_count: usize,
}

impl Layout {
    pub(crate) fn new(class: &Class) -> Self {
        Self { steps: class.fields.iter().map(step_of).collect(), word_count: class.defaults.words.len() }
    }

    #[inline(always)]
    pub(super) fn steps(&self) -> &[Step] {
        &self.steps
    }

    #[inline(always)]
    pub(super) fn word_count(&self) -> usize {
        self.word_count
    }
}

fn step_of(field: &Field) -> Step {
    let Storage::Inline(words) = &field.storage else { return Step::Other };
    let first = words.start as u16;
    match &field.kind.0 {
        Shape::Number(_) if words.len() > 1 => Step::Other,
        Shape::Number(number) if difference::applies_to(number) => Step::Number(first, Difference::of(number)),
        Shape::Number(number) if matches!(number.coding(), Coding::Plain | Coding::Float) => {
            Step::Whole(first, number.bits())
        }
        Shape::Vector(number, 3) if difference::applies_to(number) => Step::Point(first, Difference::of(number)),
        Shape::Rotation(number) if difference::applies_to(number) => Step::Rotation(first, Difference::of(number)),
        _ => Step::Other,
    }
}
