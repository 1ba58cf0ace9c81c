//! Copying what Bevy saw change into the engine.

use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_transform::components::Transform;
use repgraph::{Actor, Replicate, Server};

use super::NetServer;
use super::actors::Link;
use crate::components::Replicated;
use crate::mapping::{Networked, SameWorld, entity_of, id_of};
use crate::pose::Pose;

type ToWrite<C> = (Changed<C>, With<Replicated>);

/// The lists of one tick, kept for their memory.
#[derive(Default)]
pub(super) struct Lists {
    translations: Vec<(Actor, [f32; 3])>,
    rotations: Vec<(Actor, repgraph::Quat)>,
}

pub(super) fn write_transforms(
    mut server: ResMut<NetServer>,
    mut moved: Query<(Entity, &mut Link, &Transform), ToWrite<Transform>>,
    mut lists: Local<Lists>,
) {
    let (server, Lists { translations, rotations }) = (&mut *server, &mut *lists);
    for (entity, mut link, transform) in &mut moved {
        let (link, rotation) = (link.bypass_change_detection(), transform.rotation.to_array());
        let Some(actor) = link.actor else { continue };
        translations.push((actor, transform.translation.to_array()));
        if std::mem::replace(&mut link.rotation, rotation) != rotation {
            rotations.push((actor, repgraph::Quat::from_array(rotation)));
        }
        if link.scale != Some(transform.scale) {
            server.unsettled.extend(link.scale.replace(transform.scale).is_none().then_some(entity));
            let written = server.set(actor, Pose::SCALE, Some(transform.scale.to_array()));
            server.check(entity, written);
        }
    }
    write_all(server, translations, |server, writes| server.set_positions(writes.iter().copied()));
    write_all(server, rotations, |server, writes| server.set_many(Pose::ROTATION, writes.iter().copied()));
}

/// One bad value fails a whole batch, so they are then written one by one.
fn write_all<T>(
    server: &mut NetServer,
    writes: &mut Vec<(Actor, T)>,
    write: impl Fn(&mut Server, &[(Actor, T)]) -> repgraph::Result<()>,
) {
    if write(server, writes).is_err() {
        for one in writes.chunks(1) {
            if let Err(error) = write(server, one) {
                server.errors.push((server.id(one[0].0).ok().and_then(entity_of), error));
            }
        }
    }
    writes.clear();
}

pub(super) fn note_lost_transform(
    removed: On<Remove, Transform>,
    server: Option<ResMut<NetServer>>,
    mut links: Query<&mut Link, Allow<Disabled>>,
) {
    if let Some((mut server, mut link)) = server.zip(links.get_mut(removed.entity).ok()) {
        link.scale = None;
        server.unsettled.push(removed.entity);
        server.remove_later(removed.entity, |server, actor| server.set(actor, Pose::SCALE, None));
    }
}

pub(crate) fn write_component<C: Component + Networked<Wire: Replicate>>(
    mut server: ResMut<NetServer>,
    changed: Query<(Entity, &Link, &C), ToWrite<C>>,
    all: Query<(Entity, &Link, Ref<C>)>,
) {
    let server = &mut *server;
    let fresh = std::mem::take(&mut server.fresh);
    let unchanged = all.iter_many(&fresh).filter(|(.., own)| !own.is_changed());
    let mut write = |(entity, link, component): (Entity, &Link, &C)| {
        let written = link.actor.map_or(Ok(()), |actor| server.write(actor, component.to_wire(&mut SameWorld)));
        // A component of `replicate_on` is a local one on the entities of other classes.
        if !matches!(written, Ok(()) | Err(repgraph::Error::Missing { .. })) {
            server.check(entity, written);
            // It has no earlier value to keep, and clients would be sent zeros.
            link.actor.filter(|_| fresh.contains(&entity)).map(|actor| server.remove_component::<C::Wire>(actor));
        }
    };
    changed.iter().for_each(&mut write);
    unchanged.for_each(|(entity, link, own)| write((entity, link, own.into_inner())));
    server.fresh = fresh;
}

pub(crate) fn note_removal<C: Component + Networked<Wire: Replicate>>(
    removed: On<Remove, C>,
    server: Option<ResMut<NetServer>>,
    links: Query<&Link, Allow<Disabled>>,
) {
    if let Some(mut server) = server.filter(|_| links.contains(removed.entity)) {
        server.remove_later(removed.entity, |server, actor| match server.world().has::<C::Wire>(actor) {
            true => server.remove_component::<C::Wire>(actor).map(drop),
            false => Ok(()),
        });
    }
}

impl NetServer {
    /// Removals go before the tick's writes, so a component that has come back stays.
    fn remove_later(&mut self, entity: Entity, remove: fn(&mut Server, Actor) -> repgraph::Result<()>) {
        let work =
            move |server: &mut Server| server.world().find(id_of(entity)).map_or(Ok(()), |actor| remove(server, actor));
        self.removals.push((Some(entity), Box::new(work)));
    }
}
