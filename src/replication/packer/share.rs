//! How state and the streams share a tick's budget: each has half if it needs it, and may use what the other leaves.

use crate::link::packer::Packer;
use crate::schema::Schema;

#[derive(Clone, Copy, Default)]
pub(in crate::replication) struct StreamShare {
    /// The bits that the streams are sure to get in this tick.
    reserved: usize,
    /// Those that they may take if state leaves them.
    most: usize,
}

impl StreamShare {
    #[inline]
    pub(in crate::replication) fn claim(packer: &mut Packer) -> Self {
        if !packer.link.outgoing_active {
            return Self::default();
        }
        let (left, link) = (packer.bits_left(), &mut *packer.link);
        let (has_budget, size, refill) = (link.budget.rate.is_some(), link.datagram_size, link.budget.allowance());
        let half = if has_budget { (refill * 4).min(left / 2 + size * 4) } else { left / 2 };
        // Only what is ready saves up. A claim made while idle would be paid out of the state's half.
        link.outgoing.credit = (link.outgoing.credit.min(size * 8) + half).min(link.outgoing.ready_bits());
        // The bucket saves up one datagram and no more, so a full one must be enough for the largest bunch.
        let is_saved_up = has_budget && refill < size && link.budget.available() >= size + refill;
        let most = link.outgoing.credit.min(left);
        Self { reserved: if is_saved_up { most.min(left.saturating_sub(link.bunch_room())) } else { most }, most }
    }

    /// The bits that state may take.
    #[inline]
    pub(in crate::replication) fn state_bits(self, packer: &Packer) -> usize {
        packer.bits_left() - self.reserved
    }

    /// The bits that state may still take in this tick, if they are more than the bucket can carry over to the next.
    #[inline]
    pub(in crate::replication) fn spare_bits(self, packer: &Packer) -> Option<usize> {
        let spare = packer.bits_left().saturating_sub(self.most);
        (packer.link.budget.rate.is_some() && spare >= packer.link.bunch_room()).then_some(spare)
    }

    /// Packs the streams, after the state.
    #[inline]
    pub(in crate::replication) fn spend(self, packer: &mut Packer, schema: &Schema, is_state_waiting: bool) {
        if packer.link.outgoing_active {
            let spent = packer.pack_outgoing(schema, if is_state_waiting { self.most } else { usize::MAX });
            packer.link.outgoing.credit = packer.link.outgoing.credit.saturating_sub(spent);
        }
    }
}
