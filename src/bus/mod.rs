//! What an authority and its gateways say to each other, and how that survives a bus that loses messages.
//!
//! Down go *steps*: each tick is one, and so is a reset of the world. A step is records, in parcels by audience, cut
//! into chunks and closed by a seal. Up goes one stream of reports from each gateway.

pub(crate) mod letters;
mod local;
pub(crate) mod parcels;
pub(crate) mod records;
pub(crate) mod step_inbox;
pub(crate) mod step_log;
pub(crate) mod uplink;

use std::sync::Arc;

pub use self::local::LocalBus;
use crate::error::{Error, Result};

/// A set of gateways. Each has a *seat*, which is one bit.
pub(crate) type Seats = u64;

pub(crate) const MAX_GATEWAYS: usize = Seats::BITS as usize;
/// A seal for every seat fits in this.
const MIN_MESSAGE_BYTES: usize = 4096;
/// A lost message costs no more than this, and a gateway's reports do not wait long behind one.
const MAX_MESSAGE_BYTES: usize = 256 << 10;
/// What a letter adds to the bytes that it carries.
const LETTER_BYTES: usize = 64;

/// Carries one world's messages between its authority and its gateways. It may lose, repeat and reorder them.
///
/// Use [`LocalBus`], or `repgraph-nats`. No promise covers implementing it, since the bus may change in any release.
// Only `claim` may wait. The others are called within a tick.
pub trait Bus: Send + Sync + 'static {
    /// Takes the world over, and returns an epoch that is higher than any before it.
    #[doc(hidden)]
    fn claim(&mut self) -> Result<u64>;

    /// The highest epoch that anyone is known to have claimed, or zero.
    #[doc(hidden)]
    fn epoch(&self) -> u64;

    /// From now on it hears what [reaches](Address::reaches) this address, and nothing else.
    #[doc(hidden)]
    fn listen(&mut self, address: Address);

    /// Sends a message, or drops it if it cannot.
    #[doc(hidden)]
    fn send(&mut self, to: Address, message: &Arc<[u8]>);

    /// The next message that has come.
    #[doc(hidden)]
    fn poll(&mut self) -> Option<Arc<[u8]>>;

    /// The most bytes in a message. It must be at least 4,096.
    #[doc(hidden)]
    fn max_message(&self) -> usize;
}

/// Where on a [`Bus`] a message goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Address {
    /// The authority.
    Authority,
    /// Every gateway, with a seat or without.
    AllGateways,
    /// The gateways in these seats, which are bits. A listener has one.
    Seats(u64),
}

impl Address {
    /// Whether a message to this address is for one who listens at another.
    pub fn reaches(self, listener: Self) -> bool {
        match (self, listener) {
            (Self::Seats(audience), Self::Seats(seat)) => audience & seat != 0,
            (Self::AllGateways, Self::Seats(_)) => true,
            _ => self == listener,
        }
    }
}

/// The most bytes that one letter can carry on a bus.
pub(crate) fn letter_room(bus: &dyn Bus) -> Result<usize> {
    match bus.max_message() {
        most if most < MIN_MESSAGE_BYTES => {
            Err(Error::invalid(format!("the bus carries messages of {most} bytes; the least is {MIN_MESSAGE_BYTES}")))
        }
        most => Ok(most.min(MAX_MESSAGE_BYTES) - LETTER_BYTES),
    }
}
