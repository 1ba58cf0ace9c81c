//! Copying an entity's parent, owner and tuning into the engine, when any of them has changed.

use bevy_app::prelude::*;
use bevy_ecs::entity::EntityHashSet;
use bevy_ecs::prelude::*;
use bevy_ecs::query::QueryData;
use bevy_ecs::system::SystemParam;
use bevy_transform::components::Transform;
use repgraph::{Actor, Dormancy, DynActor, Owner};

use super::{NetServer, Phase};
use crate::components::{
    Connection, CullDistance, Dormant, Groups, LocalPlayer, Owned, OwnedBy, Owns, Possessed, Priority, Private,
    Replicated, Subscriptions,
};
use crate::plugin::is_authority;

/// A chain of owners is followed this far, since a game can make a cycle of them.
pub(crate) const LONGEST_CHAIN: usize = 64;

pub(super) fn watch_all(app: &mut App) {
    fn watch<C: Component>(app: &mut App) {
        let note_changes = |mut server: ResMut<NetServer>, changed: Query<Entity, (Changed<C>, Watched)>| {
            server.unsettled.extend(&changed);
        };
        app.add_systems(FixedPostUpdate, note_changes.in_set(Phase::Write));
        app.add_observer(|removed: On<Remove, C>, server: Option<ResMut<NetServer>>, watched: Query<(), Watched>| {
            server
                .filter(|_| watched.contains(removed.entity))
                .into_iter()
                .for_each(|mut it| it.unsettled.push(removed.entity));
        });
    }
    type Watched = Or<(With<Replicated>, With<Connection>)>;
    let watches = [
        watch::<ChildOf>,
        watch::<OwnedBy>,
        watch::<Possessed>,
        watch::<Private>,
        watch::<Groups>,
        watch::<CullDistance>,
        watch::<Priority>,
        watch::<Dormant>,
        watch::<Connection>,
        watch::<Subscriptions>,
    ];
    watches.into_iter().for_each(|watch| watch(app));
    app.add_systems(PostUpdate, mark_owned.run_if(is_authority));
}

#[derive(QueryData)]
pub(super) struct Settings {
    parent: Option<&'static ChildOf>,
    owner: Option<&'static OwnedBy>,
    groups: Option<&'static Groups>,
    cull_distance: Option<&'static CullDistance>,
    priority: Option<&'static Priority>,
    transform: Option<&'static Transform>,
    is_possessed: Has<Possessed>,
    is_private: Has<Private>,
    is_dormant: Has<Dormant>,
}

#[derive(SystemParam)]
pub(super) struct Entities<'w, 's> {
    replicated: Query<'w, 's, Settings, With<Replicated>>,
    connections: Query<'w, 's, (&'static Connection, Option<&'static Subscriptions>)>,
    owners: Query<'w, 's, &'static Owns>,
}

pub(super) fn settle(mut server: ResMut<NetServer>, entities: Entities) {
    let server = &mut *server;
    let mut unsettled = std::mem::take(&mut server.unsettled);
    unsettled.sort_unstable();
    unsettled.dedup();
    entities.add_all_owned(&mut unsettled);
    // Old links go first, or two entities that swap places would make a cycle. A pawn needs its whole chain of owners.
    for pass in [Entities::unlink, Entities::link, Entities::tune] {
        for &entity in &unsettled {
            if let Some((actor, settings)) = server.actor(entity).zip(entities.replicated.get(entity).ok()) {
                let result = pass(&entities, server, actor, &settings);
                server.check(entity, result);
            }
        }
    }
    for (connection, subscriptions) in entities.connections.iter_many(&unsettled) {
        let Some((id, had)) = connection.0.and_then(|id| Some((id, server.subscriptions(id).ok()?.to_vec()))) else {
            continue;
        };
        let wanted = subscriptions.map_or(&[][..], |it| &it.0);
        had.into_iter().filter(|group| !wanted.contains(group)).for_each(|group| _ = server.unsubscribe(id, group));
        wanted.iter().for_each(|&group| _ = server.subscribe(id, group));
    }
}

impl Entities<'_, '_> {
    /// Whose pawn an entity is depends on every owner above it.
    fn add_all_owned(&self, entities: &mut Vec<Entity>) {
        let mut owners = Vec::from_iter(entities.iter().copied().filter(|&entity| self.owners.contains(entity)));
        let mut added = EntityHashSet::new();
        while let Some(owner) = owners.pop() {
            let owned = self.owners.get(owner).into_iter().flat_map(RelationshipTarget::iter);
            owners.extend(owned.filter(|&entity| added.insert(entity)));
        }
        let mut added = Vec::from_iter(added.into_iter().filter(|entity| entities.binary_search(entity).is_err()));
        added.sort_unstable();
        entities.extend(added);
    }

    fn actor_of(&self, server: &NetServer, entity: Entity) -> Option<Actor> {
        server.actor(entity).filter(|_| self.replicated.contains(entity))
    }

    fn links(&self, server: &NetServer, settings: &SettingsItem) -> (Option<Actor>, Option<Owner>) {
        let owner = settings.owner.and_then(|&OwnedBy(owner)| match self.connections.get(owner) {
            Ok((connection, ..)) => connection.0.filter(|&id| server.viewers(id).is_ok()).map(Owner::Connection),
            Err(_) => self.actor_of(server, owner).map(Owner::Actor),
        });
        (settings.parent.and_then(|parent| self.actor_of(server, parent.parent())), owner)
    }

    fn unlink(&self, server: &mut NetServer, actor: Actor, settings: &SettingsItem) -> repgraph::Result<()> {
        let ((parent, owner), world) = (self.links(server, settings), server.world());
        let has_other_parent = world.parent(actor).is_some_and(|old| Some(old) != parent);
        if world.owner(actor).is_some_and(|old| Some(old) != owner)
            || world.is_possessed(actor) && !settings.is_possessed
        {
            server.clear_owner(actor)?;
        }
        if has_other_parent { server.detach(actor) } else { Ok(()) }
    }

    fn link(&self, server: &mut NetServer, actor: Actor, settings: &SettingsItem) -> repgraph::Result<()> {
        let (parent, owner) = self.links(server, settings);
        if let Some(parent) = parent.filter(|_| server.world().parent(actor).is_none()) {
            server.attach(actor, parent)?;
        }
        owner.filter(|_| server.world().owner(actor).is_none()).map_or(Ok(()), |owner| server.set_owner(actor, owner))
    }

    /// Only what differs is set, so that a plain actor stays cheap.
    fn tune(&self, server: &mut NetServer, actor: Actor, settings: &SettingsItem) -> repgraph::Result<()> {
        let Some(class) = server.world().class(actor).map(|class| class.settings().clone()) else { return Ok(()) };
        if let Some(player) = server.world().owning_connection(actor)
            && settings.is_possessed
            && !server.world().is_possessed(actor)
        {
            server.possess(player, actor)?;
        }
        let is_placed = settings.transform.is_some() || server.world().parent(actor).is_some();
        let is_always = !settings.is_private && !class.owner_only && (class.always_relevant || !is_placed);
        if server.world().is_always_relevant(actor) != is_always {
            server.set_always_relevant(actor, is_always)?;
        }
        if server.world().is_hidden(actor) != settings.is_private {
            server.set_hidden(actor, settings.is_private)?;
        }
        if settings.is_private
            && server.world().parent(actor).is_some()
            && !std::mem::replace(&mut server.has_privacy_filter, true)
        {
            server.add_filter::<DynActor>(keeps_privacy)?;
        }
        let groups = settings.groups.map_or(&[][..], |it| &it.0);
        if server.world().groups(actor) != groups {
            let left: Vec<_> = server.world().groups(actor).iter().copied().filter(|it| !groups.contains(it)).collect();
            left.into_iter().try_for_each(|group| server.remove_from_group(actor, group))?;
            groups.iter().try_for_each(|&group| server.add_to_group(actor, group))?;
        }
        if server.world().property_group(actor) != groups.first().copied() {
            server.set_property_group(actor, groups.first().copied())?;
        }
        let dormancy = if settings.is_dormant { Dormancy::All } else { class.dormancy };
        if server.world().dormancy(actor) != Some(dormancy) {
            server.set_dormancy(actor, dormancy)?;
        }
        let cull_distance = settings.cull_distance.map_or(class.cull_distance, |it| it.0);
        if server.world().cull_distance(actor) != Some(cull_distance) {
            server.set_cull_distance(actor, cull_distance)?;
        }
        let priority = settings.priority.map_or(class.priority, |it| it.0);
        if server.world().priority(actor) == Some(priority) { Ok(()) } else { server.set_priority(actor, priority) }
    }
}

/// The engine sends an attached actor wherever its parent goes, even if it is hidden.
fn keeps_privacy(view: &repgraph::graph::View, actor: Actor) -> bool {
    let world = view.world();
    !world.is_hidden(actor)
        || world.owning_connection(actor) == Some(view.connection())
        || world.groups(actor).iter().any(|group| view.groups().contains(group))
}

/// Shows the local player what it owns, as a client is shown.
fn mark_owned(
    local: Query<Entity, With<LocalPlayer>>,
    owns: Query<&Owns>,
    owners: Query<&OwnedBy>,
    marked: Query<Entity, With<Owned>>,
    mut commands: Commands,
) {
    for entity in &marked {
        if !owners.iter_ancestors(entity).take(LONGEST_CHAIN).any(|owner| local.contains(owner)) {
            commands.entity(entity).try_remove::<Owned>();
        }
    }
    for player in local.iter().filter(|&player| !owners.contains(player)) {
        owns.iter_descendants(player)
            .filter(|&it| !marked.contains(it))
            .for_each(|it| _ = commands.entity(it).try_insert(Owned));
    }
}
