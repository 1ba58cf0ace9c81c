//! What both sides agree on before they connect: classes, their properties, and calls.
//!
//! Every value is flattened to 32-bit words on its way in, already quantized. The engine stores, compares and encodes
//! words by their run-time [`Kind`], and never sees a Rust type.

pub(crate) mod alignment;
pub(crate) mod builder;
pub(crate) mod call;
pub(crate) mod class;
pub(crate) mod collection;
pub(crate) mod descriptor;
pub(crate) mod draft;
pub(crate) mod dyn_value;
pub(crate) mod dynamic;
pub(crate) mod elements;
pub(crate) mod hints;
pub(crate) mod kind;
pub(crate) mod manifest;
pub(crate) mod mapping;
mod names;
pub(crate) mod number;
pub(crate) mod outline;
pub(crate) mod packed;
pub(crate) mod removals;
pub(crate) mod state;
pub(crate) mod tree;
pub(crate) mod types;
pub(crate) mod value;
mod value_containers;
mod value_math;

use std::any::{TypeId, type_name};
use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::builder::SchemaBuilder;
use self::call::{Call, CallType, StreamSettings};
use self::class::Class;
use self::descriptor::Replicate;
use self::draft::Quantized;
use self::manifest::Manifest;
use self::mapping::{Mapping, SchemaChange};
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
/// Server and client must add the same types in the same order, unless the server has the client's among its
/// [`earlier`](crate::ServerConfig::earlier) ones.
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
    /// Of the version, and of every name in its place.
    names_hash: u64,
    manifest: Manifest,
}

fn hash_numbers(numbers: &[u64]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&numbers.iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<_>>())
}

impl Schema {
    /// Starts an empty schema.
    pub fn builder() -> SchemaBuilder {
        SchemaBuilder::default()
    }

    /// A schema with no Rust types behind it, from the JSON that [`manifest`](Self::manifest) writes.
    pub fn from_manifest(json: &str) -> Result<Self> {
        Self::builder().manifest(json).build()
    }

    /// Every class and call as JSON, with its names, types and tuning. Keep that of each release.
    pub fn manifest(&self) -> String {
        self.0.manifest.to_json()
    }

    /// What [`SchemaBuilder::version`] set, or nothing.
    pub fn version(&self) -> &str {
        &self.0.manifest.version
    }

    /// What differs from an earlier schema, tuning apart. Unless a change [is breaking](SchemaChange::is_breaking), a
    /// server with this schema can serve that one's clients, and open its saves.
    pub fn changes_since(&self, earlier: &Self) -> Vec<SchemaChange> {
        Mapping::new(earlier, self).into_changes()
    }

    /// A hash of everything that shapes the encoding, and of nothing else: not names, not tuning, not the platform.
    pub fn hash(&self) -> u64 {
        self.0.hash
    }

    /// The id of a class.
    pub fn class_id<C: Replicate>(&self) -> Result<ClassId> {
        self.0.class_of.get(&TypeId::of::<C>()).copied().ok_or(Error::NotInSchema(type_name::<C>()))
    }

    /// The class of this name.
    pub fn class(&self, name: &str) -> Result<&Class> {
        let found = self.classes().find(|class| class.name() == name);
        found.ok_or_else(|| Error::Invalid(format!("the schema has no class \"{name}\"")))
    }

    /// The place of the call, message or input of this name, for a [`DynCall`](crate::DynCall).
    pub fn call_index(&self, name: &str) -> Result<usize> {
        let found = self.0.calls.iter().position(|call| call.name == name);
        found.ok_or_else(|| Error::Invalid(format!("the schema has no call \"{name}\"")))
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

    /// The type of a call that is to be made.
    pub(crate) fn type_of<C: Call>(&self, call: &C) -> Result<&Arc<CallType>> {
        let Some(index) = call.call_index_in_schema() else { return self.call_type::<C>() };
        self.0.calls.get(index).ok_or_else(|| Error::Invalid(format!("the schema has no call {index}")))
    }

    pub(crate) fn names_hash(&self) -> u64 {
        self.0.names_hash
    }

    /// Whether the two differ at most in tuning.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        (self.hash(), self.names_hash()) == (other.hash(), other.names_hash())
    }

    /// Whether one is a clone of the other.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn compact_manifest(&self) -> String {
        self.0.manifest.to_compact_json()
    }

    pub(crate) fn input(&self) -> Option<&CallType> {
        Some(&self.0.calls[self.0.input?])
    }

    pub(crate) fn input_type<I: Call>(&self) -> Result<&CallType> {
        let complaint = || format!("{} is not the schema's input: add it with SchemaBuilder::input", type_name::<I>());
        self.input().filter(|of| of.is::<I>()).ok_or_else(|| Error::invalid(complaint()))
    }

    /// An actor or a component as the server would keep it and clients would get it: each property rounded to its
    /// precision.
    ///
    /// A client that predicts does this after each step, and so stays exactly with the server.
    pub fn quantize<C: Replicate>(&self, actor: &C) -> Result<C> {
        let class = match actor.class_in_schema(self) {
            Ok(id) => &self.0.classes[id.index()],
            Err(error) => self.0.classes.iter().find(|class| class.has_component::<C>()).ok_or(error)?,
        };
        let mut values = Quantized::default();
        values.fill(class, class.part::<C>().map_or(0, |part| part.fields.start), actor)?;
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
