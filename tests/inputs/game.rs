//! One player who sends inputs, with the links served several times a tick, and frames of any length.

use std::time::Duration;

use repgraph::{Call, Client, Input, Schema, Vec2};
use repgraph_sim::{LinkConfig, Rig};

pub const TICK: Duration = Duration::from_nanos(16_666_664);
const SLICES: u32 = 8;

#[derive(Call, Clone, Copy, Debug, Default, PartialEq)]
#[net(message, unreliable)]
pub struct Stick {
    #[net(precision = 0.01, range = -1.0..=1.0)]
    pub walk: Vec2,
    pub buttons: u8,
}

pub fn schema() -> Schema {
    Schema::builder().input::<Stick>().build().unwrap()
}

pub fn link(round_trip_ms: u64) -> LinkConfig {
    LinkConfig::perfect().with_delay(Duration::from_millis(round_trip_ms) / 2)
}

pub struct Game {
    pub rig: Rig,
    pub frame_length: Duration,
    pub next_frame: Duration,
    /// Whether the client also reads its socket between frames.
    pub polls_early: bool,
    /// Whether the server has something to say in every tick.
    pub is_busy: bool,
    pub stick: fn(u64) -> Stick,
    pub sent: Vec<Input<Stick>>,
    pub taken: Vec<Input<Stick>>,
    /// For each frame, the input tick less the server's true tick.
    pub leads: Vec<f64>,
}

impl Game {
    pub fn new(link: LinkConfig) -> Self {
        Self::on(schema(), link, 1)
    }

    pub fn on(servers: Schema, link: LinkConfig, seed: u64) -> Self {
        Self::sending_at(None, servers, link, seed)
    }

    pub fn sending_at(send_rate: Option<f32>, servers: Schema, link: LinkConfig, seed: u64) -> Self {
        let mut rig = Rig::new(servers);
        (rig.link, rig.seed, rig.tick_length) = (link, seed, TICK);
        let mut config = rig.client_config();
        config.send_rate = send_rate;
        let client = Client::new(schema(), config).unwrap();
        rig.connect(client);
        let stick = |tick| Stick { walk: Vec2::from_angle((tick / 3) as f32), buttons: (tick / 7) as u8 };
        let next_frame = rig.now + TICK / SLICES * (seed % 8) as u32;
        Self {
            rig,
            frame_length: TICK,
            next_frame,
            polls_early: true,
            is_busy: false,
            stick,
            sent: vec![],
            taken: vec![],
            leads: vec![],
        }
    }

    pub fn client(&mut self) -> &mut Client {
        &mut self.rig.peers[0].client
    }

    pub fn run(&mut self, ticks: usize) {
        for _ in 0..ticks {
            let start = self.rig.now;
            self.run_client(1);
            while let Ok(Some((_, input))) = self.rig.server.poll_input() {
                self.taken.push(input);
            }
            self.rig.now = start;
            self.tick_server();
            self.rig.tick_clients();
        }
    }

    pub fn tick_server(&mut self) {
        if self.is_busy && self.client().is_connected() {
            self.rig.server.send(self.rig.connection(0), Stick::default()).unwrap();
        }
        self.rig.tick_server();
    }

    /// Lets time pass with no tick on the server.
    pub fn run_client(&mut self, ticks: u32) {
        for slice in 1..=SLICES * ticks {
            self.rig.now += TICK / SLICES;
            self.rig.peers[0].is_stalled = !self.polls_early && self.rig.now < self.next_frame;
            self.rig.tick_clients();
            if self.rig.now >= self.next_frame {
                self.next_frame += self.frame_length;
                self.frame(self.rig.server.world().tick().0 as f64 - 1.0 + f64::from(slice) / f64::from(SLICES));
                self.rig.tick_clients();
            }
        }
    }

    fn frame(&mut self, servers_tick: f64) {
        let now = self.rig.time();
        let client = &mut self.rig.peers[0].client;
        client.advance_clock(now);
        self.leads.extend(client.input_tick().map(|tick| tick - servers_tick));
        while let Some(tick) = client.next_input_tick() {
            self.sent.push(client.send_input((self.stick)(tick.0)).unwrap());
        }
    }

    /// Runs until the lead has settled, and forgets what was measured.
    pub fn warmed_up(mut self) -> Self {
        self.run(600);
        self.taken.clear();
        self.leads.clear();
        self
    }

    pub fn stand_ins(&self) -> usize {
        self.taken.iter().filter(|input| input.is_stand_in()).count()
    }

    pub fn mean_lead(&self) -> f64 {
        self.leads.iter().sum::<f64>() / self.leads.len() as f64
    }

    /// The server's game had one input for each tick, and each was the client's own or repeats an earlier one.
    pub fn assert_in_order(&self) {
        assert!(self.taken.windows(2).all(|pair| pair[1].tick.0 == pair[0].tick.0 + 1));
        assert_eq!(self.taken.last().unwrap().tick.0 + 1, self.rig.server.world().tick().0);
        for input in &self.taken {
            let made = self.sent.binary_search_by_key(&(input.tick.0 - input.age), |sent| sent.tick.0);
            let made = self.sent[made.unwrap()];
            assert_eq!((input.value, input.view_tick), (made.value, made.view_tick + input.age as f64));
        }
    }
}
