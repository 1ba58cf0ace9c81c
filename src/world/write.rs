//! Writes: checked and quantized on the way in, and stamped with the tick if they change anything.

use super::table::copy_lanes;
use super::{Flags, World};
use crate::bits::ones;
use crate::codec::update::check_size;
use crate::error::{Error, Result};
use crate::ids::Row;
use crate::schema::class::{Class, Storage};
use crate::schema::descriptor::{Condition, Property, Replicate};
use crate::schema::state::Draft;

impl World {
    #[cold]
    pub(super) fn stage(&mut self, row: Row, edit: impl FnOnce(&Class, &mut Draft)) {
        let mut draft = self.extra_mut(row).staged.take().unwrap_or_else(|| {
            let state = self.state(row);
            Box::new(Draft { state: state.to_state(), absent: state.absent, position: None })
        });
        edit(self.class_of(row), &mut draft);
        self.extra_mut(row).staged = Some(draft);
    }

    pub(super) fn store(&mut self, row: Row, field: usize, words: &[u32], point: Option<[f32; 3]>) {
        let record = &mut self.rows[row.index()];
        let (class, table) = (&self.classes[record.class.index()], &mut self.tables[record.class.index()]);
        let (declared, at) = (&class.fields[field], record.index as usize * table.lane_count);
        let changed = match &declared.storage {
            Storage::Inline(lanes) => {
                table.lanes[at + lanes.start..at + lanes.end].iter().zip(words).any(|(old, new)| old != new)
            }
            Storage::Heap(index) => *table.heap_of(record.index)[*index].words(&declared.kind) != *words,
        };
        if changed {
            if record.past.hot().is_none() {
                table.keep_past(record, self.tick);
            }
            match &declared.storage {
                Storage::Inline(lanes) => copy_lanes(&mut table.lanes[at + lanes.start..at + lanes.end], words),
                Storage::Heap(index) => table.stored_mut(record.index, *index).assign(&declared.kind, words, self.tick),
            }
            table.stamp(record.stamps, field, self.tick);
            self.changes.written.insert(row);
            if record.is(Flags::ON_MAP) {
                self.disturb(row);
                if point.is_some() {
                    self.uproot(row);
                }
            }
        }
        if let Some(point) = point {
            self.place(row, point);
        }
    }

    #[inline]
    fn place(&mut self, row: Row, point: [f32; 3]) {
        if self.rows[row.index()].is(Flags::LINKED) && self.extra(row).attached {
            self.extra_mut(row).own_position = point;
        } else if self.poses[row.index()].position != point {
            self.poses[row.index()].position = point;
            self.changes.moved.insert(row);
            self.changes.carriers_moved |= self.rows[row.index()].is(Flags::LINKED);
        }
    }

    /// Writes every property of the class or component `C`. An optional component that was absent is inserted.
    pub(crate) fn write<C: Replicate>(&mut self, row: Row, value: &C) -> Result<()> {
        let class = self.classes[self.rows[row.index()].class.index()].clone();
        let part = class.part::<C>().ok_or_else(|| class.lacks::<C>())?;
        if part.needs & self.latest_state(row).absent & !part.mask() != 0 {
            return Err(class.lacks::<C>());
        }
        let mut draft = Draft::new(&class, part.fields.start, value, &mut self.words)?;
        let latest = self.latest_state(row);
        for field in ones(class.all & !part.mask()) {
            draft.state.put(&class, field, &latest.words_of(field));
        }
        check_size(&draft.state.view(&class, 0), None)?;
        draft.absent |= latest.absent & !part.mask();
        self.submit(row, draft);
        Ok(())
    }

    /// Removes an optional component, and returns whether it was there.
    pub(crate) fn remove_component<C: Replicate>(&mut self, row: Row) -> Result<bool> {
        let latest = self.latest_state(row);
        let Some(part) = latest.class.part::<C>().filter(|part| part.optional) else {
            let (class, component) = (latest.class.name(), std::any::type_name::<C>());
            return Err(Error::invalid(format!(
                "{class} has no optional component {component} (declare it as an Option)"
            )));
        };
        let was_there = latest.has::<C>();
        let mut draft = Draft { state: latest.to_state(), absent: latest.absent | part.mask(), position: None };
        draft.state.reset(latest.class, part.mask());
        self.submit(row, draft);
        Ok(was_there)
    }

    fn submit(&mut self, row: Row, draft: Draft) {
        if self.rows[row.index()].is(Flags::STAGED) {
            return self
                .stage(row, |_, staged| *staged = Draft { position: draft.position.or(staged.position), ..draft });
        }
        self.apply(row, &draft);
    }

    fn apply(&mut self, row: Row, draft: &Draft) {
        let class = self.classes[self.rows[row.index()].class.index()].clone();
        let state = draft.state.view(&class, 0);
        for field in 0..class.fields.len() {
            self.store(row, field, &state.words_of(field), draft.position.filter(|_| class.position == Some(field)));
        }
        if self.extra(row).absent != draft.absent {
            self.extra_mut(row).absent = draft.absent;
            self.restate(row);
        }
    }

    /// Makes the staged writes the replicated state.
    pub(crate) fn flush(&mut self, row: Row) {
        self.disturb(row);
        if self.extra(row).staged.is_some()
            && let Some(draft) = self.extra_mut(row).staged.take()
        {
            self.apply(row, &draft);
        }
    }

    pub(crate) fn switch<C: Replicate, T>(&mut self, row: Row, property: Property<C, T>, on: bool) -> Result<()> {
        let class = self.class_of(row);
        let field = class.locate(property, 0).ok_or_else(|| class.lacks::<C>())?;
        if class.fields[field].condition != Condition::Switch {
            return Err(Error::invalid(format!(
                "{} has no switch (give it `condition = switch`)",
                class.fields[field].name
            )));
        }
        if (self.extra(row).switched_off >> field & 1 == 0) != on {
            self.extra_mut(row).switched_off ^= 1 << field;
            self.restate(row);
        }
        Ok(())
    }
}
