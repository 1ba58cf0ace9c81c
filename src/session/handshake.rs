//! How a connection begins and ends.

use std::time::Duration;

use super::Outcome;
use crate::error::{DatagramError, DisconnectReason};
use crate::ids::Time;
use crate::link::CLOSE_PATIENCE;
use crate::link::packer::Packer;
use crate::replication::Limits;
use crate::wire::handshake::{Build, Handshake, Step, Terms, mix};

const CLOSE_INTERVAL: Duration = Duration::from_millis(50);
/// The most hellos that are answered in a tick. Only one is the real client's.
const MAX_CHALLENGES: usize = 4;

/// A connection goes through these in order, and can skip to the last from any.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Phase {
    /// Waits for a join that has the right token.
    Greeting,
    /// Waits for the login payload.
    Admitted,
    /// Waits for the game to accept or refuse.
    LoggingIn,
    Joined,
    /// Tells the client why it ended, until that answers or patience runs out.
    Closing,
}

/// What a handshake datagram means for the server.
pub(crate) enum News {
    Joined { key: u64, client: Build },
    Closed(DisconnectReason),
}

/// The server's side of the handshake. Few ticks touch it.
pub(super) struct Handshaker {
    opened: Time,
    first_tick: u64,
    /// Mixed into each challenge token, so that a peer cannot guess one.
    salt: u64,
    nonce: u64,
    has_joined: bool,
    /// The hellos to answer in the next tick.
    challenges: Vec<Handshake>,
    farewell: Option<Farewell>,
}

/// What is still to be said to a client whose connection has ended.
struct Farewell {
    step: Step,
    ended: Time,
    next_send: Time,
    give_up_at: Time,
}

impl Handshaker {
    pub(super) fn new(first_tick: u64, salt: u64, now: Time) -> Self {
        Self { opened: now, first_tick, salt, nonce: 0, has_joined: false, challenges: Vec::new(), farewell: None }
    }

    pub(super) fn opened(&self) -> Time {
        self.opened
    }

    fn token(&self, nonce: u64) -> u64 {
        mix(nonce, self.salt)
    }

    pub(super) fn receive(
        &mut self,
        phase: Phase,
        Handshake { nonce, token, step }: Handshake,
        limits: &Limits,
    ) -> Result<Option<News>, DatagramError> {
        let is_greeting = phase == Phase::Greeting;
        let is_ours = token == self.token(nonce) && (is_greeting || nonce == self.nonce);
        match step {
            // Nothing is tied to a hello, since it may be an old connection's.
            Step::Hello(_) if is_greeting => self.greet(nonce, limits),
            // The connection was ended before it joined, perhaps before any hello said whom to tell.
            Step::Hello(_) if !self.has_joined => self.nonce = nonce,
            Step::Hello(_) if nonce == self.nonce => {}
            _ if !is_ours => return Err(DatagramError::Foreign),
            Step::Join(client) if is_greeting => {
                self.nonce = nonce;
                self.has_joined = true;
                self.challenges = Vec::new();
                return Ok(Some(News::Joined { key: mix(nonce, token), client }));
            }
            Step::Close(reason) => {
                self.nonce = nonce;
                // A client does not get to say that the server's game ended it.
                return Ok(Some(News::Closed(match reason {
                    DisconnectReason::Refused(text) | DisconnectReason::ByServer(text) => {
                        DisconnectReason::ByClient(text)
                    }
                    other => other,
                })));
            }
            Step::Closed => self.farewell = None,
            _ => {}
        }
        Ok(None)
    }

    /// Answers each hello once, with no more bytes than it had.
    fn greet(&mut self, nonce: u64, limits: &Limits) {
        let terms =
            Terms { tick: self.first_tick, features: limits.features, max_call_bytes: limits.max_call_bytes as u32 };
        self.nonce = nonce;
        if self.challenges.len() < MAX_CHALLENGES && self.challenges.iter().all(|challenge| challenge.nonce != nonce) {
            self.challenges.push(Handshake { nonce, token: self.token(nonce), step: Step::Challenge(terms) });
        }
    }

    /// A later word takes the place of an earlier one, and keeps its times.
    pub(super) fn say_farewell(&mut self, step: Step, now: Time) {
        match &mut self.farewell {
            Some(farewell) => farewell.step = step,
            None => {
                self.farewell = Some(Farewell { step, ended: now, next_send: now, give_up_at: now + CLOSE_PATIENCE })
            }
        }
    }

    /// Puts the farewell off by a tick, unless its patience has run out. Returns whether it did.
    pub(super) fn wait_for_calls(&mut self, now: Time) -> bool {
        let Some(farewell) = self.farewell.as_mut().filter(|it| now.since(it.ended) < CLOSE_PATIENCE) else {
            return false;
        };
        farewell.give_up_at = now + CLOSE_PATIENCE;
        true
    }

    /// One tick of a connection that is greeting or closing.
    pub(super) fn serve(&mut self, phase: Phase, packer: &mut Packer, timeout: Duration) -> Option<Outcome> {
        let now = packer.now;
        self.challenges.retain(|challenge| !packer.pack_handshake(challenge));
        if phase == Phase::Greeting {
            return (now.since(self.opened) > timeout).then_some(Outcome::Ended(DisconnectReason::TimedOut));
        }
        let (nonce, token) = (self.nonce, self.token(self.nonce));
        let Some(farewell) = &mut self.farewell else { return Some(Outcome::Finished) };
        if now >= farewell.next_send && packer.pack_handshake(&Handshake { nonce, token, step: farewell.step.clone() })
        {
            // Only a close needs an answer.
            if !matches!(farewell.step, Step::Close(_)) {
                return Some(Outcome::Finished);
            }
            farewell.next_send = now + CLOSE_INTERVAL;
        }
        (now >= farewell.give_up_at).then_some(Outcome::Finished)
    }
}
