//! What the derive says about a class: its settings, properties and components.

use std::any::TypeId;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::time::Duration;

use super::draft::StateWriter;
use super::hints::Hints;
use super::kind::Kind;
use super::state::StateReader;
use super::value::Value;
use crate::error::{Error, Result};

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
}

/// Names the property of type `T` in the class or component `C`. The derive makes one for each field, such as
/// `Soldier::HEALTH`.
pub struct Property<C, T> {
    pub(crate) index: u8,
    types: PhantomData<fn() -> (C, T)>,
}

impl<C, T> Property<C, T> {
    #[doc(hidden)]
    pub const fn at(index: u8) -> Self {
        Self { index, types: PhantomData }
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
        self.index == other.index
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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
    /// or that [`Server::set_group_of`](crate::Server::set_group_of) gives the property.
    Group,
}

/// How the default graph files a class's actors. Any choice is correct; the right one is faster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ClassSettings {
    /// The actor is relevant to a viewer up to this far away. 150 by default.
    pub cull_distance: f32,
    /// Its share of a tight budget. 1 by default.
    pub priority: f32,
    /// The most updates a second. Every tick by default.
    pub frequency: Option<f32>,
    /// How the grid files it.
    pub routing: Routing,
    /// The mode that a spawned actor starts in.
    pub dormancy: Dormancy,
    /// How long it stays after it goes out of range. 0.25 s by default, and `Duration::MAX` is for ever.
    pub linger: Duration,
    /// How long it stays, with updates, after a filter refuses it or it is concealed. None by default.
    pub grace: Duration,
    /// How long a dormant actor keeps its channel after a flush. 1 s by default.
    pub hold: Duration,
    /// The actor is relevant to everyone, at any distance.
    pub always_relevant: bool,
    /// The actor is relevant only to the connection that owns it.
    pub owner_only: bool,
    /// The actor is relevant wherever its owner is.
    pub use_owner_relevancy: bool,
    /// Owning it does not make it relevant, so that a player's walls do not follow them.
    pub ignore_ownership: bool,
    /// Writes to it while it is dormant wait for [`Server::flush`](crate::Server::flush).
    pub manual_flush: bool,
    /// A client keeps it while it is dormant and out of range.
    pub keep: bool,
    /// Its last state is delivered with its destroy.
    pub final_state: bool,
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

/// What a field's `#[net(..)]` says besides its encoding.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the attribute of the same name")]
pub struct PropertySettings {
    pub condition: Condition,
    pub position: bool,
    pub notify_always: bool,
}

/// A class or a component, as the derive describes it.
#[derive(Debug)]
pub struct ClassDescriptor {
    pub(crate) name: &'static str,
    pub(crate) type_id: TypeId,
    /// Ignored when it is a component.
    pub settings: ClassSettings,
    pub(crate) properties: Vec<(&'static str, Kind, PropertySettings)>,
    /// With whether each is optional.
    pub(crate) components: Vec<(ClassDescriptor, bool)>,
}

impl ClassDescriptor {
    /// A class with default settings and no properties.
    pub fn new<C: 'static>(name: &'static str) -> Self {
        let settings = ClassSettings::default();
        Self { name, type_id: TypeId::of::<C>(), settings, properties: Vec::new(), components: Vec::new() }
    }

    /// Adds a property.
    pub fn property<T: Value>(&mut self, name: &'static str, hints: &Hints, settings: PropertySettings) -> Result<()> {
        let wrong = |problem: String| Error::Invalid(format!("{}.{name}: {problem}", self.name));
        let kind = T::wire_kind(hints).map_err(wrong)?;
        if settings.position {
            let mut zero = Vec::new();
            kind.push_default(&mut zero);
            if T::read_words(&kind, &mut zero.as_slice()).as_actor_position().is_none() || kind.inline_words().is_none()
            {
                return Err(wrong(
                    "a position is two or three floats, such as a Vec3 (a DVec3 needs a precision)".into(),
                ));
            }
        }
        self.properties.push((name, kind, settings));
        Ok(())
    }

    /// Adds a component.
    pub fn component<C: Replicate>(&mut self, optional: bool) -> Result<()> {
        self.components.push((C::describe_class()?, optional));
        Ok(())
    }
}
