//! The client's datagrams, from its first hello to its last word.

use std::time::Duration;

use super::events::ClientEvent;
use super::{Client, ClientState};
use crate::error::{DisconnectReason, Result};
use crate::ids::Time;
use crate::link::packer::Packer;
use crate::link::{CLOSE_PATIENCE, check_datagram_size};
use crate::map::Map;
use crate::wire::handshake::{Build, Handshake, Step};
use crate::wire::{FEATURES, NAMES, PROTOCOL_VERSION};

const HANDSHAKE_INTERVAL: Duration = Duration::from_millis(100);
/// [`CLOSE_PATIENCE`] of them.
const MAX_CLOSES: u32 = 20;

/// # Sending, and leaving
impl Client {
    /// The next datagram to send. Call it until there is none, on every frame: it also runs the timers.
    pub fn poll_datagram(&mut self, now: Time) -> Option<&[u8]> {
        if self.ready.is_empty() {
            self.check_timeout(now);
            self.check_last_calls(now);
            self.pack_in_turn(now);
        }
        self.lent = self.ready.pop_front()?;
        Some(&self.lent)
    }

    fn check_timeout(&mut self, now: Time) {
        let heard = self.received.heard.max(*self.started.get_or_insert(now));
        if now.since(heard) > self.config.timeout || self.link.sent.is_ignored(now, self.config.timeout) {
            self.end_and_tell(DisconnectReason::TimedOut);
        }
    }

    fn check_last_calls(&mut self, now: Time) {
        let Some(until) = &mut self.last_calls_until else { return };
        if now >= *until.get_or_insert(now + CLOSE_PATIENCE) || self.link.outgoing.is_delivered() {
            self.last_calls_until = None;
        }
    }

    fn pack_in_turn(&mut self, now: Time) {
        let (is_connected, newest) = (self.is_connected(), self.received.ack.largest);
        if self.turns.as_mut().is_some_and(|turns| is_connected && !turns.is_due(now, newest)) {
            return self.link.budget.save_up(now);
        }
        self.pack(now);
        if let Some(turns) = self.turns.as_mut().filter(|_| is_connected && !self.ready.is_empty()) {
            turns.take(now);
        }
    }

    fn pack(&mut self, now: Time) {
        let has_last_calls = self.last_calls_until.is_some();
        let Self { link, datagram, ready, lent, repeating, .. } = self;
        let mut emit = |bytes: &[u8]| {
            let mut buffer = std::mem::take(lent);
            bytes.clone_into(&mut buffer);
            ready.push_back(buffer);
        };
        let mut packer = Packer::new(link, datagram, &mut emit, (self.tick, now), usize::MAX);
        if let Some((step, due, left)) =
            repeating.as_mut().filter(|(_, due, left)| *due <= now && *left > 0 && !has_last_calls)
        {
            let token = self.terms.map_or(0, |(token, _)| token);
            if packer.pack_handshake(&Handshake { nonce: self.nonce, token, step: step.clone() }) {
                (*due, *left) = (now + HANDSHAKE_INTERVAL, *left - 1);
            }
        }
        if has_last_calls || self.terms.is_some() && !matches!(self.state, ClientState::Disconnected(_)) {
            let inputs = self.inputs.as_deref_mut().zip(self.store.schema.input()).filter(|_| !has_last_calls);
            if !packer.link.outgoing_active && inputs.as_ref().is_some_and(|(sender, _)| sender.is_about_to_send(now)) {
                return;
            }
            packer.pack_ack(&mut self.received);
            if let Some((sender, of)) = inputs {
                sender.pack(of, self.tick, &mut packer);
            }
            if packer.link.outgoing_active {
                packer.pack_outgoing(&self.store.schema, usize::MAX);
            }
            packer.finish(self.config.keep_alive, None);
        }
    }

    pub(super) fn build(&self) -> Build {
        let map = self.config.map.as_ref().map_or(0, Map::hash);
        let (schema, names) = (self.store.schema.hash(), Some(self.store.schema.names_hash()));
        Build { version: PROTOCOL_VERSION, features: FEATURES | NAMES, schema, map, names }
    }

    /// Sets the most bytes in a datagram.
    pub fn set_datagram_size(&mut self, bytes: usize) -> Result<()> {
        check_datagram_size(bytes)?;
        (self.config.datagram_size, self.link.datagram_size) = (bytes, bytes);
        Ok(())
    }

    /// Ends the connection. Go on giving and polling datagrams until it [is finished](Self::is_finished): the server
    /// first gets the reliable calls and messages that were made before, if that takes under two seconds, and is then
    /// told the first 220 bytes of the reason.
    pub fn disconnect(&mut self, reason: impl Into<String>) {
        if self.state == ClientState::Connected {
            self.last_calls_until = Some(None);
        }
        self.end_and_tell(DisconnectReason::ByClient(reason.into()));
    }

    /// Ends a connection that the transport has lost. Nothing more is sent.
    pub fn abort(&mut self, reason: impl Into<String>) {
        self.end(DisconnectReason::Transport(reason.into()));
        self.repeating = None;
        self.last_calls_until = None;
    }

    /// Whether it has ended, and has nothing more to send. A transport can then let go of its socket.
    pub fn is_finished(&self) -> bool {
        matches!(self.state, ClientState::Disconnected(_))
            && self.ready.is_empty()
            && self.repeating.as_ref().is_none_or(|(.., left)| *left == 0)
    }

    pub(super) fn end_and_tell(&mut self, reason: DisconnectReason) {
        if self.end(reason.clone()) {
            self.repeating = self.terms.map(|_| (Step::Close(reason), Time::ZERO, MAX_CLOSES));
        }
    }

    /// Returns whether it had not ended before.
    pub(super) fn end(&mut self, reason: DisconnectReason) -> bool {
        let was_open = !matches!(self.state, ClientState::Disconnected(_));
        if was_open {
            self.state = ClientState::Disconnected(reason.clone());
            self.announce(ClientEvent::Disconnected { reason });
        }
        was_open
    }
}
