//! The class hash covers what shapes the encoding, and nothing else.

use std::collections::{BTreeMap, HashMap, HashSet};

use repgraph::{ActorId, ActorRef, Call, Quat, Replicate, Schema, StreamSettings, Value, Vec2, Vec3};

/// The hash of a schema that has just this class.
macro_rules! class {
    ($(#[$setting:meta])* { $($fields:tt)* }) => {{
        #[derive(Replicate)]
        $(#[$setting])*
        struct Class { $($fields)* }
        Schema::builder().class::<Class>().build().unwrap().hash()
    }};
}

/// The hash of a schema that has just this call.
macro_rules! call {
    (($($setting:tt)*) $payload:ty) => {{
        #[derive(Call)]
        #[net($($setting)*)]
        struct Only($payload);
        Schema::builder().call::<Only>().build().unwrap().hash()
    }};
}

#[derive(Value)]
enum Two {
    A,
    B,
}

#[derive(Value)]
enum Three {
    A,
    B,
    C,
}

#[derive(Value)]
enum Order {
    Hold,
    Follow(ActorRef),
}

#[derive(Replicate)]
struct Shield {
    charge: u8,
}

#[derive(Replicate)]
struct Soldier {
    #[net(position, precision = 0.01)]
    position: Vec3,
    #[net(angle, bits = 10)]
    yaw: f32,
    aim: Quat,
    #[net(condition = owner_only, range = 0..=300)]
    ammo: u16,
    name: String,
    orders: Vec<Order>,
    scores: BTreeMap<u64, f64>,
    #[net(component)]
    shield: Option<Shield>,
}

#[derive(Call)]
#[net(message, stream = "chat")]
struct Chat(Vec<u8>);

/// If this value changes, every client that was built before is refused.
#[test]
fn the_hash_of_a_known_schema_is_the_same_on_every_build() {
    assert_eq!(Schema::builder().class::<Soldier>().call::<Chat>().build().unwrap().hash(), 0x90b1_2411_c816_f35f);
}

#[test]
fn whatever_changes_the_encoding_changes_the_hash() {
    let hashes = [
        class!({}),
        class!({ a: bool }),
        class!({ a: u8 }),
        class!({ a: i8 }),
        class!({ a: u32 }),
        class!({ a: i32 }),
        class!({ a: ActorId }),
        class!({ a: ActorRef }),
        class!({ a: u8, b: u32 }),
        class!({ a: u32, b: u8 }),
        class!({ a: (u8, u32) }),
        class!({ #[net(range = 0..=100)] a: u8 }),
        class!({ #[net(range = 0..=101)] a: u8 }),
        class!({ #[net(range = 1..=101)] a: u8 }),
        class!({ a: f32 }),
        class!({ a: f64 }),
        class!({ #[net(precision = 0.1)] a: f32 }),
        class!({ #[net(precision = 0.2)] a: f32 }),
        class!({ #[net(precision = 0.1, range = 0..=1)] a: f32 }),
        class!({ #[net(angle)] a: f32 }),
        class!({ #[net(angle, bits = 8)] a: f32 }),
        class!({ a: Vec2 }),
        class!({ a: Vec3 }),
        class!({ a: Quat }),
        class!({ #[net(bits = 9)] a: Quat }),
        class!({ a: Three }),
        class!({ a: Order }),
        class!({ a: Option<u8> }),
        class!({ a: String }),
        class!({ #[net(max_len = 9)] a: String }),
        class!({ #[net(max_len = 9)] a: Vec<u8> }),
        class!({ a: Vec<Two> }),
        class!({ a: Vec<Three> }),
        class!({ #[net(max_len = 9)] a: Vec<Three> }),
        class!({ a: BTreeMap<u8, u32> }),
        class!({ a: BTreeMap<u32, u8> }),
        class!({ #[net(condition = owner_only)] a: u8 }),
        class!({ #[net(condition = group)] a: u8 }),
        class!({ #[net(component)] a: Option<Shield> }),
        call!((server) u8),
        call!((server) u16),
        call!((server, unreliable) u8),
        call!((client) u8),
        call!((multicast) u8),
        call!((message) u8),
        call!((message, stream = "chat") u8),
        Schema::builder().class::<Shield>().class::<Soldier>().build().unwrap().hash(),
        Schema::builder().class::<Soldier>().class::<Shield>().build().unwrap().hash(),
    ];
    let mut seen = HashSet::new();
    assert_eq!(hashes.iter().position(|hash| !seen.insert(hash)), None, "the first that repeats an earlier one");
}

#[test]
fn names_and_tuning_do_not_change_the_hash() {
    let shield = Schema::builder().class::<Shield>().build().unwrap().hash();
    assert_eq!(shield, class!({ renamed: u8 }));
    assert_eq!(shield, class!({ #[net(notify_always)] a: u8 }));
    assert_eq!(
        shield,
        class!(#[net(cull_distance = 9, priority = 3, frequency = 5, linger = 2, routing = static, dormancy = all)] { a: u8 })
    );
    assert_eq!(class!({ a: HashMap<u8, Vec3> }), class!({ a: BTreeMap<u8, [f32; 3]> }));
    assert_eq!(call!((client) u8), call!((client, after_state) u8));

    let tuned = Schema::builder().call::<Chat>().stream("chat", StreamSettings::default().with_share(4.0));
    assert_eq!(tuned.build().unwrap().hash(), call!((message, stream = "renamed") Vec<u8>));
}
