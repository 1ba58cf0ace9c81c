//! A schema with every type of property and every kind of call.

use std::collections::{BTreeMap, HashMap};
use std::net::Ipv4Addr;
use std::sync::LazyLock;

use fastrand::Rng;
use repgraph::glam::{DVec3, IVec2, Vec4};
use repgraph::{ActorId, ActorRef, Call, CustomValue, Map, Quat, Replicate, Schema, Value, Vec2, Vec3};

#[derive(Clone, Debug, PartialEq)]
pub struct Address(Ipv4Addr);

impl CustomValue for Address {
    type Wire = [u8; 4];

    fn to_wire(&self) -> [u8; 4] {
        self.0.octets()
    }

    fn from_wire(wire: [u8; 4]) -> Self {
        Self(wire.into())
    }
}

#[derive(Value, Clone, Copy, Debug, PartialEq)]
pub enum Stance {
    Stand,
    Crouch,
    Lie,
}

#[derive(Value, Clone, Debug, PartialEq)]
pub enum Order {
    Hold,
    Face(#[net(angle, bits = 10)] f32),
    Patrol {
        #[net(precision = 0.1, max_len = 8)]
        route: Vec<Vec3>,
        with: BTreeMap<u8, ActorRef>,
    },
}

/// Those that lie in an actor's row, and go as differences.
#[derive(Replicate, Value, Clone, Debug, PartialEq)]
pub struct Numbers {
    pub flag: bool,
    pub byte: u8,
    #[net(range = -5..=300)]
    pub ranged: i16,
    pub signed: i32,
    pub wide: u64,
    pub wide_signed: i64,
    pub raw: f32,
    pub double: f64,
    #[net(precision = 0.1, range = -1..=100)]
    pub fixed: f32,
    #[net(angle, bits = 9)]
    pub yaw: f32,
    pub turn: Quat,
    #[net(precision = 0.5, range = -200..=200)]
    pub flat: Vec2,
    pub color: Vec4,
    pub far: DVec3,
    pub cell: IVec2,
    pub stance: Stance,
    pub address: Address,
}

#[derive(Replicate, Value, Clone, Debug, PartialEq)]
pub struct Containers {
    #[net(max_len = 40)]
    pub name: String,
    pub blob: Vec<u8>,
    pub order: Option<Order>,
    pub pair: (bool, [u64; 2]),
    pub target: ActorRef,
    #[net(max_len = 40)]
    pub list: Vec<u32>,
    pub friends: Vec<ActorRef>,
    pub map: BTreeMap<String, Order>,
    pub table: HashMap<u16, Vec<i8>>,
}

#[derive(Replicate, Clone, Debug, PartialEq)]
#[net(linger = 0.05, hold = 0.05, final_state)]
pub struct Hero {
    #[net(position, precision = 0.01)]
    pub position: Vec3,
    #[net(condition = owner_only)]
    pub secret: u16,
    #[net(condition = switch, notify_always)]
    pub badge: u8,
    #[net(component)]
    pub numbers: Numbers,
    #[net(component)]
    pub containers: Option<Containers>,
}

#[derive(Replicate, Clone, Debug, PartialEq)]
#[net(dormancy = all, keep, hold = 0, linger = 0)]
pub struct Chest {
    #[net(position, precision = 0.1)]
    pub position: Vec3,
    pub items: Vec<u16>,
}

/// The map's actors.
#[derive(Replicate, Clone, Debug, PartialEq)]
#[net(dormancy = initial, hold = 0.05)]
pub struct Door {
    #[net(position, precision = 0.1)]
    pub position: Vec3,
    pub opens: ActorRef,
}

#[derive(Call, Clone, Debug)]
#[net(server)]
pub struct Equip(pub Numbers, pub Containers);

#[derive(Call, Clone, Debug)]
#[net(server, unreliable)]
pub struct Aim(pub Numbers);

#[derive(Call, Clone, Debug)]
#[net(client, after_state)]
pub struct Show(pub Containers);

#[derive(Call, Clone, Debug)]
#[net(client, unreliable)]
pub struct Nudge(pub Vec2);

#[derive(Call, Clone, Debug)]
#[net(multicast)]
pub struct Shout(pub Order);

#[derive(Call, Clone, Debug)]
#[net(multicast, unreliable)]
pub struct Spark;

/// Counts up, so that a gap or a repeat shows.
#[derive(Call, Clone, Debug)]
#[net(message)]
pub struct Count(pub u32);

#[derive(Call, Clone, Debug)]
#[net(message, stream = "files")]
pub struct File(pub Vec<u8>);

#[derive(Call, Clone, Debug)]
#[net(message, unreliable)]
pub struct Voice(pub Vec<u8>);

/// The players' input. Its lists can take it past the size that an input may have.
#[derive(Call, Clone, Debug, PartialEq)]
#[net(message, unreliable)]
pub struct Steer {
    pub stance: Stance,
    #[net(precision = 0.01, range = -1..=1)]
    pub walk: Vec2,
    pub throttle: f32,
    pub order: Option<Order>,
    pub keys: Vec<bool>,
    pub word: String,
}

pub static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let classes = Schema::builder().class::<Hero>().class::<Chest>().class::<Door>();
    let calls = classes.call::<Equip>().call::<Aim>().call::<Show>().call::<Nudge>().call::<Shout>().call::<Spark>();
    calls.call::<Count>().call::<File>().call::<Voice>().input::<Steer>().build().unwrap()
});

pub static MAPS: LazyLock<[Map; 2]> = LazyLock::new(|| {
    [2, 3].map(|doors| {
        let mut map = Map::builder(&SCHEMA);
        for id in 1..=doors {
            map.add(ActorId(id), Door { position: Vec3::X * id as f32, opens: ActorId(id + 1).into() }).unwrap();
        }
        map.build().unwrap()
    })
});

/// Within every viewer's range.
pub fn near(random: &mut Rng) -> Vec3 {
    Vec3::new(random.f32(), random.f32(), random.f32().round()) * 20.0
}

pub fn reference(random: &mut Rng) -> ActorRef {
    ActorId(random.u64(..12)).into()
}

/// Now and then larger than a datagram.
pub fn blob(random: &mut Rng) -> Vec<u8> {
    vec![random.u8(..); if random.u8(..8) == 0 { random.usize(..2000) } else { random.usize(..6) }]
}

fn few<T, C: FromIterator<T>>(random: &mut Rng, make: impl Fn(&mut Rng) -> T) -> C {
    (0..random.u8(..4)).map(|_| make(random)).collect()
}

impl Order {
    pub fn random(random: &mut Rng) -> Self {
        match random.u8(..3) {
            0 => Self::Hold,
            1 => Self::Face(random.f32()),
            _ => Self::Patrol { route: few(random, near), with: few(random, |r| (r.u8(..), reference(r))) },
        }
    }
}

impl Numbers {
    pub fn random(random: &mut Rng) -> Self {
        Self {
            flag: random.bool(),
            byte: random.u8(..),
            ranged: random.i16(-5..=300),
            signed: random.i32(..) >> random.u32(..32),
            wide: random.u64(..) >> random.u32(..64),
            wide_signed: random.i64(..) >> random.u32(..64),
            raw: random.f32(),
            double: random.f64(),
            fixed: random.f32() * 100.0,
            yaw: random.f32() * 6.0,
            turn: Quat::from_scaled_axis(near(random)),
            flat: near(random).truncate(),
            color: near(random).extend(1.0),
            far: near(random).into(),
            cell: IVec2::new(random.i32(..), random.i32(-9..9)),
            stance: [Stance::Stand, Stance::Crouch, Stance::Lie][random.usize(..3)],
            address: Address(random.u32(..).into()),
        }
    }
}

impl Containers {
    pub fn random(random: &mut Rng) -> Self {
        Self {
            name: few(random, |r| r.char(..)),
            blob: blob(random),
            order: random.bool().then(|| Order::random(random)),
            pair: (random.bool(), [random.u64(..9), random.u64(..)]),
            target: reference(random),
            list: few(random, |r| r.u32(..4)),
            friends: few(random, reference),
            map: few(random, |r| (r.u8(..4).to_string(), Order::random(r))),
            table: few(random, |r| (r.u16(..4), few(r, |r| r.i8(..)))),
        }
    }
}

impl Steer {
    /// Each field is held for a few ticks, so that some of them change and some do not.
    pub fn at(tick: u64) -> Self {
        let held_for = |ticks| Rng::with_seed(tick / ticks);
        let orders = [None, Some(Order::Hold), Some(Order::Face(held_for(3).f32()))];
        Self {
            stance: [Stance::Stand, Stance::Crouch, Stance::Lie][held_for(7).usize(..3)],
            walk: Vec2::from_angle(held_for(2).f32()),
            throttle: held_for(4).f32(),
            order: held_for(5).choice(orders).flatten(),
            keys: few(&mut held_for(6), Rng::bool),
            word: few(&mut held_for(9), |r| r.char(..)),
        }
    }
}

impl Hero {
    pub fn random(random: &mut Rng) -> Self {
        let (numbers, containers) = (Numbers::random(random), random.bool().then(|| Containers::random(random)));
        Self { position: near(random), secret: random.u16(..), badge: random.u8(..), numbers, containers }
    }
}
