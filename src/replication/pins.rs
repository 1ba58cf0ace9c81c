//! The messages about actors that are unacked in a reliable stream. Each keeps its actor's row alive, and holds back
//! its close.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::ids::Row;
use crate::schema::{BULK_STREAM, CALL_STREAM};

/// The two streams that speak of actors.
pub(super) const STREAMS: [usize; 2] = [CALL_STREAM, BULK_STREAM];

#[derive(Clone, Copy)]
pub(super) struct Pin {
    /// Where the message ends in its stream.
    pub(super) end: u64,
    pub(super) row: Row,
    pub(super) carries: Carries,
    pub(super) tick: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Carries {
    /// One that `freezes` its channel lets no newer update start until it is acked.
    State {
        freezes: bool,
    },
    Close,
}

/// The sum of one actor's pins.
#[derive(Clone, Copy, Default, PartialEq)]
struct Pinned {
    by_stream: [u32; 2],
    freezes: u32,
    /// The tick of its latest state that is unacked in the calls' stream.
    streamed_at: Option<u64>,
}

/// The actors that one stream's calls, or other actors' states, need. A long backlog takes one entry for each actor.
#[derive(Default)]
struct Holds {
    /// Where the last such message ends. Those up to `delivered` are over.
    ends: FxHashMap<Row, u64>,
    delivered: u64,
    last_end: u64,
    /// Those that are over are dropped once the stream is delivered this far.
    sweep_at: u64,
}

impl Holds {
    fn contains(&self, row: Row) -> bool {
        self.ends.get(&row).is_some_and(|&end| end > self.delivered)
    }
}

#[derive(Default)]
struct Queues {
    by_stream: [VecDeque<Pin>; 2],
    by_row: FxHashMap<Row, Pinned>,
    holds: [Holds; 2],
}

/// Boxed, since most connections never have one.
#[derive(Default)]
pub(super) struct Pins(Option<Box<Queues>>);

impl Pins {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0
            .as_ref()
            .is_none_or(|queues| queues.by_row.is_empty() && queues.holds.iter().all(|it| it.ends.is_empty()))
    }

    /// Each pinned actor, at least once.
    pub(super) fn rows(&self) -> impl Iterator<Item = Row> {
        let holds = self.0.iter().flat_map(|queues| &queues.holds);
        let held = holds.flat_map(|holds| holds.ends.iter().filter(|(_, end)| **end > holds.delivered));
        self.iter().map(|pin| pin.row).chain(held.map(|(&row, _)| row))
    }

    /// The states and the closes.
    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = &Pin> {
        self.0.iter().flat_map(|queues| queues.by_stream.iter().flatten())
    }

    #[inline]
    fn of(&self, row: Row) -> Option<&Pinned> {
        self.0.as_ref()?.by_row.get(&row)
    }

    pub(super) fn holds(&self, row: Row) -> bool {
        STREAMS.into_iter().any(|stream| self.holds_in(stream, row))
    }

    pub(super) fn holds_in(&self, stream: usize, row: Row) -> bool {
        self.of(row).is_some_and(|pinned| pinned.by_stream[stream] > 0)
            || self.0.as_ref().is_some_and(|queues| queues.holds[stream].contains(row))
    }

    pub(super) fn freezes(&self, row: Row) -> bool {
        self.of(row).is_some_and(|pinned| pinned.freezes > 0)
    }

    /// The tick of the actor's latest state that is unacked in the calls' stream.
    #[inline]
    pub(super) fn streamed_at(&self, row: Row) -> Option<u64> {
        self.of(row)?.streamed_at
    }

    /// The actor spawns anew, so what the stream has of it will be undone before anything that is added now.
    #[inline]
    pub(super) fn forget_streamed_state(&mut self, row: Row) {
        if let Some(pinned) = self.0.as_mut().and_then(|queues| queues.by_row.get_mut(&row)) {
            pinned.streamed_at = None;
        }
    }

    pub(super) fn add(&mut self, stream: usize, pin: Pin) {
        let queues = self.0.get_or_insert_default();
        queues.by_stream[stream].push_back(pin);
        let pinned = queues.by_row.entry(pin.row).or_default();
        pinned.by_stream[stream] += 1;
        if let Carries::State { freezes } = pin.carries {
            pinned.freezes += u32::from(freezes);
            if stream == CALL_STREAM {
                pinned.streamed_at = Some(pin.tick);
            }
        }
    }

    /// Pins an actor for a message that carries neither its state nor its close.
    #[inline]
    pub(super) fn hold(&mut self, stream: usize, end: u64, row: Row) {
        let holds = &mut self.0.get_or_insert_default().holds[stream];
        holds.ends.insert(row, end);
        holds.last_end = end;
    }

    pub(super) fn release_holds(&mut self, stream: usize, delivered: u64) {
        let Some(holds) = self.0.as_mut().map(|queues| &mut queues.holds[stream]) else { return };
        holds.delivered = delivered;
        if delivered >= holds.sweep_at && !holds.ends.is_empty() {
            holds.ends.retain(|_, end| *end > delivered);
            holds.sweep_at = holds.last_end;
        }
    }

    pub(super) fn trim(&mut self) {
        if self.is_empty() {
            self.0 = None;
        }
    }

    /// Takes the oldest pin of a stream, if the stream is `delivered` that far.
    pub(super) fn release_next(&mut self, stream: usize, delivered: u64) -> Option<Pin> {
        let queues = self.0.as_mut()?;
        let pin = *queues.by_stream[stream].front().filter(|pin| pin.end <= delivered)?;
        queues.by_stream[stream].pop_front();
        let pinned = queues.by_row.get_mut(&pin.row)?;
        pinned.by_stream[stream] -= 1;
        pinned.freezes -= u32::from(pin.carries == Carries::State { freezes: true });
        if stream == CALL_STREAM {
            pinned.streamed_at.take_if(|streamed_at| *streamed_at <= pin.tick);
        }
        if *pinned == Pinned::default() {
            queues.by_row.remove(&pin.row);
        }
        Some(pin)
    }

    #[cfg(feature = "internals")]
    pub(super) fn validate(&self) {
        let Some(queues) = &self.0 else { return };
        assert!(queues.by_row.values().all(|pinned| pinned.by_stream != [0; 2]), "a row with no pin is forgotten");
        for (stream, pins) in queues.by_stream.iter().enumerate() {
            let counted: u32 = queues.by_row.values().map(|pinned| pinned.by_stream[stream]).sum();
            assert_eq!(counted as usize, pins.len(), "each pin is counted once");
            assert!(pins.iter().is_sorted_by_key(|pin| pin.end), "pins are in the order of their stream");
        }
    }
}
