//! Writes of one property. Those to many actors are all checked and quantized first, so that a bad one changes nothing.

use super::{ActorMut, Flags, Mark, World};
use crate::codec::size::check_size;
use crate::error::{Error, Result};
use crate::ids::{Actor, ClassId, Row};
use crate::schema::class::{Class, Storage};
use crate::schema::descriptor::{Property, Replicate};
use crate::schema::draft::quantize;
use crate::schema::kind::Shape;
use crate::schema::value::Value;

/// Checked writes that are not yet stored. The world keeps one for its memory.
#[derive(Default)]
pub(super) struct Batch {
    /// For each write its row, its value's words, and the bits of its point if the field is the position.
    words: Vec<u32>,
    runs: Vec<Run>,
}

/// Writes of one field of one class.
struct Run {
    class: ClassId,
    field: usize,
    /// The words of each write, and where the last ends in the batch.
    stride: usize,
    end: usize,
}

impl World {
    /// Writes one property of one actor, which needs no batch.
    #[inline]
    pub(crate) fn set<C: Replicate, T: Value>(
        &mut self,
        actor: Actor,
        property: Property<C, T>,
        value: &T,
    ) -> Result<()> {
        let row = self.living_row(actor)?;
        let (absent, class) = (self.latest_absent(row), self.tables.class(self.registry[row].class));
        let Some(field) = class.locate(property, absent) else { return Err(class.lacks::<C>()) };
        let mut words = std::mem::take(&mut self.batch.words);
        words.clear();
        let point = quantize(class, field, value, &mut words)?;
        if class.on_heap >> field & 1 != 0 {
            check_size(&self.latest_state(row), Some((field, &words)))?;
        }
        ActorMut::new(self, row).write_field(field, &words, point);
        self.batch.words = words;
        Ok(())
    }

    /// Writes one property of many actors.
    pub(crate) fn set_many<C: Replicate, T: Value>(
        &mut self,
        property: Property<C, T>,
        writes: impl Iterator<Item = (Actor, T)>,
    ) -> Result<()> {
        write(self, writes, |class| class.lacks::<C>(), |class, absent| class.locate(property, absent), push_write)
    }

    /// Writes the position property of many actors, whatever its type.
    pub(crate) fn set_positions(&mut self, writes: impl Iterator<Item = (Actor, [f32; 3])>) -> Result<()> {
        let missing = |class: &Class| Error::Missing { class: class.name().into(), part: "#[net(position)] property" };
        write(self, writes, missing, |class, _| class.position, push_position)
    }
}

#[inline(always)]
fn write<T>(
    world: &mut World,
    mut writes: impl Iterator<Item = (Actor, T)>,
    missing: impl Fn(&Class) -> Error,
    locate: impl Fn(&Class, u64) -> Option<usize>,
    push: impl Fn(&Class, usize, Row, &T, &mut Vec<u32>) -> Result<()>,
) -> Result<()> {
    let Batch { mut words, mut runs } = std::mem::take(&mut world.batch);
    words.clear();
    runs.clear();
    let mut check = || {
        let mut next = writes.next();
        while let Some((actor, value)) = &next {
            let (row, start) = (world.living_row(*actor)?, words.len());
            let (class, id) = (world.class_of(row), world.registry[row].class);
            let Some(field) = locate(class, world.latest_absent(row)) else { return Err(missing(class)) };
            let on_heap = class.on_heap >> field & 1 != 0;
            // A field of an optional component is not in every actor of the class.
            let is_alone = on_heap || class.withholdable != 0 && locate(class, u64::MAX).is_none();
            let goes_on = |actor| world.registry.readable_row(actor).is_some_and(|row| world.registry[row].class == id);
            let mut write = (row, value);
            let stride = loop {
                let before = words.len();
                push(class, field, write.0, write.1, &mut words)?;
                next = writes.next();
                match &next {
                    Some((actor, value)) if !is_alone && goes_on(*actor) => write = (actor.row, value),
                    _ => break words.len() - before,
                }
            };
            if on_heap {
                check_size(&world.latest_state(row), Some((field, &words[start + 1..])))?;
            }
            runs.push(Run { class: id, field, stride, end: words.len() });
        }
        Ok(())
    };
    let checked = check();
    if checked.is_ok() {
        let mut start = 0;
        for run in &runs {
            run.store(world, &words[start..run.end]);
            start = run.end;
        }
    }
    world.batch = Batch { words, runs };
    checked
}

impl Batch {
    /// Its memory, for a write that is not a batch.
    pub(super) fn scratch(&mut self) -> &mut Vec<u32> {
        &mut self.words
    }
}

impl Run {
    #[inline]
    fn store(&self, world: &mut World, mut writes: &[u32]) {
        let inline = match &world.tables.class(self.class).fields[self.field].storage {
            Storage::Inline(words) => words.clone(),
            Storage::Heap(_) => 0..0,
        };
        let has_point = !inline.is_empty() && self.stride > 1 + inline.len();
        loop {
            writes = match (inline.len(), has_point) {
                (1, false) => self.store_hot::<1, 2>(world, inline.start, writes),
                (2, false) => self.store_hot::<2, 3>(world, inline.start, writes),
                (3, false) => self.store_hot::<3, 4>(world, inline.start, writes),
                (4, false) => self.store_hot::<4, 5>(world, inline.start, writes),
                (2, true) => self.store_hot::<2, 6>(world, inline.start, writes),
                (3, true) => self.store_hot::<3, 7>(world, inline.start, writes),
                _ => writes,
            };
            let Some((write, later)) = writes.split_at_checked(self.stride) else { break };
            let (words, point) = match write[1..].split_last_chunk() {
                Some((words, bits)) if has_point => (words, Some(bits.map(f32::from_bits))),
                _ => (&write[1..], None),
            };
            ActorMut::new(world, Row::new(write[0])).write_field(self.field, words, point);
            writes = later;
        }
    }

    /// Stores writes for as long as their actors are hot and need no special care, which is most of a bulk write.
    /// Returns the others.
    fn store_hot<'a, const WORDS: usize, const STRIDE: usize>(
        &self,
        world: &mut World,
        first_word: usize,
        mut writes: &'a [u32],
    ) -> &'a [u32] {
        let (table, changes) = (world.tables.of_mut(self.class), &mut world.changes);
        let (records, poses, tick) = (world.registry.records(), world.locations.poses_mut(), world.tick);
        // Links matter only to a position.
        let special = Flags::STAGED | Flags::ON_MAP | if STRIDE > 1 + WORDS { Flags::LINKED } else { Flags::empty() };
        while let Some((write, later)) = writes.split_first_chunk::<STRIDE>() {
            let (row, record) = (Row::new(write[0]), records[write[0] as usize]);
            if !record.values.is_hot() || record.flags.intersects(special) {
                break;
            }
            if table.store_hot(record.values, self.field, first_word, &write[1..=WORDS], tick) {
                changes.mark(row, Mark::Written);
            }
            if let Some(point) = write[1 + WORDS..].first_chunk().map(|bits| bits.map(f32::from_bits))
                && std::mem::replace(&mut poses[row.index()].position, point) != point
            {
                changes.mark(row, Mark::Moved);
            }
            writes = later;
        }
        writes
    }
}

#[inline(always)]
fn push_write<T: Value>(class: &Class, field: usize, row: Row, value: &T, words: &mut Vec<u32>) -> Result<()> {
    words.push(row.get());
    if let Some(point) = quantize(class, field, value, words)? {
        words.extend(point.map(f32::to_bits));
    }
    Ok(())
}

#[inline(always)]
fn push_position(class: &Class, field: usize, row: Row, point: &[f32; 3], words: &mut Vec<u32>) -> Result<()> {
    let [x, y, z] = point.map(f32::to_bits);
    if let Shape::Vector(number, 3) = &class.fields[field].kind.0
        && let Some([a, b, c]) = number.fixed_codes(*point)
    {
        words.extend([row.get(), a, b, c, x, y, z]);
        return Ok(());
    }
    push_other_position(class, field, row, (point[0], point[1]), point[2], words)
}

/// Takes the point in registers. A reference would put every point of the loop through memory.
#[inline(never)]
fn push_other_position(
    class: &Class,
    field: usize,
    row: Row,
    (x, y): (f32, f32),
    z: f32,
    words: &mut Vec<u32>,
) -> Result<()> {
    match class.fields[field].kind.0 {
        Shape::Vector(_, 2) => push_write(class, field, row, &[x, y], words),
        _ => push_write(class, field, row, &[x, y, z], words),
    }
}
