//! Where a class's properties lie in a struct of the caller's own.

use std::ffi::{c_char, c_void};

use repgraph::__private::{Type, members_of};
use repgraph::{Class, Schema};

use crate::access::{Access, Source, access};
use crate::handles::{Handle, Kind, Object};
use crate::pointers::{Column, Out, text};
use crate::status::{Result, Status, guard};
use crate::value::{Lent, size_of_type};

/// What a field is, or is an array of. It is checked against the schema, as the field's size is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
#[allow(missing_docs, reason = "most are C's own")]
pub enum FieldType {
    /// Also whether an optional component is there.
    Bool = 1,
    U8,
    U16,
    /// Also an enum whose variants hold nothing.
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    /// Also an angle, and a rotation as x, y, z and w.
    F32,
    F64,
    /// An actor's id, or zero.
    Actor,
    /// A string, as a `RepgraphSlice`.
    String,
    /// Bytes, a list or a map, as a `RepgraphSlice`.
    Slice,
    /// A struct, an option, or an enum whose variants hold something.
    Struct,
}

impl FieldType {
    fn of(declared: &Type) -> Self {
        match declared {
            Type::Bool => Self::Bool,
            Type::Integer { bits, signed, .. } => {
                let sizes = [[Self::U8, Self::U16, Self::U32, Self::U64], [Self::I8, Self::I16, Self::I32, Self::I64]];
                sizes[usize::from(*signed)][(bits / 8).ilog2() as usize]
            }
            Type::Float { bits: 64, .. } => Self::F64,
            Type::Float { .. } | Type::Angle { .. } | Type::Rotation { .. } => Self::F32,
            Type::Reference => Self::Actor,
            Type::String { .. } => Self::String,
            Type::Bytes { .. } | Type::List { .. } | Type::Map { .. } => Self::Slice,
            Type::Array { of, .. } => Self::of(of),
            Type::Enum { variants, .. } if variants.iter().all(|variant| variant.fields.is_empty()) => Self::U32,
            Type::Option(_) | Type::Struct { .. } | Type::Enum { .. } => Self::Struct,
        }
    }
}

pub(crate) struct Layout {
    schema: Schema,
    class: usize,
    size: usize,
    properties: Vec<Placed>,
    components: Vec<Flag>,
    /// Begins with the actors of its last call on a server.
    #[cfg(not(target_family = "wasm"))]
    gathered: Vec<repgraph::Actor>,
}

struct Placed {
    access: Box<dyn Access>,
    offset: usize,
    is_optional: bool,
}

/// Whether an optional component is there.
struct Flag {
    name: String,
    bit: usize,
    offset: usize,
}

impl Object for Layout {
    const KIND: Kind = Kind::Layout;
}

impl Layout {
    pub(crate) fn class(&self) -> &Class {
        self.schema.classes().nth(self.class).expect("it was found in this schema")
    }

    /// Checks that it is of a server's or a client's own schema, and that the structs can hold it.
    pub(crate) fn structs(&self, of: &Schema, first: *const c_void, stride: usize, count: usize) -> Result<Column> {
        if of.hash() != self.schema.hash() {
            return Err(Status::WrongType.because("the layout is of another schema"));
        }
        Column::new(first, stride, count, self.size, "structs")
    }

    #[inline]
    pub(crate) fn check_class(&self, id: u64, class: &Class) -> Result {
        if class.id().index() == self.class {
            return Ok(());
        }
        let (found, own) = (class.name(), self.class().name());
        Err(Status::WrongType.because(format!("actor {id} is a {found}, and the layout is for a {own}")))
    }

    pub(crate) unsafe fn read(&self, source: Source, place: *mut u8, lent: &mut Lent) {
        self.properties.iter().for_each(|it| it.access.read(source, place.add(it.offset), lent));
        for Flag { name, bit, offset } in &self.components {
            place.add(*offset).write(source.has_component(name, *bit).into());
        }
    }

    fn add(&mut self, name: &str, given: u32, offset: usize, size: usize) -> Result {
        let class = self.schema.classes().nth(self.class).expect("it was found in this schema");
        let bit = find_member(class, name)?;
        let member = members_of(class)[bit];
        let of = member.property.map_or(&Type::Bool, |(_, of)| of);
        let (wanted, wanted_size) = (FieldType::of(of), size_of_type(of));
        if (given, size) != (wanted as u32, wanted_size) {
            let wanted = format!("{wanted:?}").to_ascii_uppercase();
            return Err(Status::WrongType.because(format!(
                "{} is {of}, so its field must be REPGRAPH_FIELD_TYPE_{wanted}, of {wanted_size} bytes",
                member.full_name
            )));
        } else if offset.checked_add(size).is_none_or(|end| end > self.size) {
            return Err(Status::ShortBuffer.because(format!("{name} ends past the struct's {} bytes", self.size)));
        } else if self.properties.len() + self.components.len() == 64 {
            return Err(Status::Limit.because("a layout has at most 64 fields"));
        }
        match member.property {
            Some((index, of)) => {
                self.properties.push(Placed {
                    access: access(class, index, of)?,
                    offset,
                    is_optional: member.is_optional,
                });
            }
            None => self.components.push(Flag { name: member.full_name.into(), bit, offset }),
        }
        Ok(())
    }
}

#[cfg(not(target_family = "wasm"))]
impl Layout {
    /// Finds the actors of these ids, which must be alive and of its class.
    ///
    /// A game gives much the same list each tick, and to check the last one costs less than to look each id up.
    pub(crate) unsafe fn gather(&mut self, world: &repgraph::World, ids: Column) -> Result {
        for (index, id) in ids.values().enumerate() {
            let known = self.gathered.get(index).copied().filter(|&it| world.id(it).is_ok_and(|own| own.0 == id));
            let actor = known.map_or_else(|| crate::server::actor_of(world, id), Ok)?;
            world.class(actor).map_or(Ok(()), |class| self.check_class(id, class))?;
            match self.gathered.get_mut(index) {
                Some(place) => *place = actor,
                None => self.gathered.push(actor),
            }
        }
        Ok(())
    }

    pub(crate) fn gathered(&self) -> &[repgraph::Actor] {
        &self.gathered
    }

    pub(crate) unsafe fn to_actor(&self, place: *mut u8) -> Result<repgraph::DynActor> {
        let mut actor = repgraph::DynActor::new(self.class());
        self.set_components(&mut actor, place)?;
        self.properties.iter().try_for_each(|it| it.access.set(&mut actor, place.add(it.offset), self.may_skip(it)))?;
        Ok(actor)
    }

    pub(crate) unsafe fn write(
        &self,
        server: &mut repgraph::Server,
        actors: &[repgraph::Actor],
        structs: Column,
    ) -> Result {
        for (&actor, place) in actors.iter().zip(structs.places()).take_while(|_| !self.components.is_empty()) {
            let mut whole = server.read(actor)?;
            if self.set_components(&mut whole, place)? {
                server.write(actor, whole)?;
            }
        }
        self.properties
            .iter()
            .try_for_each(|it| it.access.write(server, actors, structs.offset(it.offset), self.may_skip(it)))
    }

    /// With no flags in the layout, a write to an absent component is a mistake, and is not passed over.
    fn may_skip(&self, property: &Placed) -> bool {
        property.is_optional && !self.components.is_empty()
    }

    /// Returns whether any changed.
    unsafe fn set_components(&self, actor: &mut repgraph::DynActor, place: *mut u8) -> Result<bool> {
        let mut has_changed = false;
        for Flag { name, offset, .. } in &self.components {
            let is_wanted = place.add(*offset).read() != 0;
            if is_wanted != actor.has_component(name) {
                actor.set_component(name, is_wanted)?;
                has_changed = true;
            }
        }
        Ok(has_changed)
    }
}

pub(crate) fn find_member(class: &Class, name: &str) -> Result<usize> {
    let members = members_of(class);
    members.iter().position(|member| member.name == name || member.full_name == name).ok_or_else(|| {
        let names: Vec<_> = members.iter().map(|member| member.name).collect();
        Status::Invalid.because(format!("{} has no \"{name}\", but only: {}", class.name(), names.join(", ")))
    })
}

/// Starts a layout of a class in a struct of `struct_size` bytes. It may have any of the properties, in any order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_layout_new(
    schema: Handle,
    class_name: *const c_char,
    struct_size: usize,
    layout: *mut Handle,
) -> Status {
    guard(|| {
        let (out, schema) = (Out::new(layout, "layout")?, crate::schema::get(schema)?);
        let class = schema.class(text(class_name, "class_name")?)?.id().index();
        let layout = Layout {
            schema,
            class,
            size: struct_size,
            properties: Vec::new(),
            components: Vec::new(),
            #[cfg(not(target_family = "wasm"))]
            gathered: Vec::new(),
        };
        layout.into_handle().map(|handle| out.set(handle))
    })
}

/// Adds a property, or by its name the flag of an optional component. `field_type` is a `RepgraphFieldType`.
///
/// The properties of a component that is absent read as zeros, and in a layout with flags they are not written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_layout_add(
    layout: Handle,
    name: *const c_char,
    field_type: u32,
    offset: usize,
    size: usize,
) -> Status {
    guard(|| Layout::with(layout, |layout| layout.add(text(name, "name")?, field_type, offset, size)))
}
