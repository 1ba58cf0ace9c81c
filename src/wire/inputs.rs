//! A client's inputs for a run of ticks, each as a difference from the one before.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::bunch::{self, write_kind};
use crate::bits::{BitReader, BitSink, BitWriter, Decoded, unzigzag, zigzag};
use crate::codec::value;
use crate::error::DatagramError;
use crate::ids::Tick;
use crate::input::{Input, ViewGap};
use crate::schema::call::{Call, CallType};
use crate::schema::kind::{Kind, Shape};
use crate::schema::mapping::Mapping;

pub(crate) const MAX_INPUTS_IN_BUNCH: usize = 32;
/// One input then fits in the smallest datagram.
pub(crate) const MAX_INPUT_WORDS: usize = 32;
/// How far an input's tick may be past the newest that the server has run.
pub(crate) const MAX_TICKS_AHEAD: u64 = 256;
const LAG_STEPS_PER_TICK: f64 = 32.0;
const TICK_ORDER: u32 = 4;
const COUNT_ORDER: u32 = 2;
const LAG_ORDER: u32 = 8;

/// An input, quantized.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RawInput {
    pub(crate) tick: u64,
    /// How far the view tick is behind `tick`. It changes far less than the view tick does.
    lag: u16,
    view_gap: Option<ViewGap>,
    words: SmallVec<[u32; 6]>,
}

impl RawInput {
    /// `view_states` are the ticks that the view was drawn from, if one was missing.
    pub(crate) fn new(tick: u64, view_tick: f64, view_states: Option<[u64; 2]>, words: &[u32]) -> Self {
        let lag = ((tick as f64 - view_tick) * LAG_STEPS_PER_TICK).round() as u16;
        let view_gap = view_states.and_then(|states| ViewGap::new(view_tick_of(tick, lag) as u64, states));
        Self { tick, lag, view_gap, words: words.into() }
    }

    pub(crate) fn words(&self) -> &[u32] {
        &self.words
    }

    /// The same input in another schema, unless it names a variant that the other lacks.
    pub(crate) fn convert(&self, of: &CallType, mapping: &Mapping) -> Option<Self> {
        let mut words = Vec::new();
        let is_allowed = mapping.call(of, &self.words, &mut words)?.allows(&words);
        is_allowed.then(|| Self { words: words.into(), ..*self })
    }

    /// As the input for `tick`, which is its own or a later one.
    pub(crate) fn typed<I: Call>(&self, of: &CallType, tick: u64) -> Input<I> {
        Input {
            value: of.read(&self.words),
            tick: Tick(tick),
            view_tick: view_tick_of(tick, self.lag),
            age: tick - self.tick,
            view_gap: self.view_gap.filter(|_| tick == self.tick),
        }
    }
}

fn view_tick_of(tick: u64, lag: u16) -> f64 {
    (tick as f64 - f64::from(lag) / LAG_STEPS_PER_TICK).max(0.0)
}

fn write_gap(gap: Option<ViewGap>, out: &mut BitWriter) {
    out.write_bool(gap.is_some());
    if let Some(ViewGap { behind, length }) = gap {
        out.write(behind.into(), ViewGap::BEHIND_BITS);
        out.write(length.into(), ViewGap::LENGTH_BITS);
    }
}

fn read_gap(bits: &mut BitReader) -> Decoded<Option<ViewGap>> {
    if !bits.read_bool()? {
        return Ok(None);
    }
    Ok(Some(ViewGap { behind: bits.read(ViewGap::BEHIND_BITS)? as u8, length: bits.read(ViewGap::LENGTH_BITS)? as u8 }))
}

fn fields_of(kind: &Kind) -> &[Kind] {
    match &kind.0 {
        Shape::Struct(fields) => fields,
        _ => std::slice::from_ref(kind),
    }
}

/// Writes the whole bunch. The inputs are of consecutive ticks, and there is at least one.
pub(crate) fn encode(of: &CallType, inputs: &[RawInput], header_tick: u64, out: &mut BitWriter) {
    write_kind(bunch::Kind::Inputs, out);
    out.write_golomb(of.index as u64, 0);
    out.write_golomb(zigzag(inputs[0].tick.wrapping_sub(header_tick) as i64), TICK_ORDER);
    out.write_golomb(inputs.len() as u64 - 1, COUNT_ORDER);
    let has_gaps = inputs.iter().any(|input| input.view_gap.is_some());
    out.write_bool(has_gaps);
    inputs.iter().filter(|_| has_gaps).for_each(|input| write_gap(input.view_gap, out));
    out.write_golomb(inputs[0].lag.into(), LAG_ORDER);
    value::write(&of.payload, &mut inputs[0].words.as_slice(), out);
    for (before, input) in inputs.iter().zip(&inputs[1..]) {
        out.write_golomb(zigzag(i64::from(input.lag) - i64::from(before.lag)), 0);
        out.write_bool(input.words != before.words);
        if input.words != before.words {
            let (mut old, mut new) = (before.words.as_slice(), input.words.as_slice());
            for field in fields_of(&of.payload) {
                let (old, mut new) = (field.split(&mut old), field.split(&mut new));
                out.write_bool(old != new);
                if old != new {
                    value::write(field, &mut new, out);
                }
            }
        }
    }
}

/// Reads what follows the bunch's kind, and gives each input to `found`, oldest first.
pub(crate) fn decode(
    of: &CallType,
    header_tick: u64,
    bits: &mut BitReader,
    scratch: &mut Vec<u32>,
    mut found: impl FnMut(&RawInput),
) -> Decoded<()> {
    const BAD_LAG: &str = "an input's view tick is out of range";
    if bits.read_golomb(0)? != of.index as u64 {
        return Err(DatagramError::Malformed("the client's schema has another type as its input"));
    }
    let offset = bits.read_at_most(TICK_ORDER, 1 << 20, "an input's tick is out of range")?;
    let tick = header_tick.saturating_add_signed(unzigzag(offset as u64));
    let more = bits.read_at_most(COUNT_ORDER, MAX_INPUTS_IN_BUNCH - 1, "a bunch has too many inputs")?;
    let mut gaps = [None; MAX_INPUTS_IN_BUNCH];
    if bits.read_bool()? {
        for gap in &mut gaps[..=more] {
            *gap = read_gap(bits)?;
        }
    }
    let lag = bits.read_at_most(LAG_ORDER, u16::MAX.into(), BAD_LAG)? as u16;
    scratch.clear();
    value::read(&of.payload, bits, scratch)?;
    let mut input = RawInput { tick, lag, view_gap: gaps[0], words: checked(of, scratch)?.into() };
    found(&input);
    for &gap in &gaps[1..=more] {
        let change = unzigzag(bits.read_at_most(0, 2 << 16, BAD_LAG)? as u64);
        input.lag = u16::try_from(i64::from(input.lag) + change).map_err(|_| DatagramError::Malformed(BAD_LAG))?;
        (input.tick, input.view_gap) = (input.tick + 1, gap);
        if bits.read_bool()? {
            scratch.clear();
            let mut old = input.words.as_slice();
            for field in fields_of(&of.payload) {
                let old = field.split(&mut old);
                if bits.read_bool()? {
                    value::read(field, bits, scratch)?;
                } else {
                    scratch.extend_from_slice(old);
                }
            }
            input.words = checked(of, scratch)?.into();
        }
        found(&input);
    }
    Ok(())
}

fn checked<'a>(of: &CallType, words: &'a [u32]) -> Decoded<&'a [u32]> {
    let is_allowed = words.len() <= MAX_INPUT_WORDS && of.allows(words);
    is_allowed.then_some(words).ok_or(DatagramError::Malformed("an input is too large, or holds an infinity"))
}
