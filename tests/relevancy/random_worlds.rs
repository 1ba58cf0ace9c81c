//! In worlds where everything changes at random, the default graph, the naive driver and the oracle agree on every
//! tick.

use std::collections::BTreeSet;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use fastrand::Rng;
use repgraph::{ConnectionId, Dormancy, Error, GroupId, LevelId, Owner, Server, SpaceId, UpAxis};
use repgraph_sim::{ModelActor, ModelViewer, Oracle};

use super::*;

const PLAYERS: usize = 3;
const MAX_ACTORS: usize = 40;

/// What the filter on pawns turns down.
type Fog = Arc<RwLock<BTreeSet<(ConnectionId, Actor)>>>;

/// The same world three times.
struct Worlds {
    /// The default graph's, and the naive driver's.
    rigs: [Rig; 2],
    oracle: Oracle,
    random: Rng,
    /// Only some worlds have a filter.
    fog: Option<Fog>,
    /// What clients report in this tick, which the server knows in the next.
    level_reports: Vec<(ConnectionId, LevelId, bool)>,
}

impl Worlds {
    fn new(seed: u64) -> Self {
        let up_axis = if seed.is_multiple_of(3) { UpAxis::Y } else { UpAxis::Z };
        let mut rigs =
            [(); 2].map(|()| Rig::with_config(schema(), |config| (config.budget, config.up_axis) = (None, up_axis)));
        rigs[1].server.set_driver(NaiveDriver::new());
        // A filter makes the server look at more on every tick, which could cover up a change that it missed.
        let fog = seed.is_multiple_of(4).then(Fog::default);
        let mut oracle = Oracle::default();
        for rig in &mut rigs {
            for _ in 0..PLAYERS {
                let peer = rig.join();
                oracle.connection(rig.connection(peer)).viewers = vec![ModelViewer::at(Vec3::ZERO)];
            }
            if let Some(fog) = fog.clone() {
                let allows = move |view: &repgraph::graph::View, actor| {
                    !fog.read().unwrap().contains(&(view.connection(), actor))
                };
                rig.server.set_filter::<Pawn>(allows).unwrap();
            }
        }
        Self { rigs, oracle, random: Rng::with_seed(seed), fog, level_reports: Vec::new() }
    }

    fn both<T: PartialEq + std::fmt::Debug>(&mut self, call: impl Fn(&mut Server) -> T) -> T {
        let [first, second] = self.rigs.each_mut().map(|rig| call(&mut rig.server));
        assert_eq!(first, second);
        first
    }

    fn call(&mut self, call: impl Fn(&mut Server) -> repgraph::Result<()>) {
        self.both(call).unwrap();
    }

    /// Steps of ten metres often land exactly on a cull distance.
    fn place(&mut self) -> Vec3 {
        Vec3::from_array([22, 12, 8].map(|steps| self.random.i32(-steps..=steps) as f32 * 10.0))
    }

    fn space(&mut self) -> SpaceId {
        SpaceId((self.random.u8(..5) == 0).into())
    }

    fn actor(&mut self) -> Actor {
        *self.oracle.actors.keys().nth(self.random.usize(..self.oracle.actors.len())).unwrap()
    }

    fn maybe_actor(&mut self) -> Option<Actor> {
        self.random.bool().then(|| self.actor())
    }

    fn spawn_as<C: Placed>(&mut self, describe: impl FnOnce(&mut ModelActor)) {
        let place = self.place();
        let actor = self.both(|server| server.spawn(C::at(place))).unwrap();
        self.oracle.actor(actor).position = Some(place);
        describe(self.oracle.actor(actor));
    }

    fn spawn(&mut self) {
        let at_once = Duration::ZERO;
        match self.random.u8(..14) {
            0 => self.spawn_as::<Prop>(|model| model.linger = at_once),
            1..=3 => self.spawn_as::<Pawn>(|_| ()),
            4 | 5 => self.spawn_as::<Rock>(|_| ()),
            6 => self.spawn_as::<Chest>(|_| ()),
            7 => self.spawn_as::<Landmark>(|model| model.linger = Duration::MAX),
            8 => self.spawn_as::<Storm>(|model| model.always_relevant = true),
            9 => self.spawn_as::<Controller>(|model| model.owner_only = true),
            10 | 11 => self.spawn_as::<Weapon>(|model| (model.use_owner_relevancy, model.linger) = (true, at_once)),
            12 => self.spawn_as::<Wall>(|model| (model.ignore_ownership, model.linger) = (true, at_once)),
            _ => {
                let weather = self.both(|server| server.spawn(Weather { rain: 0 })).unwrap();
                self.oracle.actor(weather);
            }
        }
    }

    fn change_a_setting(&mut self) {
        let (actor, rarely) = (self.actor(), self.random.u8(..4) == 0);
        match self.random.u8(..12) {
            0 => {
                let distance = self.random.choice([0.0, 20.0, 50.0, 150.0, 300.0, 10_000.0]).unwrap();
                self.call(|server| server.set_cull_distance(actor, distance));
                self.oracle.actor(actor).cull_distance = distance;
            }
            1 => {
                self.call(|server| server.set_hidden(actor, rarely));
                self.oracle.actor(actor).hidden = rarely;
            }
            2 => {
                self.call(|server| server.set_always_relevant(actor, rarely));
                self.oracle.actor(actor).always_relevant = rarely;
            }
            3 => {
                let space = self.space();
                self.call(|server| server.set_space(actor, space));
                self.oracle.actor(actor).space = space;
            }
            4 => {
                let level = rarely.then(|| LevelId(self.random.u32(..2)));
                self.call(|server| server.set_level(actor, level));
                self.oracle.actor(actor).level = level;
            }
            5 => {
                let group = GroupId(self.random.u64(..2));
                let change = if rarely { Server::add_to_group } else { Server::remove_from_group };
                self.call(|server| change(server, actor, group));
                put(&mut self.oracle.actor(actor).groups, group, rarely);
            }
            6 => self.call(|server| server.set_dormancy(actor, if rarely { Dormancy::All } else { Dormancy::Awake })),
            _ if self.oracle.actor(actor).position.is_some() => {
                let place = self.place();
                self.call(|server| server.set_position(actor, place));
                self.oracle.actor(actor).position = Some(place);
            }
            _ => (),
        }
    }

    fn change_a_link(&mut self) {
        let (actor, other, connection) = (self.actor(), self.actor(), self.player().1);
        let outcome = if self.oracle.would_cycle(actor, other) { Err(Error::Cycle) } else { Ok(()) };
        match self.random.u8(..10) {
            0 | 1 => {
                assert_eq!(self.both(|server| server.set_owner(actor, other)), outcome);
                outcome.into_iter().for_each(|()| self.oracle.actor(actor).owner = Some(Owner::Actor(other)));
            }
            2 => {
                self.call(|server| server.set_owner(actor, connection));
                self.oracle.actor(actor).owner = Some(Owner::Connection(connection));
            }
            3 => {
                self.call(|server| server.clear_owner(actor));
                self.oracle.actor(actor).owner = None;
            }
            kind @ (4 | 5) => {
                let link = if kind == 4 { Server::attach } else { Server::depend_on };
                assert_eq!(self.both(|server| link(server, actor, other)), outcome);
                if outcome.is_ok() {
                    let model = self.oracle.actor(actor);
                    (model.parent, model.is_attached) = (Some(other), kind == 4);
                }
            }
            6 | 7 => {
                self.call(|server| server.detach(actor));
                self.oracle.actor(actor).parent = None;
            }
            8 => {
                let base = self.maybe_actor();
                self.call(|server| server.set_base(actor, base));
                self.oracle.actor(actor).base = base;
            }
            _ => {
                let instigator = self.maybe_actor();
                self.call(|server| server.set_instigator(actor, instigator));
                self.oracle.actor(actor).instigator = instigator;
            }
        }
    }

    fn player(&mut self) -> (usize, ConnectionId) {
        let peer = self.random.usize(..PLAYERS);
        (peer, self.rigs[0].connection(peer))
    }

    fn viewer(&mut self) -> (Viewer, ModelViewer) {
        let (place, space, target) = (self.place(), self.space(), self.actor());
        let (mut viewer, mut model) = match self.random.u8(..8) {
            0 => (Viewer::default(), ModelViewer::default()),
            1 | 2 => (Viewer::following(target), ModelViewer::following(target)),
            _ => (Viewer::at(place), ModelViewer::at(place)),
        };
        (viewer, model.space) = (viewer.in_space(space), space);
        if self.random.bool() {
            (viewer, model.target) = (viewer.with_target(target), Some(target));
        }
        if let Some(controller) = self.maybe_actor() {
            (viewer, model.controller) = (viewer.with_controller(controller), Some(controller));
        }
        (viewer, model)
    }

    fn change_a_connection(&mut self) {
        let ((peer, connection), actor, on) = (self.player(), self.actor(), self.random.bool());
        match self.random.u8(..8) {
            0 => {
                let (viewers, models): (Vec<_>, _) = (0..self.random.u8(1..=3)).map(|_| self.viewer()).unzip();
                self.call(|server| server.set_viewers(connection, &viewers));
                self.oracle.connection(connection).viewers = models;
            }
            1 => {
                let group = GroupId(self.random.u64(..2));
                let change = if on { Server::subscribe } else { Server::unsubscribe };
                self.call(|server| change(server, connection, group));
                put(&mut self.oracle.connection(connection).groups, group, on);
            }
            2 => {
                let listed = self.oracle.connection(connection).listed.first().copied();
                let actor = listed.filter(|listed| !on && self.oracle.actors.contains_key(listed)).unwrap_or(actor);
                self.call(|server| server.set_listed(connection, actor, on));
                put(&mut self.oracle.connection(connection).listed, actor, on);
            }
            3 => {
                let level = LevelId(self.random.u32(..2));
                self.rigs.iter_mut().for_each(|rig| rig.peers[peer].client.set_level_loaded(level, on).unwrap());
                self.level_reports.push((connection, level, on));
            }
            4 => {
                if let Some(fog) = self.fog.as_ref().filter(|_| self.rigs[0].server.world().has::<Pawn>(actor)) {
                    put(&mut fog.write().unwrap(), (connection, actor), on);
                    put(&mut self.oracle.connection(connection).filtered, actor, on);
                }
            }
            _ => {
                let step = self.place() / if on { 10.0 } else { 80.0 };
                let viewer = &mut self.oracle.connection(connection).viewers[0];
                let place = viewer.position.filter(|_| !viewer.follows).unwrap_or_default() + step;
                (viewer.position, viewer.follows) = (Some(place), false);
                self.call(|server| server.move_viewer(connection, place, Vec3::X));
            }
        }
    }

    fn stir(&mut self) {
        match self.random.u8(..16) {
            _ if self.oracle.actors.is_empty() => self.spawn(),
            0 | 1 if self.oracle.actors.len() < MAX_ACTORS => self.spawn(),
            2 => {
                let actor = self.actor();
                self.call(|server| server.despawn(actor));
                self.oracle.despawn(actor);
            }
            3..=8 => self.change_a_setting(),
            9..=11 => self.change_a_link(),
            _ => self.change_a_connection(),
        }
    }

    /// Returns how many actors were held, and how many of those only lingered.
    fn tick_and_compare(&mut self, seed: u64) -> [usize; 2] {
        self.rigs.iter_mut().for_each(Rig::tick);
        self.oracle.tick(self.rigs[0].now);
        let mut counts = [0; 2];
        for (rig, driver) in self.rigs.iter_mut().zip(["default", "naive"]) {
            for peer in 0..PLAYERS {
                let (connection, tick) = (rig.connection(peer), rig.server.world().tick());
                let held = self.oracle.held(connection);
                for (&actor, model) in &self.oracle.actors {
                    let (explanation, expected) =
                        (rig.server.explain(connection, actor).unwrap(), held.contains(&actor));
                    assert_eq!(
                        (rig.holds(peer, actor), explanation.is_relevant),
                        (expected, expected),
                        "seed {seed}, tick {tick}, {driver}, {connection}, {actor:?}: {explanation}\n{model:?}"
                    );
                }
                assert_eq!(rig.client(peer).len(), held.len(), "seed {seed}, tick {tick}, {driver}");
                counts = [counts[0] + held.len(), counts[1] + held.len() - self.oracle.relevant(connection).len()];
                rig.take_events(peer);
            }
        }
        for (connection, level, loaded) in self.level_reports.drain(..) {
            put(&mut self.oracle.connection(connection).levels, level, loaded);
        }
        counts
    }
}

fn put<T: Ord>(set: &mut BTreeSet<T>, item: T, present: bool) {
    if present {
        set.insert(item);
    } else {
        set.remove(&item);
    }
}

#[test]
fn the_default_graph_the_naive_driver_and_the_oracle_agree_on_every_tick() {
    let (mut held, mut lingering) = (0, 0);
    for seed in 0..48 {
        let mut worlds = Worlds::new(seed);
        (0..MAX_ACTORS / 2).for_each(|_| worlds.spawn());
        // With one change a tick, nothing else makes the server look again. With many, they meet.
        let most_changes = [1, 4, 30][seed as usize / 4 % 3];
        for _ in 0..300 {
            (0..worlds.random.u8(..=most_changes)).for_each(|_| worlds.stir());
            let counts = worlds.tick_and_compare(seed);
            (held, lingering) = (held + counts[0], lingering + counts[1]);
        }
    }
    assert!(held > 240_000 && lingering > 4_800, "the worlds were too dull: {held} held, {lingering} lingering");
}
