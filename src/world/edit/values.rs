//! Writes: checked and quantized on the way in, and stamped with the tick if they change anything.

use super::ActorMut;
use crate::codec::size::{check_exact_size, is_surely_small};
use crate::error::{Error, Result};
use crate::ids::GroupId;
use crate::schema::class::Class;
use crate::schema::descriptor::{Condition, Property, Replicate};
use crate::schema::draft::{Draft, Quantized};
use crate::world::{Flags, Mark};

impl ActorMut<'_> {
    /// Writes one field's checked words. `point` is the exact position, if the field is that.
    #[inline(always)]
    pub(in crate::world) fn write_field(mut self, field: usize, words: &[u32], point: Option<[f32; 3]>) {
        if self.is(Flags::STAGED) {
            self.stage(|class, draft| {
                draft.state.put(class, field, words);
                draft.position = point.or(draft.position);
            });
        } else {
            self.store(field, words, point);
        }
    }

    #[cold]
    pub(super) fn stage(&mut self, edit: impl FnOnce(&Class, &mut Draft)) {
        let mut draft = self.overrides_mut().staged.take().unwrap_or_else(|| {
            let state = self.world.state(self.row);
            Box::new(Draft { state: state.to_state(), absent: state.absent, position: None })
        });
        edit(self.world.class_of(self.row), &mut draft);
        self.overrides_mut().staged = Some(draft);
    }

    #[inline(always)]
    pub(super) fn store(&mut self, field: usize, words: &[u32], point: Option<[f32; 3]>) {
        if self.world.tables.store(&mut self.world.registry, self.row, field, words, self.world.tick) {
            self.note_written();
            if point.is_some() && self.is(Flags::ON_MAP) {
                self.leave_map();
            }
        }
        if let Some(point) = point {
            self.move_to(point);
        }
    }

    #[inline]
    pub(in crate::world) fn move_to(&mut self, point: [f32; 3]) {
        let (world, row) = (&mut *self.world, self.row);
        let linked = world.is(row, Flags::LINKED);
        if linked && world.extra(row).attached {
            world.links.set_own_position(&mut world.registry, row, point);
        } else if world.position_of(row) != point {
            world.locations.poses_mut()[row.index()].position = point;
            if linked { world.changes.mark_carrier_moved(row) } else { world.changes.mark(row, Mark::Moved) }
        }
    }

    #[inline]
    pub(super) fn note_written(&mut self) {
        self.world.changes.mark(self.row, Mark::Written);
        if self.is(Flags::ON_MAP) {
            self.end_pristine();
        }
    }

    /// Writes every property of the class or component `C`. An optional component that was absent is inserted.
    pub(crate) fn write<C: Replicate>(self, value: &C) -> Result<()> {
        let absent = self.world.latest_absent(self.row);
        let class = self.world.tables.class(self.world.registry[self.row].class);
        let part = class.part::<C>().filter(|part| part.needs & absent & !part.mask() == 0);
        let part = part.ok_or_else(|| class.lacks::<C>())?;
        let fields = part.mask();
        self.world.quantized.fill(class, part.fields.start, value)?;
        let values = std::mem::take(&mut self.world.quantized);
        let written = ActorMut::new(self.world, self.row).write_quantized(&values, fields);
        self.world.quantized = values;
        written
    }

    fn write_quantized(mut self, values: &Quantized, fields: u64) -> Result<()> {
        let latest = self.world.latest_state(self.row);
        let (class, absent) = (latest.class, values.absent() | latest.absent & !fields);
        if !is_surely_small(&latest, values.word_count()) {
            check_exact_size(&latest, values.fields())?;
        }
        if self.is(Flags::STAGED) {
            self.stage(|class, draft| {
                values.fields().for_each(|(field, words)| draft.state.put(class, field, words));
                draft.absent = absent;
                draft.position = values.position().or(draft.position);
            });
            return Ok(());
        }
        let position = class.position;
        for (field, words) in values.fields() {
            self.store(field, words, values.position().filter(|_| position == Some(field)));
        }
        self.set_absent(absent);
        Ok(())
    }

    /// Removes an optional component, and returns whether it was there.
    pub(crate) fn remove_component<C: Replicate>(self) -> Result<bool> {
        let latest = self.world.latest_state(self.row);
        let Some(part) = latest.class.part::<C>().filter(|part| part.optional) else {
            let (class, name) = (latest.class.name(), std::any::type_name::<C>());
            return Err(Error::invalid(format!("{class} has no optional component {name} (declare it as an Option)")));
        };
        let was_there = latest.has::<C>();
        let mut draft = Draft { state: latest.to_state(), absent: latest.absent | part.mask(), position: None };
        draft.state.reset(latest.class, part.mask());
        self.submit(draft);
        Ok(was_there)
    }

    fn submit(mut self, draft: Draft) {
        if self.is(Flags::STAGED) {
            self.stage(|_, staged| *staged = Draft { position: draft.position.or(staged.position), ..draft });
        } else {
            self.apply(&draft);
        }
    }

    fn apply(&mut self, draft: &Draft) {
        let class = self.world.tables.class(self.world.registry[self.row].class).clone();
        let state = draft.state.view(&class, 0);
        for field in 0..class.fields.len() {
            if !state.collection(field).is_some_and(|staged| self.store_staged_edits(field, staged)) {
                self.store(field, &state.words_of(field), draft.position.filter(|_| class.position == Some(field)));
            }
        }
        self.set_absent(draft.absent);
    }

    pub(super) fn set_absent(&mut self, absent: u64) {
        if self.world.class_of(self.row).withholdable != 0 && self.extra().overrides.absent != absent {
            self.overrides_mut().absent = absent;
            self.mark_header_changed();
        }
    }

    /// Makes the staged writes the replicated state.
    pub(crate) fn flush(&mut self) {
        self.end_pristine();
        // Tested first, so that a plain actor stays plain.
        if self.extra().overrides.staged.is_some()
            && let Some(draft) = self.overrides_mut().staged.take()
        {
            self.apply(&draft);
        }
    }

    /// For a forced update or a call.
    pub(crate) fn flush_for(mut self, mark: Mark) {
        self.flush();
        self.world.changes.mark(self.row, mark);
    }

    pub(crate) fn set_switch<C: Replicate, T>(mut self, property: Property<C, T>, on: bool) -> Result<()> {
        let class = self.world.class_of(self.row);
        let field = class.locate(property, 0).ok_or_else(|| class.lacks::<C>())?;
        if class.fields[field].condition != Condition::Switch {
            let name = &class.fields[field].name;
            return Err(Error::invalid(format!("{name} has no switch (give it `condition = switch`)")));
        }
        if (self.extra().overrides.switched_off >> field & 1 == 0) != on {
            self.overrides_mut().switched_off ^= 1 << field;
            self.mark_header_changed();
        }
        Ok(())
    }

    pub(crate) fn set_group_override<C: Replicate, T>(
        mut self,
        property: Property<C, T>,
        group: Option<GroupId>,
    ) -> Result<()> {
        let class = self.world.class_of(self.row);
        let field = class.locate(property, 0).ok_or_else(|| class.lacks::<C>())?;
        if class.fields[field].condition != Condition::Group {
            let name = &class.fields[field].name;
            return Err(Error::invalid(format!("{name} is not for a group (give it `condition = group`)")));
        }
        if self.overrides_mut().property_groups.set_own(field, group) {
            self.mark_header_changed();
        }
        Ok(())
    }
}
