//! A claim that ends by itself.

use crate::bus::Seats;

/// The gateways that have asked for something in this period or the last. Nobody has to say when they stop needing it.
#[derive(Clone, Copy, Default)]
pub(super) struct Lease {
    now: Seats,
    before: Seats,
}

impl Lease {
    #[inline]
    pub(super) fn seats(self) -> Seats {
        self.now | self.before
    }

    /// Returns those that did not have it.
    #[inline]
    pub(super) fn renew(&mut self, seats: Seats) -> Seats {
        let gained = seats & !self.seats();
        self.now |= seats;
        gained
    }

    /// Ends a period. Returns whether anyone still has it.
    pub(super) fn age(&mut self) -> bool {
        self.before = std::mem::take(&mut self.now);
        self.before != 0
    }

    pub(super) fn revoke(&mut self, seats: Seats) {
        self.now &= !seats;
        self.before &= !seats;
    }
}
