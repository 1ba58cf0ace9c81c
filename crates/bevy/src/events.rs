//! Calls and messages, as Bevy's events.

use bevy_app::App;
use bevy_ecs::prelude::*;
use repgraph::__private::CallKind;
use repgraph::{Call, DisconnectReason, Payload, SchemaBuilder, Server};

use crate::client::NetClient;
use crate::client::replicas::Mapping;
use crate::components::{Connection, LocalPlayer, OwnedBy};
use crate::mapping::{Networked, SameWorld, Untrusted, id_of};
use crate::server::NetServer;

/// Trigger it to send an event to the server, which observes it as a [`FromClient`].
#[derive(Event, Debug)]
pub struct ToServer<E: Send + Sync + 'static>(pub E);

/// An event that a player sent. The target of a call is an entity that the player owns, but check any other.
#[derive(Event, Debug)]
#[non_exhaustive]
pub struct FromClient<E: Send + Sync + 'static> {
    /// The player's entity.
    pub connection: Entity,
    /// What it sent.
    pub event: E,
}

/// Trigger it to send an event with the next tick. Clients observe the event itself.
#[derive(Event, Debug)]
pub struct ToClients<E: Send + Sync + 'static> {
    only: Option<Entity>,
    event: E,
}

impl<E: Send + Sync + 'static> ToClients<E> {
    /// A message goes to everyone, a multicast to those who have its target, and a client call to that one's owner.
    pub fn all(event: E) -> Self {
        Self { only: None, event }
    }

    /// A message for one connection.
    pub fn only(connection: Entity, event: E) -> Self {
        Self { only: Some(connection), event }
    }
}

/// On a client, the server has accepted it.
#[derive(Event, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Connected;

/// A connection has ended. On a server, its entity is despawned right after. On a client, the server's entities stay
/// until the [`NetClient`] is removed or replaced.
#[derive(Event, Clone, Debug)]
#[non_exhaustive]
pub struct Disconnected {
    /// On a server, the player's entity.
    pub connection: Option<Entity>,
    /// Why.
    pub reason: DisconnectReason,
}

/// Something could not be sent, such as a number that is out of its range. It is logged too, and all else goes on.
#[derive(Event, Clone, Debug)]
#[non_exhaustive]
pub struct NetError {
    /// The entity that it is about.
    pub entity: Option<Entity>,
    /// What is wrong.
    pub error: repgraph::Error,
}

/// A registered event, without its type. Each function gives the command that triggers a payload, if it is this event.
#[derive(Clone)]
pub(crate) struct EventKind {
    pub(crate) declare: fn(SchemaBuilder) -> SchemaBuilder,
    pub(crate) on_server: Box<dyn OnServer>,
    pub(crate) on_client: fn(&Payload, &mut Mapping) -> Option<Trigger>,
}

pub(crate) type Trigger = Box<dyn FnOnce(&mut World)>;
/// Which entity an event is a call on, if it is one.
type Target<E> = fn(&E) -> Option<Entity>;

pub(crate) trait OnServer: Send + Sync {
    /// `called` is the entity that the engine found the sender to own.
    fn decode(&self, payload: &Payload, server: &Server, connection: Entity, called: Option<Entity>)
    -> Option<Trigger>;
    fn duplicate(&self) -> Box<dyn OnServer>;
}

impl Clone for Box<dyn OnServer> {
    fn clone(&self) -> Self {
        self.duplicate()
    }
}

impl<E: Networked<Wire: Call>> OnServer for Target<E> {
    fn decode(
        &self,
        payload: &Payload,
        server: &Server,
        connection: Entity,
        called: Option<Entity>,
    ) -> Option<Trigger> {
        // The target is a field like any other, in which a client could name an entity that is not its own.
        let event = Some(E::from_wire(payload.get()?, &mut Untrusted(server))).filter(|event| self(event) == called)?;
        Some(Box::new(move |world| world.trigger(FromClient { connection, event })))
    }

    fn duplicate(&self) -> Box<dyn OnServer> {
        Box::new(*self)
    }
}

pub(crate) fn report(entity: Option<Entity>, error: repgraph::Error) -> NetError {
    match entity {
        Some(entity) => log::error!("{entity}: {error}"),
        None => log::error!("{error}"),
    }
    NetError { entity, error }
}

pub(crate) fn register<E>(app: &mut App, target: Target<E>) -> EventKind
where
    E: for<'a> Event<Trigger<'a>: Default> + Networked<Wire: Call>,
{
    // If it cannot be described, making the schema says so.
    let kind = E::Wire::describe_call().map(|call| call.kind).unwrap_or_default();
    app.add_observer(move |sent: On<ToServer<E>>, sender: Sender| sender.send_to_server(&sent.0, target(&sent.0)));
    app.add_observer(move |sent: On<ToClients<E>>, sender: Sender| {
        sender.send_to_clients(&sent, target(&sent.event), kind)
    });
    EventKind {
        declare: SchemaBuilder::call::<E::Wire>,
        on_server: Box::new(target),
        on_client: |payload, map| {
            let event = E::from_wire(payload.get()?, map);
            Some(Box::new(move |world| world.trigger(event)))
        },
    }
}

#[derive(bevy_ecs::system::SystemParam)]
struct Sender<'w, 's> {
    commands: Commands<'w, 's>,
    server: Option<ResMut<'w, NetServer>>,
    client: Option<ResMut<'w, NetClient>>,
    local: Query<'w, 's, Entity, With<LocalPlayer>>,
    connections: Query<'w, 's, &'static Connection>,
    owners: Query<'w, 's, &'static OwnedBy>,
}

fn copy<E: Networked>(event: &E) -> E {
    E::from_wire(event.to_wire(&mut SameWorld), &mut SameWorld)
}

impl Sender<'_, '_> {
    fn is_locally_owned(&self, entity: Entity) -> bool {
        self.owners
            .iter_ancestors(entity)
            .take(crate::server::settings::LONGEST_CHAIN)
            .any(|it| self.local.contains(it))
    }

    fn send_to_server<E: Networked<Wire: Call>>(mut self, event: &E, target: Option<Entity>) {
        let is_allowed = target.is_none_or(|target| self.is_locally_owned(target));
        let sent = match (&mut self.client, self.local.iter().next()) {
            (Some(client), _) => client.send_event(event, target),
            (None, Some(connection)) => {
                if is_allowed {
                    self.commands.trigger(FromClient { connection, event: copy(event) });
                }
                Ok(())
            }
            (None, None) => Err(repgraph::Error::Invalid("ToServer needs a NetClient or a LocalPlayer".into())),
        };
        if let Err(error) = sent {
            self.commands.trigger(report(target, error));
        }
    }

    fn send_to_clients<E>(mut self, ToClients { only, event }: &ToClients<E>, target: Option<Entity>, kind: CallKind)
    where
        E: for<'a> Event<Trigger<'a>: Default> + Networked<Wire: Call>,
    {
        if self.client.is_some() || only.is_some() && target.is_some() {
            let complaint = "ToClients is for the server, and ToClients::only for an event with no target";
            return self.commands.trigger(report(target, repgraph::Error::Invalid(complaint.into())));
        }
        let for_owner = target.filter(|_| kind == CallKind::Client);
        let is_for_local = match (only, for_owner) {
            (Some(only), _) => self.local.contains(*only),
            (None, Some(target)) => self.is_locally_owned(target),
            (None, None) => !self.local.is_empty(),
        };
        if is_for_local {
            self.commands.trigger(copy(event));
        }
        let only = only.map(|only| self.connections.get(only).ok().and_then(|connection| connection.0));
        let Some(server) = self.server.as_mut().filter(|_| !(is_for_local && for_owner.is_some())) else { return };
        let wire = event.to_wire(&mut SameWorld);
        // Its target may have been spawned in this very frame, and has its actor only at the tick.
        server.defer(target, move |server| match (target, only) {
            (Some(target), _) => server.world().find(id_of(target)).map_or(Ok(()), |actor| server.call(actor, wire)),
            (None, None) => server.broadcast(wire),
            (None, Some(connection)) => connection.map_or(Ok(()), |connection| server.send(connection, wire)),
        });
    }
}
