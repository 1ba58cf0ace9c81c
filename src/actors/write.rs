//! Writes: checked and quantized on the way in, and stamped with the tick if they change anything.

use super::table::copy_lanes;
use super::{NONE, World, flag};
use crate::bits::ones;
use crate::error::{Error, Result};
use crate::ids::{Actor, ClassId};
use crate::schema::class::{Class, Storage};
use crate::schema::descriptor::{Condition, Property, Replicate};
use crate::schema::kind::Shape;
use crate::schema::state::{Draft, quantize};
use crate::schema::value::Value;

/// A write that passed its checks. Its words end at `end` in the world's scratch.
pub(super) struct Pending {
    row: u32,
    end: u32,
    field: u32,
    /// NaN unless the field is the position.
    point: [f32; 3],
}

impl World {
    /// Writes one property of many actors. Every value is checked before any is stored.
    pub(crate) fn set_many<C: Replicate, T: Value>(
        &mut self,
        property: Property<C, T>,
        writes: impl Iterator<Item = (Actor, T)>,
    ) -> Result<()> {
        self.write_batch(writes, |class| class.lacks::<C>(), |class, absent| class.locate(property, absent), quantize)
    }

    /// Writes the position property of many actors, whatever its type.
    pub(crate) fn set_positions(&mut self, writes: impl Iterator<Item = (Actor, [f32; 3])>) -> Result<()> {
        let missing = |class: &Class| Error::Missing { class: class.name().into(), part: "#[net(position)] property" };
        self.write_batch(
            writes,
            missing,
            |class, _| class.position,
            |class, field, &[x, y, z], words| match class.fields[field].kind.0 {
                Shape::Vector(_, 2) => quantize(class, field, &[x, y], words),
                _ => quantize(class, field, &[x, y, z], words),
            },
        )
    }

    #[inline(always)]
    fn write_batch<T>(
        &mut self,
        writes: impl Iterator<Item = (Actor, T)>,
        missing: impl Fn(&Class) -> Error,
        locate: impl Fn(&Class, u64) -> Option<usize>,
        quantize: impl Fn(&Class, usize, &T, &mut Vec<u32>) -> Result<Option<[f32; 3]>>,
    ) -> Result<()> {
        let (mut words, mut batch) = (std::mem::take(&mut self.words), std::mem::take(&mut self.batch));
        words.clear();
        batch.clear();
        let mut checked = Ok(());
        // The class and field of the last actor that had no optional components to ask about.
        let mut last = None;
        for (actor, value) in writes {
            let mut check = || {
                let row = self.living_row(actor)?;
                let record = &self.rows[row as usize];
                let (class, field) = match last {
                    Some((id, class, field)) if id == record.class && record.is_plain() => (class, field),
                    _ => {
                        let state = self.latest_state(row);
                        let field = locate(state.class, state.absent).ok_or_else(|| missing(state.class))?;
                        last = Some((record.class, state.class, field));
                        (state.class, field)
                    }
                };
                let start = words.len();
                let point = quantize(class, field, &value, &mut words)?.unwrap_or([f32::NAN; 3]);
                if matches!(class.fields[field].storage, Storage::Heap(_)) {
                    self.latest_state(row).check_size(Some((field, &words[start..])))?;
                }
                batch.push(Pending { row, end: words.len() as u32, field: field as u32, point });
                Ok(())
            };
            if let Err(error) = check() {
                checked = Err(error);
                break;
            }
        }
        if checked.is_ok() {
            self.apply_batch(&batch, &words);
        }
        (self.words, self.batch) = (words, batch);
        checked
    }

    fn apply_batch(&mut self, batch: &[Pending], words: &[u32]) {
        let mut start = 0;
        let mut rest = batch;
        while let Some(&Pending { row, end, field, point }) = rest.first() {
            let stored = self.store_run(rest, &words[start..]);
            if stored > 0 {
                (start, rest) = (rest[stored - 1].end as usize, &rest[stored..]);
                continue;
            }
            rest = &rest[1..];
            let (words, point) = (&words[start..end as usize], (!point[0].is_nan()).then_some(point));
            start = end as usize;
            if self.rows[row as usize].is(flag::STAGED) {
                self.stage(row, |class, draft| {
                    draft.state.put(class, field as usize, words);
                    draft.position = point.or(draft.position);
                });
            } else {
                self.store(row, field as usize, words, point);
            }
        }
    }

    /// Stores writes for as long as they are of one short field of one class, to actors that are hot and need no
    /// special care, which is most of a bulk write. Returns how many it stored.
    fn store_run(&mut self, batch: &[Pending], words: &[u32]) -> usize {
        let class = self.rows[batch[0].row as usize].class;
        match self.classes[class.index()].fields[batch[0].field as usize].storage.clone() {
            Storage::Lanes(lanes) if lanes.len() == 1 => self.store_lanes::<1>(class, lanes.start, batch, words),
            Storage::Lanes(lanes) if lanes.len() == 2 => self.store_lanes::<2>(class, lanes.start, batch, words),
            Storage::Lanes(lanes) if lanes.len() == 3 => self.store_lanes::<3>(class, lanes.start, batch, words),
            Storage::Lanes(lanes) if lanes.len() == 4 => self.store_lanes::<4>(class, lanes.start, batch, words),
            _ => 0,
        }
    }

    fn store_lanes<const N: usize>(
        &mut self,
        class: ClassId,
        first_lane: usize,
        batch: &[Pending],
        words: &[u32],
    ) -> usize {
        let (table, changes) = (&mut self.tables[class.index()], &mut self.changes);
        let (rows, places, lane_count, tick) =
            (self.rows.as_slice(), self.places.as_mut_slice(), table.lane_count, self.tick);
        let mut stored = 0;
        for (&Pending { row, field, point, .. }, new) in batch.iter().zip(words.as_chunks::<N>().0) {
            let record = rows[row as usize];
            if record.class != class || record.hot == NONE || record.is(flag::STAGED | flag::ROOTED | flag::LINKED) {
                break;
            }
            let Some(old) = table.lanes[record.index as usize * lane_count + first_lane..].first_chunk_mut::<N>()
            else {
                break;
            };
            if old.iter().zip(new).fold(0, |difference, (old, new)| difference | (old ^ new)) != 0 {
                *old = *new;
                table.stamp(record.stamps, field as usize, tick);
                changes.written.insert(row);
            }
            if N > 1 && !point[0].is_nan() && places[row as usize].position != point {
                places[row as usize].position = point;
                changes.moved.insert(row);
            }
            stored += 1;
        }
        stored
    }

    #[cold]
    fn stage(&mut self, row: u32, edit: impl FnOnce(&Class, &mut Draft)) {
        let mut draft = self.extra_mut(row).staged.take().unwrap_or_else(|| {
            let state = self.state(row);
            Box::new(Draft { state: state.to_state(), absent: state.absent, position: None })
        });
        edit(self.class_of(row), &mut draft);
        self.extra_mut(row).staged = Some(draft);
    }

    #[inline(always)]
    fn store(&mut self, row: u32, field: usize, words: &[u32], point: Option<[f32; 3]>) {
        let record = &mut self.rows[row as usize];
        let (class, table) = (&self.classes[record.class.index()], &mut self.tables[record.class.index()]);
        let (declared, at) = (&class.fields[field], record.index as usize * table.lane_count);
        let changed = match &declared.storage {
            Storage::Lanes(lanes) => {
                table.lanes[at + lanes.start..at + lanes.end].iter().zip(words).any(|(old, new)| old != new)
            }
            Storage::Heap(index) => *table.heap_of(record.index)[*index].words(&declared.kind) != *words,
        };
        if changed {
            if record.hot == NONE {
                (record.stamps, record.hot) = table.heat(record.index, record.stamps, self.tick);
            }
            match &declared.storage {
                Storage::Lanes(lanes) => copy_lanes(&mut table.lanes[at + lanes.start..at + lanes.end], words),
                Storage::Heap(index) => table.stored_mut(record.index, *index).assign(&declared.kind, words, self.tick),
            }
            table.stamp(record.stamps, field, self.tick);
            self.changes.written.insert(row);
            if record.is(flag::ROOTED) {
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
    fn place(&mut self, row: u32, point: [f32; 3]) {
        if self.rows[row as usize].is(flag::LINKED) && self.extra(row).attached {
            self.extra_mut(row).own_position = point;
        } else if self.places[row as usize].position != point {
            self.places[row as usize].position = point;
            self.changes.moved.insert(row);
            self.changes.carriers_moved |= self.rows[row as usize].is(flag::LINKED);
        }
    }

    /// Writes every property of the class or component `C`. An optional component that was absent is inserted.
    pub(crate) fn write<C: Replicate>(&mut self, row: u32, value: &C) -> Result<()> {
        let class = self.classes[self.rows[row as usize].class.index()].clone();
        let part = class.part::<C>().ok_or_else(|| class.lacks::<C>())?;
        if part.needs & self.latest_state(row).absent & !part.mask() != 0 {
            return Err(class.lacks::<C>());
        }
        let mut draft = Draft::new(&class, part.fields.start, value, &mut self.words)?;
        let latest = self.latest_state(row);
        for field in ones(class.all & !part.mask()) {
            draft.state.put(&class, field, &latest.words(field));
        }
        draft.state.view(&class, 0).check_size(None)?;
        draft.absent |= latest.absent & !part.mask();
        self.submit(row, draft);
        Ok(())
    }

    /// Removes an optional component, and returns whether it was there.
    pub(crate) fn remove_component<C: Replicate>(&mut self, row: u32) -> Result<bool> {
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

    fn submit(&mut self, row: u32, draft: Draft) {
        if self.rows[row as usize].is(flag::STAGED) {
            return self
                .stage(row, |_, staged| *staged = Draft { position: draft.position.or(staged.position), ..draft });
        }
        self.apply(row, &draft);
    }

    fn apply(&mut self, row: u32, draft: &Draft) {
        let class = self.classes[self.rows[row as usize].class.index()].clone();
        let state = draft.state.view(&class, 0);
        for field in 0..class.fields.len() {
            self.store(row, field, &state.words(field), draft.position.filter(|_| class.position == Some(field)));
        }
        if self.extra(row).absent != draft.absent {
            self.extra_mut(row).absent = draft.absent;
            self.restate(row);
        }
    }

    /// Makes the staged writes the replicated state.
    pub(crate) fn flush(&mut self, row: u32) {
        self.disturb(row);
        if self.extra(row).staged.is_some()
            && let Some(draft) = self.extra_mut(row).staged.take()
        {
            self.apply(row, &draft);
        }
    }

    pub(crate) fn switch<C: Replicate, T>(&mut self, row: u32, property: Property<C, T>, on: bool) -> Result<()> {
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
