//! Every type reaches the client as the server quantized it, and a bad value changes nothing.

use std::collections::{BTreeMap, HashMap};
use std::f32::consts::TAU;

use fastrand::Rng;
use repgraph::glam::{DVec3, IVec2, UVec3, Vec4};
use repgraph::{ActorId, ActorRef, CustomValue, Error, Quat, Replicate, Schema, Tick, Value, ValueError, Vec2, Vec3};

use crate::common::on_each_link;
use crate::{seen, take_changes};

#[derive(Value, Clone, Copy, Debug, PartialEq)]
enum Stance {
    Standing,
    Crouching,
    Prone,
}

#[derive(Value, Clone, Debug, PartialEq)]
enum Order {
    Hold,
    Attack(ActorRef, u8),
    Patrol { route: Vec<IVec2>, stance: Stance },
}

#[derive(Value, Clone, Debug, PartialEq)]
struct Orders {
    now: Order,
    next: Option<Order>,
}

/// Its wire form differs from it, so a conversion that is skipped either way shows.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Colour(u32);

impl CustomValue for Colour {
    type Wire = [u8; 4];

    fn to_wire(&self) -> [u8; 4] {
        self.0.to_be_bytes()
    }

    fn from_wire(wire: [u8; 4]) -> Self {
        Self(u32::from_be_bytes(wire))
    }
}

#[derive(Replicate, Clone, Debug, PartialEq)]
struct Lossless {
    flag: bool,
    byte: u8,
    signed_byte: i8,
    short: u16,
    signed_short: i16,
    word: u32,
    signed_word: i32,
    long: u64,
    signed_long: i64,
    #[net(range = -40..=1000)]
    ranged: i32,
    float: f32,
    double: f64,
    flat: Vec2,
    solid: Vec3,
    tint: Vec4,
    far: DVec3,
    cell: IVec2,
    voxel: UVec3,
    stance: Stance,
    stances: [Stance; 3],
    switches: [bool; 5],
    orders: Orders,
    name: String,
    blob: Vec<u8>,
    maybe: Option<Option<i16>>,
    pair: (Tick, String),
    colour: Colour,
    palette: Vec<Colour>,
    target: ActorRef,
    grid: Vec<Vec<i8>>,
    scores: BTreeMap<String, i64>,
    slots: HashMap<(i8, Hand), Option<String>>,
}

#[derive(Value, Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Hand(bool);

/// Bits that, cut to any width, are often an end of its range or near zero.
fn edgy(random: &mut Rng) -> u64 {
    let sign = 1_u64 << [7, 15, 31, 63][random.usize(..4)];
    [0, u64::MAX, sign, sign - 1, random.u64(..9), random.u64(..)][random.usize(..6)]
}

fn float(random: &mut Rng) -> f32 {
    [0.0, f32::MIN_POSITIVE, f32::MAX, f32::NEG_INFINITY, random.f32() * -1e4][random.usize(..5)]
}

fn several<T, C: FromIterator<T>>(random: &mut Rng, make: impl Fn(&mut Rng) -> T) -> C {
    (0..random.usize(..7)).map(|_| make(random)).collect()
}

fn text(random: &mut Rng) -> String {
    several(random, |random| ['a', '\0', 'é', '界', '🦀'][random.usize(..5)])
}

fn stance(random: &mut Rng) -> Stance {
    [Stance::Standing, Stance::Crouching, Stance::Prone][random.usize(..3)]
}

fn cell(random: &mut Rng) -> IVec2 {
    IVec2::new(edgy(random) as i32, edgy(random) as i32)
}

fn order(random: &mut Rng) -> Order {
    match random.u8(..3) {
        0 => Order::Hold,
        1 => Order::Attack(ActorId(edgy(random)).into(), random.u8(..)),
        _ => Order::Patrol { route: several(random, cell), stance: stance(random) },
    }
}

fn lossless(random: &mut Rng) -> Lossless {
    Lossless {
        flag: random.bool(),
        byte: edgy(random) as u8,
        signed_byte: edgy(random) as i8,
        short: edgy(random) as u16,
        signed_short: edgy(random) as i16,
        word: edgy(random) as u32,
        signed_word: edgy(random) as i32,
        long: edgy(random),
        signed_long: edgy(random) as i64,
        ranged: random.i32(-500..1500).clamp(-40, 1000),
        float: float(random),
        double: random.f64() * 1e300,
        flat: Vec2::new(float(random), float(random)),
        solid: Vec3::new(float(random), float(random), float(random)),
        tint: Vec4::new(float(random), float(random), float(random), float(random)),
        far: DVec3::new(random.f64(), -random.f64(), 1e-300),
        cell: cell(random),
        voxel: UVec3::new(edgy(random) as u32, edgy(random) as u32, edgy(random) as u32),
        stance: stance(random),
        stances: std::array::from_fn(|_| stance(random)),
        switches: std::array::from_fn(|_| random.bool()),
        orders: Orders { now: order(random), next: random.bool().then(|| order(random)) },
        name: text(random),
        blob: several(random, |random| random.u8(..)),
        maybe: random.bool().then(|| random.bool().then(|| edgy(random) as i16)),
        pair: (Tick(edgy(random)), text(random)),
        colour: Colour(random.u32(..)),
        palette: several(random, |random| Colour(random.u32(..))),
        target: ActorId(edgy(random)).into(),
        grid: several(random, |random| several(random, |random| random.i8(..))),
        scores: several(random, |random| (text(random), edgy(random) as i64)),
        slots: several(random, |random| ((random.i8(-2..2), Hand(random.bool())), random.bool().then(|| text(random)))),
    }
}

#[test]
fn every_exact_type_arrives_as_it_was_written_in_spawns_and_in_updates() {
    on_each_link(&Schema::builder().class::<Lossless>().build().unwrap(), |rig| {
        let (mut random, player) = (Rng::with_seed(rig.seed), rig.join());
        let actor = rig.server.spawn(lossless(&mut random)).unwrap();
        let (mut written, mut checked) = (BTreeMap::new(), 0);
        for _ in 0..300 {
            let value = lossless(&mut random);
            rig.server.write(actor, value.clone()).unwrap();
            written.insert(rig.server.world().tick(), value);
            rig.tick();
            if let Some(replica) = rig.client(player).actor(rig.id(actor)) {
                assert_eq!(replica.read().as_ref(), Some(&written[&replica.tick()]));
                checked += 1;
            }
        }
        assert!(checked > 250);
        let latecomer = rig.join();
        rig.settle();
        for peer in [player, latecomer] {
            assert_eq!(&seen::<Lossless>(rig, peer, actor), written.values().last().unwrap());
        }
    });
}

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
struct Rounded {
    #[net(position, precision = 0.01)]
    position: Vec3,
    #[net(precision = 0.25, range = -10..=10)]
    lean: f32,
    #[net(angle, bits = 8)]
    yaw: f32,
    rotation: Quat,
    #[net(precision = 0.5, max_len = 3)]
    trail: Vec<Vec2>,
    #[net(range = 1..=6)]
    die: Option<u8>,
    #[net(max_len = 8)]
    name: String,
    raw: f32,
}

fn rounded_schema() -> Schema {
    Schema::builder().class::<Rounded>().build().unwrap()
}

#[test]
fn quantized_types_arrive_as_the_server_has_them_and_within_their_precision() {
    on_each_link(&rounded_schema(), |rig| {
        let (mut random, player) = (Rng::with_seed(rig.seed), rig.join());
        let actor = rig.server.spawn(Rounded::default()).unwrap();
        for _ in 0..40 {
            let mut within = |size: f32| (random.f32() * 2.0 - 1.0) * size;
            let wanted = Rounded {
                position: Vec3::new(within(80.0), within(80.0), within(80.0)),
                lean: within(10.0),
                yaw: within(20.0),
                rotation: Quat::from_xyzw(within(1.0), within(1.0), within(1.0), within(1.0)).normalize(),
                trail: vec![Vec2::new(within(1e4), within(1e4))],
                ..Rounded::default()
            };
            rig.server.write(actor, wanted.clone()).unwrap();
            rig.settle();
            let got: Rounded = seen(rig, player, actor);
            assert_eq!(got, rig.server.world().read(actor).unwrap());
            assert!(got.position.abs_diff_eq(wanted.position, 0.00501));
            assert!((got.lean - wanted.lean).abs() <= 0.125 && got.lean % 0.25 == 0.0);
            assert!((got.yaw - wanted.yaw).cos() >= (TAU / 500.0).cos() && (0.0..TAU).contains(&got.yaw));
            assert!([got.rotation, -got.rotation].iter().any(|turn| turn.abs_diff_eq(wanted.rotation, 0.001)));
            assert!(got.trail[0].abs_diff_eq(wanted.trail[0], 0.25) && got.trail[0] % 0.5 == Vec2::ZERO);
        }
    });
}

#[test]
fn a_write_that_quantizes_to_the_same_value_sends_nothing() {
    let mut sent = Vec::new();
    for writes in [false, true] {
        let mut datagrams = Vec::new();
        on_each_link(&rounded_schema(), |rig| {
            let player = rig.join();
            let actor = rig.server.spawn(Rounded { trail: vec![Vec2::ONE], ..Rounded::default() }).unwrap();
            rig.settle();
            for _ in 0..20 {
                if writes {
                    rig.server.set_position(actor, [0.004, -0.004, 0.0]).unwrap();
                    rig.server.set(actor, Rounded::LEAN, 0.1).unwrap();
                    rig.server.set(actor, Rounded::YAW, TAU).unwrap();
                    rig.server.set(actor, Rounded::ROTATION, -Quat::IDENTITY).unwrap();
                    rig.server.set(actor, Rounded::TRAIL, vec![Vec2::splat(1.2)]).unwrap();
                    rig.server.set(actor, Rounded::NAME, String::new()).unwrap();
                }
                rig.tick();
                datagrams.push(rig.peers[player].last_sent.clone());
            }
        });
        sent.push(datagrams);
    }
    assert_eq!(sent[0], sent[1]);
}

#[test]
fn a_bad_value_is_an_error_that_names_its_property_and_changes_nothing() {
    on_each_link(&rounded_schema(), |rig| {
        let player = rig.join();
        let (actor, other) =
            (rig.server.spawn(Rounded::default()).unwrap(), rig.server.spawn(Rounded::default()).unwrap());
        rig.settle();
        let half_bad = Rounded { position: Vec3::X, name: "far too long".into(), ..Rounded::default() };
        let server = &mut rig.server;
        let refusals = [
            (server.set_position(actor, [f32::INFINITY, 0.0, 0.0]), "Rounded.position is NaN or infinite"),
            (server.set(actor, Rounded::RAW, f32::NAN), "Rounded.raw is NaN"),
            (server.set(actor, Rounded::YAW, f32::NAN), "Rounded.yaw is NaN"),
            (server.set(actor, Rounded::LEAN, 10.5), "Rounded.lean is 10.5; its range is -10..=10"),
            (server.set(actor, Rounded::DIE, Some(0)), "Rounded.die is 0; its range is 1..=6"),
            (server.set(actor, Rounded::ROTATION, Quat::from_array([0.0; 4])), "Rounded.rotation is not a rotation"),
            (server.set(actor, Rounded::TRAIL, vec![Vec2::ONE; 4]), "Rounded.trail is 4 elements; its limit is 3"),
            (server.update(actor, Rounded::NAME, |name| name.push_str("123456789")), "Rounded.name is 9 bytes"),
            (server.write(actor, half_bad.clone()), "Rounded.name is 12 bytes; its limit is 8 (raise max_len)"),
            (server.spawn(half_bad).map(drop), "Rounded.name is 12 bytes"),
            (server.set_many(Rounded::LEAN, [(other, 1.0), (actor, 11.0)]), "Rounded.lean is 11"),
        ];
        for (result, expected) in refusals {
            let message = result.unwrap_err().to_string();
            assert!(message.starts_with(expected), "{message}");
        }
        rig.settle();
        assert_eq!((rig.server.world().len(), take_changes(rig, player).len()), (2, 0));
        assert_eq!(
            [actor, other].map(|actor| seen::<Rounded>(rig, player, actor)),
            [(); 2].map(|()| Rounded::default())
        );
    });
}

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
struct Painting {
    pixels: Vec<u8>,
    sketch: Vec<u8>,
}

#[test]
fn a_state_of_a_whole_mebibyte_arrives_and_a_larger_one_is_refused() {
    on_each_link(&Schema::builder().class::<Painting>().build().unwrap(), |rig| {
        let (mut random, player) = (Rng::with_seed(rig.seed), rig.join());
        let painting = Painting { pixels: (0..1 << 20).map(|_| random.u8(..)).collect(), sketch: Vec::new() };
        let actor = rig.server.spawn(painting.clone()).unwrap();
        let too_long = rig.server.set(actor, Painting::PIXELS, vec![0; (1 << 20) + 1]);
        assert!(matches!(too_long, Err(Error::Value { problem: ValueError::TooLong { .. }, .. })));
        let too_much = rig.server.set(actor, Painting::SKETCH, vec![0; 1000]);
        assert!(matches!(too_much, Err(Error::Limit { limit: 0x10_0000, .. })));
        rig.settle();
        assert!(seen::<Painting>(rig, player, actor) == painting);
    });
}
