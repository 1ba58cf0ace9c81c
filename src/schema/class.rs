//! A class, flattened: its components' properties follow its own, and each has a bit in every mask.

use std::any::{TypeId, type_name};
use std::ops::Range;
use std::sync::{Arc, Weak};

use super::descriptor::{ClassDescriptor, ClassSettings, Condition, Property, PropertyDescriptor, Replicate};
use super::dynamic::DynActor;
use super::hash_numbers;
use super::kind::Kind;
use super::names::{Label, check_labels, keep};
use super::state::{State, Stored};
use super::value::Value;
use crate::bits::{low_bits, ones};
use crate::error::{Error, Result, ValueError};
use crate::ids::ClassId;

/// One word of mask.
pub(crate) const MAX_PROPERTIES: usize = 64;

/// A class in a [`Schema`](crate::Schema).
#[derive(Debug)]
pub struct Class {
    id: ClassId,
    name: &'static str,
    /// A hash of its id and its encoding, which tells it from another schema's classes.
    pub(super) key: u64,
    this: Weak<Self>,
    pub(crate) settings: ClassSettings,
    pub(crate) fields: Vec<Field>,
    pub(super) parts: Vec<Part>,
    pub(crate) defaults: State,
    pub(crate) position: Option<usize>,
    /// What a stranger sees of an actor that has every component and every switch on.
    pub(crate) public: Audience,
    /// Whether any connection's audience can differ from that.
    pub(crate) conditional: bool,
    /// The fields that one actor can hide from everyone: those with a switch, and those of optional components.
    pub(crate) withholdable: u64,
    pub(crate) all: u64,
    pub(crate) notify_always: u64,
    pub(crate) references: u64,
    pub(crate) on_heap: u64,
    by_condition: [u64; 9],
}

/// One property, or the marker whose visibility says that an optional component is there.
#[derive(Debug)]
pub(crate) struct Field {
    /// With that of its class or component before it.
    pub(crate) name: String,
    pub(super) was: Vec<String>,
    /// The one that declares it, and the markers of the optional components that it is inside.
    pub(super) part: usize,
    pub(super) needs: u64,
    pub(crate) kind: Kind,
    pub(crate) condition: Condition,
    pub(crate) storage: Storage,
    /// For a marker, how many fields after it belong to its component.
    pub(crate) marks: Option<usize>,
}

#[derive(Clone, Debug)]
pub(crate) enum Storage {
    /// These words of the actor's row.
    Inline(Range<usize>),
    /// This one of the actor's values on the heap.
    Heap(usize),
}

/// The class itself, or one of its components.
#[derive(Debug)]
pub(crate) struct Part {
    type_id: Option<TypeId>,
    pub(super) name: String,
    was: Vec<String>,
    /// Its fields, those of its own components included, and its marker left out.
    pub(crate) fields: Range<usize>,
    pub(crate) optional: bool,
    /// The markers of the optional components that it is, or is inside.
    pub(crate) needs: u64,
}

impl Part {
    pub(super) fn label(&self) -> Label<'_> {
        Label { name: &self.name, was: &self.was }
    }

    /// Its fields and its marker.
    pub(crate) fn mask(&self) -> u64 {
        low_bits(self.fields.end as u32) & !low_bits((self.fields.start - usize::from(self.optional)) as u32)
    }
}

/// The properties that one connection may see of one actor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Audience {
    pub(crate) visible: u64,
    /// Those whose changes it is sent.
    pub(crate) live: u64,
}

/// How a connection stands to an actor.
#[derive(Clone, Copy, Default)]
pub(crate) struct Standing {
    pub(crate) owner: bool,
    pub(crate) possessor: bool,
    /// The fields whose group the connection subscribes to.
    pub(crate) by_group: u64,
}

#[inline(always)]
fn is_dynamic<C: 'static>() -> bool {
    TypeId::of::<C>() == TypeId::of::<DynActor>()
}

impl Class {
    pub(crate) fn new(id: ClassId, descriptor: &ClassDescriptor) -> Result<Arc<Self>> {
        let name = keep(&descriptor.name)?;
        let mut class = Self {
            id,
            name,
            key: 0,
            this: Weak::new(),
            settings: descriptor.settings.clone(),
            fields: Vec::new(),
            parts: Vec::new(),
            defaults: State::default(),
            position: None,
            public: Audience::default(),
            conditional: false,
            withholdable: 0,
            all: 0,
            notify_always: 0,
            references: 0,
            on_heap: 0,
            by_condition: [0; 9],
        };
        let built = class.settings.check().and_then(|()| class.add_part(descriptor, false, 0));
        built.map_err(|problem| Error::Invalid(format!("{name}: {problem}")))?;
        check_labels(class.parts[1..].iter().map(Part::label)).map_err(Error::Invalid)?;
        let mut numbers = vec![id.0.into()];
        class.fingerprint(&mut numbers);
        class.key = hash_numbers(&numbers);
        class.public = class.audience(Standing::default(), 0);
        class.conditional |= class.by_condition[Condition::Always as usize] != class.all;
        class.withholdable = class.optional_fields() | class.by_condition[Condition::Switch as usize];
        Ok(Arc::new_cyclic(|this| Self { this: this.clone(), ..class }))
    }

    fn add_part(&mut self, descriptor: &ClassDescriptor, optional: bool, mut needs: u64) -> Result<()> {
        let ClassDescriptor { name: owner, was, type_id, properties, components, .. } = descriptor;
        if type_id.is_some() && self.parts.iter().any(|part| part.type_id == *type_id) {
            return Err(Error::invalid(format!("it includes {owner} twice (wrap one in a type of its own)")));
        }
        check_labels(properties.iter().map(PropertyDescriptor::label)).map_err(Error::Invalid)?;
        let (start, part) = (self.fields.len() + usize::from(optional), self.parts.len());
        needs |= u64::from(optional).unbounded_shl(self.fields.len() as u32);
        let (name, was) = (owner.clone(), was.clone());
        self.parts.push(Part { type_id: *type_id, name, was, fields: start..start, optional, needs });
        if optional {
            self.add_field(owner.clone(), &[], Kind::nothing(), Condition::Always)?;
            self.conditional = true;
        }
        for property in properties {
            let name = format!("{owner}.{}", property.name);
            let kind = property.kind().map_err(|problem| Error::Invalid(format!("{name}: {problem}")))?;
            if property.position && (needs != 0 || self.position.replace(self.fields.len()).is_some()) {
                return Err(Error::invalid(format!("{name} is a second position, or is in an optional component")));
            }
            let bit = self.add_field(name, &property.was, kind, property.condition)?;
            self.notify_always |= if property.notify_always { bit } else { 0 };
        }
        for component in components {
            self.add_part(component, component.optional, needs)?;
        }
        self.parts[part].fields.end = self.fields.len();
        if optional {
            self.fields[start - 1].marks = Some(self.fields.len() - start);
        }
        Ok(())
    }

    fn add_field(&mut self, name: String, was: &[String], kind: Kind, condition: Condition) -> Result<u64> {
        if self.fields.len() == MAX_PROPERTIES {
            return Err(Error::invalid(format!(
                "it has more than {MAX_PROPERTIES} properties, counting its components' (group some in a struct that derives Value)"
            )));
        }
        let bit = 1 << self.fields.len();
        let mut zero = Vec::new();
        kind.push_default(&mut zero);
        let storage = if let Some(words) = kind.inline_words() {
            self.defaults.words.extend(zero);
            Storage::Inline(self.defaults.words.len() - words..self.defaults.words.len())
        } else {
            self.defaults.heap.push(Stored::new(&kind, &zero));
            self.on_heap |= bit;
            Storage::Heap(self.defaults.heap.len() - 1)
        };
        self.all |= bit;
        self.by_condition[condition as usize] |= bit;
        self.references |= if kind.holds_references() { bit } else { 0 };
        let (part, needs) = (self.parts.len() - 1, self.parts[self.parts.len() - 1].needs);
        self.fields.push(Field { name, was: was.to_vec(), part, needs, kind, condition, storage, marks: None });
        Ok(bit)
    }

    /// Its id.
    pub fn id(&self) -> ClassId {
        self.id
    }

    /// The name of its struct.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Its tuning.
    pub fn settings(&self) -> &ClassSettings {
        &self.settings
    }

    /// The names of its properties, each behind that of the class or component which declares it.
    pub fn property_names(&self) -> impl Iterator<Item = &str> {
        self.properties().map(|(_, field)| field.name.as_str())
    }

    /// Finds a property by a name such as `"health"`, or `"Shield.charge"` where two components have one of that name.
    /// Using it is as fast as using the derive's constant.
    ///
    /// `T` is [`DynValue`](crate::DynValue), or a Rust type of the declared form, such as `Vec3` for three floats.
    pub fn property<T: Value>(&self, name: &str) -> Result<Property<DynActor, T>> {
        let is_meant = |&(_, field): &(usize, &Field)| field.name == name || self.label_of(field).name == name;
        let mut found = self.properties().filter(is_meant);
        match (found.next(), found.next()) {
            (Some((_, first)), Some((_, second))) if first.part != 0 => Err(Error::Invalid(format!(
                "\"{name}\" could be {} or {}: write one of those",
                first.name, second.name
            ))),
            (Some((index, _)), _) => self.typed(index),
            _ => Err(Error::Invalid(format!("{} has no property \"{name}\"", self.name))),
        }
    }

    /// As [`property`](Self::property), by its place among the [`property_names`](Self::property_names).
    pub fn property_at<T: Value>(&self, index: usize) -> Result<Property<DynActor, T>> {
        let lacking = || Error::Invalid(format!("{} has no property {index}", self.name));
        self.typed(self.properties().nth(index).ok_or_else(lacking)?.0)
    }

    fn properties(&self) -> impl Iterator<Item = (usize, &Field)> {
        self.fields.iter().enumerate().filter(|(_, field)| field.marks.is_none())
    }

    fn typed<T: Value>(&self, index: usize) -> Result<Property<DynActor, T>> {
        let (name, declared) = (&self.fields[index].name, self.fields[index].kind.declared());
        if !T::fits_wire_type(declared) {
            return Err(Error::Invalid(format!("{name} is {declared}, which {} cannot hold", type_name::<T>())));
        }
        Ok(Property::of_class(self.key, index as u8))
    }

    /// A property's own name. A marker has none.
    pub(super) fn label_of<'a>(&self, field: &'a Field) -> Label<'a> {
        Label { name: field.name.get(self.parts[field.part].name.len() + 1..).unwrap_or_default(), was: &field.was }
    }

    pub(crate) fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("a class lies in an Arc, which its borrower keeps alive")
    }

    /// Every field of each optional component whose marker is `hidden`.
    pub(crate) fn absent_parts(&self, hidden: u64) -> u64 {
        self.parts.iter().filter(|part| part.needs & hidden != 0).fold(0, |absent, part| absent | part.mask())
    }

    pub(super) fn part_named(&self, name: &str) -> Option<&Part> {
        self.parts[1..].iter().find(|part| part.name == name)
    }

    /// Whether this is the class `C`. One that was declared at run time is a [`DynActor`].
    pub fn is<C: Replicate>(&self) -> bool {
        self.rust_type() == TypeId::of::<C>()
    }

    #[inline]
    pub(crate) fn rust_type(&self) -> TypeId {
        self.parts[0].type_id.unwrap_or(TypeId::of::<DynActor>())
    }

    /// `withheld` holds the absent components and the properties that are switched off.
    pub(crate) fn audience(&self, standing: Standing, withheld: u64) -> Audience {
        let of = |condition: Condition| self.by_condition[condition as usize];
        let pick = |choice: bool, yes: u64, no: u64| if choice { yes } else { no };
        let live = of(Condition::Always)
            | of(Condition::Switch)
            | pick(standing.owner, of(Condition::OwnerOnly) | of(Condition::InitialOrOwner), of(Condition::SkipOwner))
            | pick(standing.possessor, of(Condition::AutonomousOnly), of(Condition::SimulatedOnly))
            | standing.by_group & of(Condition::Group);
        let visible = live | of(Condition::InitialOnly) | of(Condition::InitialOrOwner);
        Audience { visible: visible & !withheld, live: live & !withheld }
    }

    /// The fields that a client gets once for as long as it holds the actor. Those of an optional component come anew
    /// with each insertion.
    pub(crate) fn given_once(&self, to_owner: bool) -> u64 {
        let shared = if to_owner { 0 } else { self.by_condition[Condition::InitialOrOwner as usize] };
        (self.by_condition[Condition::InitialOnly as usize] | shared) & !self.optional_fields()
    }

    pub(crate) fn fields_with(&self, condition: Condition) -> u64 {
        self.by_condition[condition as usize]
    }

    fn optional_fields(&self) -> u64 {
        self.parts.iter().filter(|part| part.optional).fold(0, |mask, part| mask | part.mask())
    }

    #[inline]
    pub(crate) fn part<C: 'static>(&self) -> Option<&Part> {
        self.parts.iter().find(|part| is_dynamic::<C>() || part.type_id == Some(TypeId::of::<C>()))
    }

    pub(super) fn has_component<C: 'static>(&self) -> bool {
        self.parts[1..].iter().any(|part| part.type_id == Some(TypeId::of::<C>()))
    }

    /// The place of a property among the fields, if the class has it and its component is not `absent`.
    #[inline]
    pub(crate) fn locate<C: 'static, T>(&self, property: Property<C, T>, absent: u64) -> Option<usize> {
        if is_dynamic::<C>() {
            let field = usize::from(property.index);
            return (property.class == self.key && self.fields[field].needs & absent == 0).then_some(field);
        }
        let part = self.part::<C>().filter(|part| part.needs & absent == 0)?;
        Some(part.fields.start + usize::from(property.index))
    }

    #[cold]
    pub(crate) fn lacks<C: 'static>(&self) -> Error {
        let part = if is_dynamic::<C>() {
            "such property (it is another class's, or its component is absent)"
        } else {
            type_name::<C>()
        };
        Error::Missing { class: self.name.into(), part }
    }

    #[cold]
    pub(crate) fn bad_value(&self, field: usize, problem: ValueError) -> Error {
        let name = &self.fields[field].name;
        let is_own = name.split('.').next() == Some(self.name);
        Error::Value { place: if is_own { name.clone() } else { format!("{name} of {}", self.name) }, problem }
    }

    #[inline]
    pub(crate) fn fields_in(&self, mask: u64) -> impl Iterator<Item = (usize, &Field)> {
        ones(mask).map(|index| (index, &self.fields[index]))
    }

    /// Where each field of `mask` that lies inline is among an actor's words.
    #[inline]
    pub(crate) fn inline_ranges(&self, mask: u64) -> impl Iterator<Item = Range<usize>> {
        self.fields_in(mask).filter_map(|(_, field)| match &field.storage {
            Storage::Inline(range) => Some(range.clone()),
            Storage::Heap(_) => None,
        })
    }

    pub(crate) fn fingerprint(&self, numbers: &mut Vec<u64>) {
        numbers.push(self.fields.len() as u64);
        for field in &self.fields {
            numbers.extend([field.condition as u64, field.marks.map_or(0, |count| count as u64 + 1)]);
            field.kind.fingerprint(numbers);
        }
    }
}
