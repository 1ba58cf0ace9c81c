//! What the bunches that are due would take of the budget.

use super::Serving;
use super::channels::{Block, LANES, channel_of, has_bit};
use super::encode::{Encoder, age_of};
use super::holdings::Holdings;
use crate::bits::{ones, width};
use crate::wire::bunch::{AGE_BITS, KIND_BITS, MAX_CHANNEL_BITS, channel_code};

/// Unspent budget carries over to the next tick, so this margin for a wrong guess at the frames costs no throughput.
pub(super) const RESERVE_BITS: usize = 256;
/// The longest frame of any bunch with state.
pub(super) const MAX_FRAME_BITS: usize = AGE_BITS + MAX_CHANNEL_BITS;

/// What the picked bunches were taken to cost, to learn from once they are packed.
#[derive(Clone, Copy, Default)]
pub(super) struct Estimate {
    pub(super) picked: usize,
    /// How many of those are updates, and their bits without their frames.
    pub(super) count: usize,
    pub(super) body_bits: usize,
    other_bits: usize,
}

impl Estimate {
    #[inline(always)]
    fn add(&mut self, (bits, is_update): (usize, bool)) {
        self.picked += 1;
        self.count += usize::from(is_update);
        *if is_update { &mut self.body_bits } else { &mut self.other_bits } += bits;
    }

    #[inline(always)]
    pub(super) fn bits(&self, frame: f32) -> usize {
        self.other_bits + self.body_bits + (self.count as f32 * frame) as usize
    }
}

/// The updates of a block's lanes as they were costed, so that packing need not look them up again.
#[derive(Clone)]
pub(super) struct Quotes {
    /// The bits above their length, or zero for a bunch that is not a short update.
    pub(super) codes: [u64; LANES],
    pub(super) ages: [u8; LANES],
}

pub(super) struct Costing<'a> {
    pub(super) serving: &'a Serving<'a>,
    encoder: &'a mut Encoder,
    /// By block.
    quotes: &'a mut [Quotes],
    bunch_room: usize,
}

impl<'a> Costing<'a> {
    #[inline]
    pub(super) fn new(
        serving: &'a Serving<'a>,
        encoder: &'a mut Encoder,
        quotes: &'a mut Vec<Quotes>,
        blocks: usize,
        bunch_room: usize,
    ) -> Self {
        if quotes.len() < blocks {
            quotes.resize(blocks, Quotes { codes: [0; LANES], ages: [0; LANES] });
        }
        Self { serving, encoder, quotes, bunch_room }
    }

    /// Whether all that is due is sure to fit in `room` bits.
    pub(super) fn all_fits(&mut self, holdings: &Holdings, due: usize, room: usize) -> bool {
        // The gaps cost most when they are all equal.
        let frame = AGE_BITS + 2 + 2 * width((holdings.channels.block_count() * LANES / due) as u64) as usize;
        let (reserve, mut estimate) = (RESERVE_BITS.min(due * MAX_CHANNEL_BITS), Estimate::default());
        holdings.channels.busy().all(|index| {
            self.add(holdings, index, holdings.channels[index].send, &mut estimate);
            reserve + estimate.bits(0.0) + estimate.picked * frame <= room
        })
    }

    /// Adds the bunches of some of a block's lanes.
    #[inline(always)]
    pub(super) fn add(&mut self, holdings: &Holdings, index: usize, mask: u64, estimate: &mut Estimate) {
        if mask == 0 {
            return;
        }
        let block = &holdings.channels[index];
        let odd = mask & (block.closing | block.binding | block.private | block.whole);
        let (bits, missing) = quote_ready_made(self.serving, block, mask & !odd, &mut self.quotes[index]);
        let count = (mask & !(odd | missing)).count_ones() as usize;
        (estimate.picked, estimate.count) = (estimate.picked + count, estimate.count + count);
        estimate.body_bits += bits;
        for lane in ones(odd | missing) {
            estimate.add(self.cost(holdings, channel_of(index, lane)));
        }
    }

    /// The bits of a channel's bunch, and whether they are an update's and so lack their frame. One that is too large
    /// for a datagram costs nothing here, since it goes in a stream. Nor does a child that must wait for its parent.
    #[inline(never)]
    fn cost(&mut self, holdings: &Holdings, channel: u32) -> (usize, bool) {
        let (block, lane) = holdings.channels.at(channel);
        let (bits, is_update) = if has_bit(block.closing | block.binding, lane) {
            (self.cost_of_phase(holdings, channel), false)
        } else {
            let (code, age) = self.encoder.update_of(holdings, self.serving, channel);
            let quotes = &mut self.quotes[channel as usize / LANES];
            quotes.codes[lane] = code.inline().map_or(0, |(bits, len)| bits << 8 | u64::from(len));
            quotes.ages[lane] = age as u8;
            (code.len(), true)
        };
        if bits + MAX_FRAME_BITS > self.bunch_room { (0, false) } else { (bits, is_update) }
    }

    #[inline(never)]
    fn cost_of_phase(&mut self, holdings: &Holdings, channel: u32) -> usize {
        let (world, (block, lane)) = (self.serving.view.world, holdings.channels.at(channel));
        let frame = |channel| KIND_BITS + channel_code(channel).1 as usize;
        if has_bit(block.closing, lane) {
            let (close, sized) = (holdings.close_of(self.serving, channel), |number| 7 + width(number) as usize);
            let incarnation = if close.incarnation == 0 { 0 } else { sized(close.incarnation) };
            return frame(channel) + 4 + close.id.map_or(0, |id| sized(id.0) + 1 + incarnation);
        }
        let unsure = holdings.unsure_ancestors(world, channel);
        if holdings.is_any_held_back(world, &unsure) {
            return 0;
        }
        unsure
            .into_iter()
            .chain([channel])
            .map(|channel| frame(channel) + self.encoder.bind_of(holdings, world, channel).len())
            .sum()
    }
}

/// Returns the bits of the updates that are ready made, and the lanes of the others.
#[inline(always)]
fn quote_ready_made(serving: &Serving, block: &Block, mask: u64, quotes: &mut Quotes) -> (usize, u64) {
    let (tick, ready_made, baselines) = (serving.tick, serving.ready_made.by_age(), block.baselines());
    let (mut bits, mut missing) = (0, 0);
    for lane in ones(mask) {
        let lane = lane % LANES;
        let age = age_of(baselines(lane), false, tick);
        match ready_made(age).entry(block.rows[lane]) {
            0 => missing |= 1 << lane,
            code => {
                (quotes.codes[lane], quotes.ages[lane]) = (code, age as u8);
                bits += usize::from(code as u8);
            }
        }
    }
    (bits, missing)
}
