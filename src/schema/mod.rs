//! What both sides agree on before they connect: classes, their properties, and calls.
//!
//! Every value is flattened to 32-bit words on its way in, already quantized. The engine stores, compares and encodes
//! words by their run-time [`Kind`], and never sees a Rust type.

pub(crate) mod alignment;
pub(crate) mod call;
pub(crate) mod class;
pub(crate) mod collection;
pub(crate) mod descriptor;
pub(crate) mod draft;
pub(crate) mod elements;
pub(crate) mod hints;
pub(crate) mod kind;
pub(crate) mod number;
pub(crate) mod packed;
pub(crate) mod removals;
pub(crate) mod state;
pub(crate) mod tree;
pub(crate) mod value;
mod value_containers;
mod value_math;

use std::any::{TypeId, type_name};
use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::call::{Call, CallDescriptor, CallKind, CallType, StreamSettings};
use self::class::Class;
use self::descriptor::{ClassDescriptor, ClassSettings, Replicate};
use self::draft::Quantized;
use crate::error::{Error, Result};
use crate::ids::ClassId;

#[cfg(doc)]
use self::kind::Kind;

/// The most classes in a schema, and the most calls.
pub(crate) const MAX_TYPES: usize = 4096;
/// The most streams that messages may name.
pub(crate) const MAX_NAMED_STREAMS: usize = 14;
/// The most that one call, or one actor's state, may take on the wire.
pub(crate) const MAX_BUNCH_BYTES: usize = 1 << 20;
/// What a payload of exactly the limit may add, in lengths and small fields.
pub(crate) const BUNCH_SLACK: usize = 64;

/// The stream of calls, messages that name no other stream, and the engine's own control messages.
pub(crate) const CALL_STREAM: usize = 0;
/// The stream of updates that are larger than a datagram.
pub(crate) const BULK_STREAM: usize = 1;

/// All the classes and calls of a game. It is cheap to clone.
///
/// Server and client must add the same types in the same order. They compare [`hash`](Self::hash) when they connect.
///
/// ```
/// use repgraph::{Call, Replicate, Schema, StreamSettings};
///
/// #[derive(Replicate)]
/// struct Door {
///     is_open: bool,
/// }
///
/// #[derive(Call)]
/// #[net(message, stream = "terrain")]
/// struct Terrain(Vec<u8>);
///
/// let schema = Schema::builder()
///     .class_with::<Door>(|door| door.cull_distance = 40.0)
///     .call::<Terrain>()
///     .stream("terrain", StreamSettings::default().with_share(0.5))
///     .build()?;
/// # Ok::<(), repgraph::Error>(())
/// ```
#[derive(Clone)]
pub struct Schema(Arc<Tables>);

struct Tables {
    classes: Vec<Arc<Class>>,
    calls: Vec<Arc<CallType>>,
    streams: Vec<(&'static str, StreamSettings)>,
    class_of: FxHashMap<TypeId, ClassId>,
    call_of: FxHashMap<TypeId, usize>,
    /// Which of the calls is the input. It is not in the hash, so a peer may know it as a plain message.
    input: Option<usize>,
    hash: u64,
}

impl Schema {
    /// Starts an empty schema.
    pub fn builder() -> SchemaBuilder {
        SchemaBuilder::default()
    }

    /// A hash of everything that shapes the encoding, and of nothing else: not names, not tuning, not the platform.
    pub fn hash(&self) -> u64 {
        self.0.hash
    }

    /// The id of a class.
    pub fn class_id<C: Replicate>(&self) -> Result<ClassId> {
        self.0.class_of.get(&TypeId::of::<C>()).copied().ok_or(Error::NotInSchema(type_name::<C>()))
    }

    /// Every class, in the order added.
    pub fn classes(&self) -> impl ExactSizeIterator<Item = &Class> {
        self.0.classes.iter().map(|class| &**class)
    }

    pub(crate) fn class_table(&self) -> &[Arc<Class>] {
        &self.0.classes
    }

    pub(crate) fn call_table(&self) -> &[Arc<CallType>] {
        &self.0.calls
    }

    pub(crate) fn call_type<C: Call>(&self) -> Result<&Arc<CallType>> {
        let index = self.0.call_of.get(&TypeId::of::<C>()).ok_or(Error::NotInSchema(type_name::<C>()))?;
        Ok(&self.0.calls[*index])
    }

    pub(crate) fn input(&self) -> Option<&CallType> {
        Some(&self.0.calls[self.0.input?])
    }

    pub(crate) fn input_type<I: Call>(&self) -> Result<&CallType> {
        let complaint = || format!("{} is not the schema's input: add it with SchemaBuilder::input", type_name::<I>());
        self.input().filter(|of| of.is::<I>()).ok_or_else(|| Error::invalid(complaint()))
    }

    /// An actor as the server would keep it and clients would get it: each property rounded to its precision.
    ///
    /// A client that predicts does this after each step, and so stays exactly with the server.
    pub fn quantize<C: Replicate>(&self, actor: &C) -> Result<C> {
        let (class, mut values) = (&self.0.classes[usize::from(self.class_id::<C>()?.0)], Quantized::default());
        values.fill(class, 0, actor)?;
        let draft = values.to_draft(class);
        draft.state.view(class, draft.absent).read().ok_or_else(|| class.lacks::<C>())
    }

    /// The two built-in streams, then the named ones.
    pub(crate) fn streams(&self) -> &[(&'static str, StreamSettings)] {
        &self.0.streams
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Schema({} classes, {} calls, hash {:016x})", self.0.classes.len(), self.0.calls.len(), self.hash())
    }
}

/// Collects the classes and calls of a [`Schema`].
#[derive(Debug, Default)]
#[must_use]
pub struct SchemaBuilder {
    classes: Vec<Result<ClassDescriptor>>,
    calls: Vec<Result<CallDescriptor>>,
    inputs: Vec<usize>,
    streams: Vec<(&'static str, StreamSettings)>,
}

impl SchemaBuilder {
    /// Adds a class.
    pub fn class<C: Replicate>(self) -> Self {
        self.class_with::<C>(|_| ())
    }

    /// Adds a class, with changes to the settings that its attributes give.
    pub fn class_with<C: Replicate>(mut self, tune: impl FnOnce(&mut ClassSettings)) -> Self {
        self.classes.push(C::describe_class().map(|mut class| {
            tune(&mut class.settings);
            class
        }));
        self
    }

    /// Adds a call or a message.
    pub fn call<C: Call>(mut self) -> Self {
        self.calls.push(C::describe_call());
        self
    }

    /// Adds a message, as [`call`](Self::call) does, and makes it the players' [`Input`](crate::Input). It must be
    /// `#[net(message, unreliable)]`, and a schema has at most one.
    pub fn input<I: Call>(mut self) -> Self {
        self.inputs.push(self.calls.len());
        self.call::<I>()
    }

    /// Tunes a stream that messages name. A stream that is not tuned has the default settings.
    pub fn stream(mut self, name: &'static str, settings: StreamSettings) -> Self {
        self.streams.push((name, settings));
        self
    }

    /// Checks everything that was added. The error names the first class, property or call that is wrong.
    pub fn build(self) -> Result<Schema> {
        if self.classes.len().max(self.calls.len()) > MAX_TYPES {
            return Err(Error::Limit { name: "the number of classes, and of calls,", limit: MAX_TYPES });
        }
        let mut tables = Tables {
            classes: Vec::new(),
            calls: Vec::new(),
            streams: vec![("", StreamSettings::default()); 2],
            class_of: FxHashMap::default(),
            call_of: FxHashMap::default(),
            input: self.inputs.first().copied(),
            hash: 0,
        };
        for (index, descriptor) in self.classes.into_iter().enumerate() {
            let (descriptor, id) = (descriptor?, ClassId(index as u16));
            if tables.class_of.insert(descriptor.type_id, id).is_some() {
                return Err(Error::invalid(format!("{} was added to the schema twice", descriptor.name)));
            }
            tables.classes.push(Arc::new(Class::new(id, descriptor)?));
        }
        for (index, descriptor) in self.calls.into_iter().enumerate() {
            let descriptor = descriptor?;
            if tables.call_of.insert(descriptor.type_id, index).is_some() {
                return Err(Error::invalid(format!("{} was added to the schema twice", descriptor.name)));
            }
            let stream = descriptor.settings.stream.map_or(Ok(CALL_STREAM), |name| tables.open_stream(name))?;
            tables.calls.push(Arc::new(CallType::new(index, stream, descriptor)?));
        }
        for (earlier, &index) in self.inputs.iter().enumerate() {
            let CallType { name, settings, .. } = &*tables.calls[index];
            if earlier > 0 {
                return Err(Error::invalid(format!("{name} is a second input: make one type of the two")));
            } else if settings.kind != CallKind::Message || !settings.unreliable {
                return Err(Error::invalid(format!("{name} is an input, so it needs #[net(message, unreliable)]")));
            }
        }
        for (name, settings) in self.streams {
            settings.check(name)?;
            let named = tables.streams[2..].iter_mut().find(|(known, _)| *known == name);
            named.ok_or_else(|| Error::invalid(format!("no message names the stream \"{name}\"")))?.1 = settings;
        }
        tables.hash = tables.compute_hash();
        Ok(Schema(Arc::new(tables)))
    }
}

impl Tables {
    fn open_stream(&mut self, name: &'static str) -> Result<usize> {
        if let Some(index) = self.streams[2..].iter().position(|(known, _)| *known == name) {
            return Ok(index + 2);
        }
        if self.streams.len() == MAX_NAMED_STREAMS + 2 {
            return Err(Error::Limit { name: "the number of named streams", limit: MAX_NAMED_STREAMS });
        }
        self.streams.push((name, StreamSettings::default()));
        Ok(self.streams.len() - 1)
    }

    fn compute_hash(&self) -> u64 {
        let mut numbers = vec![self.classes.len() as u64, self.calls.len() as u64];
        self.classes.iter().for_each(|class| class.fingerprint(&mut numbers));
        self.calls.iter().for_each(|call| call.fingerprint(&mut numbers));
        let bytes: Vec<u8> = numbers.into_iter().flat_map(u64::to_le_bytes).collect();
        xxhash_rust::xxh3::xxh3_64(&bytes)
    }
}
