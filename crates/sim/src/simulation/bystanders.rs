//! Clients that wait to be let in, for the whole run, so that the server has enough connections for two threads.

use repgraph::{Client, ClientConfig, ClientEvent, ConnectionId, Datagram, Server};

use super::Context;
use super::report::{Checked, ensure};

/// The server hands its threads 32 connections at a time, in the order that they came. With 30 ahead of them, two
/// players fall in the first lot, and the others in the second.
const BYSTANDERS: u64 = 30;

#[derive(Default)]
pub(super) struct Bystanders(Vec<(ConnectionId, Client)>);

impl Bystanders {
    pub fn connect(&mut self, cx: &Context, server: &mut Server) -> Checked {
        for nonce in 0..BYSTANDERS {
            let mut config = ClientConfig::default();
            (config.map, config.nonce) = (server.config().map.clone(), Some(nonce));
            self.0.push((server.connect(cx.now.into())?, Client::new(server.world().schema().clone(), config)?));
        }
        Ok(())
    }

    pub fn receive(&mut self, cx: &Context, datagram: Datagram<'_>) {
        if let Some((_, client)) = self.0.iter_mut().find(|(connection, _)| *connection == datagram.connection) {
            client.handle_datagram(datagram.bytes, cx.now.into()).ok();
        }
    }

    pub fn answer(&mut self, cx: &Context, server: &mut Server) -> Checked {
        for (connection, client) in &mut self.0 {
            while let Some(event) = client.poll_event() {
                ensure!(!matches!(event, ClientEvent::Disconnected { .. }), "connections", "a bystander got {event:?}");
            }
            while let Some(datagram) = client.poll_datagram(cx.now.into()) {
                server.handle_datagram(*connection, datagram, cx.now.into()).ok();
            }
        }
        Ok(())
    }
}
