//! One player at 60 Hz, who predicts pawns and rockets and aims at every target in every tick.

use std::collections::BTreeMap;
use std::time::Duration;

use repgraph::glam::DVec3;
use repgraph::{Actor, ActorId, Call, Input, Replicate, Result, Schema, Server, Tick, Vec2, Vec3};
use repgraph_predict::{Predict, Predictor, Rewind};
use repgraph_sim::{LinkConfig, Rig};

pub const TICK: Duration = Duration::from_nanos(16_666_664);
/// A quarter of a second.
pub const REWIND_LIMIT: u32 = 15;
/// How often the links are served in a tick.
const SLICES: u32 = 8;

#[derive(Call, Clone, Copy, Debug, Default, PartialEq)]
#[net(message, unreliable)]
pub struct Stick {
    #[net(precision = 0.01, range = -1.0..=1.0)]
    pub walk: Vec2,
    pub fire: bool,
}

#[derive(Replicate, Clone, Copy, Debug, Default, PartialEq)]
#[net(always_relevant)]
pub struct Pawn {
    #[net(position, precision = 0.01)]
    pub position: Vec3,
    #[net(precision = 0.01)]
    pub velocity: Vec3,
}

#[derive(Replicate, Clone, Copy, Debug, PartialEq)]
#[net(always_relevant)]
pub struct Rocket {
    #[net(position, precision = 0.01)]
    pub position: Vec3,
    pub fired: u64,
}

#[derive(Replicate, Clone, Copy, Debug)]
#[net(always_relevant)]
pub struct Target {
    #[net(position, precision = 0.01)]
    pub position: Vec3,
}

impl Predict for Pawn {
    type Input = Stick;

    fn position(&self) -> Vec3 {
        self.position
    }
}

impl Predict for Rocket {
    type Input = Stick;

    fn position(&self) -> Vec3 {
        self.position
    }

    fn replaces(&self, predicted: &Self) -> bool {
        self.fired == predicted.fired
    }
}

/// Up to 6 m/s. It has momentum, so a difference in rounding between the sides would grow.
fn walk(pawn: &mut Pawn, input: &Input<Stick>) {
    pawn.velocity = pawn.velocity.lerp(input.value.walk.extend(0.0) * 6.0, 0.13);
    pawn.position += pawn.velocity / 60.0;
}

fn fly(rocket: &mut Rocket, _: &Input<Stick>) {
    rocket.position.x += 0.333;
}

fn launch(pawn: &Pawn, input: &Input<Stick>) -> Option<Rocket> {
    input.value.fire.then_some(Rocket { position: pawn.position, fired: input.tick.0 })
}

/// What has been measured since it was last reset.
#[derive(Default)]
pub struct Figures {
    pub inputs: usize,
    pub stand_ins: usize,
    /// For each frame, the input tick less the server's true tick.
    pub leads: Vec<f64>,
    /// For each input that came in time and each target, the metres between where it was drawn and rewound to.
    pub misses: Vec<f64>,
    /// Inputs whose view was older than the limit.
    pub held_back: usize,
}

pub struct Game {
    pub rig: Rig,
    pub rewind: Rewind,
    pub pawns: Predictor<Pawn>,
    pub rockets: Predictor<Rocket>,
    pub stick: fn(u64) -> Stick,
    pub frame_length: Duration,
    pub next_frame: Duration,
    pub server_has_ammunition: bool,
    pub figures: Figures,
    /// Where the client drew the targets as it made each input.
    drawn: BTreeMap<Tick, Vec<(ActorId, DVec3)>>,
}

impl Game {
    pub fn new(link: LinkConfig, seed: u64) -> Self {
        let schema = Schema::builder().class::<Pawn>().class::<Rocket>().class::<Target>().input::<Stick>();
        let mut rig = Rig::new(schema.build().unwrap());
        (rig.link, rig.seed, rig.tick_length) = (link, seed, TICK);
        rig.join();
        Self {
            next_frame: rig.now + TICK / SLICES * (seed % 8) as u32,
            rig,
            rewind: Rewind::new(REWIND_LIMIT),
            pawns: Predictor::default(),
            rockets: Predictor::default(),
            stick: |tick| Stick { walk: Vec2::from_angle((tick / 9) as f32), fire: false },
            frame_length: TICK,
            server_has_ammunition: true,
            figures: Figures::default(),
            drawn: BTreeMap::new(),
        }
    }

    pub fn possess_new_pawn(&mut self, position: Vec3) -> Actor {
        let pawn = self.rig.server.spawn(Pawn { position, ..Pawn::default() }).unwrap();
        self.rig.server.possess(self.rig.connection(0), pawn).unwrap();
        pawn
    }

    /// The client's frames up to the next tick, and then that tick. `move_targets` is the rest of the server's game.
    pub fn tick(&mut self, move_targets: impl FnOnce(&mut Server) -> Result<()>) {
        let start = self.rig.now;
        for slice in 1..=SLICES {
            self.rig.now += TICK / SLICES;
            self.rig.tick_clients();
            if self.rig.now >= self.next_frame {
                self.next_frame += self.frame_length;
                self.client_frame().unwrap();
                let servers_tick = (self.rig.server.world().tick().0 - 1) as f64 + f64::from(slice) / f64::from(SLICES);
                self.figures.leads.extend(self.rig.client(0).input_tick().map(|tick| tick - servers_tick));
                self.rig.tick_clients();
            }
        }
        while let Some((_, input)) = self.rig.server.poll_input().unwrap() {
            self.judge_aim(&input);
            self.step_owned(&input).unwrap();
        }
        move_targets(&mut self.rig.server).unwrap();
        self.rig.now = start;
        self.rig.tick();
        self.rewind.record::<Target>(self.rig.server.world());
        self.rig.take_events(0);
    }

    fn client_frame(&mut self) -> Result<()> {
        let now = self.rig.time();
        let client = &mut self.rig.peers[0].client;
        let Some(clock) = client.advance_clock(now) else { return Ok(()) };
        self.pawns.reconcile(client, clock, walk)?;
        self.rockets.reconcile(client, clock, fly)?;
        while let Some(tick) = client.next_input_tick() {
            let input = client.send_input((self.stick)(tick.0))?;
            self.pawns.advance(client, &input, walk)?;
            self.rockets.advance(client, &input, fly)?;
            for rocket in self.pawns.actors().filter_map(|pawn| launch(pawn.state, &input)) {
                self.rockets.spawn(client, &rocket)?;
            }
            let targets = client.actors_of::<Target>().map(|target| target.id());
            self.drawn.insert(tick, targets.filter_map(|id| Some((id, client.sample_position(id)?))).collect());
        }
        Ok(())
    }

    fn step_owned(&mut self, input: &Input<Stick>) -> Result<()> {
        let (connection, server) = (self.rig.connection(0), &mut self.rig.server);
        let world = server.world();
        let owned = world.actors_of::<Rocket>().chain(world.actors_of::<Pawn>());
        for actor in owned.filter(|&actor| world.owning_connection(actor) == Some(connection)).collect::<Vec<_>>() {
            if let Ok(mut rocket) = server.world().read(actor) {
                fly(&mut rocket, input);
                server.write(actor, rocket)?;
                continue;
            }
            let mut pawn = server.world().read(actor)?;
            walk(&mut pawn, input);
            server.write(actor, pawn)?;
            if let Some(rocket) = launch(&server.world().read(actor)?, input).filter(|_| self.server_has_ammunition) {
                let rocket = server.spawn(rocket)?;
                server.set_owner(rocket, connection)?;
            }
        }
        Ok(())
    }

    fn judge_aim(&mut self, input: &Input<Stick>) {
        self.figures.inputs += 1;
        self.figures.stand_ins += usize::from(input.is_stand_in());
        let Some(drawn) = self.drawn.remove(&input.tick).filter(|_| !input.is_stand_in()) else { return };
        let moment = self.rewind.seen_by(input);
        self.figures.held_back += usize::from(moment.tick() > input.view_tick);
        for (id, position) in drawn {
            let seen = self.rig.server.world().find(id).and_then(|target| moment.get(target));
            let Some(seen) = seen else { continue };
            assert!(moment.within(seen.position, 0.001).any(|found| found.actor == seen.actor));
            self.figures.misses.push(seen.position.distance(position));
        }
    }
}

pub fn link(round_trip_ms: u64) -> LinkConfig {
    LinkConfig::perfect().with_delay(Duration::from_millis(round_trip_ms) / 2)
}

/// Not a number if there are no samples.
pub fn quantile(samples: &mut [f64], share: f64) -> f64 {
    samples.sort_unstable_by(f64::total_cmp);
    samples.get((samples.len().saturating_sub(1) as f64 * share) as usize).copied().unwrap_or(f64::NAN)
}
