//! The hottest loops: they copy short, shared updates into the open datagram.

use crate::bits::{BitWriter, Bounded, MAX_STEP, width};
use crate::codec::age::Age;
use crate::codec::cache::{Codes, MAX_CACHED_BITS};
use crate::codec::encoder::Encoder;
use crate::ids::{ChannelIndex, Row};
use crate::replication::Frame;
use crate::replication::channels::{Block, Channel, LANES, has_bit};
use crate::replication::encode::public_update;
use crate::replication::scheduler::Quotes;
use crate::wire::bunch::{AGE_BITS, MAX_SHORT_GAP_BITS, age_code, gap_code, short_gap_code};

const _: () = assert!(MAX_CACHED_BITS + MAX_SHORT_GAP_BITS <= MAX_STEP);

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
    /// Goes on until an update is private or long, or the datagram is nearly full.
    #[inline]
    pub(super) fn copy(
        &mut self,
        block: &Block,
        index: usize,
        frame: &Frame,
        encoder: &mut Encoder,
        out: &mut BitWriter,
    ) {
        self.within(
            frame,
            out,
            #[inline(always)]
            |run, out| run.copy_any(block, index, frame, encoder, out),
        );
    }

    /// The same for updates that a pick has looked up. Their ages are mixed.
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
                if code == 0 {
                    return None;
                }
                run.put(ChannelIndex::at(index, first), age, (code >> 8, u32::from(code as u8)), out)?;
                let before = run.left;
                (run.left, run.age) = copy_mixed(quotes, first + 1, before, age, out);
                run.cursor = run.cursor.max(ChannelIndex::at(index, width(before & !run.left) as usize).get());
                // A sample is enough to tell which ages are wanted.
                encoder.note_demand(age, 1 + (before & !run.left).count_ones());
                Some(())
            },
        );
    }

    /// Runs a loop with its place in registers, and with the best instructions for shifts.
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

    /// Writes the update of the first lane that is left, if it is one write and fits.
    #[inline(always)]
    fn put(&mut self, channel: ChannelIndex, age: Age, (bits, len): (u64, u32), out: &mut Bounded) -> Option<()> {
        let (gap, gap_len) = gap_code(channel.get() - self.cursor);
        // Under a tight budget, whether the age changes cannot be predicted.
        let (switch, switch_len) =
            std::hint::select_unpredictable(age == self.age, (0, 0), (age_code(age), AGE_BITS as u32));
        let total = switch_len + gap_len + len;
        if total > MAX_STEP {
            return None;
        }
        out.write(switch | (gap | bits << gap_len) << switch_len, total)?;
        self.cursor = channel.get() + 1;
        self.age = age;
        self.left &= self.left - 1;
        Some(())
    }

    #[inline(always)]
    fn copy_any(
        &mut self,
        block: &Block,
        index: usize,
        frame: &Frame,
        encoder: &mut Encoder,
        out: &mut Bounded,
    ) -> Option<()> {
        let (tick, cache, (in_step, _)) = (frame.tick, frame.cache, block.in_step());
        while self.left != 0 {
            let lane = self.left.trailing_zeros() as usize % LANES;
            let channel = Channel::new(block, lane);
            if channel.is_private() {
                return None;
            }
            let (row, age) = (channel.row(), channel.age(tick));
            let codes = cache.at(age);
            let code = match codes.get(row) {
                Some(code) => code,
                None => public_update(frame.world, row, channel.baseline(), age, encoder).inline()?,
            };
            self.put(ChannelIndex::at(index, lane), age, code, out)?;
            encoder.note_demand(age, 1);

            // Those that follow with the same baseline need less.
            let out_of_step = self.left & !in_step;
            let run = self.left & out_of_step.wrapping_sub(1) & !out_of_step;
            if has_bit(in_step, lane) & (run != 0) {
                let sent = run & !copy_in_step(block.rows(), lane + 1, run, codes, out);
                encoder.note_demand(age, sent.count_ones());
                self.left &= !sent;
                self.cursor = self.cursor.max(ChannelIndex::at(index, width(sent) as usize).get());
            }
        }
        Some(())
    }
}

/// Copies the lanes of `run`, whose gaps count from `next`, for as long as they are cached. Returns the others.
#[inline(always)]
fn copy_in_step(rows: &[Row; LANES], mut next: usize, mut run: u64, codes: Codes, out: &mut Bounded) -> u64 {
    // In a crowd nearly all go, and two at a time are one write.
    if run.count_ones() as usize > LANES * 3 / 4 {
        for &[first, second] in rows[next..][..(run >> next).trailing_ones() as usize].as_chunks().0 {
            let (Some((first, first_len)), Some((second, second_len))) = (codes.get(first), codes.get(second)) else {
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
        let Some((bits, len)) = codes.get(rows[lane]) else { break };
        let (gap, gap_len) = short_gap_code(lane - next);
        if out.write(gap | bits << gap_len, gap_len + len).is_none() {
            break;
        }
        next = lane + 1;
        run &= run - 1;
    }
    run
}

/// Copies the lanes of `left`, whose gaps count from `next`, for as long as each is one write. Returns the others, and
/// the last age.
#[inline(always)]
fn copy_mixed(quotes: &Quotes, mut next: usize, mut left: u64, mut last_age: Age, out: &mut Bounded) -> (u64, Age) {
    while left != 0 {
        let lane = left.trailing_zeros() as usize % LANES;
        let (code, age) = quotes.get(lane);
        let (gap, gap_len) = short_gap_code(lane - next);
        let (update, len) = (gap | code >> 8 << gap_len, gap_len + u32::from(code as u8));
        let switched = (update << AGE_BITS | age_code(age), len + AGE_BITS as u32);
        let (bits, len) = std::hint::select_unpredictable(age == last_age, (update, len), switched);
        if code == 0 || len > MAX_STEP || out.write(bits, len).is_none() {
            break;
        }
        next = lane + 1;
        left &= left - 1;
        last_age = age;
    }
    (left, last_age)
}
