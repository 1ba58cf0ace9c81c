//! A played game with `--inputs`: an input for each tick in place of the call, and shots that are rewound.

use std::hint::black_box;

use repgraph::glam::DVec3;
use repgraph::{ActorId, Call, Client, ConnectionId, Input, Result, Schema, Server, ServerEvent};
use repgraph_predict::Rewind;
use repgraph_sim::scenes::drift::Prop;
use repgraph_sim::scenes::play::{self, Character, Play};
use repgraph_sim::scenes::{Game, Mismatch, Viewpoint};

/// Each player fires twice a second, at 30 Hz.
const TICKS_PER_SHOT: u64 = 15;
const RANGE: f64 = 50.0;
/// Enough for the connections with the latest acks.
const REWIND_TICKS: u32 = 15;

#[derive(Call, Clone, Copy, Debug)]
#[net(message, unreliable)]
struct Stick {
    buttons: u8,
}

pub(super) struct Shooter {
    play: Play<Character>,
    schema: Schema,
    rewind: Rewind,
}

impl Shooter {
    pub(super) fn new(play: Play<Character>) -> Result<Self> {
        let schema = Schema::builder().class::<Character>().class::<Prop>().input::<Stick>().build()?;
        Ok(Self { play, schema, rewind: Rewind::new(REWIND_TICKS) })
    }

    /// Finds the nearest character in range, and leaves it unharmed, so that both games send the same states.
    fn shoot(&self, player: usize, input: &Input<Stick>) {
        let (shooter, from) = (self.play.handle(player), DVec3::from(self.play.viewpoint(player).eye.map(f64::from)));
        let others = self.rewind.seen_by(input).within(from, RANGE).filter(|seen| Some(seen.actor) != shooter);
        black_box(others.map(|seen| seen.position.distance_squared(from)).reduce(f64::min));
    }
}

impl Game for Shooter {
    fn schema(&self) -> Schema {
        self.schema.clone()
    }

    fn write(&mut self, server: &mut Server) -> Result<()> {
        self.rewind.record::<Character>(server.world());
        while let Some((connection, input)) = server.poll_input::<Stick>()? {
            let player = connection.index();
            self.play.take_input(server, player, input.tick.0 as u16)?;
            if (input.tick.0 + player as u64).is_multiple_of(TICKS_PER_SHOT) {
                self.shoot(player, &input);
            }
        }
        self.play.write(server)
    }

    fn act(&self, _player: usize, client: &mut Client) -> Result<()> {
        while let Some(tick) = client.next_input_tick() {
            client.send_input(Stick { buttons: play::Input::numbered(tick.0 as u16).buttons })?;
        }
        Ok(())
    }

    fn players(&self) -> usize {
        self.play.players()
    }

    fn populate(&mut self, server: &mut Server) -> Result<()> {
        self.play.populate(server)
    }

    fn seat(&mut self, server: &mut Server, player: usize, connection: ConnectionId) -> Result<()> {
        self.play.seat(server, player, connection)
    }

    fn viewers_follow_pawns(&self) -> bool {
        self.play.viewers_follow_pawns()
    }

    fn step(&mut self) {
        self.play.step();
    }

    fn answer(&mut self, server: &mut Server, event: ServerEvent) -> Result<()> {
        self.play.answer(server, event)
    }

    fn viewpoint(&self, player: usize) -> Viewpoint {
        self.play.viewpoint(player)
    }

    fn mover_position(&self, id: ActorId) -> Option<[f32; 3]> {
        self.play.mover_position(id)
    }

    fn drawn_error(&self, client: &Client, id: ActorId, steps: f64) -> Option<f32> {
        self.play.drawn_error(client, id, steps)
    }

    fn check(&self, player: usize, client: &Client) -> std::result::Result<(), Mismatch> {
        self.play.check(player, client)
    }
}
