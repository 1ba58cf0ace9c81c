//! A small world in which nothing moves, so that the browser tests know where to click.
//!
//! `cargo run -p repgraph-inspect --example yard [ADDRESS [TOKEN]]`

use std::time::Duration;

use repgraph::graph::{ActorList, Graph, Node, NodeInfo, Offers, Rule, View};
use repgraph::{Actor, ActorId, Call, Replicate, Schema, Vec3, Viewer, World};
use repgraph_inspect::{Inspector, InspectorConfig};
use repgraph_sim::{LinkConfig, Rig};

#[derive(Replicate)]
#[net(cull_distance = 60)]
struct Rock {
    #[net(position)]
    position: Vec3,
}

#[derive(Replicate)]
#[net(cull_distance = 60, dormancy = all, hold = 5)]
struct Door {
    #[net(position)]
    position: Vec3,
    is_open: bool,
}

#[derive(Replicate)]
#[net(cull_distance = 60)]
struct Bee {
    #[net(position)]
    position: Vec3,
    buzz: u32,
}

#[derive(Replicate)]
struct Sign;

#[derive(Call)]
#[net(multicast)]
struct Slam;

/// Its name must reach the screen as it is written here.
#[derive(Default)]
struct Signs(ActorList);

impl Node for Signs {
    type State = ();

    fn name(&self) -> &'static str {
        "<img id=markup src=icon.svg><b>Signs</b>"
    }

    fn add(&mut self, actor: Actor, _: &World) {
        self.0.insert(actor);
    }

    fn remove(&mut self, actor: Actor, _: &World) {
        self.0.remove(actor);
    }

    fn gather(&self, _: &View, _: &mut (), offers: &mut Offers) {
        offers.offer_list(&self.0, Rule::Listed);
    }

    fn info(&self) -> NodeInfo {
        NodeInfo::new(self.name(), self.0.len())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut arguments, mut config) = (std::env::args().skip(1), InspectorConfig::default());
    if let Some(address) = arguments.next() {
        (config.listen, config.token) = (address.parse()?, arguments.next());
    }

    let classes = Schema::builder().class::<Rock>().class::<Door>().class::<Bee>().class::<Sign>();
    let schema = classes.call::<Slam>().build()?;
    let (mut graph, mut rig) = (Graph::new(&schema), Rig::new(schema));
    let signs = graph.add_node(Signs::default());
    graph.route::<Sign>(signs)?;
    rig.server.set_driver(graph);

    let at = |x: f32, y: f32| Vec3::new(x, y, 0.0);
    rig.server.spawn(Rock { position: at(-100.0, 40.0) })?;
    rig.server.spawn(Rock { position: at(200.0, 100.0) })?;
    rig.server.spawn(Door { position: at(-100.0, -40.0), is_open: false })?;
    let busy_door = rig.server.spawn(Door { position: at(-140.0, 0.0), is_open: false })?;
    rig.server.spawn_with_id(ActorId(u64::MAX - 1), Sign)?;
    let hive = (0..100u8).map(|bee| at(115.0 + f32::from(bee % 10) * 3.0, f32::from(bee / 10) * 3.0));
    let bees = hive.map(|position| rig.server.spawn(Bee { position, buzz: 0 })).collect::<Result<Vec<_>, _>>()?;

    for (eye, delay) in [(at(-100.0, 0.0), 100), (at(100.0, 0.0), 0), (at(0.0, -100.0), 200)] {
        rig.link = LinkConfig::perfect().with_delay(Duration::from_millis(delay));
        rig.join_as(Viewer::at(eye));
    }
    rig.run(200);
    rig.server.set_budget(rig.connection(1), Some(2_000))?;

    let mut inspector = Inspector::with_config(config)?;
    println!("{}", inspector.url());
    for tick in 0u32.. {
        rig.server.set_many(Bee::BUZZ, bees.iter().map(|&bee| (bee, tick.wrapping_mul(0x9e37_79b9))))?;
        if tick % 10 == 0 {
            rig.server.update(busy_door, Door::IS_OPEN, |is_open| *is_open = !*is_open)?;
            rig.server.call(busy_door, Slam)?;
        }
        rig.tick();
        inspector.update(&mut rig.server);
        rig.peers.iter_mut().for_each(|peer| peer.events.clear());
        std::thread::sleep(rig.tick_length);
    }
    Ok(())
}
