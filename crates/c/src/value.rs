//! How a value of each type lies in C's memory. docs/c.md has the table.

use std::ffi::c_void;

use repgraph::__private::{Member, Type};
use repgraph::{ActorId, ActorRef, DynCall, DynValue, Schema};

use crate::pointers::{Column, bytes};
use crate::status::{Result, Status};

/// A string in UTF-8, bytes, a list, or a map as a list of `{key, value}`. A zero follows a string that the library gives.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Slice {
    /// It may be null if `length` is zero.
    pub data: *const c_void,
    /// In bytes for a string, and else in elements.
    pub length: usize,
}

/// Memory that is lent to the caller until it is cleared. It is then used again, and freed only with its object.
#[derive(Default)]
pub(crate) struct Lent {
    /// Each is at least twice the one before, and only the last has room.
    blocks: Vec<Vec<u64>>,
    used: usize,
}

impl Lent {
    pub(crate) fn clear(&mut self) {
        self.used = 0;
    }

    /// With a zero after it.
    fn zeroed(&mut self, size: usize) -> *mut u8 {
        let (words, room) = (size / 8 + 1, self.blocks.last().map_or(0, Vec::len));
        if self.used + words > room {
            self.blocks.push(vec![0; (2 * room).max(words).max(64)]);
            self.used = 0;
        }
        let block = self.blocks.last_mut().expect("one was just made, if there was none").as_mut_ptr();
        // SAFETY: the block has room. No slice of it is made, since earlier pointers into it are still in use.
        unsafe {
            let place = block.add(self.used);
            place.write_bytes(0, words);
            self.used += words;
            place.cast()
        }
    }

    pub(crate) fn bytes(&mut self, bytes: &[u8]) -> Slice {
        let place = self.zeroed(bytes.len());
        // SAFETY: the block is new, and large enough.
        unsafe { place.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Slice { data: place.cast(), length: bytes.len() }
    }

    /// A call's index, and its value as the bytes of its struct.
    pub(crate) fn call(&mut self, schema: &Schema, call: Option<DynCall>) -> (u32, Slice) {
        let DynCall { index, value } = call.expect("any call can be read as a DynCall");
        let of = &repgraph::__private::calls_of(schema)[index].payload;
        let (place, length) = (self.zeroed(size_of_type(of)), size_of_type(of));
        // SAFETY: the block is new, and large enough.
        unsafe { store(&value, of, place, self) };
        (index as u32, Slice { data: place.cast(), length })
    }
}

/// Lays fields out as a C struct does.
struct Fields {
    size: usize,
    align: usize,
}

impl Fields {
    /// With a flag or a tag of this size first.
    fn after(size: usize) -> Self {
        Self { size, align: size.max(1) }
    }

    fn of<'a>(types: impl IntoIterator<Item = &'a Type>) -> (usize, usize) {
        let mut fields = Self::after(0);
        types.into_iter().for_each(|of| _ = fields.add(shape(of)));
        fields.finish()
    }

    /// Returns its offset.
    fn add(&mut self, (size, align): (usize, usize)) -> usize {
        let offset = self.size.next_multiple_of(align);
        (self.size, self.align) = (offset + size, self.align.max(align));
        offset
    }

    fn finish(self) -> (usize, usize) {
        (self.size.next_multiple_of(self.align), self.align)
    }
}

fn types(members: &[Member]) -> impl Iterator<Item = &Type> {
    members.iter().map(|member| &member.of)
}

/// Its size and its alignment.
fn shape(of: &Type) -> (usize, usize) {
    match of {
        Type::Bool => (1, 1),
        Type::Integer { bits: 64, .. } | Type::Float { bits: 64, .. } | Type::Reference => (8, align_of::<u64>()),
        &Type::Integer { bits, .. } => (bits as usize / 8, bits as usize / 8),
        Type::Float { .. } | Type::Angle { .. } => (4, 4),
        Type::Rotation { .. } => (16, 4),
        Type::String { .. } | Type::Bytes { .. } | Type::List { .. } | Type::Map { .. } => {
            (size_of::<Slice>(), align_of::<Slice>())
        }
        Type::Option(of) => Fields::of([&Type::Bool, &**of]),
        Type::Array { of, len } => {
            let (size, align) = shape(of);
            (size * len, if *len == 0 { 1 } else { align })
        }
        Type::Struct { fields, .. } => Fields::of(types(fields)),
        Type::Enum { variants, .. } => {
            let mut fields = Fields::after(4);
            variants.iter().for_each(|variant| _ = fields.add(Fields::of(types(&variant.fields))));
            fields.finish()
        }
    }
}

pub(crate) fn size_of_type(of: &Type) -> usize {
    shape(of).0
}

/// Where each of a struct's fields lies.
fn places(members: &[Member], start: *mut u8) -> impl Iterator<Item = (&Member, *mut u8)> {
    let mut fields = Fields::after(0);
    members.iter().map(move |member| (member, start.wrapping_add(fields.add(shape(&member.of)))))
}

/// Where the second of two fields lies.
fn second(first: &Type, second: &Type, start: *mut u8) -> *mut u8 {
    start.wrapping_add(size_of_type(first).next_multiple_of(shape(second).1))
}

/// Variants lie side by side, and not in a union, so that every language can declare them.
fn variant_place(variants: &[repgraph::__private::Variant], tag: usize, start: *mut u8) -> *mut u8 {
    let mut fields = Fields::after(4);
    let offsets = variants[..=tag].iter().map(|variant| fields.add(Fields::of(types(&variant.fields))));
    start.wrapping_add(offsets.fold(0, |_, offset| offset))
}

unsafe fn get<T>(place: *mut u8) -> T {
    place.cast::<T>().read_unaligned()
}

unsafe fn put<T>(place: *mut u8, value: T) {
    place.cast::<T>().write_unaligned(value);
}

pub(crate) fn reference(id: u64) -> ActorRef {
    ActorId(id).into()
}

/// Reads the caller's value.
pub(crate) unsafe fn load(of: &Type, place: *mut u8) -> Result<DynValue> {
    let fields = |members, start| -> Result<_> {
        places(members, start).map(|(member, at)| Ok((member.name.clone(), load(&member.of, at)?))).collect()
    };
    let slice = |max_len: usize| match get::<Slice>(place) {
        Slice { length, .. } if length > max_len => {
            Err(Status::Invalid.because(format!("a length is {length}, and its type is {of} (raise max_len)")))
        }
        slice => Ok(slice),
    };
    let elements = |max_len, size| slice(max_len).and_then(|it| Column::new(it.data, 0, it.length, size, "a list"));
    let raw = |max_len| slice(max_len).and_then(|it| bytes(it.data, it.length, "a string"));
    Ok(match of {
        Type::Bool => DynValue::Bool(get::<u8>(place) != 0),
        Type::Integer { bits, signed, .. } => DynValue::Integer(match (bits, signed) {
            (8, false) => get::<u8>(place).into(),
            (8, true) => get::<i8>(place).into(),
            (16, false) => get::<u16>(place).into(),
            (16, true) => get::<i16>(place).into(),
            (32, false) => get::<u32>(place).into(),
            (32, true) => get::<i32>(place).into(),
            (_, false) => get::<u64>(place).into(),
            (_, true) => get::<i64>(place).into(),
        }),
        Type::Float { bits: 64, .. } => DynValue::Float(get(place)),
        Type::Float { .. } | Type::Angle { .. } => DynValue::Float(get::<f32>(place).into()),
        Type::Rotation { .. } => DynValue::List(get::<[f32; 4]>(place).map(|it| DynValue::Float(it.into())).into()),
        Type::Reference => DynValue::Actor(reference(get(place))),
        &Type::String { max_len } => {
            let text = str::from_utf8(raw(max_len)?).map_err(|_| Status::Invalid.because("a string is not UTF-8"))?;
            DynValue::String(text.into())
        }
        &Type::Bytes { max_len } => DynValue::Bytes(raw(max_len)?.into()),
        Type::Option(of) => {
            let value = (get::<u8>(place) != 0).then(|| load(of, second(&Type::Bool, of, place)));
            DynValue::Option(value.transpose()?.map(Box::new))
        }
        Type::Array { of, len } => {
            DynValue::List((0..*len).map(|at| load(of, place.add(at * size_of_type(of)))).collect::<Result<_>>()?)
        }
        Type::List { of, max_len } => DynValue::List(
            elements(*max_len, size_of_type(of))?.places().map(|at| load(of, at)).collect::<Result<_>>()?,
        ),
        Type::Map { key, value, max_len } => {
            let entry = |at| Ok((load(key, at)?, load(value, second(key, value, at))?));
            let entries = elements(*max_len, Fields::of([&**key, &**value]).0)?;
            DynValue::Map(entries.places().map(entry).collect::<Result<_>>()?)
        }
        Type::Struct { fields: members, .. } => DynValue::Struct(fields(members, place)?),
        Type::Enum { variants, .. } => {
            let tag = get::<u32>(place) as usize;
            let variant =
                variants.get(tag).ok_or_else(|| Status::Invalid.because(format!("{of} has no variant {tag}")))?;
            DynValue::Variant(variant.name.clone(), fields(&variant.fields, variant_place(variants, tag, place))?)
        }
    })
}

/// Writes a value that the engine gave for this type, to memory that is all zeros.
pub(crate) unsafe fn store(value: &DynValue, of: &Type, place: *mut u8, lent: &mut Lent) {
    let lend = |length: usize, size: usize, lent: &mut Lent| {
        let first = lent.zeroed(length * size);
        put(place, Slice { data: first.cast(), length });
        (0..).map(move |at| first.wrapping_add(at * size))
    };
    let fields = |members, start, values: &[(String, DynValue)], lent: &mut Lent| {
        places(members, start).zip(values).for_each(|((member, at), (_, value))| store(value, &member.of, at, lent));
    };
    match (value, of) {
        (&DynValue::Bool(value), _) => put(place, value),
        (&DynValue::Integer(value), Type::Integer { bits, .. }) => match bits {
            8 => put(place, value as u8),
            16 => put(place, value as u16),
            32 => put(place, value as u32),
            _ => put(place, value as u64),
        },
        (&DynValue::Float(value), Type::Float { bits: 64, .. }) => put(place, value),
        (&DynValue::Float(value), _) => put(place, value as f32),
        (DynValue::Actor(actor), _) => put(place, actor.id().map_or(0, |id| id.0)),
        (DynValue::String(text), _) => put(place, lent.bytes(text.as_bytes())),
        (DynValue::Bytes(bytes), _) => put(place, lent.bytes(bytes)),
        (DynValue::Option(None), _) => {}
        (DynValue::Option(Some(value)), Type::Option(of)) => {
            put(place, true);
            store(value, of, second(&Type::Bool, of, place), lent);
        }
        (DynValue::List(parts), Type::Rotation { .. }) => {
            parts.iter().zip(0..4).for_each(|(part, at)| store(part, of, place.add(4 * at), lent));
        }
        (DynValue::List(parts), Type::Array { of, len }) => {
            parts.iter().zip(0..*len).for_each(|(part, at)| store(part, of, place.add(at * size_of_type(of)), lent));
        }
        (DynValue::List(elements), Type::List { of, .. }) => {
            let places = lend(elements.len(), size_of_type(of), lent);
            elements.iter().zip(places).for_each(|(element, at)| store(element, of, at, lent));
        }
        (DynValue::Map(entries), Type::Map { key, value, .. }) => {
            for (entry, at) in entries.iter().zip(lend(entries.len(), Fields::of([&**key, &**value]).0, lent)) {
                store(&entry.0, key, at, lent);
                store(&entry.1, value, second(key, value, at), lent);
            }
        }
        (DynValue::Struct(values), Type::Struct { fields: members, .. }) => fields(members, place, values, lent),
        (DynValue::Variant(name, values), Type::Enum { variants, .. }) => {
            let tag = variants.iter().position(|variant| variant.name == *name).unwrap_or(0);
            put(place, tag as u32);
            fields(&variants[tag].fields, variant_place(variants, tag, place), values, lent);
        }
        _ => unreachable!("the engine gave a value that is not {of}"),
    }
}

/// Reads the caller's struct for a call, a message or an input.
pub(crate) unsafe fn load_call(schema: &Schema, call: usize, value: *const c_void, size: usize) -> Result<DynCall> {
    let of = call_type(schema, call, value, size)?;
    Ok(DynCall { index: call, value: load(of, value.cast_mut().cast())? })
}

/// Checks that a struct can be that call's.
pub(crate) fn call_type(schema: &Schema, call: usize, value: *const c_void, size: usize) -> Result<&Type> {
    let described = repgraph::__private::calls_of(schema).get(call);
    let described = described.ok_or_else(|| Status::Invalid.because(format!("the schema has no call {call}")))?;
    let wanted = size_of_type(&described.payload);
    // A struct with no fields still has a size in C++ and C#.
    if size != wanted && wanted > 0 {
        let status = if size < wanted { Status::ShortBuffer } else { Status::WrongType };
        return Err(status.because(format!("{} takes {wanted} bytes, and {size} were given", described.name)));
    }
    Column::new(value, 0, 1, wanted, "value").map(|_| &described.payload)
}

/// The index of the schema's input.
pub(crate) fn input_call(schema: &Schema) -> Result<usize> {
    let index = repgraph::__private::calls_of(schema).iter().position(|call| call.input);
    index.ok_or_else(|| Status::Invalid.because("the schema has no input"))
}
