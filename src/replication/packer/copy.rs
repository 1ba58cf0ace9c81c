//! The hottest loops: they copy encoded updates into the open datagram.

use crate::bits::{BitWriter, Bounded, MAX_STEP, width};
use crate::codec::age::Age;
use crate::codec::cache::{Codes, UpdateCache};
use crate::codec::code::Code;
use crate::codec::encoder::Encoder;
use crate::ids::{ChannelIndex, Row};
use crate::replication::Frame;
use crate::replication::channels::{Block, Channels, LANES, has_bit};
use crate::replication::encode::update_of;
use crate::replication::scheduler::Quotes;
use crate::replication::scope::Scope;
use crate::wire::bunch::{AGE_BITS, MAX_SHORT_GAP_BITS, age_code, gap_code, short_gap_code};

/// Half of the smallest datagram. A longer update may be too large for one, which these loops do not check.
pub(super) const MAX_COPIED_BITS: usize = 1024;
/// With a gap of under 64 channels, an update this short is one write.
const MAX_SHORT_BITS: u32 = MAX_STEP - MAX_SHORT_GAP_BITS;

/// The updates of one block that are still to go, and the frame of the datagram that they go in.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub(super) cursor: u32,
    pub(super) age: Age,
    pub(super) left: u64,
    /// The most bits that the datagram may have.
    pub(super) limit: usize,
}

/// Fetches the updates that the first block is likely to want. With few blocks there is no time to, later.
#[inline]
pub(in crate::replication) fn prefetch_updates(frame: &Frame, first: &Block) {
    let groups = &first.rows().as_chunks().0[..width(first.open()).div_ceil(8) as usize];
    frame.cache.prefetch(Age::of(first.in_step().1, frame.tick), groups);
}

impl Run {
    /// Goes on until an update is very long, or the datagram is nearly full.
    #[inline]
    pub(super) fn copy(
        &mut self,
        channels: &Channels,
        index: usize,
        (frame, scope): (&Frame, &Scope),
        encoder: &mut Encoder,
        out: &mut BitWriter,
    ) {
        self.within(
            frame,
            out,
            #[inline(always)]
            |run, out| run.copy_any(channels, index, (frame, scope), encoder, out),
        );
    }

    /// The same for updates that were looked up when they were costed. Their ages may be mixed.
    #[inline]
    pub(super) fn copy_quoted(
        &mut self,
        quotes: &Quotes,
        index: usize,
        frame: &Frame,
        encoder: &mut Encoder,
        out: &mut BitWriter,
    ) {
        self.within(
            frame,
            out,
            #[inline(always)]
            |run, out| {
                // The first may have a long gap.
                let first = run.left.trailing_zeros() as usize % LANES;
                let (code, age) = quotes.get(first);
                run.put(ChannelIndex::at(index, first), (code, age), (encoder, frame.cache), out)?;
                let before = run.left;
                (run.left, run.age) = copy_quotes(quotes, first + 1, (before, age), (encoder, frame.cache), out);
                run.cursor = run.cursor.max(ChannelIndex::at(index, width(before & !run.left) as usize).get());
                // A sample is enough to tell which ages are wanted.
                encoder.note_demand(age, 1 + (before & !run.left).count_ones());
                Some(())
            },
        );
    }

    /// Runs a loop with its cursor in registers, and with the best instructions for shifts.
    #[inline(always)]
    fn within(&mut self, frame: &Frame, out: &mut BitWriter, copy: impl FnOnce(&mut Self, &mut Bounded) -> Option<()>) {
        frame.world.simd().run(
            #[inline(always)]
            || {
                let mut run = *self;
                out.bounded(
                    run.limit,
                    #[inline(always)]
                    |out| copy(&mut run, out),
                );
                *self = run;
            },
        );
    }

    /// Writes the update of the first lane that is left, if it fits.
    #[inline(always)]
    fn put(&mut self, channel: ChannelIndex, (code, age): (Code, Age), from: Bodies, out: &mut Bounded) -> Option<()> {
        put_update(with_age(gap_code(channel.get() - self.cursor), age, self.age), code, from, out)?;
        self.cursor = channel.get() + 1;
        self.age = age;
        self.left &= self.left - 1;
        Some(())
    }

    #[inline(always)]
    fn copy_any(
        &mut self,
        channels: &Channels,
        index: usize,
        (frame, scope): (&Frame, &Scope),
        encoder: &mut Encoder,
        out: &mut Bounded,
    ) -> Option<()> {
        let block = &channels[index];
        let (cache, (in_step, _)) = (frame.cache, block.in_step());
        while self.left != 0 {
            let lane = self.left.trailing_zeros() as usize % LANES;
            let (code, age) = update_of(frame, (scope, channels), ChannelIndex::at(index, lane), encoder);
            self.put(ChannelIndex::at(index, lane), (code, age), (encoder, cache), out)?;
            encoder.note_demand(age, 1);

            // Those that follow with the same baseline need less.
            let out_of_step = self.left & !in_step;
            let run = self.left & out_of_step.wrapping_sub(1) & !out_of_step;
            if has_bit(in_step, lane) & (run != 0) {
                let sent = run & !copy_in_step(block.rows(), lane + 1, run, (cache.at(age), (encoder, cache)), out);
                encoder.note_demand(age, sent.count_ones());
                self.left &= !sent;
                self.cursor = self.cursor.max(ChannelIndex::at(index, width(sent) as usize).get());
            }
        }
        Some(())
    }
}

/// Where the long codes' bits are.
type Bodies<'a> = (&'a Encoder, &'a UpdateCache);

/// Puts a change of age ahead of a gap. Under a tight budget, whether the age changes cannot be predicted.
#[inline(always)]
fn with_age((gap, len): (u64, u32), age: Age, last_age: Age) -> (u64, u32) {
    std::hint::select_unpredictable(
        age == last_age,
        (gap, len),
        (gap << AGE_BITS | age_code(age), len + AGE_BITS as u32),
    )
}

/// Writes an update behind its frame, or nothing.
#[inline(always)]
fn put_update((frame, frame_len): (u64, u32), code: Code, (encoder, cache): Bodies, out: &mut Bounded) -> Option<()> {
    let len = code.len();
    if !(1..=MAX_COPIED_BITS).contains(&len) || !out.has_room(frame_len as usize + len) {
        return None;
    }
    out.write(frame, frame_len)?;
    match code.inline() {
        Some((bits, len)) => out.write(bits, len),
        None => out.write_bits(encoder.body(cache, code), len),
    }
}

#[inline(always)]
fn put_halves(frame: (u64, u32), [first, second]: [(u64, u32); 2], out: &mut Bounded) -> Option<()> {
    if !out.has_room((frame.1 + first.1 + second.1) as usize) {
        return None;
    }
    out.write(frame.0, frame.1)?;
    out.write(first.0, first.1)?;
    out.write(second.0, second.1)
}

/// Copies the lanes of `run`, whose gaps count from `next`, for as long as they are cached. Returns the others.
#[inline(always)]
fn copy_in_step(
    rows: &[Row; LANES],
    mut next: usize,
    mut run: u64,
    (codes, bodies): (Codes, Bodies),
    out: &mut Bounded,
) -> u64 {
    // In a crowd nearly all go, and two at a time are one write.
    if run.count_ones() as usize > LANES * 3 / 4 {
        for pair in rows[next..][..(run >> next).trailing_ones() as usize].as_chunks::<2>().0 {
            let [Some((first, first_len)), Some((second, second_len))] =
                pair.map(|row| codes.get(row).short(MAX_SHORT_BITS))
            else {
                break;
            };
            let len = 2 + first_len + second_len;
            if len > MAX_STEP || out.write((first | (second << 1 | 1) << first_len) << 1 | 1, len).is_none() {
                break;
            }
            next += 2;
        }
        run &= u64::MAX.checked_shl(next as u32).unwrap_or(0);
    }
    while run != 0 {
        let lane = run.trailing_zeros() as usize % LANES;
        let (code, (gap, gap_len)) = (codes.get(rows[lane]), short_gap_code(lane - next));
        let written = match code.short(MAX_SHORT_BITS) {
            Some((bits, len)) => out.write(gap | bits << gap_len, gap_len + len),
            None => put_update((gap, gap_len), code, bodies, out),
        };
        if written.is_none() {
            break;
        }
        next = lane + 1;
        run &= run - 1;
    }
    run
}

/// Copies the lanes of `left`, whose gaps count from `next`, for as long as they fit. Returns the others, and the last
/// age.
#[inline(always)]
fn copy_quotes(
    quotes: &Quotes,
    mut next: usize,
    (mut left, mut last_age): (u64, Age),
    bodies: Bodies,
    out: &mut Bounded,
) -> (u64, Age) {
    let any_long = left & quotes.long() != 0;
    while left != 0 {
        let lane = left.trailing_zeros() as usize % LANES;
        let (code, age) = quotes.get(lane);
        let (frame, frame_len) = with_age(short_gap_code(lane - next), age, last_age);
        let written = if any_long && let Some(halves) = bodies.1.halves(code) {
            put_halves((frame, frame_len), halves, out)
        } else if let Some((bits, len)) = code.short(MAX_STEP - frame_len) {
            out.write(frame | bits << frame_len, frame_len + len)
        } else {
            put_update((frame, frame_len), code, bodies, out)
        };
        if written.is_none() {
            break;
        }
        next = lane + 1;
        left &= left - 1;
        last_age = age;
    }
    (left, last_age)
}
