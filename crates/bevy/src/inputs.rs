//! Players' inputs, and the schedule that moves pawns by them.

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::ScheduleLabel;
use bevy_time::{Fixed, Time};
use repgraph::{Call, Input, SchemaBuilder, Tick};

use crate::client::{NetClient, prediction};
use crate::components::{Connection, LocalPlayer, Owns, Possessed};
use crate::mapping::{Networked, Untrusted};
use crate::plugin::{NetSystems, is_authority};
use crate::protocol::Shared;
use crate::server::NetServer;

/// The schedule for systems that move pawns by their [`Controls`]. `Time` in it is the fixed time.
///
/// The authority runs it once a tick. A client runs it for its own pawn, ahead of the server, and again for past ticks
/// when the server's word comes. So it must change nothing but the pawn's `Transform` and registered components.
#[derive(ScheduleLabel, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step;

/// What the player at this machine is doing. Set it on each frame, and it is sent for each tick.
#[derive(Resource, Clone, Debug, Default)]
pub struct LocalInput<I: Send + Sync + 'static>(pub I);

/// A player's input for this tick, which the plugin puts on that player's pawns.
#[derive(Component, Clone, Debug)]
#[non_exhaustive]
pub struct Controls<I: Send + Sync + 'static> {
    /// Rounded, as it travels.
    pub value: I,
    /// The tick that it is for. Alone, it is the count of fixed steps.
    pub tick: Tick,
    /// Zero for the player's own. Otherwise that is late, and this repeats the one from so many ticks before.
    pub age: u64,
    /// The tick that the player was looking at.
    pub view_tick: f64,
}

#[derive(Clone)]
pub(crate) struct InputKind {
    pub(crate) declare: fn(SchemaBuilder) -> SchemaBuilder,
}

impl<I: Send + Sync + 'static> Controls<I> {
    /// Whether it repeats an earlier input, in place of one that is late or lost.
    pub fn is_stand_in(&self) -> bool {
        self.age > 0
    }

    pub(crate) fn of<W>(input: Input<W>, convert: impl FnOnce(W) -> I) -> Self {
        Self { tick: input.tick, age: input.age, view_tick: input.view_tick, value: convert(input.value) }
    }
}

pub(crate) fn register<I: Networked<Wire: Call> + Clone + Default>(app: &mut App) -> InputKind {
    app.init_resource::<LocalInput<I>>().init_resource::<prediction::History<I>>();
    app.add_systems(FixedUpdate, step_on_authority::<I>.in_set(NetSystems::Step).run_if(is_authority));
    let predict = prediction::predict::<I>.in_set(NetSystems::Step).in_set(RunFixedMainLoopSystems::FixedMainLoop);
    app.add_systems(
        RunFixedMainLoop,
        predict.before(bevy_time::run_fixed_main_schedule).run_if(resource_exists::<NetClient>),
    );
    InputKind { declare: SchemaBuilder::input::<I::Wire> }
}

fn step_on_authority<I: Networked<Wire: Call> + Clone>(
    world: &mut World,
    steered: &mut QueryState<Entity, With<Controls<I>>>,
    local: &mut QueryState<Entity, (With<LocalPlayer>, With<Connection>)>,
) {
    let (mut inputs, mut shared) = (Vec::new(), None);
    let fixed = world.resource::<Time<Fixed>>();
    let mut tick = Tick((fixed.elapsed().as_nanos() / fixed.timestep().as_nanos()) as u64);
    if let Some(mut server) = world.get_resource_mut::<NetServer>() {
        while let Ok(Some((connection, input))) = server.poll_input() {
            let controls = Controls::of(input, |wire| I::from_wire(wire, &mut Untrusted(&server)));
            inputs.extend(server.player(connection).map(|player| (player, controls)));
        }
        (tick, shared) = (server.world().tick(), Some(server.shared().clone()));
    }
    let own = Controls::of(Input::new(world.resource::<LocalInput<I>>().0.clone(), tick), |input| input);
    inputs.extend(local.iter(world).map(|player| (player, own.clone())));

    let mut pawns = bevy_ecs::entity::EntityHashSet::new();
    for (player, controls) in inputs {
        for pawn in pawns_of(world, player) {
            world.entity_mut(pawn).insert(controls.clone());
            pawns.insert(pawn);
        }
    }
    for former in Vec::from_iter(steered.iter(world).filter(|pawn| !pawns.contains(pawn))) {
        world.entity_mut(former).remove::<Controls<I>>();
    }
    step(world, pawns, shared.as_ref());
}

fn pawns_of(world: &World, player: Entity) -> Vec<Entity> {
    let owned = |owner| world.get::<Owns>(owner).into_iter().flat_map(RelationshipTarget::iter);
    // Each has one owner, so the only cycle that can be reached goes through the player.
    let mut all = Vec::from_iter(owned(player));
    for at in 0.. {
        let Some(&owner) = all.get(at) else { break };
        all.extend(owned(owner).filter(|&entity| entity != player));
    }
    all.retain(|&entity| world.get::<Possessed>(entity).is_some());
    all
}

/// Runs the schedule, and rounds the components that it changed, so that both sides go on from the values that travel.
///
/// A `Transform` is not rounded, which would change a pawn's speed. Prediction keeps what the wire leaves out of it.
pub(crate) fn step(world: &mut World, pawns: impl IntoIterator<Item = Entity>, shared: Option<&Shared>) {
    let before = world.increment_change_tick();
    world.run_schedule(Step);
    let Some(Shared { protocol, schema }) = shared else { return };
    for pawn in pawns {
        let Ok(mut pawn) = world.get_entity_mut(pawn) else { continue };
        protocol.components.iter().for_each(|component| (component.quantize)(&mut pawn, schema, before));
    }
}
