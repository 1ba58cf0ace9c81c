//! Giving marked entities their actors.

use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_math::{Quat, Vec3};
use bevy_transform::components::Transform;
use repgraph::{Actor, DynActor};

use super::NetServer;
use crate::components::Replicated;
use crate::mapping::id_of;
use crate::pose::Pose;

/// A replicated entity's actor, and what of its `Transform` seldom changes, as it was last written.
#[derive(Component, Default)]
pub(crate) struct Link {
    pub(super) actor: Option<Actor>,
    pub(super) rotation: [f32; 4],
    pub(super) scale: Option<Vec3>,
}

/// Queries pass over a disabled entity, so its changes cannot be seen. It counts as unmarked.
pub(super) fn note_marked<E: EntityEvent, C: Component>(event: On<E, C>, server: Option<ResMut<NetServer>>) {
    server.into_iter().for_each(|mut server| server.marked.push(event.event_target()));
}

pub(super) fn note_unmarked<E: EntityEvent, C: Component>(
    event: On<E, C>,
    server: Option<ResMut<NetServer>>,
    children: Query<&Children, Allow<Disabled>>,
) {
    if let Some(mut server) = server {
        server.unmarked.push(event.event_target());
        server.unsettled.extend(children.get(event.event_target()).into_iter().flatten());
    }
}

pub(super) fn spawn(world: &mut World, all: &mut QueryState<Entity, With<Replicated>>) {
    world.resource_scope(|world, mut server: Mut<NetServer>| {
        if std::mem::take(&mut server.is_new) {
            server.marked = all.iter(world).collect();
        }
        let mut removals = std::mem::take(&mut server.removals);
        // A despawn removes every component, and clients are to see the entity go as it was.
        removals.retain(|(entity, _)| entity.is_some_and(|entity| world.get::<Replicated>(entity).is_some()));
        server.run(removals);
        for entity in std::mem::take(&mut server.marked) {
            let is_marked = |it: &EntityWorldMut| it.contains::<Replicated>() && !it.contains::<Disabled>();
            let Some(mut entity) = world.get_entity_mut(entity).ok().filter(is_marked) else { continue };
            // One that was unmarked and marked again between two ticks keeps its actor.
            let actor = server.actor(entity.id()).map_or_else(|| spawn_one(&mut server, &entity), Ok);
            let written = actor.clone().and_then(|actor| server.write(actor, Pose::of(entity.get())));
            let Transform { rotation, scale, .. } = entity.get().copied().unwrap_or_default();
            let scale = (entity.contains::<Transform>() && written.is_ok()).then_some(scale);
            if let Some(mut link) = entity.get_mut::<Link>() {
                *link = Link { actor: actor.as_ref().ok().copied(), rotation: Quat::to_array(rotation), scale };
            }
            server.check(entity.id(), written);
            if actor.is_ok() {
                server.fresh.push(entity.id());
                server.unsettled.push(entity.id());
                server.unsettled.extend(entity.get::<Children>().into_iter().flatten());
            }
        }
    });
}

/// With the components that it has, which are written next.
fn spawn_one(server: &mut NetServer, entity: &EntityWorldMut) -> repgraph::Result<Actor> {
    let (protocol, schema) = (&server.shared.protocol, &server.shared.schema);
    let index = protocol.classes.iter().take_while(|class| !entity.contains_id(class.marker)).count();
    let mut actor = DynActor::new(schema.classes().nth(index).expect("the last class is for those with no marker"));
    for component in protocol.components_of(index).filter(|component| entity.contains_id(component.id)) {
        actor.set_component(&component.name, true)?;
    }
    server.spawn_with_id(id_of(entity.id()), actor)
}
