//! 500 players who all see each other, each case against the same players walking.

use repgraph::{Actor, ActorRef, Call, Quat, Replicate, Result, Schema, Server};
use repgraph_sim::scenes::drift::{RADIUS, Scene, TICK_HZ, World};

use crate::Ratio;
use crate::stage::{Stage, Times, alternate, alternate_servers};
use crate::worlds::Walk;

const CALLS_A_SECOND: usize = 10;

#[derive(Replicate)]
#[net(cull_distance = RADIUS)]
#[allow(dead_code, reason = "most properties only have to be there")]
struct Player {
    #[net(position, precision = 0.01)]
    position: [f32; 3],
    phase: u8,
    #[net(condition = owner_only)]
    secret: u16,
    name: String,
    bag: Vec<u16>,
    stance: Quat,
    target: ActorRef,
}

#[derive(Call)]
#[net(multicast, unreliable)]
struct Shot(u16);

#[derive(Call)]
#[net(multicast)]
struct Speech([u32; 4]);

fn scene() -> Scene {
    Scene::named("crowd").expect("it is a scene")
}

fn walking() -> Result<Walk> {
    Walk::new(scene(), Schema::builder(), |_| ())?.seated()
}

struct Crowd {
    stage: Stage,
    players: Vec<Actor>,
}

impl Crowd {
    fn new() -> Result<Self> {
        let schema = Schema::builder().class::<Player>().call::<Shot>().call::<Speech>().build()?;
        let (mut stage, mut players) = (Stage::new(schema, scene().connections, |_| ())?, Vec::new());
        for (it, connection) in World::new(scene(), 1).actors.iter().zip(stage.connections()) {
            players.push(stage.act(|server| {
                let (position, name, bag) = (it.position, format!("Player {connection}"), (0..8).collect());
                let (stance, target) = (Quat::from_rotation_z(it.yaw), ActorRef::NONE);
                let pawn = server.spawn(Player { position, phase: 0, secret: 0, name, bag, stance, target })?;
                server.possess(connection, pawn).map(|()| pawn)
            })?);
        }
        stage.settle().map(|()| Self { stage, players })
    }

    fn frame(&mut self, each: impl Fn(&mut Server, Actor, u16) -> Result<()>) -> Result<Times> {
        let tick = self.stage.server().world().tick().0 as u16;
        self.stage.frame(|server| self.players.iter().try_for_each(|&player| each(server, player, tick)))
    }

    fn call<C: Call>(&mut self, make: impl Fn(u16) -> C) -> Result<Times> {
        let period = TICK_HZ as usize / CALLS_A_SECOND;
        self.frame(|server, player, tick| match (player.index() + usize::from(tick)) % period {
            0 => server.call(player, make(tick)),
            _ => Ok(()),
        })
    }
}

pub(crate) fn properties() -> Result<Vec<Ratio>> {
    let (mut walk, mut crowd) = (walking()?, Crowd::new()?);
    let [moving, secret, public] = alternate(|side| match side {
        0 => walk.frame(|_| Ok(())),
        1 => crowd.frame(|server, player, tick| server.set(player, Player::SECRET, tick)),
        _ => crowd.frame(|server, player, tick| server.set(player, Player::PHASE, tick as u8)),
    })?;
    Ok(vec![
        Ratio::of_times("An owner-only number for each, against moving them", [secret.server, moving.server], 1.0),
        Ratio::of_times("A public byte beside four still values, against moving", [public.server, moving.server], 1.0),
        Ratio::of_times("The same, on a client", [public.client, moving.client], 1.0),
    ])
}

pub(crate) fn multicasts() -> Result<Vec<Ratio>> {
    let (mut walk, mut crowd) = (walking()?, Crowd::new()?);
    let [shots, moving] = alternate(|side| if side == 0 { crowd.call(Shot) } else { walk.frame(|_| Ok(())) })?;
    crowd.stage.settle()?;
    let before = crowd.stage.heap();
    for _ in 0..3 * TICK_HZ {
        crowd.call(|_| Speech([u32::MAX; 4]))?;
    }
    let backlogs = crowd.stage.connections().into_iter().map(|it| crowd.stage.server().backlog::<Speech>(it));
    let (measured, against) = (crowd.stage.heap() - before, backlogs.sum::<Result<usize>>()? as f64 / 1e6);
    Ok(vec![
        Ratio::of_times("Ten unreliable ones a second each, against moving them", [shots.server, moving.server], 2.0),
        Ratio {
            what: "The heap that reliable ones take, against their backlogs",
            measured,
            against,
            unit: "MB",
            limit: 1.0,
        },
    ])
}

pub(crate) fn send_rates() -> Result<Vec<Ratio>> {
    let mut walks = [walking()?, walking()?];
    for connection in walks[0].stage.connections() {
        walks[0].stage.act(|server| server.set_send_rate(connection, Some(TICK_HZ as f32 / 6.0)))?;
    }
    let times = alternate_servers(|side| walks[side].frame(|_| Ok(())))?;
    Ok(vec![Ratio::of_times("Sent to in one tick of six, against in every tick", times, 0.25)])
}
