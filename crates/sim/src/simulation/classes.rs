//! The simulated game's classes: every property type and condition, in components that the classes mix.

use std::collections::{BTreeMap, HashMap};
use std::f32::consts::TAU;
use std::rc::Rc;

use repgraph::graph::{Graph, View};
use repgraph::{
    Actor, ActorId, ActorRef, ClassSettings, CustomValue, MapBuilder, Quat, Replica, Replicate, Result, SchemaBuilder,
    Server, Value, Vec2, Vec3,
};

use super::graphs::{Fog, Route};

/// Positions are multiples of the precision, so that the model needs no quantizer and its distances are exact.
#[derive(Replicate, Clone, Debug, PartialEq)]
pub(super) struct Place {
    #[net(position, precision = 0.25)]
    pub position: Vec3,
}

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
pub(super) struct Core {
    /// The actor's place in the model, which tells apart two actors that had one id.
    pub tag: u32,
    pub count: i32,
    #[net(range = 0..=100)]
    pub health: u8,
    #[net(notify_always)]
    pub flag: bool,
}

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
pub(super) struct Guarded {
    /// This and the next only grow, so any older value is a smaller one.
    #[net(condition = initial_only)]
    pub initial: u32,
    #[net(condition = initial_or_owner)]
    pub initial_or_owner: u32,
    #[net(condition = owner_only)]
    pub owner_only: u16,
    #[net(condition = skip_owner)]
    pub skip_owner: u16,
    #[net(condition = simulated_only)]
    pub simulated: u16,
    #[net(condition = autonomous_only)]
    pub autonomous: u16,
    #[net(condition = switch)]
    pub switched: u16,
    #[net(condition = group)]
    pub team: u16,
    #[net(condition = group)]
    pub squad: u16,
    #[net(condition = owner_only)]
    pub hand: Vec<u16>,
}

#[derive(Replicate, Clone, Debug, PartialEq)]
pub(super) struct Shield {
    pub charge: u8,
    #[net(condition = owner_only)]
    pub code: u16,
}

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
pub(super) struct Cargo {
    pub wide: u64,
    pub signed: i64,
    pub raw: f32,
    #[net(precision = 0.5, range = -100..=100)]
    pub level: f32,
    pub flat: Vec2,
    #[net(angle, bits = 10)]
    pub heading: Heading,
    pub turn: Turn,
    pub order: Order,
    pub name: String,
    pub blob: Vec<u8>,
    pub nested: Option<Nested>,
    pub target: ActorRef,
    pub friends: Vec<ActorRef>,
    pub items: Vec<u32>,
    pub stock: BTreeMap<u8, String>,
    pub marks: HashMap<u16, i8>,
}

/// A cargo never holds a NaN. With `Eq`, two `Rc`s of one value compare at once.
impl Eq for Cargo {}

#[derive(Value, Clone, Debug, Default, PartialEq)]
pub(super) enum Order {
    #[default]
    Hold,
    Follow(ActorRef),
    Patrol {
        route: Vec<(i8, i8)>,
    },
}

#[derive(Value, Clone, Debug, PartialEq)]
pub(super) struct Nested {
    pub pair: [i16; 2],
    pub precise: f64,
}

pub(super) const STEPS_IN_A_TURN: u8 = 64;

/// Whole steps of a turn, sent as an angle. They come back exactly from any fine enough quantizer.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Heading(pub u8);

/// The same, sent as a rotation.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Turn(pub u8);

impl CustomValue for Heading {
    type Wire = f32;

    fn to_wire(&self) -> f32 {
        f32::from(self.0) * TAU / f32::from(STEPS_IN_A_TURN)
    }

    fn from_wire(angle: f32) -> Self {
        Self(((angle / TAU * f32::from(STEPS_IN_A_TURN)).round() as i32).rem_euclid(STEPS_IN_A_TURN.into()) as u8)
    }
}

impl CustomValue for Turn {
    type Wire = Quat;

    fn to_wire(&self) -> Quat {
        Quat::from_rotation_z(Heading(self.0).to_wire())
    }

    fn from_wire(rotation: Quat) -> Self {
        Self(Heading::from_wire(2.0 * libm::atan2f(rotation.z, rotation.w)).0)
    }
}

/// The properties of an actor of any class.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct State {
    pub place: Option<Place>,
    pub core: Core,
    pub guarded: Option<Guarded>,
    pub shield: Option<Shield>,
    pub cargo: Option<Rc<Cargo>>,
}

impl State {
    pub fn read(replica: &Replica<'_>) -> Option<Self> {
        let (place, guarded, shield) = (replica.read(), replica.read(), replica.read());
        Some(Self { place, core: replica.read()?, guarded, shield, cargo: replica.read().map(Rc::new) })
    }

    fn place(&self) -> Place {
        self.place.clone().expect("a state of this class")
    }

    fn core(&self) -> Core {
        self.core.clone()
    }

    fn guarded(&self) -> Guarded {
        self.guarded.clone().expect("a state of this class")
    }

    fn cargo(&self) -> Cargo {
        self.cargo.as_deref().expect("a state of this class").clone()
    }
}

/// What the simulation does with a class, without naming its type.
pub(super) struct Kind {
    pub name: &'static str,
    parts: &'static [&'static str],
    pub declare: fn(SchemaBuilder, &ClassSettings) -> SchemaBuilder,
    pub spawn: fn(&mut Server, Option<ActorId>, &State) -> Result<Actor>,
    pub write: fn(&mut Server, Actor, &State) -> Result<()>,
    pub add_to_map: fn(&mut MapBuilder, ActorId, &State) -> Result<()>,
    pub route: fn(&mut Graph, Route) -> Result<()>,
    pub set_fog: fn(&mut Server) -> Result<()>,
}

impl Kind {
    const fn of<C: Replicate + for<'a> From<&'a State>>(name: &'static str, parts: &'static [&'static str]) -> Self {
        Self {
            name,
            parts,
            declare: |schema, settings| schema.class_with::<C>(|tuned| tuned.clone_from(settings)),
            spawn: |server, id, state| match id {
                Some(id) => server.spawn_with_id(id, C::from(state)),
                None => server.spawn(C::from(state)),
            },
            write: |server, actor, state| server.write(actor, C::from(state)),
            add_to_map: |map, id, state| map.add(id, C::from(state)).map(drop),
            route: |graph, route| route.add::<C>(graph),
            set_fog: |server| {
                server.set_filter::<C>(|view, actor| is_out_of_fog(view, actor, 0))?;
                server.add_filter::<C>(|view, actor| is_out_of_fog(view, actor, 1))
            },
        }
    }

    pub fn has(&self, part: &str) -> bool {
        self.parts.contains(&part)
    }
}

/// Two filters make up the fog: one for the even ids and one for the odd.
fn is_out_of_fog(view: &View<'_>, actor: Actor, parity: u64) -> bool {
    let asked = view.context::<Fog>().zip(view.world().id(actor).ok());
    asked.is_none_or(|(fog, id)| id.0 % 2 != parity || !fog.hides(view.connection(), id))
}

macro_rules! classes {
    ($($name:ident { $($field:ident: $part:ident),* $(; $optional:ident)? })*) => {
        $(
            #[derive(Replicate)]
            struct $name {
                $(#[net(component)] $field: $part,)*
                $(#[net(component)] $optional: Option<Shield>,)?
            }

            impl From<&State> for $name {
                fn from(state: &State) -> Self {
                    Self { $($field: state.$field(),)* $($optional: state.$optional.clone())? }
                }
            }
        )*

        /// In the order of the schema. The seed tunes each, so those with the same parts still differ.
        pub(super) static KINDS: &[Kind] = &[$(Kind::of::<$name>(stringify!($name), &[$(stringify!($field)),*])),*];
    };
}

classes! {
    Bird { place: Place, core: Core }
    Guard { place: Place, core: Core, guarded: Guarded; shield }
    Walker { place: Place, core: Core }
    Barrel { place: Place, core: Core }
    Tree { place: Place, core: Core }
    Pawn { place: Place, core: Core, guarded: Guarded; shield }
    Weapon { place: Place, core: Core, guarded: Guarded; shield }
    Chest { place: Place, core: Core, cargo: Cargo }
    Hero { place: Place, core: Core, guarded: Guarded, cargo: Cargo; shield }
    Controller { core: Core, guarded: Guarded; shield }
    Score { core: Core }
}
