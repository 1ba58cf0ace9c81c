//! The server's actors as entities of this world.

use bevy_ecs::change_detection::Tick as ChangeTick;
use bevy_ecs::component::ComponentId;
use bevy_ecs::prelude::*;
use bevy_ecs::world::CommandQueue;
use bevy_transform::components::Transform;
use repgraph::{ActorId, ActorRef, Change, Client, ClientEvent, RemoveReason, Replica, Replicate, Role};

use super::prediction::Predicted;
use super::{Known, NetClient};
use crate::components::{Owned, Possessed, Remote};
use crate::events::{Connected, Disconnected};
use crate::mapping::{Mapper, Networked};
use crate::pose::Pose;

/// A moving entity is sampled for this many ticks past its last update, which outlasts any wrong guess of its motion.
const TICKS_TO_REST: f64 = 64.0;

/// Gives each actor that the client holds an entity as soon as anything names it, even before its own event.
pub(crate) struct Mapping<'a, 'w, 's> {
    client: &'a Client,
    known: &'a mut Known,
    commands: Commands<'w, 's>,
}

/// Brings one component of an entity up to date. With a change, it does so only if that touched it.
pub(crate) type Copier = fn(&mut Mapping, Entity, Replica, Option<&Change>);

impl Mapper for Mapping<'_, '_, '_> {
    fn reference(&mut self, entity: Entity) -> ActorRef {
        self.known.reference(entity)
    }

    fn entity(&mut self, reference: ActorRef) -> Option<Entity> {
        let id = reference.id()?;
        self.known.entity(reference).or_else(|| self.client.actor(id).map(|_| self.reserve(id)))
    }
}

impl Mapping<'_, '_, '_> {
    fn reserve(&mut self, id: ActorId) -> Entity {
        let entity = self.commands.spawn_empty().id();
        self.known.entities.insert(id, entity);
        self.known.ids.insert(entity, id);
        entity
    }

    fn set<C: Component>(&mut self, entity: Entity, component: Option<C>) {
        // The game may have despawned it.
        match component {
            Some(component) => self.commands.entity(entity).try_insert(component),
            None => self.commands.entity(entity).try_remove::<C>(),
        };
    }

    fn copy_links(&mut self, entity: Entity, actor: Replica) {
        let parent = self.entity(actor.parent().filter(|_| actor.is_attached()).into());
        self.commands.entity(entity).queue_silenced(move |mut entity: EntityWorldMut| {
            // A parent of the game's own choosing is left alone.
            let old = entity.get::<ChildOf>().map(ChildOf::parent);
            match parent {
                Some(parent) if old != Some(parent) => _ = entity.insert(ChildOf(parent)),
                None if old.is_some_and(|old| entity.world().get::<Remote>(old).is_some()) => {
                    _ = entity.remove::<ChildOf>()
                }
                _ => {}
            }
        });
        self.set(entity, actor.is_owned().then_some(Owned));
        self.set(entity, (actor.role() == Role::Autonomous).then_some(Possessed));
    }
}

pub(crate) fn copy<C: Component + Networked<Wire: Replicate>>(
    map: &mut Mapping,
    entity: Entity,
    actor: Replica,
    change: Option<&Change>,
) {
    if change.is_none_or(Change::touches::<C::Wire>) {
        let component = actor.read().map(|wire| C::from_wire(wire, map));
        map.set(entity, component);
    }
}

/// Lends the client with commands, and applies those once it is back in the world, where observers can find it.
fn with_mapping<T>(world: &mut World, work: impl FnOnce(&mut Mapping, &mut Parts) -> T) -> T {
    let mut queue = CommandQueue::default();
    let result = world.resource_scope(|world, client: Mut<NetClient>| {
        let NetClient { engine, known, shared, moving, .. } = client.into_inner();
        work(
            &mut Mapping { client: engine, known, commands: Commands::new(&mut queue, world) },
            &mut Parts { shared, moving },
        )
    });
    queue.apply(world);
    result
}

struct Parts<'a> {
    shared: &'a crate::protocol::Shared,
    moving: &'a mut bevy_ecs::entity::EntityHashMap<ActorId>,
}

impl Parts<'_> {
    fn copy_components(&self, map: &mut Mapping, entity: Entity, actor: Replica, change: Option<&Change>) {
        for component in self.shared.protocol.components_of(actor.class().id().index()) {
            (component.copy_from_replica)(map, entity, actor, change);
        }
    }
}

fn transform_of(actor: Replica) -> Option<Transform> {
    actor.read().and_then(Pose::to_transform)
}

/// Puts an entity back to the server's newest state. A component that is as it was at the reset of `last` is left alone.
pub(super) fn reset(world: &mut World, entity: Entity, id: ActorId, last: Option<ChangeTick>) {
    let (now, Ok(own)) = (world.read_change_tick(), world.get_entity(entity)) else { return };
    let is_intact = |kind: &ComponentId| {
        own.get_change_ticks_by_id(*kind).zip(last).is_some_and(|(ticks, last)| !ticks.is_changed(last, now))
    };
    let intact = Vec::from_iter(own.archetype().components().iter().copied().filter(is_intact));
    with_mapping(world, |map, parts| {
        if let Some(actor) = map.client.actor(id) {
            map.set(entity, transform_of(actor));
            let kinds = parts.shared.protocol.components_of(actor.class().id().index());
            kinds
                .filter(|kind| !intact.contains(&kind.id))
                .for_each(|it| (it.copy_from_replica)(map, entity, actor, None));
            parts.moving.insert(entity, id);
        }
    });
}

pub(super) fn handle(world: &mut World, event: ClientEvent) {
    match &event {
        ClientEvent::Connected => world.trigger(Connected),
        ClientEvent::Disconnected { reason, .. } => {
            world.trigger(Disconnected { connection: None, reason: reason.clone() })
        }
        ClientEvent::Removed(notice, why, _) => remove(world, notice.id, *why),
        ClientEvent::Call(_, payload) | ClientEvent::Message { payload, .. } => {
            let decode = |map: &mut Mapping, parts: &mut Parts| {
                parts.shared.protocol.events.iter().find_map(|kind| (kind.on_client)(payload, map))
            };
            with_mapping(world, decode).into_iter().for_each(|trigger| trigger(world));
        }
        _ => with_mapping(world, |map, parts| _ = update(map, parts, &event)),
    }
}

fn update(map: &mut Mapping, parts: &mut Parts, event: &ClientEvent) -> Option<()> {
    let id = event.notice()?.id;
    let (actor, entity) = (map.client.actor(id)?, map.entity(id.into())?);
    match event {
        ClientEvent::Spawned(_) => {
            map.set(entity, transform_of(actor));
            parts.copy_components(map, entity, actor, None);
            map.copy_links(entity, actor);
            map.set(entity, Some(Remote(id)));
        }
        ClientEvent::Changed(_, change) => {
            if change.old(Pose::SCALE).is_some_and(|old| old.is_none() || actor.get(Pose::SCALE) == Some(None)) {
                map.set(entity, transform_of(actor));
            }
            if change.touches::<Pose>() {
                parts.moving.insert(entity, id);
            }
            parts.copy_components(map, entity, actor, Some(change));
        }
        ClientEvent::OwnerChanged(_) | ClientEvent::ParentChanged(_) => {
            parts.moving.insert(entity, id);
            map.copy_links(entity, actor);
        }
        ClientEvent::Resolved(..) | ClientEvent::Unresolved(..) => parts.copy_components(map, entity, actor, None),
        _ => {}
    }
    Some(())
}

fn remove(world: &mut World, id: ActorId, why: RemoveReason) {
    let client = world.resource_mut::<NetClient>().into_inner();
    let Some(entity) = client.known.entities.remove(&id) else { return };
    client.known.ids.remove(&entity);
    client.moving.remove(&entity);
    let children = world.get::<Children>(entity).into_iter().flatten().copied();
    // Each of the server's entities goes by its own event, or lives on.
    for child in Vec::from_iter(children.filter(|&child| world.get::<Remote>(child).is_some())) {
        world.entity_mut(child).remove::<ChildOf>();
    }
    match world.get_entity_mut(entity) {
        Ok(mut entity) if why == RemoveReason::TornOff => _ = entity.remove::<(Remote, Owned, Possessed)>(),
        Ok(entity) => entity.despawn(),
        Err(_) => {}
    }
}

pub(super) fn smooth(client: ResMut<NetClient>, mut transforms: Query<&mut Transform, Without<Predicted>>) {
    let NetClient { engine, moving, .. } = client.into_inner();
    moving.retain(|&entity, &mut id| {
        if let Some((mut own, sampled)) =
            transforms.get_mut(entity).ok().zip(Pose::sample(engine, id).and_then(Pose::to_transform))
        {
            own.set_if_neq(sampled);
        }
        let newest = engine.actor(id).map(|actor| actor.tick().0 as f64);
        newest.zip(engine.render_tick(id)).is_some_and(|(newest, drawn)| drawn < newest + TICKS_TO_REST)
    });
}
