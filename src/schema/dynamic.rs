//! Actors and calls that are known by name or index, and not by a Rust type.

use std::fmt;
use std::sync::Arc;

use super::Schema;
use super::call::{Call, CallDescriptor};
use super::class::Class;
use super::descriptor::{ClassDescriptor, Property, Replicate};
use super::draft::{StateWriter, quantize};
use super::dyn_value::DynValue;
use super::hints::Hints;
use super::kind::Kind;
use super::state::{State, StateReader, StateView};
use super::types::Type;
use super::value::Value;
use crate::error::{Error, Result, ValueError};
use crate::ids::ClassId;

/// The values of an actor of any class. It stands in for the class's struct wherever one is taken or given.
///
/// ```
/// use repgraph::{DynActor, Schema, Server, ServerConfig};
///
/// let schema = Schema::from_manifest(
///     r#"{"format": 1, "classes": [{"name": "Door", "properties": [{"name": "is_open", "type": "bool"}]}]}"#,
/// )?;
/// let door = schema.class("Door")?;
/// let is_open = door.property::<bool>("is_open")?;
///
/// let mut server = Server::new(schema.clone(), ServerConfig::default())?;
/// let gate = server.spawn(DynActor::new(door))?;
/// server.set(gate, is_open, true)?;
/// assert_eq!(server.read::<DynActor>(gate)?.get(is_open), Some(true));
/// # Ok::<(), repgraph::Error>(())
/// ```
#[derive(Clone)]
pub struct DynActor {
    class: Arc<Class>,
    state: State,
    absent: u64,
    /// Unquantized, if it was set.
    position: Option<[f32; 3]>,
}

impl DynActor {
    /// An actor with every property at its default, and no optional component.
    pub fn new(class: &Class) -> Self {
        Self::of(class.defaults.view(class, u64::MAX))
    }

    pub(crate) fn of(view: StateView) -> Self {
        let (class, mut state) = (view.class.shared(), view.to_state());
        let absent = class.absent_parts(view.absent);
        state.reset(&class, absent);
        Self { class, state, absent, position: None }
    }

    fn view(&self) -> StateView<'_> {
        self.state.view(&self.class, self.absent)
    }

    /// Its class.
    pub fn class(&self) -> &Class {
        &self.class
    }

    /// One property, quantized. `None` if it is another class's, or its component is absent.
    pub fn get<C: Replicate, T: Value>(&self, property: Property<C, T>) -> Option<T> {
        self.view().get(property)
    }

    /// Writes one property. An optional component that it is in is inserted.
    pub fn set<C: Replicate, T: Value>(&mut self, property: Property<C, T>, value: T) -> Result<&mut Self> {
        let (field, mut words) = (self.class.locate(property, 0).ok_or_else(|| self.class.lacks::<C>())?, Vec::new());
        self.position = quantize(&self.class, field, &value, &mut words)?.or(self.position);
        self.state.put(&self.class, field, &words);
        self.absent = self.class.absent_parts(self.absent & !self.class.fields[field].needs);
        Ok(self)
    }

    /// Whether it has the component of this name now.
    pub fn has_component(&self, name: &str) -> bool {
        self.class.part_named(name).is_some_and(|part| part.needs & self.absent == 0)
    }

    /// Inserts an optional component, whose properties then have their defaults, or removes it.
    pub fn set_component(&mut self, name: &str, is_present: bool) -> Result<&mut Self> {
        let lacking = || Error::Invalid(format!("{} has no optional component {name}", self.class.name()));
        let part = self.class.part_named(name).filter(|part| part.optional).ok_or_else(lacking)?;
        self.absent =
            self.class.absent_parts(if is_present { self.absent & !part.needs } else { self.absent | part.mask() });
        self.state.reset(&self.class, self.absent);
        Ok(self)
    }
}

impl Replicate for DynActor {
    fn describe_class() -> Result<ClassDescriptor> {
        Err(Error::invalid("a DynActor is of any class: declare one with SchemaBuilder::manifest"))
    }

    fn class_in_schema(&self, schema: &Schema) -> Result<ClassId> {
        let same = schema.class_table().get(self.class.id().index()).filter(|own| own.key == self.class.key);
        same.map(|class| class.id()).ok_or(Error::NotInSchema(self.class.name()))
    }

    fn write_fields(&self, out: &mut StateWriter<'_>) -> Result<()> {
        out.whole_actor(self.view(), self.position)
    }

    fn read_fields(input: &mut StateReader<'_>) -> Self {
        Self::of(input.whole_actor())
    }
}

/// Compares the quantized values.
impl PartialEq for DynActor {
    fn eq(&self, other: &Self) -> bool {
        let is_same = |field: usize| self.view().words_of(field) == other.view().words_of(field);
        (self.class.key, self.absent, &self.state.words) == (other.class.key, other.absent, &other.state.words)
            && self.class.fields_in(self.class.on_heap).all(|(field, _)| is_same(field))
    }
}

impl fmt::Debug for DynActor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct(self.class.name());
        for (index, field) in self.class.fields_in(self.class.all & !self.absent).filter(|it| it.1.marks.is_none()) {
            out.field(&field.name, &self.view().value::<DynValue>(index));
        }
        out.finish()
    }
}

/// A call, a message or an input of any type. It stands in for the type wherever one is taken or given.
#[derive(Clone, Debug, PartialEq)]
pub struct DynCall {
    /// Its type's place among the schema's calls. [`Schema::call_index`] finds that by name.
    pub index: usize,
    /// Its arguments.
    pub value: DynValue,
}

impl Value for DynCall {
    fn wire_type(hints: &Hints) -> Result<Type, String> {
        DynValue::wire_type(hints)
    }

    fn write_words(&self, kind: &Kind, out: &mut Vec<u32>) -> Result<(), ValueError> {
        self.value.write_words(kind, out)
    }

    fn read_words(kind: &Kind, words: &mut &[u32]) -> Self {
        Self { index: 0, value: DynValue::read_words(kind, words) }
    }
}

impl Call for DynCall {
    fn describe_call() -> Result<CallDescriptor> {
        Err(Error::invalid("a DynCall is of any type: declare one with SchemaBuilder::manifest"))
    }

    fn call_index_in_schema(&self) -> Option<usize> {
        Some(self.index)
    }

    fn with_call_index(self, index: usize) -> Self {
        Self { index, ..self }
    }
}
