//! What schemas as data, old clients, saves and seeks cost. docs/performance.md has the figures.
//!
//! `cargo bench --bench journal -- [REPLAY]`. Seeks are timed in that file, if one is named. If it does not exist, an
//! hour of `royale` is first recorded to it, which takes about a quarter of that.

use std::error::Error;
use std::fs::File;
use std::time::{Duration, Instant};

use repgraph::{
    Actor, Client, ClientConfig, DynActor, DynValue, GroupId, Property, Quat, Replicate, Schema, Server, ServerConfig,
    Time, Value, Vec3, Viewer,
};
use repgraph_journal::{Playback, Recorder, Replay, Save, Viewpoint};
use repgraph_sim::Rig;
use repgraph_sim::scenes::Game;
use repgraph_sim::scenes::royale::{PLAYERS, Royale};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const ACTORS: usize = 100_000;
const RUNS: usize = 15;

#[derive(Replicate, Default)]
struct Character {
    #[net(position, precision = 0.01)]
    position: Vec3,
    #[net(precision = 0.01)]
    velocity: Vec3,
    aim: Quat,
    health: u16,
    name: String,
}

mod earlier {
    use repgraph::{Quat, Replicate, Vec3};

    #[derive(Replicate)]
    pub(super) struct Character {
        health: u8,
        #[net(position, precision = 0.05)]
        position: Vec3,
        aim: Quat,
    }
}

fn main() -> Result {
    let schema = Schema::builder().class::<Character>().build()?;
    saves(&schema)?;
    writes(&schema)?;
    old_clients(&schema)?;
    let Some(path) = std::env::args().skip(1).find(|argument| !argument.starts_with('-')) else { return Ok(()) };
    if !std::fs::exists(&path)? {
        record_an_hour(&path)?;
    }
    seeks(&path)
}

fn timed<T>(times: &mut Vec<Duration>, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    times.push(start.elapsed());
    result
}

fn report(what: &str, mut times: Vec<Duration>) {
    times.sort_unstable();
    let [median, longest] = [times.len() / 2, times.len() - 1].map(|at| times[at].as_secs_f64() * 1e3);
    println!("{what:<58}{median:>9.2} ms, and {longest:.2} at most");
}

fn place(index: usize, step: usize) -> Vec3 {
    Vec3::new((index % 316) as f32 * 3.0 + step as f32 * 0.1, (index / 316) as f32 * 3.0, 0.0)
}

fn populate(server: &mut Server, count: usize) -> Result<Vec<Actor>> {
    let character =
        |index| Character { position: place(index, 0), name: format!("number {index}"), ..Character::default() };
    Ok((0..count).map(|index| server.spawn(character(index))).collect::<repgraph::Result<_>>()?)
}

fn writes(typed: &Schema) -> Result {
    fn pass<C: Replicate, T: Value>(
        (server, actors, times): &mut (Server, Vec<Actor>, Vec<Duration>),
        property: Property<C, T>,
        value: impl Fn(Vec3) -> T,
    ) -> Result {
        let step = times.len();
        let written = |(index, &actor): (usize, &Actor)| server.set(actor, property, value(place(index, step)));
        timed(times, || actors.iter().enumerate().try_for_each(written))?;
        server.tick(Time::ZERO);
        Ok(())
    }
    let declared = Schema::from_manifest(&typed.manifest())?;
    let class = declared.class("Character")?;
    let world = |schema: &Schema| -> Result<_> {
        let mut server = Server::new(schema.clone(), ServerConfig::default())?;
        let actors = (0..ACTORS).map(|_| server.spawn(DynActor::new(class))).collect::<repgraph::Result<_>>()?;
        Ok((server, actors, Vec::new()))
    };
    let (mut derived, mut named, mut untyped) = (world(typed)?, world(&declared)?, world(&declared)?);
    for _ in 0..4 * RUNS {
        pass(&mut derived, Character::POSITION, |at| at)?;
        pass(&mut named, class.property::<Vec3>("position")?, |at| at)?;
        pass(&mut untyped, class.property("position")?, |at| {
            DynValue::List(at.to_array().map(|it| DynValue::Float(it.into())).into())
        })?;
    }
    report("100,000 writes, by the derive's constant", derived.2);
    report("100,000 writes, by a name, as a Vec3", named.2);
    report("100,000 writes, by a name, as a DynValue", untyped.2);
    Ok(())
}

fn old_clients(schema: &Schema) -> Result {
    let earlier = Schema::builder().class::<earlier::Character>().build()?;
    let crowd = |theirs: &Schema, serves_earlier: bool| -> Result<_> {
        let mut rig = Rig::with_config(schema.clone(), |config| {
            config.earlier.extend(serves_earlier.then(|| earlier.clone().into()));
            config.budget = None;
        });
        for _ in 0..32 {
            let player = rig.connect(Client::new(theirs.clone(), rig.client_config())?);
            rig.server.set_viewers(rig.connection(player), &[Viewer::at(place(158, 0))])?;
        }
        let actors = populate(&mut rig.server, 3000)?;
        rig.settle();
        Ok((rig, actors, Vec::new()))
    };
    let mut crowds = [crowd(schema, false)?, crowd(schema, true)?, crowd(&earlier, true)?];
    for step in 1..=200 {
        for (rig, actors, times) in &mut crowds {
            rig.server.set_positions(actors.iter().enumerate().map(|(index, &actor)| (actor, place(index, step))))?;
            timed(times, || rig.tick_server());
            rig.tick_clients();
            rig.peers.iter_mut().for_each(|peer| peer.events.clear());
        }
    }
    let labels = ["no earlier build", "an earlier build that nobody has", "an earlier build that all have"];
    crowds
        .into_iter()
        .zip(labels)
        .for_each(|(crowd, label)| report(&format!("A tick of 32 clients, {label}"), crowd.2));
    Ok(())
}

fn saves(schema: &Schema) -> Result {
    let new_server = || Server::new(schema.clone(), ServerConfig::default());
    let mut server = new_server()?;
    let actors = populate(&mut server, ACTORS)?;
    for label in ["plain actors", "each with a group, a parent and user data"] {
        let ([mut captures, mut writes, mut restores], mut bytes) = (<[_; 3]>::default(), Vec::new());
        for _ in 0..RUNS {
            server.tick(Time::ZERO);
            let save = timed(&mut captures, || Save::capture(&server));
            bytes.clear();
            timed(&mut writes, || save.write(&mut bytes))?;
            let mut later = new_server()?;
            timed(&mut restores, || Save::read(bytes.as_slice(), 1 << 30)?.restore(&mut later))?;
            assert_eq!(later.world().len(), ACTORS);
        }
        println!("A save of 100,000, {label}: {} bytes", bytes.len());
        [("  capturing", captures), ("  writing", writes), ("  reading and restoring", restores)]
            .into_iter()
            .for_each(|(what, times)| report(what, times));
        for (index, &actor) in actors.iter().enumerate().skip(100) {
            server.add_to_group(actor, GroupId(index as u64 % 50))?;
            server.depend_on(actor, actors[index % 100])?;
            server.set_user_data(actor, index as u64)?;
        }
    }
    Ok(())
}

/// The clients fall silent once they are in, which spares their work. A replay of this scene has nothing of theirs.
fn record_an_hour(path: &str) -> Result {
    let mut game = Royale::new(PLAYERS, 1)?;
    let mut rig = Rig::with_config(game.schema(), |config| (config.map, config.timeout) = (game.map(), Duration::MAX));
    game.populate(&mut rig.server)?;
    let peers: Vec<_> = (0..PLAYERS).map(|_| rig.join()).collect();
    let connections: Vec<_> = peers.into_iter().map(|peer| rig.connection(peer)).collect();
    let Rig { mut server, now, tick_length, .. } = rig;
    connections.iter().enumerate().try_for_each(|(player, &connection)| game.seat(&mut server, player, connection))?;
    let recorder = Recorder::start(&mut server, File::create(path)?)?;
    for tick in 1..=3600 * 30 {
        game.step();
        game.write(&mut server)?;
        for (player, &connection) in connections.iter().enumerate() {
            let view = game.viewpoint(player);
            server.move_viewer(connection, view.eye, view.forward)?;
        }
        server.tick((now + tick_length * tick).into());
        while server.poll_datagram().is_some() {}
    }
    println!("An hour of royale: {:?}", recorder.finish()?);
    Ok(())
}

fn seeks(path: &str) -> Result {
    let (mut opens, mut seeks) = (Vec::new(), Vec::new());
    let replay = timed(&mut opens, || Replay::open(path))?;
    let (length, client) = (replay.length(), Client::new(replay.schema().clone(), ClientConfig::default())?);
    let mut playback = Playback::new(replay, client)?;
    playback.players().first().map_or(Ok(()), |&player| playback.look(Viewpoint::Player(player)))?;
    // The golden ratio jumps back and forth, and lands at every distance from a keyframe.
    for share in (1..=200).map(|step| (f64::from(step) * 0.618_033_988_75).fract()) {
        timed(&mut seeks, || playback.seek(length.mul_f64(share)))?;
        assert!(playback.client().is_caught_up());
        while playback.client_mut().poll_event().is_some() {}
    }
    report(&format!("Opening a replay of {} s", length.as_secs()), opens);
    report("A seek in it", seeks);
    Ok(())
}
