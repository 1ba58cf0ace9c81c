//! Nodes and drivers that a game writes, through the public traits alone.

use std::any::Any;

use repgraph::graph::{ActorList, Driver, NaiveDriver, Offers, Rule, View};
use repgraph::{LevelId, World};

use super::*;

/// Offers each actor to a connection for that connection's first few ticks, and notes what it is told.
#[derive(Default)]
struct Splash {
    actors: ActorList,
    ticks: u32,
    log: Vec<&'static str>,
}

impl Node for Splash {
    type State = u32;

    fn add(&mut self, actor: Actor, _: &World) {
        self.actors.insert(actor);
        self.log.push("add");
    }

    fn remove(&mut self, actor: Actor, world: &World) {
        assert_eq!(world.position(actor), Some(FAR), "it can still be read");
        self.actors.remove(actor);
        self.log.push("remove");
    }

    fn change(&mut self, _: Actor, _: &World) {
        self.log.push("change");
    }

    fn prepare(&mut self, _: &World, _: &dyn Any) {
        self.log.push("prepare");
    }

    fn gather(&self, _: &View<'_>, served: &mut u32, offers: &mut Offers<'_>) {
        *served += 1;
        if *served <= self.ticks {
            offers.offer_list(&self.actors, Rule::Listed);
        }
    }
}

#[test]
fn a_node_hears_of_its_own_class_and_prepares_once_a_tick() {
    let (mut rig, splash) = routing::<Token, _>(Splash::default());
    let logo = token(&mut rig, FAR);
    rig.server.spawn(Rock { position: NEAR }).unwrap();
    rig.tick();
    rig.server.set_cull_distance(logo, 1.0).unwrap();
    rig.tick();
    rig.server.despawn(logo).unwrap();
    rig.run(2);
    let log = &rig.server.node_mut(splash).unwrap().log;
    assert_eq!(log, &["add", "prepare", "change", "prepare", "prepare", "remove", "prepare"]);
}

#[test]
fn a_node_keeps_state_for_each_connection() {
    let mut rig = routing_tokens(Splash { ticks: 20, ..Splash::default() });
    let logo = token(&mut rig, FAR);
    (0..20).for_each(|_| assert_eq!(sees(&mut rig, [logo]), [true]));
    assert_eq!(rig.server.explain(rig.connection(ME), logo).unwrap().node, Some("Splash"));
    let late = rig.join();
    assert_eq!((sees(&mut rig, [logo]), rig.holds(late, logo)), ([false], true));
}

/// Holds its actors on the clients that have loaded a level, and updates those that moved.
#[derive(Default)]
struct Radar {
    actors: ActorList,
    moved: Vec<Actor>,
}

const RADAR_ROOM: LevelId = LevelId(1);

impl Node for Radar {
    type State = ();

    fn add(&mut self, actor: Actor, _: &World) {
        self.actors.insert(actor);
    }

    fn remove(&mut self, actor: Actor, _: &World) {
        self.actors.remove(actor);
    }

    fn prepare(&mut self, world: &World, _: &dyn Any) {
        self.moved = world.moved().collect();
    }

    fn gather(&self, view: &View<'_>, _: &mut (), offers: &mut Offers<'_>) {
        if view.has_level(RADAR_ROOM) {
            offers.paced(|offers| offers.offer_list(&self.actors, Rule::Listed));
            self.moved.iter().for_each(|&actor| offers.due(actor));
        }
    }
}

impl Driver for Radar {}

#[test]
fn a_node_holds_all_its_actors_and_updates_those_that_it_says_are_due() {
    let mut rig = routing_tokens(Radar::default());
    let blips = [(); 2].map(|()| token(&mut rig, FAR));
    assert_eq!(sees(&mut rig, blips), [false; 2]);
    rig.peers[ME].client.set_level_loaded(RADAR_ROOM, true).unwrap();
    rig.settle();

    rig.server.set_many(Token::MARK, blips.map(|blip| (blip, 7))).unwrap();
    rig.server.set_position(blips[0], FAR * 2.0).unwrap();
    rig.run(5);
    assert_eq!(blips.map(|blip| rig.client(ME).get(rig.id(blip), Token::MARK)), [Some(7), Some(0)]);
}

#[test]
fn the_game_reaches_its_own_driver_by_its_type() {
    let mut rig = one_player();
    rig.server.set_driver(Radar::default());
    rig.peers[ME].client.set_level_loaded(RADAR_ROOM, true).unwrap();
    let blip = token(&mut rig, FAR);
    rig.settle();
    assert!(rig.server.driver::<Graph>().is_none() && rig.holds(ME, blip));
    assert_eq!(rig.server.driver::<Radar>().unwrap().actors.as_slice(), [blip]);

    rig.server.driver_mut::<Radar>().unwrap().actors.remove(blip);
    assert_eq!(sees(&mut rig, [blip]), [false]);
}

/// Offers whatever it was ever given, dead or alive, several times over.
#[derive(Default)]
struct Careless(ActorList);

impl Node for Careless {
    type State = ();

    fn add(&mut self, actor: Actor, _: &World) {
        self.0.insert(actor);
    }

    fn remove(&mut self, _: Actor, _: &World) {}

    fn gather(&self, _: &View<'_>, _: &mut (), offers: &mut Offers<'_>) {
        for _ in 0..2 {
            offers.offer_list(&self.0, Rule::Listed);
            self.0.as_slice().iter().for_each(|&actor| offers.offer(actor, Rule::Listed));
        }
    }
}

impl Driver for Careless {}

#[test]
fn a_stale_offer_never_reveals_the_actor_that_took_its_place() {
    let mut rig = routing_tokens(Careless::default());
    let dead = token(&mut rig, FAR);
    rig.settle();
    rig.server.despawn(dead).unwrap();
    rig.run(5);
    let secret = rig.server.spawn(Rock { position: FAR }).unwrap();
    assert_eq!(secret.index(), dead.index());
    rig.settle();
    assert!(rig.client(ME).is_empty());
}

#[test]
fn levels_and_filters_hold_under_a_driver_that_offers_everything() {
    let mut rig = one_player();
    let (plain, unloaded) = (token(&mut rig, FAR), token(&mut rig, FAR));
    let filtered = rig.server.spawn(Rock { position: FAR }).unwrap();
    rig.server.set_level(unloaded, Some(LevelId(1))).unwrap();
    rig.server.set_filter::<Rock>(|_, _| false).unwrap();
    rig.tick();
    rig.server.set_driver(Careless::default());
    assert_eq!(sees(&mut rig, [plain, unloaded, filtered]), [true, false, false]);
}

#[test]
fn a_change_of_driver_sends_only_the_difference_that_it_makes() {
    let mut rig = one_player();
    token(&mut rig, NEAR);
    rig.server.spawn(Loot { position: NEAR }).unwrap();
    rig.server.spawn(Score { kills: 0 }).unwrap();
    rig.settle();
    rig.take_events(ME);
    rig.server.set_driver(NaiveDriver::new());
    rig.settle();
    rig.server.set_driver(Graph::new(&schema()));
    rig.settle();
    assert_eq!((rig.take_events(ME).len(), rig.client(ME).len()), (0, 3));
}

#[test]
fn a_node_reads_what_the_game_lends_to_the_tick() {
    struct Daylight(bool);
    let is_day = |view: &View, _| view.context::<Daylight>().is_some_and(|daylight| daylight.0);
    let mut rig = routing_tokens(repgraph::graph::Predicate::new(is_day));
    let sun = token(&mut rig, FAR);
    for day in [true, false] {
        rig.server.tick_with(rig.time(), &Daylight(day));
        assert_eq!(rig.server.explain(rig.connection(ME), sun).unwrap().is_relevant, day);
    }
}
