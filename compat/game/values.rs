//! Every type that a property or a call can hold, with every way to encode it.

use fastrand::Rng;
use repgraph::glam::{DVec2, DVec3, IVec2, IVec3, UVec2, UVec3, Vec3A, Vec4};
use repgraph::{ActorId, ActorRef, CustomValue, GroupId, LevelId, Quat, Replicate, SpaceId, Tick, Value, Vec2, Vec3};

/// A reference, or zero for none. The builds are compared as text, and repgraph's own `Debug` may change.
#[derive(Clone, Copy, Debug, Default)]
pub struct Target(pub u64);

impl CustomValue for Target {
    type Wire = ActorRef;

    fn to_wire(&self) -> ActorRef {
        if self.0 == 0 { ActorRef::NONE } else { ActorId(self.0).into() }
    }

    fn from_wire(reference: ActorRef) -> Self {
        Self(reference.id().map_or(0, |id| id.0))
    }
}

/// Each kind of id, wrapped for the same reason.
#[derive(Debug, Default)]
pub struct Ids([u64; 3], [u32; 2]);

impl CustomValue for Ids {
    type Wire = (ActorId, Tick, GroupId, (LevelId, SpaceId));

    fn to_wire(&self) -> Self::Wire {
        let Self([actor, tick, group], [level, space]) = *self;
        (ActorId(actor), Tick(tick), GroupId(group), (LevelId(level), SpaceId(space)))
    }

    fn from_wire((actor, tick, group, (level, space)): Self::Wire) -> Self {
        Self([actor.0, tick.0, group.0], [level.0, space.0])
    }
}

#[derive(Value, Clone, Copy, Debug, Default)]
pub enum Stance {
    #[default]
    Standing,
    Crouching,
    Prone,
}

/// Its floats lie on their precision, so a call that holds one arrives as it was made.
#[derive(Value, Clone, Debug, Default)]
pub enum Order {
    #[default]
    Hold,
    Attack(Target, #[net(range = 0..=3)] u8),
    Patrol {
        #[net(precision = 0.5, max_len = 8)]
        route: Vec<Vec2>,
        stance: Stance,
    },
}

#[derive(Value, Debug, Default)]
pub struct Orders {
    now: Order,
    next: Option<Order>,
    notes: std::collections::BTreeMap<u8, String>,
}

/// Of any width and either sign, so that values and their differences take every length of code.
fn integer(rng: &mut Rng) -> i64 {
    rng.i64(..) >> rng.u8(..64)
}

/// From a hundredth to a few hundred.
pub fn float(rng: &mut Rng) -> f32 {
    f32::from(rng.i16(..) >> rng.u8(..16)) * 0.01
}

fn array<T, const N: usize>(rng: &mut Rng, make: impl Fn(&mut Rng) -> T) -> [T; N] {
    std::array::from_fn(|_| make(rng))
}

fn several<T, C: FromIterator<T>>(rng: &mut Rng, make: impl Fn(&mut Rng) -> T) -> C {
    (0..rng.usize(..5)).map(|_| make(rng)).collect()
}

pub fn text(rng: &mut Rng) -> String {
    several(rng, |rng| ['a', '\0', 'é', '界', '🦀'][rng.usize(..5)])
}

/// Mostly a few bytes, and at times several datagrams' worth.
pub fn bytes(rng: &mut Rng) -> Vec<u8> {
    let len = if rng.u8(..8) == 0 { rng.usize(1_500..4_000) } else { rng.usize(..12) };
    (0..len).map(|_| rng.u8(..)).collect()
}

fn stance(rng: &mut Rng) -> Stance {
    [Stance::Standing, Stance::Crouching, Stance::Prone][rng.usize(..3)]
}

fn rotation(rng: &mut Rng) -> Quat {
    Quat::from_scaled_axis(Vec3::from(array(rng, float)))
}

pub fn order(rng: &mut Rng) -> Order {
    let point = |rng: &mut Rng| Vec2::from(array(rng, |rng| f32::from(rng.i8(..)) * 0.5));
    match rng.u8(..3) {
        0 => Order::Hold,
        1 => Order::Attack(Target(integer(rng) as u64), rng.u8(..=3)),
        _ => Order::Patrol { route: several(rng, point), stance: stance(rng) },
    }
}

/// Declares each property beside the way to draw a value for it.
macro_rules! values {
    ($rng:ident; $($(#[$($key:tt)*])? $field:ident: $type:ty = $draw:expr,)*) => {
        #[derive(Replicate, Debug, Default)]
        pub struct Values {
            $($(#[$($key)*])? $field: $type,)*
        }

        impl Values {
            /// Changes a few properties, so that masks have both full and empty groups.
            pub fn edit(&mut self, $rng: &mut Rng) {
                $(if $rng.u8(..6) == 0 {
                    self.$field = $draw;
                })*
            }
        }
    };
}

values! { rng;
    flag: bool = rng.bool(),
    #[net(notify_always)] pulse: bool = rng.bool(),
    byte: u8 = integer(rng) as u8,
    signed_byte: i8 = integer(rng) as i8,
    short: u16 = integer(rng) as u16,
    signed_short: i16 = integer(rng) as i16,
    word: u32 = integer(rng) as u32,
    signed_word: i32 = integer(rng) as i32,
    long: u64 = integer(rng) as u64,
    signed_long: i64 = integer(rng),
    #[net(range = 0..=9)] digit: u8 = rng.u8(..=9),
    #[net(range = -40..=1000)] ranged: i32 = rng.i32(-40..=1000),
    #[net(range = 0..=1_000_000_000_000_u64)] wide_ranged: u64 = integer(rng) as u64 % 1_000_000_000_000,
    raw: f32 = float(rng),
    double: f64 = rng.f64() * 1e300,
    #[net(precision = 0.01)] stepped: f32 = float(rng),
    #[net(precision = 0.001)] stepped_double: f64 = float(rng).into(),
    #[net(precision = 0.25, range = -400..=400)] bounded: f32 = float(rng),
    #[net(angle)] angle: f32 = float(rng),
    #[net(angle, bits = 8)] yaw: f32 = float(rng),
    flat: Vec2 = array(rng, float).into(),
    solid: Vec3 = array(rng, float).into(),
    #[net(precision = 0.1)] stepped_flat: Vec2 = array(rng, float).into(),
    #[net(precision = 0.01, range = -400..=400)] velocity: Vec3A = array(rng, float).into(),
    #[net(precision = 0.05)] tint: Vec4 = array(rng, float).into(),
    #[net(angle, bits = 10)] euler: Vec3 = array(rng, float).into(),
    far_flat: DVec2 = array(rng, Rng::f64).into(),
    #[net(precision = 0.01)] far: DVec3 = array(rng, |rng| f64::from(float(rng))).into(),
    cell: IVec2 = array(rng, |rng| integer(rng) as i32).into(),
    voxel: IVec3 = array(rng, |rng| integer(rng) as i32).into(),
    tile: UVec2 = array(rng, |rng| integer(rng) as u32).into(),
    chunk: UVec3 = array(rng, |rng| integer(rng) as u32).into(),
    rotation: Quat = rotation(rng),
    #[net(bits = 7)] coarse_rotation: Quat = rotation(rng),
    colour: [u8; 4] = array(rng, |rng| rng.u8(..)),
    switches: [bool; 5] = array(rng, Rng::bool),
    #[net(max_len = 32)] name: String = text(rng),
    maybe: Option<Option<i16>> = rng.bool().then(|| rng.bool().then(|| rng.i16(..))),
    pair: (i8, String) = (rng.i8(..), text(rng)),
    stance: Stance = stance(rng),
    order: Order = order(rng),
    orders: Orders = Orders {
        now: order(rng),
        next: rng.bool().then(|| order(rng)),
        notes: several(rng, |rng| (rng.u8(..), text(rng))),
    },
    grid: Vec<Vec<i8>> = several(rng, |rng| several(rng, |rng| rng.i8(..))),
    ids: Ids = Ids(array(rng, |rng| integer(rng) as u64), array(rng, |rng| integer(rng) as u32)),
}
