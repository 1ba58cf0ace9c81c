//! The bench must notice a server that is not told everything.

use clap::Parser;
use repgraph::{ActorId, Client, ConnectionId, Schema, Server};
use repgraph_sim::scenes::{Game, Mismatch, Viewpoint};

use super::{Args, Plan, run_plans};

#[derive(Parser)]
struct Line {
    #[command(flatten)]
    args: Args,
}

/// The first plan that these flags ask for.
pub(super) fn plan(flags: &str) -> Plan {
    let args = Line::parse_from(format!("bench {flags}").split_whitespace()).args;
    args.plans(&args.scene.workload().unwrap()).remove(0)
}

/// A game that leaves out the writes of one step.
struct Forgetful {
    game: Box<dyn Game>,
    steps: usize,
    forgotten_step: usize,
}

impl Game for Forgetful {
    fn schema(&self) -> Schema {
        self.game.schema()
    }

    fn players(&self) -> usize {
        self.game.players()
    }

    fn populate(&mut self, server: &mut Server) -> repgraph::Result<()> {
        self.game.populate(server)
    }

    fn seat(&mut self, server: &mut Server, player: usize, connection: ConnectionId) -> repgraph::Result<()> {
        self.game.seat(server, player, connection)
    }

    fn viewers_follow_pawns(&self) -> bool {
        self.game.viewers_follow_pawns()
    }

    fn step(&mut self) {
        self.steps += 1;
        self.game.step();
    }

    fn write(&mut self, server: &mut Server) -> repgraph::Result<()> {
        if self.steps == self.forgotten_step { Ok(()) } else { self.game.write(server) }
    }

    fn viewpoint(&self, player: usize) -> Viewpoint {
        self.game.viewpoint(player)
    }

    fn mover_position(&self, id: ActorId) -> Option<[f32; 3]> {
        self.game.mover_position(id)
    }

    fn check(&self, player: usize, client: &Client) -> Result<(), Mismatch> {
        self.game.check(player, client)
    }
}

/// Runs four steps of a small crowd.
fn run_forgetting(forgotten_step: usize, flags: &str) -> anyhow::Result<()> {
    let line = format!("bench crowd --connections 2 --driver graph --warmup 0 --ticks 4 --json {flags}");
    let args = Line::parse_from(line.split_whitespace()).args;
    let workload = args.scene.workload()?;
    run_plans(&args, &workload, |seed| Ok(Box::new(Forgetful { game: workload.game(seed)?, steps: 0, forgotten_step })))
        .map(drop)
}

#[test]
fn on_ideal_links_a_client_that_is_wrong_for_one_tick_fails_the_run() {
    let error = run_forgetting(2, "").unwrap_err().to_string();
    assert!(error.contains("graph driver: client 1 is wrong: at tick"), "{error}");
}

#[test]
fn on_slow_links_a_client_need_only_be_right_once_it_has_settled() {
    run_forgetting(2, "--rtt-ms 100").unwrap();
    assert!(run_forgetting(4, "--rtt-ms 100").unwrap_err().to_string().contains("client 0 is wrong"));
}

#[test]
fn in_a_game_a_client_that_ends_wrong_fails_the_run() {
    run_forgetting(2, "--game").unwrap();
    assert!(run_forgetting(4, "--game").unwrap_err().to_string().contains("client 1 is wrong"));
}
