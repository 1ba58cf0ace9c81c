//! Where the calls that the game makes wait for the tick.

use std::sync::Arc;

use crate::edition::Edition;
use crate::error::Result;
use crate::ids::Row;
use crate::link::send_buffer::Framed;
use crate::replication::channels::Channels;
use crate::replication::scope::Scope;
use crate::schema::CALL_STREAM;
use crate::world::RowSet;

/// A call or message that was made since the last tick.
#[derive(Clone)]
pub(crate) struct QueuedCall {
    /// Its rank among all the server's calls.
    pub(crate) order: u64,
    pub(crate) row: Option<Row>,
    pub(crate) message: Framed,
    /// The actors that its arguments refer to.
    pub(crate) named: Option<Arc<[Row]>>,
    pub(crate) stream: usize,
    pub(crate) reliable: bool,
    pub(crate) is_multicast: bool,
    pub(crate) after_state: bool,
    /// Nothing had yet changed in this tick about who may see its actor.
    pub(crate) settled: bool,
}

impl QueuedCall {
    /// The call for a client with an earlier schema, unless that cannot know of it.
    pub(crate) fn translate(&self, edition: &Edition) -> Option<Self> {
        let (message, stream) = edition.translate(&self.message)?;
        Some(Self { message, stream, named: self.named.clone().filter(|_| stream == CALL_STREAM), ..*self })
    }
}

/// The multicasts of a tick, and the counter that orders all calls.
pub(crate) struct Multicasts {
    calls: Vec<QueuedCall>,
    /// The order of the first call of any kind that can be made in this tick, and of the next.
    first_order: u64,
    next_order: u64,
    rows: RowSet,
    /// Each call's row and its index in `calls`, sorted.
    by_row: Vec<(Row, u32)>,
}

impl Default for Multicasts {
    fn default() -> Self {
        Self { calls: Vec::new(), first_order: 1, next_order: 1, rows: RowSet::default(), by_row: Vec::new() }
    }
}

impl Multicasts {
    pub(crate) fn take_order(&mut self) -> u64 {
        self.next_order += 1;
        self.next_order - 1
    }

    pub(crate) fn push(&mut self, call: QueuedCall) {
        self.calls.push(call);
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    pub(crate) fn calls(&self) -> &[QueuedCall] {
        &self.calls
    }

    /// Readies them to be found by row, and the reliable ones to be shared in runs.
    pub(crate) fn index(&mut self) {
        Framed::join(self.calls.iter_mut().filter(|call| call.reliable).map(|call| &mut call.message));
        self.by_row.clear();
        self.by_row.extend(self.calls.iter().zip(0..).filter_map(|(call, index)| Some((call.row?, index))));
        self.by_row.sort_unstable();
        self.by_row.iter().for_each(|&(row, _)| self.rows.insert(row));
    }

    pub(crate) fn clear(&mut self) {
        self.calls.clear();
        self.rows.clear();
    }

    pub(crate) fn end_tick(&mut self) {
        self.clear();
        self.next_order += 1;
        self.first_order = self.next_order;
    }
}

/// A worker's memory for finding one connection's multicasts.
#[derive(Default)]
pub(crate) struct CallScratch {
    rows: Vec<Row>,
    indices: Vec<u32>,
    /// Some of the called actors whose channels are live.
    live: RowSet,
}

/// About how many channels are scanned in the time of one look-up in a connection's cold slots.
const LOOKUP_COST: usize = 16;

/// The calls to one connection, and what decides which multicasts it gets.
pub(crate) struct Mailbox {
    /// Outside the box, so that a tick with no calls does not have to find it.
    has_mail: bool,
    contents: Box<Contents>,
}

struct Contents {
    calls: Vec<QueuedCall>,
    /// The reliable bytes among them for each stream, so that a queue's limit holds before they are in it.
    bytes: Vec<usize>,
    /// Earlier multicasts were made before the connection joined.
    joined_at: u64,
    /// If this is of this tick, the calls from it on were made after the connection lost sight of something.
    narrowed_at: u64,
}

impl Default for Mailbox {
    fn default() -> Self {
        let contents = Contents { calls: Vec::new(), bytes: Vec::new(), joined_at: u64::MAX, narrowed_at: 0 };
        Self { has_mail: false, contents: Box::new(contents) }
    }
}

impl Mailbox {
    /// Multicasts reach the connection from now on.
    pub(crate) fn join(&mut self, multicasts: &Multicasts) {
        self.contents.joined_at = multicasts.next_order;
    }

    /// Notes that the connection may have lost sight of something, so that later calls on that do not reach it.
    pub(crate) fn narrow(&mut self, multicasts: &Multicasts) {
        if self.contents.narrowed_at < multicasts.first_order {
            self.contents.narrowed_at = multicasts.next_order;
        }
    }

    #[inline]
    pub(crate) fn has_mail(&self) -> bool {
        self.has_mail
    }

    pub(crate) fn reliable_bytes(&self, stream: usize) -> usize {
        self.contents.bytes.get(stream).copied().unwrap_or(0)
    }

    /// `check_room` may refuse a reliable call, given the bytes that would then wait here for its stream.
    pub(crate) fn post(&mut self, call: QueuedCall, check_room: impl FnOnce(usize) -> Result<()>) -> Result<()> {
        if call.reliable {
            let total = self.reliable_bytes(call.stream) + call.message.body().len();
            check_room(total)?;
            let bytes = &mut self.contents.bytes;
            bytes.resize(bytes.len().max(call.stream + 1), 0);
            bytes[call.stream] = total;
        }
        self.post_unlimited(call);
        Ok(())
    }

    pub(crate) fn post_unlimited(&mut self, call: QueuedCall) {
        self.contents.calls.push(call);
        self.has_mail = true;
    }

    /// Its own calls, and at least the multicasts on the actors in its scope, in the order in which they were made.
    /// With them, actors that are known to have a live channel.
    pub(super) fn calls<'a>(
        &'a self,
        multicasts: &'a Multicasts,
        (scope, channels): (&Scope, &Channels),
        CallScratch { rows, indices, live }: &'a mut CallScratch,
    ) -> (impl Iterator<Item = &'a QueuedCall> + use<'a>, &'a RowSet) {
        indices.clear();
        live.clear();
        if multicasts.calls.len() * LOOKUP_COST > channels.len() {
            channels.live_rows().filter(|&row| multicasts.rows.contains(row)).for_each(|row| live.insert(row));
        }
        // The caller passes over those that are not in the scope.
        if multicasts.calls.len() <= scope.rows().len() {
            indices.extend(0..multicasts.calls.len() as u32);
        } else {
            rows.clear();
            scope.find_among(&multicasts.rows, rows);
            for &row in &*rows {
                let calls = multicasts.by_row[multicasts.by_row.partition_point(|call| call.0 < row)..].iter();
                indices.extend(calls.take_while(|call| call.0 == row).map(|call| call.1));
            }
            indices.sort_unstable();
        }
        let shared = indices.iter().map(|&index| &multicasts.calls[index as usize]);
        let mut shared = shared.filter(|call| call.order >= self.contents.joined_at).peekable();
        let mut own = self.contents.calls.iter().peekable();
        let calls = std::iter::from_fn(move || match (own.peek(), shared.peek()) {
            (Some(first), Some(second)) if second.order < first.order => shared.next(),
            _ => own.next().or_else(|| shared.next()),
        });
        (calls, live)
    }

    /// Whether a multicast was made while its actor was sure to be in this connection's sight.
    pub(super) fn was_in_sight(&self, multicasts: &Multicasts, call: &QueuedCall) -> bool {
        call.settled && !(multicasts.first_order..=call.order).contains(&self.contents.narrowed_at)
    }

    pub(super) fn clear(&mut self) {
        self.contents.calls.clear();
        self.contents.bytes.clear();
        self.has_mail = false;
    }
}
