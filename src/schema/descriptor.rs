//! What the derive says about a class: its settings, properties and components.

use std::any::TypeId;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Schema;
use super::draft::StateWriter;
use super::hints::Hints;
use super::kind::Kind;
use super::manifest::{distance, seconds};
use super::names::Label;
use super::state::StateReader;
use super::types::{Type, is_default, owned};
use super::value::Value;
use crate::error::{Error, Result};
use crate::ids::ClassId;

/// A struct that is a class of actors, or a component of one. [Derive it](macro@crate::Replicate): its methods are
/// hidden, and change.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a class or a component",
    note = "put `#[derive(Replicate)]` on it"
)]
pub trait Replicate: Sized + 'static {
    #[doc(hidden)]
    fn describe_class() -> Result<ClassDescriptor>;
    /// Its own properties in order, then its components in order.
    #[doc(hidden)]
    fn write_fields(&self, out: &mut StateWriter<'_>) -> Result<()>;
    #[doc(hidden)]
    fn read_fields(input: &mut StateReader<'_>) -> Self;
    #[doc(hidden)]
    fn class_in_schema(&self, schema: &Schema) -> Result<ClassId> {
        schema.class_id::<Self>()
    }
}

/// Names the property of type `T` in the class or component `C`. The derive makes one for each field, such as
/// `Soldier::HEALTH`, and [`Class::property`](crate::Class::property) finds one by name.
pub struct Property<C, T> {
    pub(crate) index: u8,
    /// For one that was found at run time, the key of its class.
    pub(super) class: u64,
    types: PhantomData<fn() -> (C, T)>,
}

impl<C, T> Property<C, T> {
    #[doc(hidden)]
    pub const fn at(index: u8) -> Self {
        Self::of_class(0, index)
    }

    pub(super) const fn of_class(class: u64, index: u8) -> Self {
        Self { index, class, types: PhantomData }
    }
}

impl<C, T> Clone for Property<C, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C, T> Copy for Property<C, T> {}

impl<C, T> PartialEq for Property<C, T> {
    fn eq(&self, other: &Self) -> bool {
        (self.class, self.index) == (other.class, other.index)
    }
}

impl<C, T> Eq for Property<C, T> {}

impl<C, T> Hash for Property<C, T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.index.hash(state);
    }
}

impl<C, T> fmt::Debug for Property<C, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Property({}, {})", std::any::type_name::<C>(), self.index)
    }
}

/// Which connections see a property.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Condition {
    /// All of them.
    #[default]
    Always,
    /// All of them, but only its value when the actor reaches them.
    InitialOnly,
    /// The owner.
    OwnerOnly,
    /// All but the owner.
    SkipOwner,
    /// All but the one that possesses the actor.
    SimulatedOnly,
    /// The one that possesses the actor.
    AutonomousOnly,
    /// The owner sees every value, and the others the initial one.
    InitialOrOwner,
    /// All of them while it is switched on, which it is at first. See [`Server::set_switch`](crate::Server::set_switch).
    Switch,
    /// Subscribers of the group that [`Server::set_property_group`](crate::Server::set_property_group) gives the actor,
    /// or that [`Server::set_group_override`](crate::Server::set_group_override) gives the property.
    Group,
}

/// How the default graph files a class's actors. Any choice is correct; the right one is faster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Routing {
    /// As static while it sleeps, and as moving while it is awake.
    #[default]
    DormancyDriven,
    /// The actor rarely moves.
    Static,
    /// The actor moves on most ticks.
    Moving,
}

/// Whether an actor sleeps. One that sleeps costs no bytes and no channel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Dormancy {
    /// The actor cannot sleep, and asking it to is an error.
    Never,
    /// The actor does not sleep now.
    #[default]
    Awake,
    /// Each connection gets it once, and then it sleeps there.
    All,
    /// The actor sleeps where [`Server::set_dormant_for`](crate::Server::set_dormant_for) says.
    Partial,
    /// A map actor of which nothing was sent yet. After its first flush it is [`All`](Self::All).
    Initial,
}

/// A class's tuning. None of it is in the schema's hash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ClassSettings {
    /// The actor is relevant to a viewer up to this far away. 150 by default.
    #[serde(with = "distance")]
    pub cull_distance: f32,
    /// Its share of a tight budget. 1 by default.
    pub priority: f32,
    /// The most updates a second. Every tick by default.
    #[serde(skip_serializing_if = "is_default")]
    pub frequency: Option<f32>,
    /// How the grid files it.
    pub routing: Routing,
    /// The mode that a spawned actor starts in.
    pub dormancy: Dormancy,
    /// How long it stays after it goes out of range. 0.25 s by default, and `Duration::MAX` is for ever.
    #[serde(with = "seconds")]
    pub linger: Duration,
    /// How long it stays, with updates, after a filter refuses it or it is concealed. None by default.
    #[serde(with = "seconds")]
    pub grace: Duration,
    /// How long a dormant actor keeps its channel after a flush. 1 s by default.
    #[serde(with = "seconds")]
    pub hold: Duration,
    /// The actor is relevant to everyone, at any distance.
    #[serde(skip_serializing_if = "is_default")]
    pub always_relevant: bool,
    /// The actor is relevant only to the connection that owns it.
    #[serde(skip_serializing_if = "is_default")]
    pub owner_only: bool,
    /// The actor is relevant wherever its owner is.
    #[serde(skip_serializing_if = "is_default")]
    pub use_owner_relevancy: bool,
    /// Owning it does not make it relevant, so that a player's walls do not follow them.
    #[serde(skip_serializing_if = "is_default")]
    pub ignore_ownership: bool,
    /// Writes to it while it is dormant wait for [`Server::flush`](crate::Server::flush).
    #[serde(skip_serializing_if = "is_default")]
    pub manual_flush: bool,
    /// A client keeps it while it is dormant and out of range.
    #[serde(skip_serializing_if = "is_default")]
    pub keep: bool,
    /// Its last state is delivered with its destroy.
    #[serde(skip_serializing_if = "is_default")]
    pub final_state: bool,
    /// Its actors are left out of saves.
    #[serde(skip_serializing_if = "is_default")]
    pub transient: bool,
}

impl Default for ClassSettings {
    fn default() -> Self {
        Self {
            cull_distance: 150.0,
            priority: 1.0,
            frequency: None,
            routing: Routing::default(),
            dormancy: Dormancy::default(),
            linger: Duration::from_millis(250),
            grace: Duration::ZERO,
            hold: Duration::from_secs(1),
            always_relevant: false,
            owner_only: false,
            use_owner_relevancy: false,
            ignore_ownership: false,
            manual_flush: false,
            keep: false,
            final_state: false,
            transient: false,
        }
    }
}

pub(crate) fn check_cull_distance(distance: f32) -> Result<()> {
    if distance >= 0.0 {
        Ok(())
    } else {
        Err(Error::invalid(format!("cull_distance is {distance}; it must be 0 or more")))
    }
}

/// The bounds keep every score finite and above zero.
pub(crate) fn check_positive(name: &str, value: f32) -> Result<()> {
    if (1e-6..=1e6).contains(&value) {
        return Ok(());
    }
    Err(Error::invalid(format!("{name} is {value}; it must be positive, from 0.000001 to 1,000,000")))
}

impl ClassSettings {
    pub(crate) fn check(&self) -> Result<()> {
        check_cull_distance(self.cull_distance)?;
        check_positive("priority", self.priority)?;
        if self.owner_only && (self.always_relevant || self.use_owner_relevancy || self.ignore_ownership) {
            return Err(Error::invalid(
                "owner_only contradicts always_relevant, use_owner_relevancy and ignore_ownership",
            ));
        }
        if self.use_owner_relevancy && self.ignore_ownership {
            return Err(Error::invalid("use_owner_relevancy and ignore_ownership contradict each other; keep one"));
        }
        self.frequency.map_or(Ok(()), |frequency| check_positive("frequency", frequency))
    }
}

/// A property, as the derive or a manifest describes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs, reason = "each is the attribute of the same name")]
pub struct PropertyDescriptor {
    pub(super) name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) was: Vec<String>,
    #[serde(rename = "type")]
    of: Type,
    #[serde(default, skip_serializing_if = "is_default")]
    pub condition: Condition,
    #[serde(default, skip_serializing_if = "is_default")]
    pub position: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub notify_always: bool,
}

impl PropertyDescriptor {
    pub(super) fn label(&self) -> Label<'_> {
        Label { name: &self.name, was: &self.was }
    }

    pub(super) fn kind(&self) -> Result<Kind, String> {
        let kind = Kind::declare(&self.of)?;
        let is_point = matches!(&self.of, Type::Array { of, len: 2 | 3 } if of.is_float());
        if self.position && !(is_point && kind.inline_words().is_some()) {
            return Err("a position is two or three floats, such as a Vec3 (a DVec3 needs a precision)".into());
        }
        Ok(kind)
    }
}

/// A class or a component, as the derive or a manifest describes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClassDescriptor {
    /// That of its struct.
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) was: Vec<String>,
    #[serde(skip)]
    pub(super) type_id: Option<TypeId>,
    /// For a component.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) optional: bool,
    /// Ignored when it is a component.
    #[serde(default, skip_serializing_if = "is_default")]
    pub settings: ClassSettings,
    #[serde(default)]
    pub(super) properties: Vec<PropertyDescriptor>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) components: Vec<ClassDescriptor>,
}

impl ClassDescriptor {
    /// A class with default settings and no properties. `was` holds its earlier names.
    pub fn new<C: 'static>(name: &str, was: &[&str]) -> Self {
        let (optional, settings, properties, components) = Default::default();
        let type_id = Some(TypeId::of::<C>());
        Self { name: name.into(), was: owned(was), type_id, optional, settings, properties, components }
    }

    /// A class that no struct stands for, so that it is a `DynActor`.
    pub fn dynamic(name: &str, settings: ClassSettings) -> Self {
        Self { type_id: None, settings, ..Self::new::<()>(name, &[]) }
    }

    /// Adds a property, and lends it for its settings.
    pub fn property<T: Value>(&mut self, name: &str, was: &[&str], hints: &Hints) -> Result<&mut PropertyDescriptor> {
        let of = T::wire_type(hints).map_err(|problem| Error::Invalid(format!("{}.{name}: {problem}", self.name)))?;
        let (index, (condition, position, notify_always)) = (self.properties.len(), Default::default());
        let property =
            PropertyDescriptor { name: name.into(), was: owned(was), of, condition, position, notify_always };
        self.properties.push(property);
        Ok(&mut self.properties[index])
    }

    /// Adds a component.
    pub fn component<C: Replicate>(&mut self, optional: bool) -> Result<()> {
        C::describe_class().map(|component| self.described_component(component, optional))
    }

    /// Adds a component that was put together at run time.
    pub fn described_component(&mut self, component: Self, optional: bool) {
        self.components.push(Self { optional, settings: ClassSettings::default(), ..component });
    }

    pub(super) fn label(&self) -> Label<'_> {
        Label { name: &self.name, was: &self.was }
    }

    /// Those of its properties, and of its components'.
    pub(super) fn types(&self) -> Vec<&Type> {
        let own = self.properties.iter().map(|property| &property.of);
        own.chain(self.components.iter().flat_map(Self::types)).collect()
    }
}
