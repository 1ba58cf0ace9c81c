//! What a client draws between the states that it gets.

mod clock;
mod motion;
mod timeline;
mod values;

use std::time::Duration;

use repgraph::{Actor, Client, Property, Quat, Replicate, Schema, ServerClock, Value, Vec3};
use repgraph_sim::{LinkConfig, Rig};

#[derive(Replicate, Default)]
#[net(always_relevant)]
struct Drone {
    #[net(position, precision = 0.01)]
    position: Vec3,
    #[net(angle, bits = 8)]
    yaw: f32,
    tilt: Quat,
    fuel: f64,
    #[net(precision = 1, range = 0..=100)]
    heat: f32,
    #[net(condition = switch)]
    signal: f32,
    laps: u32,
    name: String,
}

/// Metres a tick.
const SPEED: f32 = 0.2;
const FRAMES_PER_TICK: u32 = 4;

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// One drone, and one client that draws several frames in each tick.
struct Stage {
    rig: Rig,
    drone: Actor,
    clock: Option<ServerClock>,
}

/// One drawing of a property.
#[derive(Clone, Copy, Debug)]
struct Frame<T> {
    tick: f64,
    value: T,
}

impl Stage {
    fn new(link: LinkConfig, frequency: Option<f32>) -> Self {
        let schema = Schema::builder().class_with::<Drone>(|class| class.frequency = frequency).build().unwrap();
        let mut rig = Rig::new(schema);
        rig.link = link;
        rig.join();
        Self::on(rig)
    }

    /// The rig must have one client, which has joined.
    fn on(mut rig: Rig) -> Self {
        let drone = rig.server.spawn(Drone::default()).unwrap();
        rig.settle();
        let mut stage = Self { rig, drone, clock: None };
        stage.rest(90);
        stage
    }

    fn client(&self) -> &Client {
        self.rig.client(0)
    }

    /// The tick that a write made now goes out in.
    fn next_tick(&self) -> f64 {
        self.rig.server.world().tick().0 as f64
    }

    fn set<T: Value>(&mut self, property: Property<Drone, T>, value: T) {
        self.rig.server.set(self.drone, property, value).unwrap();
    }

    /// Runs ticks, with `write` before each, and returns what was drawn of the property.
    fn film<T: Value>(
        &mut self,
        property: Property<Drone, T>,
        ticks: usize,
        mut write: impl FnMut(&mut Self),
    ) -> Vec<Frame<T>> {
        let (id, mut frames) = (self.rig.id(self.drone), Vec::new());
        for _ in 0..ticks {
            write(self);
            self.rig.tick_server();
            let start = self.rig.now;
            for frame in 0..FRAMES_PER_TICK {
                self.rig.now = start + self.rig.tick_length * frame / FRAMES_PER_TICK;
                self.rig.tick_clients();
                let peer = &mut self.rig.peers[0];
                if !peer.is_stalled {
                    self.clock = peer.client.advance_clock(self.rig.now.into());
                    let (tick, value) = (peer.client.render_tick(id), peer.client.sample(id, property));
                    frames.push(Frame { tick: tick.unwrap(), value: value.unwrap() });
                }
            }
            self.rig.now = start;
        }
        frames
    }

    fn rest(&mut self, ticks: usize) -> Vec<Frame<Vec3>> {
        self.film(Drone::POSITION, ticks, |_| ())
    }

    fn fly(&mut self, ticks: usize) -> Vec<Frame<Vec3>> {
        self.film(Drone::POSITION, ticks, Self::step)
    }

    fn step(&mut self) {
        self.rig.server.update(self.drone, Drone::POSITION, |position| position.x += SPEED).unwrap();
    }

    fn x(&self) -> f32 {
        self.rig.server.get(self.drone, Drone::POSITION).unwrap().x
    }

    /// How far a frame is from the straight flight that the drone is on now, in metres.
    fn error(&self, frame: &Frame<Vec3>) -> f32 {
        (self.x() - (self.next_tick() - 1.0 - frame.tick) as f32 * SPEED - frame.value.x).abs()
    }

    #[track_caller]
    fn assert_on_course(&self, frames: &[Frame<Vec3>]) {
        let worst = frames.iter().map(|frame| self.error(frame)).fold(0.0, f32::max);
        assert!(worst < 0.01, "it was drawn {worst} m off course");
    }

    /// How many ticks the drone is drawn behind the server's clock.
    fn delay(&self) -> f64 {
        self.clock.unwrap().tick - self.client().render_tick(self.rig.id(self.drone)).unwrap()
    }
}
