//! A node of your own: rooms joined by doors. A player sees their own room, and each room behind an open door of it.
//!
//! Run it with `cargo run --example rooms`. It checks what it prints.

use std::any::Any;
use std::collections::HashMap;

use repgraph::graph::{ActorList, Graph, Node, NodeInfo, Offers, Rule, View};
use repgraph::{Actor, Replicate, Schema, Vec3, World};
use repgraph_sim::Rig;

#[derive(Replicate)]
struct Monster {
    #[net(position, precision = 0.01)]
    position: Vec3,
    name: String,
}

/// The rooms lie in a row along X, ten metres each.
const ROOMS: usize = 3;

fn room_at(position: Vec3) -> usize {
    ((position.x / 10.0) as usize).min(ROOMS - 1)
}

fn middle_of(room: usize) -> Vec3 {
    Vec3::X * (room as f32 * 10.0 + 5.0)
}

struct Door {
    rooms: [usize; 2],
    is_open: bool,
}

struct Rooms {
    doors: Vec<Door>,
    occupants: [ActorList; ROOMS],
    room_of: HashMap<Actor, usize>,
}

impl Node for Rooms {
    type State = ();

    fn add(&mut self, actor: Actor, world: &World) {
        let room = world.position(actor).map_or(0, room_at);
        if let Some(former) = self.room_of.insert(actor, room).filter(|&former| former != room) {
            self.occupants[former].remove(actor);
        }
        self.occupants[room].insert(actor);
    }

    fn remove(&mut self, actor: Actor, _: &World) {
        if let Some(room) = self.room_of.remove(&actor) {
            self.occupants[room].remove(actor);
        }
    }

    // Once a tick, however many players there are.
    fn prepare(&mut self, world: &World, _: &dyn Any) {
        for actor in world.moved() {
            if self.room_of.contains_key(&actor) {
                self.add(actor, world);
            }
        }
    }

    // For each connection. A list costs what changed in it, and a room that is offered twice is sent once.
    fn gather(&self, view: &View<'_>, _: &mut (), offers: &mut Offers<'_>) {
        for here in view.viewers().iter().filter_map(|viewer| viewer.position()).map(room_at) {
            let open_doors = self.doors.iter().filter(|door| door.is_open && door.rooms.contains(&here));
            for room in open_doors.flat_map(|door| door.rooms).chain([here]) {
                offers.offer_list(&self.occupants[room], Rule::Listed);
            }
        }
    }

    fn info(&self) -> NodeInfo {
        NodeInfo::new(self.name(), self.room_of.len())
    }
}

fn expect(rig: &mut Rig, player: usize, story: &str, expected: &[&str]) {
    rig.settle();
    let mut names: Vec<_> = rig.client(player).actors().filter_map(|monster| monster.get(Monster::NAME)).collect();
    names.sort();
    println!("{story}: the player sees {names:?}");
    assert_eq!(names, expected);
}

fn main() -> repgraph::Result<()> {
    let schema = Schema::builder().class::<Monster>().build()?;
    let mut graph = Graph::new(&schema);
    let doors = [[0, 1], [1, 2]].map(|rooms| Door { rooms, is_open: false }).into();
    let rooms = graph.add_node(Rooms { doors, occupants: Default::default(), room_of: HashMap::new() });
    graph.route::<Monster>(rooms)?;

    // A server and its clients in one process, with no sockets.
    let mut rig = Rig::new(schema);
    rig.server.set_driver(graph);
    let player = rig.join_as(repgraph::Viewer::at(middle_of(0)));
    let mut spawn = |room, name: &str| rig.server.spawn(Monster { position: middle_of(room), name: name.into() });
    let [_, _, troll] = [spawn(0, "bat")?, spawn(1, "ghoul")?, spawn(2, "troll")?];
    let set_door = |rig: &mut Rig, door: usize, is_open| {
        rig.server.node_mut(rooms).expect("it is in the graph").doors[door].is_open = is_open;
    };

    expect(&mut rig, player, "Every door is shut", &["bat"]);
    set_door(&mut rig, 0, true);
    set_door(&mut rig, 1, true);
    expect(&mut rig, player, "Both doors open", &["bat", "ghoul"]);
    println!("And the troll? {}", rig.server.explain(rig.connection(player), troll)?);
    rig.server.set_position(troll, middle_of(1))?;
    expect(&mut rig, player, "The troll comes next door", &["bat", "ghoul", "troll"]);
    rig.server.move_viewer(rig.connection(player), middle_of(1), Vec3::X)?;
    set_door(&mut rig, 0, false);
    expect(&mut rig, player, "The player goes in, and the door slams", &["ghoul", "troll"]);
    Ok(())
}
