//! Who sees what: the nine rows of relevancy, parents and followers, spaces, lingering, and `explain`.

mod explain;
mod family;
mod lingering;
mod random_worlds;
mod rows;
mod spaces;

use repgraph::graph::NaiveDriver;
use repgraph::{Actor, ActorId, Call, ClientEvent, RemoveReason, Replicate, Schema, Vec3, Viewer};
use repgraph_sim::Rig;

/// A class with a position.
trait Placed: Replicate {
    fn at(position: Vec3) -> Self;
}

macro_rules! classes {
    ($($name:ident($($setting:tt)*)),* $(,)?) => {
        $(
            #[derive(Replicate)]
            #[net($($setting)*)]
            struct $name {
                #[net(position)]
                position: Vec3,
                mark: u8,
            }

            impl Placed for $name {
                fn at(position: Vec3) -> Self {
                    Self { position, mark: 0 }
                }
            }
        )*

        fn schema() -> Schema {
            Schema::builder()$(.class::<$name>())*.class::<Weather>().class::<Plain>().call::<Bang>().build().unwrap()
        }
    };
}

classes! {
    Prop(linger = 0),
    Pawn(routing = moving),
    Rock(routing = static),
    Chest(dormancy = all),
    Landmark(linger = never),
    Storm(always_relevant),
    Controller(owner_only),
    Weapon(use_owner_relevancy, linger = 0),
    Wall(ignore_ownership, linger = 0),
    Rocket(final_state),
}

/// It has no position.
#[derive(Replicate)]
struct Weather {
    rain: u8,
}

/// It has no settings.
#[derive(Replicate)]
struct Plain {
    #[net(position)]
    position: Vec3,
}

#[derive(Call)]
#[net(multicast)]
struct Bang;

const NEAR: Vec3 = Vec3::new(10.0, 0.0, 0.0);
const FAR: Vec3 = Vec3::new(1000.0, 0.0, 0.0);
/// The two players of every story. Both look from the origin at first.
const ME: usize = 0;
const OTHER: usize = 1;

fn two_players() -> Rig {
    let mut rig = Rig::new(schema());
    assert_eq!([rig.join(), rig.join()], [ME, OTHER]);
    rig
}

/// Runs a story under the default graph, and again under the naive driver.
fn under_both_drivers(story: impl Fn(&mut Rig)) {
    story(&mut two_players());
    println!("It holds under the default graph. Now the naive driver.");
    let mut rig = two_players();
    rig.server.set_driver(NaiveDriver::new());
    story(&mut rig);
}

trait Story {
    fn spawn<C: Placed>(&mut self, position: Vec3) -> Actor;
    fn look(&mut self, peer: usize, viewers: &[Viewer]);
    /// Ticks once, and says which of the actors the peer then holds.
    fn sees<const N: usize>(&mut self, peer: usize, actors: [Actor; N]) -> [bool; N];
    /// The removals that a peer was told of since it was last asked.
    fn removals(&mut self, peer: usize) -> Vec<(ActorId, RemoveReason)>;
}

impl Story for Rig {
    fn spawn<C: Placed>(&mut self, position: Vec3) -> Actor {
        self.server.spawn(C::at(position)).unwrap()
    }

    fn look(&mut self, peer: usize, viewers: &[Viewer]) {
        self.server.set_viewers(self.connection(peer), viewers).unwrap();
    }

    fn sees<const N: usize>(&mut self, peer: usize, actors: [Actor; N]) -> [bool; N] {
        self.tick();
        actors.map(|actor| self.holds(peer, actor))
    }

    fn removals(&mut self, peer: usize) -> Vec<(ActorId, RemoveReason)> {
        let removal = |event| match event {
            ClientEvent::Removed(notice, reason, _) => Some((notice.id, reason)),
            _ => None,
        };
        self.take_events(peer).into_iter().filter_map(removal).collect()
    }
}
