//! What a game's own code relies on in the API's shape.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;

use repgraph::graph::{self, Graph, ListNode};
use repgraph::*;
use repgraph_sim::Rig;

#[derive(Replicate, Debug, PartialEq)]
struct Turret {
    #[net(precision = 0.5)]
    heat: f32,
    target: ActorRef,
    left: u8,
    right: u8,
}

#[derive(Call, Debug, PartialEq)]
#[net(message)]
struct Blob(Vec<u8>);

fn schema() -> Schema {
    Schema::builder().class::<Turret>().call::<Blob>().build().unwrap()
}

fn turret(heat: f32) -> Turret {
    Turret { heat, target: ActorRef::NONE, left: 0, right: 0 }
}

const fn assert_crosses_threads<T: Send + Sync + 'static>() {}

const _: () = {
    assert_crosses_threads::<(Server, ServerConfig, ServerEvent, Drain, World)>();
    assert_crosses_threads::<(Client, ClientConfig, ClientEvent)>();
    assert_crosses_threads::<(Schema, SchemaBuilder, Map, MapBuilder, Error)>();
    assert_crosses_threads::<(Graph, graph::NaiveDriver, graph::NodeId<ListNode>, graph::ActorList)>();
};

#[test]
fn importing_the_derives_shadows_no_common_method() {
    trait FromBytes {
        fn from_bytes(bytes: &[u8]) -> Self;
        fn read(bytes: &[u8]) -> Self;
    }
    impl FromBytes for Blob {
        fn from_bytes(bytes: &[u8]) -> Self {
            Self(bytes.into())
        }
        fn read(bytes: &[u8]) -> Self {
            Blob::from_bytes(bytes)
        }
    }
    let mut bytes: Vec<u8> = Vec::new();
    assert_eq!(bytes.write(b"abc").unwrap(), 3);
    assert_eq!(Blob::read(&bytes), Blob(bytes));
}

#[test]
fn the_server_reads_a_whole_actor_as_quantized() {
    let mut rig = Rig::new(schema());
    let actor = rig.server.spawn(turret(1.4)).unwrap();
    assert_eq!(rig.server.read(actor), Ok(turret(1.5)));
    rig.server.despawn(actor).unwrap();
    assert_eq!(rig.server.read::<Turret>(actor), Err(Error::StaleActor(actor)));
}

#[test]
fn the_server_resolves_a_reference_while_its_target_lives() {
    let mut rig = Rig::new(schema());
    let actor = rig.server.spawn(turret(0.0)).unwrap();
    let reference = ActorRef::from(Some(rig.id(actor)));
    assert_eq!([reference, None.into()].map(|reference| rig.server.resolve(reference)), [Some(actor), None]);
    rig.server.despawn(actor).unwrap();
    assert_eq!(rig.server.resolve(reference), None);
}

#[test]
fn map_keys_that_are_one_on_the_wire_are_refused() {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct Name(String);
    impl CustomValue for Name {
        type Wire = String;
        fn to_wire(&self) -> String {
            self.0.to_lowercase()
        }
        fn from_wire(wire: String) -> Self {
            Self(wire)
        }
    }
    #[derive(Replicate)]
    struct Board {
        scores: BTreeMap<Name, u8>,
    }
    let board = |names: [&str; 2]| Board { scores: names.map(|name| (Name(name.into()), 0)).into() };
    let mut rig = Rig::new(Schema::builder().class::<Board>().build().unwrap());
    rig.server.spawn(board(["Ada", "Bob"])).unwrap();
    let error = rig.server.spawn(board(["Ada", "ADA"])).unwrap_err();
    assert!(matches!(error, Error::Value { problem: ValueError::DuplicateKey, .. }), "{error}");
}

#[test]
fn a_class_that_was_left_out_of_the_schema_is_named() {
    #[derive(Replicate)]
    struct Stranger;
    let error = Rig::new(schema()).server.spawn(Stranger).unwrap_err();
    assert!(matches!(error, Error::NotInSchema(name) if name.ends_with("Stranger")), "{error}");
}

#[test]
fn an_event_prints_its_actors_class_id_and_tick() {
    let mut rig = Rig::new(schema());
    let player = rig.join();
    let tick = rig.server.world().tick();
    rig.server.spawn_with_id(ActorId(7), turret(0.0)).unwrap();
    rig.tick();
    assert_eq!(format!("{:?}", rig.take_events(player).pop().unwrap()), format!("Spawned(Turret 7 at tick {tick})"));
}

#[test]
fn arithmetic_on_ticks_saturates() {
    let mut tick = Tick(5);
    tick += 3;
    tick -= 1;
    assert_eq!([tick, tick - 100, tick + u64::MAX], [Tick(7), Tick(0), Tick(u64::MAX)]);
}

#[test]
fn properties_and_node_ids_can_be_keys() {
    assert_eq!(HashSet::from([Turret::LEFT, Turret::RIGHT, Turret::LEFT]).len(), 2);
    let mut graph = Graph::new(&schema());
    let [first, second] = [(); 2].map(|()| graph.add_node(ListNode::new()));
    assert_eq!(HashSet::from([first, second, first]).len(), 2);
}

#[test]
fn each_side_keeps_to_a_datagram_size_that_changes_at_run_time() {
    let mut rig = Rig::new(schema());
    let player = rig.join();
    let connection = rig.connection(player);
    for size in [300, 1500] {
        rig.server.set_datagram_size(connection, size).unwrap();
        rig.server.send(connection, Blob(vec![1; 5000])).unwrap();
        let peer = &mut rig.peers[player];
        peer.datagram_size = size;
        peer.client.set_datagram_size(size).unwrap();
        peer.client.send(Blob(vec![2; 5000])).unwrap();
        rig.tick_server();

        let (now, peer) = (rig.time(), &mut rig.peers[player]);
        let up = peer.client.poll_datagram(now).unwrap().len();
        let down = peer.last_sent.iter().map(Vec::len).max().unwrap();
        assert!([up, down].iter().all(|len| (size - 50..=size).contains(len)), "{up} and {down} bytes, for {size}");
        rig.settle();
    }
}

/// An I/O thread may drain inside `catch_unwind`.
const _: fn() = || {
    fn is_unwind_safe<T: std::panic::UnwindSafe + std::panic::RefUnwindSafe>() {}
    is_unwind_safe::<repgraph::Drain>();
};
