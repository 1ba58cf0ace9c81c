//! Each scene's check passes a right client, and names what is wrong with any other.

use repgraph::{Actor, Replicate};

use super::drift::{self, Drift, Prop, Walker};
use super::forest::{self, Forest, Tree};
use super::royale::{Building, Controller, Pawn, Royale};
use super::{Game, Mismatch};
use crate::Rig;

/// Small enough that everything is in everyone's range.
const YARD: drift::Scene = drift::Scene { connections: 1, actors: 20, movers: 10, side: 100.0 };

/// A game that has played for a second, with one client that is right.
struct Match<G> {
    game: G,
    rig: Rig,
}

impl<G: Game> Match<G> {
    fn new(mut game: G) -> Self {
        let mut rig = Rig::with_config(game.schema(), |config| (config.map, config.budget) = (game.map(), None));
        game.populate(&mut rig.server).unwrap();
        let player = rig.join();
        let connection = rig.connection(player);
        game.seat(&mut rig.server, player, connection).unwrap();
        for _ in 0..30 {
            game.step();
            game.write(&mut rig.server).unwrap();
            let view = game.viewpoint(player);
            rig.server.move_viewer(connection, view.eye, view.forward).unwrap();
            rig.tick();
            assert_eq!(game.check(player, rig.client(player)), Ok(()));
        }
        Self { game, rig }
    }

    fn nearest<C: Replicate>(&self) -> Actor {
        let (world, eye) = (self.rig.server.world(), self.game.viewpoint(0).eye.into());
        let distance = |&actor: &Actor| world.position(actor).unwrap().distance(eye) as u32;
        world.actors_of::<C>().min_by_key(distance).unwrap()
    }

    fn mismatch(mut self) -> Mismatch {
        self.rig.settle();
        self.game.check(0, self.rig.client(0)).unwrap_err()
    }
}

fn forest(is_spawned: bool) -> Match<Forest> {
    Match::new(Forest::new(forest::Scene { walkers: YARD, trees: 100, far_trees: 10, is_spawned }, 1).unwrap())
}

#[test]
fn drift_finds_a_wrong_value() {
    let mut played = Match::new(Drift::new(YARD, 1).unwrap());
    played.rig.server.set(played.nearest::<Prop>(), Prop::HEALTH, 7).unwrap();
    assert!(matches!(played.mismatch(), Mismatch::Wrong { .. }));
}

#[test]
fn drift_finds_an_actor_too_many() {
    let mut played = Match::new(Drift::new(YARD, 1).unwrap());
    let stray = played.rig.server.spawn(Walker { position: [0.0; 3], yaw: 0.0, health: 1 }).unwrap();
    let id = played.rig.id(stray);
    assert_eq!(played.mismatch(), Mismatch::Extra(id));
}

#[test]
fn forest_finds_a_missing_tree() {
    for mut played in [forest(false), forest(true)] {
        let tree = played.nearest::<Tree>();
        let id = played.rig.id(tree);
        played.rig.server.despawn(tree).unwrap();
        assert_eq!(played.mismatch(), Mismatch::Missing(id));
    }
}

#[test]
fn forest_finds_a_felled_tree_that_still_stands() {
    let mut played = forest(false);
    // Its writes are lost for ten seconds, and then the walkers are put right.
    (0..300).for_each(|_| played.game.step());
    played.game.write(&mut played.rig.server).unwrap();
    assert!(matches!(played.mismatch(), Mismatch::Extra(_)));
}

#[test]
fn royale_finds_a_wrong_building() {
    let mut played = Match::new(Royale::new(1, 1).unwrap());
    played.rig.server.set(played.nearest::<Building>(), Building::HEALTH, 7).unwrap();
    assert!(matches!(played.mismatch(), Mismatch::Wrong { .. }));
}

#[test]
fn royale_finds_a_secret_of_another_player() {
    let mut played = Match::new(Royale::new(1, 1).unwrap());
    let world = played.rig.server.world();
    let is_foreign = |&actor: &Actor| world.owning_connection(actor).is_none();
    let controller = world.actors_of::<Controller>().find(is_foreign).unwrap();
    let id = played.rig.id(controller);
    played.rig.server.set_always_relevant(controller, true).unwrap();
    assert_eq!(played.mismatch(), Mismatch::Extra(id));
}

#[test]
fn royale_finds_a_missing_team_mate() {
    let mut played = Match::new(Royale::new(1, 1).unwrap());
    let world = played.rig.server.world();
    let is_mate = |&pawn: &Actor| world.get(pawn, Pawn::TEAM) == Ok(0) && world.owning_connection(pawn).is_none();
    let mate = world.actors_of::<Pawn>().find(is_mate).unwrap();
    let id = played.rig.id(mate);
    played.rig.server.despawn(mate).unwrap();
    assert_eq!(played.mismatch(), Mismatch::Missing(id));
}
