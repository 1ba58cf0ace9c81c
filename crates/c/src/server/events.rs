//! What a server tells the game.

use repgraph::ServerEvent as Event;

use super::connections::number_of;
use super::{Engine, ServerObject};
use crate::client::events::DisconnectReason;
use crate::handles::{Handle, Object};
use crate::pointers::Growing;
use crate::status::{Status, guard_poll};
use crate::value::Slice;

/// What has happened on a connection. Ignore a kind that you do not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum ServerEventKind {
    /// A client asks to join, with the login in `data`. Accept it or refuse it.
    Login = 1,
    /// It called on `actor`, which it owns. `data` is the struct of `call`.
    Call,
    /// It sent a message. `data` is the struct of `call`.
    Message,
    /// It loaded `level`.
    LevelLoaded,
    /// It unloaded `level`.
    LevelUnloaded,
    /// The connection ended. `reason` is a `RepgraphDisconnectReason`, `data` says it in words, and `owned` lives on.
    Disconnected,
    /// Its last datagram was made, so the game's own transport can forget it once that is sent.
    Released,
}

/// One event. The fields that its kind does not use are zero, and its slices last until the next poll.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ServerEvent {
    /// `sizeof(RepgraphServerEvent)`
    pub struct_size: u32,
    /// A `RepgraphServerEventKind`.
    pub kind: u32,
    /// Whose it is.
    pub connection: u64,
    /// The actor that was called.
    pub actor: u64,
    /// The latest tick that the client had.
    pub tick: u64,
    /// The number of the call or the message.
    pub call: u32,
    /// The streaming level.
    pub level: u32,
    /// Why the connection ended.
    pub reason: u32,
    /// Bytes.
    pub data: Slice,
    /// The `uint64_t` ids of the actors that it owned.
    pub owned: Slice,
}

// SAFETY: it begins with its size, and has only numbers and pointers.
unsafe impl Growing for ServerEvent {
    const NAME: &str = "event";
}

impl ServerObject {
    /// `None` for an event that this API has no kind for.
    fn describe(&mut self, event: &Event) -> Option<ServerEvent> {
        use ServerEventKind as Kind;
        let (world, lent, mut out) = (self.engine.world(), &mut self.lent_by_event, ServerEvent::zeroed());
        if let Event::Call { tick, payload, .. } | Event::Message { tick, payload, .. } = event {
            (out.tick, (out.call, out.data)) = (tick.0, lent.call(world.schema(), payload.get()));
        }
        let kind = match event {
            Event::Login { payload, .. } => {
                out.data = lent.bytes(payload);
                Kind::Login
            }
            Event::Call { actor, .. } => {
                out.actor = world.id(*actor).ok()?.0;
                Kind::Call
            }
            Event::Message { .. } => Kind::Message,
            Event::Level { level, loaded, .. } => {
                out.level = level.0;
                if *loaded { Kind::LevelLoaded } else { Kind::LevelUnloaded }
            }
            Event::Disconnected { reason, owned, .. } => {
                let living = owned.iter().filter_map(|&actor| world.id(actor).ok());
                let ids: Vec<_> = living.map(|id| id.0.to_ne_bytes()).collect();
                out.owned = Slice { length: ids.len(), ..lent.bytes(ids.as_flattened()) };
                (out.reason, out.data) =
                    (DisconnectReason::of(reason) as u32, lent.bytes(reason.to_string().as_bytes()));
                Kind::Disconnected
            }
            Event::Released { .. } => Kind::Released,
            _ => return None,
        };
        Some(ServerEvent { kind: kind as u32, connection: number_of(event.connection()), ..out })
    }
}

/// The next event. Poll until there is none, on every frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_server_poll_event(server: Handle, event: *mut ServerEvent) -> Status {
    guard_poll(|| {
        let fill = ServerEvent::filler(event)?;
        ServerObject::with(server, |server| {
            server.lent_by_event.clear();
            while let Some(event) = match &mut server.engine {
                Engine::Bare(engine) => engine.poll_event(),
                Engine::Quic(engine) => engine.poll_event(),
            } {
                if let Some(described) = server.describe(&event) {
                    fill(described);
                    return Ok(Some(()));
                }
            }
            Ok(None)
        })
    })
}
