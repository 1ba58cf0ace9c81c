//! The player's own pawns, stepped ahead of the server, and stepped again from each state that it confirms.

use std::collections::VecDeque;

use bevy_ecs::change_detection::Tick as ChangeTick;
use bevy_ecs::prelude::*;
use bevy_math::Vec3;
use bevy_time::{Fixed, Real, Time};
use bevy_transform::components::Transform;
use repgraph::{ActorId, Call, Tick};

use super::{NetClient, replicas};
use crate::components::{Possessed, Remote};
use crate::events::report;
use crate::inputs::{self, Controls, LocalInput};
use crate::mapping::Networked;
use crate::pose::Pose;
use crate::protocol::Shared;

/// The most ticks that are stepped again. A client is never further ahead.
const HISTORY: usize = 256;
/// In seconds: the time in which half of a correction is made up on the screen.
const HALF_LIFE: f32 = 0.06;
/// A correction of more than this many steps of the precision is shown at once, as a respawn should be.
const SNAP_STEPS: f32 = 300.0;

/// The inputs that the server has not confirmed, of consecutive ticks.
#[derive(Resource)]
pub(crate) struct History<I: Send + Sync + 'static>(VecDeque<Controls<I>>);

impl<I: Send + Sync + 'static> Default for History<I> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

/// Between frames a pawn's `Transform` is the one to draw, so its true ones are kept here.
#[derive(Component, Clone, Copy, Default)]
pub(crate) struct Predicted {
    confirmed: Tick,
    before: Transform,
    latest: Transform,
    /// What is still shown of the predictions that were wrong.
    error: Vec3,
    reset_at: ChangeTick,
}

/// Where a pawn was predicted to be after each tick from the confirmed one on.
#[derive(Component)]
struct Trail(VecDeque<(Tick, Transform)>);

type Pawns = QueryState<(Entity, &'static Remote), With<Possessed>>;
type Former = QueryState<(Entity, &'static Remote), (With<Predicted>, Without<Possessed>)>;

pub(crate) fn predict<I: Networked<Wire: Call> + Clone>(
    world: &mut World,
    pawns: &mut Pawns,
    former: &mut Former,
    steered_alone: &mut QueryState<Entity, (With<Controls<I>>, Without<Remote>)>,
) {
    for entity in Vec::from_iter(steered_alone.iter(world)) {
        world.entity_mut(entity).remove::<Controls<I>>();
    }
    for (entity, remote) in Vec::from_iter(former.iter(world).map(|(entity, remote)| (entity, *remote))) {
        world.entity_mut(entity).remove::<(Predicted, Trail, Controls<I>)>();
        replicas::reset(world, entity, remote.0, None);
    }
    let pawns = Vec::from_iter(pawns.iter(world).map(|(entity, remote)| (entity, remote.0)));
    let mut history = std::mem::take(&mut world.resource_mut::<History<I>>().0);
    if !std::mem::replace(&mut world.resource_mut::<NetClient>().has_history, true) {
        history.clear();
    }
    let (frame, fixed) = (*world.resource::<Time>(), world.resource::<Time<Fixed>>());
    let mut step_time = Time::<()>::default();
    step_time.advance_to(fixed.elapsed());
    step_time.advance_by(fixed.timestep());
    world.insert_resource(step_time);

    reconcile(world, &pawns, &mut history);
    let first_new = send_inputs(world, &mut history);
    history.range(first_new..).for_each(|controls| step(world, &pawns, controls));
    history.drain(..history.len().saturating_sub(HISTORY));

    world.insert_resource(frame);
    draw(world, &pawns, history.back().map_or(Tick(0), |latest| latest.tick));
    world.resource_mut::<History<I>>().0 = history;
}

fn reconcile<I: Send + Sync + Clone>(
    world: &mut World,
    pawns: &[(Entity, ActorId)],
    history: &mut VecDeque<Controls<I>>,
) {
    let client = world.resource::<NetClient>();
    let (shared, snap) = (client.shared.clone(), SNAP_STEPS * client.shared.protocol.plugin.precision as f32);
    let confirmed =
        Vec::from_iter(pawns.iter().map(|&(_, id)| client.actor(id).map_or(Tick(0), |it| it.confirmed_tick())));
    let old = Vec::from_iter(pawns.iter().map(|&(entity, _)| world.get::<Predicted>(entity).copied()));
    if old.iter().zip(&confirmed).all(|(old, &tick)| old.is_some_and(|old| old.confirmed == tick)) {
        return pawns.iter().zip(old.iter().flatten()).for_each(|(&(entity, _), old)| place(world, entity, old.latest));
    }
    let oldest = confirmed.iter().copied().min().unwrap_or_default();
    history.retain(|controls| controls.tick > oldest);
    let own = Vec::from_iter(pawns.iter().zip(&confirmed).map(|(&(entity, _), &confirmed)| {
        world.get::<Trail>(entity)?.0.iter().find(|(tick, _)| *tick == confirmed).map(|(_, at)| *at)
    }));
    // A pawn starts over at its own tick. What the steps before that did to it is dropped.
    let start_over = |world: &mut World, tick: Tick| {
        for ((&(entity, id), &confirmed), own) in pawns.iter().zip(&confirmed).zip(&own).filter(|it| *it.0.1 >= tick) {
            replicas::reset(world, entity, id, world.get::<Predicted>(entity).map(|it| it.reset_at));
            let rounded = world.get(entity).copied().unwrap_or_default();
            let (at, reset_at) =
                (own.map_or(rounded, |own| refine(rounded, own, &shared)), world.increment_change_tick());
            place(world, entity, at);
            let Ok(mut pawn) = world.get_entity_mut(entity) else { continue };
            let predicted = Predicted { confirmed, before: at, latest: at, error: Vec3::ZERO, reset_at };
            pawn.insert((predicted, Trail([(confirmed, at)].into())));
        }
    };
    start_over(world, oldest);
    for controls in &*history {
        step(world, pawns, controls);
        start_over(world, controls.tick);
    }
    for (&(entity, _), old) in pawns.iter().zip(old) {
        if let Some((mut new, old)) = world.get_mut::<Predicted>(entity).zip(old) {
            let error = old.error + old.latest.translation - new.latest.translation;
            new.error = if error.length() <= snap { error } else { Vec3::ZERO };
        }
    }
}

/// The server's word is rounded, so the prediction of that tick stands as far as it agrees with that.
fn refine(rounded: Transform, own: Transform, shared: &Shared) -> Transform {
    let half = Vec3::splat(shared.protocol.plugin.precision as f32 / 2.0);
    let off = own.translation - rounded.translation;
    let nearest = own.translation.clamp(rounded.translation - half, rounded.translation + half);
    let as_sent = shared.schema.quantize(&Pose::of(Some(&own))).ok().and_then(Pose::to_transform);
    Transform {
        translation: Vec3::select(off.abs().cmplt(2.0 * half), nearest, rounded.translation),
        rotation: if as_sent.is_some_and(|it| it.rotation == rounded.rotation) {
            own.rotation
        } else {
            rounded.rotation
        },
        ..rounded
    }
}

/// Returns where the new ones begin.
fn send_inputs<I: Networked<Wire: Call> + Clone>(world: &mut World, history: &mut VecDeque<Controls<I>>) -> usize {
    let (input, first_new) = (world.resource::<LocalInput<I>>().0.clone(), history.len());
    let NetClient { engine, known, .. } = world.resource_mut::<NetClient>().into_inner();
    while engine.next_input_tick().is_some() {
        let sent = match engine.send_input(input.to_wire(known)) {
            Ok(sent) => Controls::of(sent, |wire| I::from_wire(wire, known)),
            Err(error) => {
                world.trigger(report(None, error));
                break;
            }
        };
        // The server fills the ticks that a long frame skipped with the input before them.
        while let Some(last) = history.back().filter(|last| (2..HISTORY as u64).contains(&sent.tick.since(last.tick))) {
            history.push_back(Controls {
                tick: last.tick + 1,
                age: last.age + 1,
                view_tick: last.view_tick + 1.0,
                ..last.clone()
            });
        }
        history.push_back(sent);
    }
    first_new
}

fn step<I: Send + Sync + Clone>(world: &mut World, pawns: &[(Entity, ActorId)], controls: &Controls<I>) {
    let Some(shared) = world.get_resource::<NetClient>().filter(|_| !pawns.is_empty()).map(|it| it.shared.clone())
    else {
        return;
    };
    for &(entity, _) in pawns {
        world.get_entity_mut(entity).into_iter().for_each(|mut pawn| _ = pawn.insert(controls.clone()));
    }
    inputs::step(world, pawns.iter().map(|pawn| pawn.0), Some(&shared));
    for &(entity, _) in pawns {
        let at = world.get(entity).copied().unwrap_or_default();
        if let Some(mut predicted) = world.get_mut::<Predicted>(entity) {
            (predicted.before, predicted.latest) = (predicted.latest, at);
        }
        if let Some(mut trail) = world.get_mut::<Trail>(entity).filter(|trail| trail.0.len() < HISTORY) {
            trail.0.push_back((controls.tick, at));
        }
    }
}

/// The input for a tick is made as the clock reaches it, and its step is shown until the next.
fn draw(world: &mut World, pawns: &[(Entity, ActorId)], latest: Tick) {
    let now = world.get_resource::<NetClient>().and_then(|client| client.input_tick());
    let fraction = now.map_or(1.0, |now| (now - latest.0 as f64).clamp(0.0, 1.0) as f32);
    let kept = 0.5_f32.powf(world.resource::<Time<Real>>().delta_secs() / HALF_LIFE);
    for &(entity, _) in pawns {
        let Some(mut predicted) = world.get_mut::<Predicted>(entity) else { continue };
        predicted.error = if predicted.error.length() > 1e-6 { predicted.error * kept } else { Vec3::ZERO };
        let Predicted { before, latest, error, .. } = *predicted;
        let translation = before.translation + (latest.translation - before.translation) * fraction + error;
        place(
            world,
            entity,
            Transform { translation, rotation: before.rotation.slerp(latest.rotation, fraction), ..latest },
        );
    }
}

fn place(world: &mut World, entity: Entity, at: Transform) {
    world.get_mut::<Transform>(entity).into_iter().for_each(|mut transform| _ = transform.set_if_neq(at));
}
