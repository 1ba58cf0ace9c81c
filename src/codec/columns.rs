//! Encodes the updates of several actors of one class at once, a field at a time.
//!
//! This is [`write_update`](super::update::write_update) with no branch on any value, so that each loop over the lanes
//! becomes a few vectors. A lane that meets a rare case is given up, and left to that twin.

use std::array::from_fn;

use super::difference::{DIFFERENCE_ORDER, Difference};
use super::layout::{Layout, Step};
use super::update::GROUP;
use crate::bits::{low_bits, ones};
use crate::prefetch::prefetch_element;

/// How many actors are encoded at once.
pub(crate) const LANES: usize = 32;
/// An update past this many words of 64 bits is given up.
const MAX_WORDS: usize = 16;
/// So is a difference wider than this, which keeps each part of a field's code within 32 bits.
const MAX_WIDTH: u32 = 15;

type Column = [u32; LANES];

/// Some actors of one class, whose words lie in the frames of its history.
pub(crate) struct Columns {
    len: usize,
    /// Where each actor's words start in a frame. A lane that is not in use has zero.
    offsets: Column,
    /// For each field, the ticks since each actor's last changed.
    rests: Vec<Column>,
    /// The fields that changed in any, since the oldest baseline.
    fields: u64,
    /// By word, for those fields.
    now: Vec<Column>,
    bodies: Bodies,
}

/// Each lane's bits so far.
struct Bodies {
    words: [[u64; LANES]; MAX_WORDS + 1],
    used_words: usize,
    lens: Column,
    /// Not zero for a lane that was given up.
    faults: Column,
}

impl Default for Columns {
    fn default() -> Self {
        let (words, lens) = ([[0; LANES]; MAX_WORDS + 1], [0; LANES]);
        let bodies = Bodies { words, used_words: 0, lens, faults: lens };
        Self { len: 0, offsets: lens, rests: Vec::new(), fields: 0, now: Vec::new(), bodies }
    }
}

impl Columns {
    #[inline(always)]
    pub(crate) fn clear(&mut self, layout: &Layout) {
        self.len = 0;
        self.offsets = [0; LANES];
        self.rests.clear();
        self.rests.resize(layout.steps().len(), [u32::MAX; LANES]);
    }

    /// Adds an actor, with the tick of each field's last change. The `withheld` fields are not sent.
    #[inline(always)]
    pub(crate) fn push(&mut self, offset: u32, stamps: &[u64], withheld: u64, tick: u64) {
        let lane = self.len % LANES;
        self.len += 1;
        self.offsets[lane] = offset;
        for (rests, stamp) in self.rests.iter_mut().zip(stamps) {
            rests[lane] = (tick - stamp).min(u32::MAX.into()) as u32;
        }
        ones(withheld).for_each(|field| self.rests[field][lane] = u32::MAX);
    }

    /// Reads the present words of those `live` fields that changed in the last `oldest` ticks.
    #[inline(always)]
    pub(crate) fn load(&mut self, layout: &Layout, live: u64, frame: &[u32], oldest: u32) {
        self.fields = 0;
        self.now.resize(self.now.len().max(layout.word_count()), [0; LANES]);
        for field in ones(live).filter(|&field| least(&self.rests[field]) < oldest) {
            self.fields |= 1 << field;
            for word in layout.steps()[field].words() {
                [self.now[word]] = gather(frame, &self.offsets, word);
            }
        }
    }

    /// Fetches the actors' words in a frame.
    #[inline(always)]
    pub(crate) fn prefetch(&self, layout: &Layout, frame: &[u32]) {
        let (Some(first), Some(last)) = (ones(self.fields).next(), ones(self.fields).last()) else { return };
        let ends = [layout.steps()[first].words().start, layout.steps()[last].words().end.saturating_sub(1)];
        for &offset in &self.offsets {
            ends.into_iter().for_each(|word| prefetch_element(frame, offset as usize + word));
        }
    }

    /// Encodes each actor's changes of the last `age` ticks, against the frame from before them.
    #[inline(always)]
    pub(crate) fn encode(&mut self, layout: &Layout, base: &[u32], age: u32) {
        let Self { offsets, rests, fields, now, bodies, .. } = self;
        let steps = layout.steps();
        bodies.clear();
        for first in (0..steps.len()).step_by(GROUP) {
            let mut group = [0; LANES];
            for bit in ones(*fields >> first & low_bits(GROUP as u32)) {
                let rests = &rests[first + bit];
                (0..LANES).for_each(|lane| group[lane] |= u32::from(rests[lane] < age) << bit);
            }
            let size = (steps.len() - first).min(GROUP) as u32;
            bodies.append(
                &[0; LANES],
                age,
                #[inline(always)]
                |lane| match group[lane] {
                    bits if steps.len() <= GROUP => Part::of(bits, size),
                    0 => Part::of(0, 1),
                    bits => Part::of(bits << 1 | 1, 1 + size),
                },
            );
        }
        for field in ones(*fields).filter(|&field| least(&rests[field]) < age) {
            let (rests, words) = (&rests[field], steps[field].words());
            let (first, now) = (words.start, &now[words]);
            match steps[field] {
                Step::Number(_, number) => {
                    let ([base], now) = (gather(base, offsets, first), &now[0]);
                    bodies.append(
                        rests,
                        age,
                        #[inline(always)]
                        |lane| golomb(number.zigzagged(base[lane], now[lane])),
                    );
                }
                Step::Point(_, axis) => bodies.append_points(rests, age, axis, &gather(base, offsets, first), now),
                Step::Rotation(_, axis) => {
                    bodies.append_whole(rests, age, &now[0], 2);
                    bodies.append_points(rests, age, axis, &gather(base, offsets, first + 1), &now[1..]);
                }
                Step::Whole(_, bits) => bodies.append_whole(rests, age, &now[0], bits),
                Step::Other => (0..LANES).for_each(|lane| bodies.faults[lane] |= u32::from(rests[lane] < age)),
            }
        }
    }

    /// How many words the longest update takes.
    #[inline(always)]
    pub(crate) fn used_words(&self) -> usize {
        self.bodies.used_words
    }

    /// A lane's length in bits, and its words, which end in zeros. `None` if it was given up.
    #[inline(always)]
    pub(crate) fn body(&self, lane: usize) -> Option<(u32, impl Fn(usize) -> u64)> {
        let (Bodies { words, lens, faults, .. }, lane) = (&self.bodies, lane % LANES);
        (faults[lane] == 0).then_some((lens[lane], move |word: usize| words[word][lane]))
    }
}

/// One lane's next bits, in two halves.
#[derive(Clone, Copy)]
struct Part {
    bits: [u32; 2],
    lens: [u32; 2],
    is_too_wide: bool,
}

impl Part {
    #[inline(always)]
    fn of(bits: u32, len: u32) -> Self {
        Self { bits: [bits, 0], lens: [len, 0], is_too_wide: false }
    }
}

impl Bodies {
    #[inline(always)]
    fn clear(&mut self) {
        self.words[..self.used_words].fill([0; LANES]);
        self.used_words = 0;
        self.lens = [0; LANES];
        self.faults = [0; LANES];
    }

    /// Appends a part to each lane whose rest is under `age`.
    #[inline(always)]
    fn append(&mut self, rests: &Column, age: u32, part: impl Fn(usize) -> Part) {
        let (mut values, starts) = ([0; LANES], self.lens);
        for lane in 0..LANES {
            let Part { bits: [low, high], lens: [low_len, high_len], is_too_wide } = part(lane);
            let len = low_len + high_len;
            let is_fault = is_too_wide | (starts[lane] + len > MAX_WORDS as u32 * 64);
            let has_changed = rests[lane] < age;
            let keep = u32::from(has_changed & !is_fault).wrapping_neg();
            values[lane] = u64::from(low & keep) | u64::from(high & keep) << (low_len % 64);
            self.lens[lane] += len & keep;
            self.faults[lane] |= u32::from(has_changed & is_fault);
        }
        self.used_words = self.lens.iter().fold(0, |most, &len| most.max(len)).div_ceil(64) as usize;
        for word in least(&starts) as usize / 64..self.used_words {
            let words = &mut self.words[word];
            for lane in 0..LANES {
                let shift = u64::from(starts[lane]).wrapping_sub(64 * word as u64);
                let back = shift.wrapping_neg();
                words[lane] |= if shift < 64 { values[lane] << shift } else { 0 };
                words[lane] |= if back < 64 { values[lane] >> back } else { 0 };
            }
        }
    }

    #[inline(always)]
    fn append_whole(&mut self, rests: &Column, age: u32, words: &Column, bits: u32) {
        self.append(
            rests,
            age,
            #[inline(always)]
            |lane| Part::of(words[lane], bits),
        );
    }

    #[inline(always)]
    fn append_points(&mut self, rests: &Column, age: u32, axis: Difference, base: &[Column; 3], now: &[Column]) {
        let now = [&now[0], &now[1], &now[2]];
        self.append(
            rests,
            age,
            #[inline(always)]
            |lane| point(from_fn(|at| axis.zigzagged(base[at][lane], now[at][lane]))),
        );
    }
}

#[inline(always)]
fn least(column: &Column) -> u32 {
    column.iter().fold(u32::MAX, |least, &value| least.min(value))
}

/// `N` words in a row of each actor.
#[inline(always)]
fn gather<const N: usize>(frame: &[u32], offsets: &Column, first: usize) -> [Column; N] {
    let (mut columns, frame) = ([[0; LANES]; N], &frame[first..]);
    for (lane, &offset) in offsets.iter().enumerate() {
        let words = &frame[offset as usize..offset as usize + N];
        (0..N).for_each(|word| columns[word][lane] = words[word]);
    }
    columns
}

/// The index of the highest bit of a number from 1 to 2^24, from its exponent. AVX2 cannot count leading zeros.
#[inline(always)]
fn top_bit(value: u32) -> u32 {
    ((value as i32 as f32).to_bits() >> 23).wrapping_sub(127) % 32
}

#[inline(always)]
fn golomb(difference: u32) -> Part {
    let shifted = (difference & low_bits(MAX_WIDTH) as u32) + (1 << DIFFERENCE_ORDER);
    let plain = top_bit(shifted);
    let zeros = plain.wrapping_sub(DIFFERENCE_ORDER) % 32;
    let part = Part::of(((shifted ^ 1 << plain) << 1 | 1) << zeros, zeros + 1 + plain);
    Part { is_too_wide: difference >> MAX_WIDTH != 0, ..part }
}

/// The bits of [`Difference::write_point`].
#[inline(always)]
fn point([x, y, z]: [u32; 3]) -> Part {
    let all = x | y | z;
    let width = top_bit(all & low_bits(MAX_WIDTH) as u32 | 4) + 1;
    let size = width + u32::from(width == 4) + u32::from(width == 10);
    let code = size.saturating_sub(4).min(6);
    let (header, header_len) = if size > 11 { ((size - 1) << 3 | 7, 8) } else { (code, 3) };
    let has_all_axes = (y != 0) & (z != 0);
    let (axes, axes_len) = if z == 0 { (0, 1) } else { (1 | u32::from(has_all_axes) << 1, 2) };
    let others = if has_all_axes { y | z << (size % 32) } else { y | z };
    Part {
        bits: [header | (axes | x << axes_len) << header_len, others],
        lens: [header_len + axes_len + size, if has_all_axes { 2 * size } else { size }],
        is_too_wide: all >> MAX_WIDTH != 0,
    }
}
