//! An earlier build of the simulated game, and what its client must show of today's world.
//!
//! Its classes, properties, variants and calls are in another order. Some are missing, and some have since been removed.

use std::collections::BTreeMap;

use repgraph::{Actor, ActorRef, Call, Replica, Replicate, Result, Schema, Value, Vec3, World};

use super::classes as today;

#[derive(Replicate)]
struct Place {
    #[net(position, precision = 0.125)]
    position: Vec3,
}

#[derive(Replicate, Debug, PartialEq)]
struct Core {
    health: u16,
    mana: u8,
    tag: u32,
    #[net(range = -50..=50)]
    count: i32,
}

#[derive(Replicate, Debug, PartialEq)]
struct Shield {
    #[net(condition = owner_only)]
    code: u16,
    charge: u8,
}

/// With no fields it is a number, where today's is not.
#[derive(Value, Debug, PartialEq)]
enum Order {
    Flee,
    Patrol,
    Hold,
}

#[derive(Replicate, Debug, PartialEq)]
struct Cargo {
    items: Vec<u64>,
    friends: Vec<ActorRef>,
    order: Order,
    #[net(max_len = 4)]
    blob: Vec<u8>,
    stock: BTreeMap<u16, String>,
    wide: u64,
}

macro_rules! classes {
    ($($name:ident { $($field:ident: $part:ident $(<$inner:ident>)?),* })*) => {
        $(
            #[derive(Replicate)]
            struct $name {
                $(#[net(component)] $field: $part $(<$inner>)?,)*
            }
        )*

        pub(super) fn schema() -> Result<Schema> {
            Schema::builder().version("earlier")$(.class::<$name>())*.call::<Spark>().call::<Explode>().build()
        }
    };
}

classes! {
    Score { core: Core }
    Hero { shield: Option<Shield>, cargo: Cargo, core: Core, place: Place }
    Ghoul { core: Core }
    Chest { place: Place, core: Core, cargo: Cargo }
    Pawn { core: Core, place: Place, shield: Option<Shield> }
    Guard { place: Place, core: Core }
    Tree { place: Place, core: Core }
    Bird { core: Core, place: Place }
    Walker { place: Place, core: Core }
}

#[derive(Call)]
#[net(multicast)]
struct Explode(u64);

#[derive(Call)]
#[net(multicast)]
struct Spark(u32, Vec<u8>, bool);

/// What is wrong with a stranger's copy of an actor, if anything. It is worked out with no help from the mapping.
pub(super) fn fault(world: &World, actor: Actor, replica: &Replica<'_>) -> Option<String> {
    let core = world.read::<today::Core>(actor).ok();
    let core = core.map(|it| Core { health: it.health.into(), mana: 0, tag: it.tag, count: it.count.clamp(-50, 50) });
    let shield = world.read::<today::Shield>(actor).ok().filter(|_| !replica.has::<Guard>());
    let cargo = world.read::<today::Cargo>(actor).ok().map(|it| Cargo {
        items: it.items.into_iter().map(u64::from).collect(),
        friends: it.friends,
        order: match it.order {
            today::Order::Hold => Order::Hold,
            today::Order::Patrol { .. } => Order::Patrol,
            today::Order::Follow(_) => Order::Flee,
        },
        blob: it.blob.into_iter().take(4).collect(),
        stock: it.stock.into_iter().map(|(key, value)| (key.into(), value)).collect(),
        wide: it.wide,
    });
    let position = world.get(actor, today::Place::POSITION).ok();
    let wanted = (position, core, shield.map(|it| Shield { code: 0, charge: it.charge }), cargo);
    let shown = (replica.get(Place::POSITION), replica.read(), replica.read(), replica.read());
    (shown != wanted).then(|| format!("it shows {shown:?}, and should show {wanted:?}"))
}
