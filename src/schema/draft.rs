//! A struct's values on their way in: quantized and checked before they go anywhere.

use super::class::Class;
use super::descriptor::Replicate;
use super::dynamic::DynActor;
use super::state::{State, StateView};
use super::value::Value;
use crate::bits::low_bits;
use crate::error::{Result, ValueError};

/// A whole actor's values.
pub(crate) struct Draft {
    pub(crate) state: State,
    /// Every field of each optional component that is `None`.
    pub(crate) absent: u64,
    pub(crate) position: Option<[f32; 3]>,
}

/// The words of a class's or a component's fields, end to end, in memory that is reused.
#[derive(Default)]
pub(crate) struct Quantized {
    words: Vec<u32>,
    /// Where each field's words end.
    ends: Vec<usize>,
    first_field: usize,
    absent: u64,
    position: Option<[f32; 3]>,
}

impl Quantized {
    /// `value` is the class, or the component whose fields begin at `first_field`.
    #[inline]
    pub(crate) fn fill<C: Replicate>(&mut self, class: &Class, first_field: usize, value: &C) -> Result<()> {
        self.words.clear();
        self.ends.clear();
        self.first_field = first_field;
        self.absent = 0;
        self.position = None;
        value.write_fields(&mut StateWriter { class, values: self })
    }

    #[inline]
    pub(crate) fn word_count(&self) -> usize {
        self.words.len()
    }

    /// Every field of each optional component that is `None`.
    #[inline]
    pub(crate) fn absent(&self) -> u64 {
        self.absent
    }

    #[inline]
    pub(crate) fn position(&self) -> Option<[f32; 3]> {
        self.position
    }

    #[inline]
    pub(crate) fn fields(&self) -> impl Iterator<Item = (usize, &[u32])> {
        let mut start = 0;
        let words = self.ends.iter().map(move |&end| &self.words[std::mem::replace(&mut start, end)..end]);
        (self.first_field..).zip(words)
    }

    /// The other fields get their defaults.
    pub(crate) fn to_draft(&self, class: &Class) -> Draft {
        let mut state = class.defaults.clone();
        self.fields().for_each(|(field, words)| state.put(class, field, words));
        Draft { state, absent: self.absent, position: self.position }
    }

    #[inline(always)]
    fn next_field(&self) -> usize {
        self.first_field + self.ends.len()
    }

    #[inline(always)]
    fn end_field(&mut self) {
        self.ends.push(self.words.len());
    }
}

/// Quantizes a value onto the end of `out`. If the field is the position, returns it unquantized.
#[inline(always)]
pub(crate) fn quantize<T: Value>(
    class: &Class,
    field: usize,
    value: &T,
    out: &mut Vec<u32>,
) -> Result<Option<[f32; 3]>> {
    value.write_words(&class.fields[field].kind, out).map_err(|problem| class.bad_value(field, problem))?;
    match value.as_actor_position().filter(|_| class.position == Some(field)) {
        Some(point) if !point.iter().all(|axis| axis.is_finite()) => Err(class.bad_value(field, ValueError::NotFinite)),
        point => Ok(point),
    }
}

/// Takes a struct's fields from the derive.
#[allow(missing_debug_implementations, reason = "only generated code sees it")]
pub struct StateWriter<'a> {
    class: &'a Class,
    values: &'a mut Quantized,
}

impl StateWriter<'_> {
    /// Takes the next property.
    #[inline]
    pub fn property<T: Value>(&mut self, value: &T) -> Result<()> {
        let values = &mut *self.values;
        if let Some(position) = quantize(self.class, values.next_field(), value, &mut values.words)? {
            values.position = Some(position);
        }
        values.end_field();
        Ok(())
    }

    /// Takes every field at once. `position` is the unquantized one, if that is known.
    pub(super) fn whole_actor(&mut self, state: StateView, position: Option<[f32; 3]>) -> Result<()> {
        if state.class.key != self.class.key {
            return Err(self.class.lacks::<DynActor>());
        }
        for field in 0..self.class.fields.len() {
            self.values.words.extend_from_slice(&state.words_of(field));
            self.values.end_field();
        }
        self.values.absent = state.absent;
        self.values.position = position.or_else(|| state.point());
        Ok(())
    }

    /// Takes the next component, which is optional.
    pub fn optional<C: Replicate>(&mut self, component: Option<&C>) -> Result<()> {
        let marker = self.values.next_field();
        self.values.end_field();
        if let Some(component) = component {
            return component.write_fields(self);
        }
        let count = self.class.fields[marker].marks.unwrap_or(0);
        self.values.absent |= low_bits(1 + count as u32) << marker;
        for field in &self.class.fields[marker + 1..][..count] {
            field.kind.push_default(&mut self.values.words);
            self.values.end_field();
        }
        Ok(())
    }
}
