//! Which address a peer has proven to be its own.
//!
//! quinn moves to a new address at its first packet, and does not say when that is validated. But until then it puts a
//! challenge in each packet, so a packet without one, after a response, shows that the response was right.

use std::net::SocketAddr;

use quinn_proto::Connection;

pub(super) struct Path {
    proven: SocketAddr,
    trial: Option<Box<Trial>>,
}

/// An address that is being validated, with quinn's counts of frames when it was last looked at.
struct Trial {
    address: SocketAddr,
    responses: u64,
    challenges: u64,
    is_answered: bool,
}

impl Path {
    /// The handshake proves the first address.
    pub(super) fn new(proven: SocketAddr) -> Self {
        Self { proven, trial: None }
    }

    pub(super) fn proven(&self) -> SocketAddr {
        self.proven
    }

    pub(super) fn is_settled(&self, connection: &Connection) -> bool {
        connection.remote_address() == self.proven
    }

    pub(super) fn before_sending(&mut self, connection: &mut Connection) {
        if self.is_settled(connection) {
            self.trial = None;
            return;
        }
        let (address, stats) = (connection.remote_address(), connection.stats());
        let (responses, challenges) = (stats.frame_rx.path_response, stats.frame_tx.path_challenge);
        let earlier = self.trial.take().filter(|trial| trial.address == address);
        let has_new_response = earlier.as_ref().is_some_and(|trial| trial.responses < responses);
        if has_new_response {
            // So that there is a packet to judge by.
            connection.ping();
        }
        let is_answered = has_new_response || earlier.is_some_and(|trial| trial.is_answered);
        self.trial = Some(Box::new(Trial { address, responses, challenges, is_answered }));
    }

    /// Returns whether this packet shows that a new address is proven.
    pub(super) fn after_sending(&mut self, connection: &Connection, to: SocketAddr) -> bool {
        let is_unchallenged = |trial: &Trial| connection.stats().frame_tx.path_challenge == trial.challenges;
        let passed = self.trial.take_if(|trial| trial.is_answered && trial.address == to && is_unchallenged(trial));
        passed.map(|trial| self.proven = trial.address).is_some()
    }
}
