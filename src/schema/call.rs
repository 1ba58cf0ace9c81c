//! Calls and messages: their types, and one that has arrived.

use std::any::TypeId;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::descriptor::check_positive;
use super::dynamic::DynCall;
use super::hints::Hints;
use super::kind::Kind;
use super::names::{Label, keep};
use super::number::Meaning;
use super::types::{Type, is_default, owned};
use super::value::Value;
use crate::error::{Error, Result, ValueError};

/// A struct or enum that is sent as a call on an actor, or as a message. [Derive it](macro@crate::Call): its methods
/// are hidden, and change.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a call",
    note = "put `#[derive(Call)]` on it, with `#[net(server)]`, `client`, `multicast` or `message`"
)]
pub trait Call: Value + 'static {
    #[doc(hidden)]
    fn describe_call() -> Result<CallDescriptor>;
    /// Only a [`DynCall`] says for itself which call it is.
    #[doc(hidden)]
    fn call_index_in_schema(&self) -> Option<usize> {
        None
    }
    #[doc(hidden)]
    fn with_call_index(self, _: usize) -> Self {
        self
    }
}

/// Who sends a call, and where it runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallKind {
    /// From the owning client to the server.
    Server,
    /// From the server to the owning client.
    Client,
    /// From the server to each client to which the actor is relevant.
    Multicast,
    /// Either way, with no actor.
    #[default]
    Message,
}

/// What the engine reads of a call's attributes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CallSettings {
    pub(crate) kind: CallKind,
    pub(crate) unreliable: bool,
    pub(crate) after_state: bool,
}

/// A call, as the derive or a manifest describes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs, reason = "each is the attribute of the same name")]
pub struct CallDescriptor {
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) was: Vec<String>,
    #[serde(skip)]
    pub(super) type_id: Option<TypeId>,
    pub kind: CallKind,
    #[serde(default, skip_serializing_if = "is_default")]
    pub unreliable: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub after_state: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_infinite: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stream: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub input: bool,
    #[serde(rename = "type")]
    pub payload: Type,
}

impl CallDescriptor {
    /// Describes `C` as a reliable message. `was` holds its earlier names.
    pub fn new<C: Value + 'static>(name: &str, was: &[&str]) -> Result<Self> {
        let (payload, type_id) = (C::wire_type(&Hints::default()).map_err(Error::Invalid)?, Some(TypeId::of::<C>()));
        let (kind, unreliable, after_state, allow_infinite, stream, input) = Default::default();
        let (name, was) = (name.into(), owned(was));
        Ok(Self { name, was, type_id, kind, unreliable, after_state, allow_infinite, stream, input, payload })
    }

    pub(super) fn label(&self) -> Label<'_> {
        Label { name: &self.name, was: &self.was }
    }
}

/// The tuning of a stream that messages name.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct StreamSettings {
    /// The most bytes that may wait for an ack, on each connection. By default, the config's `max_reliable_queue`.
    pub max_queue: Option<usize>,
    /// Its weight against the other streams when the budget is tight. 1 by default, as the calls' stream has.
    pub share: f32,
}

impl Default for StreamSettings {
    fn default() -> Self {
        Self { max_queue: None, share: 1.0 }
    }
}

impl StreamSettings {
    /// Sets [`max_queue`](Self::max_queue).
    #[must_use]
    pub fn with_max_queue(self, bytes: usize) -> Self {
        Self { max_queue: Some(bytes), ..self }
    }

    /// Sets [`share`](Self::share).
    #[must_use]
    pub fn with_share(self, share: f32) -> Self {
        Self { share, ..self }
    }

    pub(crate) fn check(&self, name: &str) -> Result<()> {
        check_positive(&format!("the share of stream \"{name}\""), self.share)
    }
}

#[derive(Debug)]
pub(crate) struct CallType {
    pub(crate) index: usize,
    pub(crate) name: &'static str,
    type_id: Option<TypeId>,
    pub(crate) settings: CallSettings,
    pub(crate) stream: usize,
    pub(crate) payload: Kind,
    pub(crate) names_actors: bool,
    /// Whether a client's call must be searched for infinities.
    refuses_infinity: bool,
}

impl CallType {
    pub(crate) fn new(index: usize, stream: usize, descriptor: &CallDescriptor) -> Result<Self> {
        let CallDescriptor { type_id, kind, unreliable, after_state, allow_infinite, .. } = *descriptor;
        let (name, settings) = (keep(&descriptor.name)?, CallSettings { kind, unreliable, after_state });
        let payload =
            Kind::declare(&descriptor.payload).map_err(|problem| Error::Invalid(format!("{name}: {problem}")))?;
        if descriptor.stream.is_some() && (settings.kind != CallKind::Message || settings.unreliable) {
            return Err(Error::invalid(format!("{name}: only a reliable message can name a stream")));
        }
        if settings.after_state && !matches!(settings.kind, CallKind::Client | CallKind::Multicast) {
            return Err(Error::invalid(format!("{name}: only a client call or a multicast can be after_state")));
        }
        let refuses_infinity = !allow_infinite && payload.holds(Meaning::Float);
        Ok(Self {
            index,
            name,
            type_id,
            settings,
            stream,
            names_actors: payload.holds_references(),
            refuses_infinity,
            payload,
        })
    }

    pub(crate) fn is<C: Call>(&self) -> bool {
        self.type_id == Some(TypeId::of::<C>()) || TypeId::of::<C>() == TypeId::of::<DynCall>()
    }

    /// `C` [is](Self::is) this type.
    #[inline]
    pub(crate) fn read<C: Call>(&self, mut words: &[u32]) -> C {
        C::read_words(&self.payload, &mut words).with_call_index(self.index)
    }

    /// Whether a client may make the call with this value. One infinity in a game's state soon makes a NaN.
    #[inline]
    pub(crate) fn allows(&self, words: &[u32]) -> bool {
        !(self.refuses_infinity && self.payload.has_infinity(words))
    }

    pub(crate) fn quantize(&self, call: &impl Call) -> Result<Vec<u32>> {
        let mut words = Vec::new();
        call.write_words(&self.payload, &mut words).map_err(|problem| self.bad_value(problem))?;
        Ok(words)
    }

    pub(crate) fn bad_value(&self, problem: ValueError) -> Error {
        Error::Value { place: self.name.into(), problem }
    }

    /// Refuses a call that goes through the wrong function.
    pub(crate) fn expect(&self, kinds: &[CallKind]) -> Result<()> {
        let advice = match self.settings.kind {
            kind if kinds.contains(&kind) => return Ok(()),
            CallKind::Server => "a server call: make it with Client::call",
            CallKind::Client => "a client call: make it with Server::call",
            CallKind::Multicast => "a multicast: make it with Server::call",
            CallKind::Message => "a message: it has no actor, so use send",
        };
        Err(Error::invalid(format!("{} is {advice}", self.name)))
    }

    pub(crate) fn fingerprint(&self, numbers: &mut Vec<u64>) {
        numbers.extend([self.settings.kind as u64, self.settings.unreliable.into(), self.stream as u64]);
        self.payload.fingerprint(numbers);
    }
}

/// A call or a message that has arrived, and was checked against its type.
#[derive(Clone)]
pub struct Payload {
    pub(crate) call: Arc<CallType>,
    words: SmallVec<[u32; 4]>,
}

impl Payload {
    /// A long one takes the buffer, so that a large call leaves no large buffer behind.
    #[inline]
    pub(crate) fn new(call: Arc<CallType>, words: &mut Vec<u32>) -> Self {
        let words = if words.len() <= 4 { SmallVec::from_slice(words) } else { std::mem::take(words).into() };
        Self { call, words }
    }

    #[inline]
    pub(crate) fn is_allowed_from_client(&self) -> bool {
        self.call.allows(&self.words)
    }

    pub(crate) fn words(&self) -> &[u32] {
        &self.words
    }

    /// A payload can be many times its size on the wire.
    pub(crate) fn heap_bytes(&self) -> usize {
        if self.words.spilled() { self.words.capacity() * 4 } else { 0 }
    }

    /// Its value, if it is a `C`. Any call is a [`DynCall`].
    pub fn get<C: Call>(&self) -> Option<C> {
        self.is::<C>().then(|| self.call.read(&self.words))
    }

    /// Whether it is a `C`.
    pub fn is<C: Call>(&self) -> bool {
        self.call.is::<C>()
    }

    /// The name of its type.
    pub fn name(&self) -> &'static str {
        self.call.name
    }
}

impl fmt::Debug for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
