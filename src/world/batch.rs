//! Writes of one property to many actors. All are checked and quantized first, so that a bad one changes nothing.

use super::{Flags, World};
use crate::codec::update::check_size;
use crate::error::{Error, Result};
use crate::ids::{Actor, ClassId, Row};
use crate::schema::class::{Class, Storage};
use crate::schema::descriptor::{Property, Replicate};
use crate::schema::kind::Shape;
use crate::schema::state::quantize;
use crate::schema::value::Value;

/// Checked writes of one field of one class. Each is its row, its value's words, and the bits of its point if the
/// field is the position.
pub(super) struct Run {
    class: ClassId,
    field: usize,
    /// The words of each write, and where the last ends in the world's scratch.
    stride: usize,
    end: usize,
}

impl World {
    /// Writes one property of many actors.
    pub(crate) fn set_many<C: Replicate, T: Value>(
        &mut self,
        property: Property<C, T>,
        writes: impl Iterator<Item = (Actor, T)>,
    ) -> Result<()> {
        self.write_batch(writes, |class| class.lacks::<C>(), |class, absent| class.locate(property, absent), push_write)
    }

    /// Writes the position property of many actors, whatever its type.
    pub(crate) fn set_positions(&mut self, writes: impl Iterator<Item = (Actor, [f32; 3])>) -> Result<()> {
        let missing = |class: &Class| Error::Missing { class: class.name().into(), part: "#[net(position)] property" };
        self.write_batch(writes, missing, |class, _| class.position, push_position)
    }

    #[inline(always)]
    fn write_batch<T>(
        &mut self,
        mut writes: impl Iterator<Item = (Actor, T)>,
        missing: impl Fn(&Class) -> Error,
        locate: impl Fn(&Class, u64) -> Option<usize>,
        push: impl Fn(&Class, usize, Row, &T, &mut Vec<u32>) -> Result<()>,
    ) -> Result<()> {
        let (mut words, mut runs) = (std::mem::take(&mut self.words), std::mem::take(&mut self.runs));
        words.clear();
        runs.clear();
        let mut check = || {
            let mut next = writes.next();
            while let Some((actor, value)) = &next {
                let (state, start) = (self.latest_state(self.living_row(*actor)?), words.len());
                let (class, id) = (state.class, state.class.id());
                let field = locate(class, state.absent).ok_or_else(|| missing(class))?;
                let on_heap = matches!(class.fields[field].storage, Storage::Heap(_));
                // One in an optional component is not in every actor of the class.
                let is_alone = on_heap || locate(class, u64::MAX).is_none();
                let (mut count, mut write) = (0, (actor.row, value));
                loop {
                    push(class, field, write.0, write.1, &mut words)?;
                    (count, next) = (count + 1, writes.next());
                    let goes_on = |actor: Actor| {
                        self.row_with(actor, self.readable).is_some_and(|row| self.rows[row.index()].class == id)
                    };
                    match &next {
                        Some((actor, value)) if !is_alone && goes_on(*actor) => write = (actor.row, value),
                        _ => break,
                    }
                }
                if on_heap {
                    check_size(&state, Some((field, &words[start + 1..])))?;
                }
                runs.push(Run { class: id, field, stride: (words.len() - start) / count, end: words.len() });
            }
            Ok(())
        };
        let checked = check();
        if checked.is_ok() {
            self.store_runs(&runs, &words);
        }
        (self.words, self.runs) = (words, runs);
        checked
    }

    fn store_runs(&mut self, runs: &[Run], words: &[u32]) {
        let mut start = 0;
        for run in runs {
            let mut rest = &words[std::mem::replace(&mut start, run.end)..run.end];
            let lanes = match &self.classes[run.class.index()].fields[run.field].storage {
                Storage::Inline(lanes) => lanes.clone(),
                Storage::Heap(_) => 0..0,
            };
            let has_point = !lanes.is_empty() && run.stride > 1 + lanes.len();
            loop {
                rest = match (lanes.len(), has_point) {
                    (1, false) => self.store_plain::<1, 2>(run, lanes.start, rest),
                    (2, false) => self.store_plain::<2, 3>(run, lanes.start, rest),
                    (3, false) => self.store_plain::<3, 4>(run, lanes.start, rest),
                    (4, false) => self.store_plain::<4, 5>(run, lanes.start, rest),
                    (2, true) => self.store_plain::<2, 6>(run, lanes.start, rest),
                    (3, true) => self.store_plain::<3, 7>(run, lanes.start, rest),
                    _ => rest,
                };
                let Some((write, later)) = rest.split_at_checked(run.stride) else { break };
                self.store_any(run.field, write, has_point);
                rest = later;
            }
        }
    }

    /// Stores writes for as long as their actors are hot and need no special care, which is most of a bulk write.
    /// Returns the others.
    fn store_plain<'a, const LANES: usize, const STRIDE: usize>(
        &mut self,
        run: &Run,
        first_lane: usize,
        mut writes: &'a [u32],
    ) -> &'a [u32] {
        let (table, changes) = (&mut self.tables[run.class.index()], &mut self.changes);
        let (rows, poses, lane_count, tick) =
            (self.rows.as_slice(), self.poses.as_mut_slice(), table.lane_count, self.tick);
        while let Some((write, later)) = writes.split_first_chunk::<STRIDE>() {
            let (row, new, record) = (Row::new(write[0]), &write[1..=LANES], rows[write[0] as usize]);
            if record.past.hot().is_none() || record.is(Flags::STAGED | Flags::ON_MAP | Flags::LINKED) {
                break;
            }
            let old = &mut table.lanes[record.index as usize * lane_count + first_lane..][..LANES];
            if old.iter().zip(new).fold(0, |difference, (old, new)| difference | (old ^ new)) != 0 {
                old.copy_from_slice(new);
                table.stamp(record.stamps, run.field, tick);
                changes.written.insert(row);
            }
            if let Some(point) = write[1 + LANES..].first_chunk().map(|bits| bits.map(f32::from_bits))
                && std::mem::replace(&mut poses[row.index()].position, point) != point
            {
                changes.moved.insert(row);
            }
            writes = later;
        }
        writes
    }

    fn store_any(&mut self, field: usize, write: &[u32], has_point: bool) {
        let (row, words) = (Row::new(write[0]), &write[1..]);
        let (words, point) = match words.split_last_chunk() {
            Some((words, bits)) if has_point => (words, Some(bits.map(f32::from_bits))),
            _ => (words, None),
        };
        if self.rows[row.index()].is(Flags::STAGED) {
            self.stage(row, |class, draft| {
                draft.state.put(class, field, words);
                draft.position = point.or(draft.position);
            });
        } else {
            self.store(row, field, words, point);
        }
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

/// It takes the point in registers. A reference would put every point of the loop through memory.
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
