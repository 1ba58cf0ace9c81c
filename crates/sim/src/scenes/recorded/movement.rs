//! A recorded match: who was where in each tick.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};
use std::f32::consts::{PI, TAU};
use std::fmt;
use std::io::Read;
use std::ops::Range;

use repgraph::Vec3;

use super::table::{Columns, Row, read_rows};
use super::{FileError, Result};

const COLUMNS: Columns = Columns { required: &["tick", "actor", "x", "y", "z"], optional: &["yaw", "pitch"] };
const MAX_ACTORS: usize = 10_000_000;
const MAX_NAME_BYTES: usize = 1024;
/// An `f64` holds every whole number up to this.
const MAX_TICK: f64 = 1e15;
/// In metres from the first row. Further out, an `f32` no longer holds centimetres.
const MAX_REACH: f64 = 50_000.0;
/// A turn, with room for rounding. An angle beyond it is more likely to be in degrees.
const MAX_ANGLE: f64 = 6.3;
/// In metres. A longer move from one row of an actor to its next is a teleport.
const MAX_STRIDE: f32 = 5.0;

/// A match, with Z up, centred on the origin, and with its ticks counted from 0.
///
/// An actor's unbroken time in the match is a *stay*. Stays that do not overlap share a *slot*, so a copy of the match
/// needs only as many movers as it has actors at once.
pub struct Recording {
    /// By actor, and then by tick.
    samples: Vec<Sample>,
    /// Each slot's stays in order of time, as ranges of `samples`.
    slots: Vec<Vec<Range<usize>>>,
    contents: Contents,
}

/// What a recording was found to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Contents {
    /// Without those that repeat another.
    pub rows: usize,
    /// From the first to the last.
    pub ticks: u64,
    /// How many names there are.
    pub actors: usize,
    /// The most actors in one tick.
    pub most_at_once: usize,
    /// The jumps of over 5 m.
    pub teleports: usize,
}

/// A slot's actor in one tick.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) position: Vec3,
    pub(super) yaw: f32,
    pub(super) pitch: f32,
    pub(super) is_teleport: bool,
}

#[derive(Clone, Copy)]
struct Sample {
    tick: i64,
    line: u64,
    actor: u32,
    position: Vec3,
    /// Yaw and pitch. One that the row lacks is NaN, until it is filled in.
    angles: [f32; 2],
}

/// The rows of a file so far.
#[derive(Default)]
struct Rows {
    samples: Vec<Sample>,
    actors: HashMap<Vec<u8>, u32>,
    ticks: BTreeSet<i64>,
    origin: Option<[f64; 3]>,
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recording({:?})", self.contents)
    }
}

impl Recording {
    /// Reads a CSV file of `tick,actor,x,y,z,yaw,pitch`, with Y up and its rows in any order.
    pub fn read(file: impl Read) -> Result<Self> {
        let mut rows = Rows::default();
        read_rows(file, COLUMNS, |row| rows.push(row))?;
        let (actors, ticks) = (rows.actors.len(), Vec::from_iter(std::mem::take(&mut rows.ticks)));
        let [first_tick, .., last_tick] = ticks[..] else {
            return Err(FileError("every row has the same tick; a recording needs at least two".into()));
        };
        let mut samples = rows.into_sorted()?;
        let stays = find_stays(&samples, &ticks);
        stays.iter().for_each(|stay| fill_in_angles(&mut samples[stay.clone()]));
        let centre = centre_of(&samples);
        for sample in &mut samples {
            sample.tick -= first_tick;
            sample.position -= centre;
        }
        let moves = stays.iter().flat_map(|stay| samples[stay.clone()].windows(2));
        let teleports = moves.filter(|pair| is_jump(&pair[0], &pair[1])).count();
        let slots = share_slots(stays, &samples);
        let (rows, ticks) = (samples.len(), last_tick.abs_diff(first_tick) + 1);
        Ok(Self { contents: Contents { rows, ticks, actors, most_at_once: slots.len(), teleports }, samples, slots })
    }

    /// How many rows, ticks and actors were read.
    pub fn contents(&self) -> Contents {
        self.contents
    }

    pub(super) fn stays(&self, slot: usize) -> usize {
        self.slots[slot].len()
    }

    /// How many of a slot's stays have ended before this tick.
    pub(super) fn stays_before(&self, slot: usize, tick: u64) -> usize {
        self.slots[slot].partition_point(|stay| self.samples[stay.end - 1].tick < tick as i64)
    }

    /// Whether one actor has this slot from the first tick to the last.
    pub(super) fn is_unbroken(&self, slot: usize) -> bool {
        self.at(slot, 0).is_some() && self.stays_before(slot, self.contents.ticks - 1) == 0
    }

    /// The actor that has a slot in this tick, if any has. Across ticks that have no rows, it moves in a straight line.
    pub(super) fn at(&self, slot: usize, tick: u64) -> Option<Moment> {
        let stay = &self.samples[self.slots[slot].get(self.stays_before(slot, tick))?.clone()];
        let tick = tick as i64;
        let (earlier, later) = stay.split_at(stay.partition_point(|sample| sample.tick < tick));
        let (before, next) = (earlier.last(), later.first()?);
        if next.tick == tick {
            let [yaw, pitch] = next.angles;
            let is_teleport = before.is_some_and(|before| is_jump(before, next));
            return Some(Moment { position: next.position, yaw, pitch, is_teleport });
        }
        let before = before?;
        let share =
            if is_jump(before, next) { 0.0 } else { (tick - before.tick) as f32 / (next.tick - before.tick) as f32 };
        let [yaw, pitch] = [0, 1].map(|angle| turn_towards(before.angles[angle], next.angles[angle], share));
        Some(Moment { position: before.position.lerp(next.position, share), yaw, pitch, is_teleport: false })
    }
}

impl Rows {
    fn push(&mut self, row: &Row) -> Result<()> {
        let (tick, actor, position) = (tick_of(row)?, self.actor_of(row)?, self.position_of(row)?);
        let angles = [angle_of(row, "yaw")?, angle_of(row, "pitch")?];
        self.ticks.insert(tick);
        self.samples.push(Sample { tick, line: row.line(), actor, position, angles });
        Ok(())
    }

    fn actor_of(&mut self, row: &Row) -> Result<u32> {
        let (name, count) = (row.text("actor"), self.actors.len());
        match self.actors.get(name) {
            Some(&actor) => Ok(actor),
            None if name.is_empty() => Err(row.error("actor", "is empty, and needs a name")),
            None if name.len() > MAX_NAME_BYTES => Err(row.error("actor", format!("is over {MAX_NAME_BYTES} bytes"))),
            None if count == MAX_ACTORS => Err(row.error("actor", format!("is past the limit of {MAX_ACTORS} actors"))),
            None => {
                self.actors.insert(name.to_vec(), count as u32);
                Ok(count as u32)
            }
        }
    }

    /// From the first row's position, so that a match far from its own origin keeps its precision.
    fn position_of(&mut self, row: &Row) -> Result<Vec3> {
        let position = [row.number("x")?, row.number("y")?, row.number("z")?];
        let origin = *self.origin.get_or_insert(position.map(f64::round));
        let offset = [0, 1, 2].map(|axis| position[axis] - origin[axis]);
        if let Some(axis) = offset.iter().position(|metres| metres.abs() > MAX_REACH) {
            let problem = format!("is over {MAX_REACH} m from the first row; positions must be in metres");
            return Err(row.error(["x", "y", "z"][axis], problem));
        }
        let [x, y, z] = offset.map(|metres| metres as f32);
        Ok(Vec3::new(x, -z, y))
    }

    /// By the actor's name and then by tick, so that the order of the file's rows does not matter.
    fn into_sorted(self) -> Result<Vec<Sample>> {
        let (mut samples, mut names) = (self.samples, Vec::from_iter(self.actors));
        names.sort_unstable();
        let mut ranks = vec![0; names.len()];
        for (rank, &(_, actor)) in names.iter().enumerate() {
            ranks[actor as usize] = rank as u32;
        }
        samples.iter_mut().for_each(|sample| sample.actor = ranks[sample.actor as usize]);
        samples.sort_unstable_by_key(|sample| (sample.actor, sample.tick, sample.line));

        let key = |sample: &Sample| (sample.actor, sample.tick);
        let pose = |sample: &Sample| (sample.position, sample.angles.map(f32::to_bits));
        let is_clash = |pair: &&[Sample]| key(&pair[0]) == key(&pair[1]) && pose(&pair[0]) != pose(&pair[1]);
        if let Some([first, second]) = samples.windows(2).find(is_clash) {
            let name = String::from_utf8_lossy(&names[first.actor as usize].0);
            return Err(FileError(format!(
                "line {}, columns tick and actor: {name:?} has another row for tick {}, on line {}",
                second.line, first.tick, first.line
            )));
        }
        samples.dedup_by_key(|sample| key(sample));
        Ok(samples)
    }
}

fn tick_of(row: &Row) -> Result<i64> {
    let tick = row.number("tick")?;
    row.refuse_grouping("tick")?;
    if tick.fract() != 0.0 || tick.abs() > MAX_TICK {
        return Err(row.error("tick", "is not a whole number of up to 15 digits; count frames, not seconds"));
    }
    Ok(tick as i64)
}

fn angle_of(row: &Row, column: &str) -> Result<f32> {
    match row.optional_number(column)? {
        Some(angle) if angle.abs() > MAX_ANGLE => {
            Err(row.error(column, "is over a full turn; angles must be in radians, and wrapped"))
        }
        angle => Ok(angle.map_or(f32::NAN, |angle| angle as f32)),
    }
}

/// A stay ends where the file has a tick with rows, and none of them is the actor's.
fn find_stays(samples: &[Sample], ticks: &[i64]) -> Vec<Range<usize>> {
    let is_next = |a: i64, b: i64| a + 1 == b || ticks.get(ticks.partition_point(|&tick| tick <= a)) == Some(&b);
    let (mut stays, mut start) = (Vec::new(), 0);
    for stay in samples.chunk_by(|a, b| a.actor == b.actor && is_next(a.tick, b.tick)) {
        stays.push(start..start + stay.len());
        start += stay.len();
    }
    stays
}

/// A missing angle stays as it was, and starts at 0.
fn fill_in_angles(stay: &mut [Sample]) {
    let mut last = [0.0; 2];
    for sample in stay {
        last = [0, 1].map(|angle| if sample.angles[angle].is_nan() { last[angle] } else { sample.angles[angle] });
        sample.angles = last;
    }
}

/// Gives each stay the slot that has been free for longest, or a new one.
fn share_slots(mut stays: Vec<Range<usize>>, samples: &[Sample]) -> Vec<Vec<Range<usize>>> {
    stays.sort_by_key(|stay| samples[stay.start].tick);
    let (mut slots, mut last_ticks) = (Vec::new(), BinaryHeap::new());
    for stay in stays {
        let slot = match last_ticks.peek() {
            Some(&Reverse((last_tick, slot))) if last_tick < samples[stay.start].tick => {
                last_ticks.pop();
                slot
            }
            _ => {
                slots.push(Vec::new());
                slots.len() - 1
            }
        };
        last_ticks.push(Reverse((samples[stay.end - 1].tick, slot)));
        slots[slot].push(stay);
    }
    slots
}

/// The middle of the box around every position, to the metre.
fn centre_of(samples: &[Sample]) -> Vec3 {
    let positions = || samples.iter().map(|sample| sample.position);
    ((positions().fold(Vec3::MAX, Vec3::min) + positions().fold(Vec3::MIN, Vec3::max)) / 2.0).floor()
}

fn is_jump(from: &Sample, to: &Sample) -> bool {
    from.position.distance(to.position) > MAX_STRIDE
}

/// Turns a share of the short way from one angle to another.
fn turn_towards(from: f32, to: f32, share: f32) -> f32 {
    from + ((to - from + PI).rem_euclid(TAU) - PI) * share
}
