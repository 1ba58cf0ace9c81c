//! The step that is being made. What several gateways need is written once.

use rustc_hash::FxHashMap;

use super::Seats;
use super::records::Record;
use crate::bits::BitWriter;
use crate::entry::bytes::put;

#[derive(Default)]
pub(crate) struct Parcels(FxHashMap<Seats, Parcel>);

#[derive(Default)]
struct Parcel {
    records: Vec<u8>,
    updates: Updates,
}

/// The bytes of a [`Record::Updates`].
#[derive(Default)]
pub(crate) struct Updates {
    pub(crate) bits: BitWriter,
    /// Each id goes as its step from this.
    pub(crate) last_id: u64,
}

impl Parcels {
    pub(crate) fn add(&mut self, audience: Seats, record: &Record) {
        if audience != 0 {
            put(&mut self.0.entry(audience).or_default().records, record);
        }
    }

    #[inline]
    pub(crate) fn updates(&mut self, audience: Seats) -> &mut Updates {
        &mut self.0.entry(audience).or_default().updates
    }

    /// Forgets what was for a seat alone, since another gateway may take that before the step ends.
    pub(crate) fn discard(&mut self, seat: Seats) {
        self.0.remove(&seat);
    }

    /// Gives `send` each parcel's bytes. Those that were used keep their memory for the next step.
    pub(super) fn empty_into(&mut self, mut send: impl FnMut(Seats, &[u8])) {
        self.0.retain(|&audience, Parcel { records, updates }| {
            if updates.bits.len() > 0 {
                put(records, &Record::Updates(updates.bits.bytes()));
            }
            send(audience, records);
            let used = records.len();
            records.clear();
            records.shrink_to(4 * used);
            updates.bits.clear();
            updates.last_id = 0;
            used > 0
        });
    }
}
