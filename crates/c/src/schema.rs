//! Schemas, and the numbers of what is in them.

use std::ffi::c_char;

use repgraph::{Class, Schema};

use crate::handles::{Handle, Kind, Object};
use crate::layout::find_member;
use crate::pointers::{Out, list, text};
use crate::status::{Result, Status, guard};

impl Object for Schema {
    const KIND: Kind = Kind::Schema;
}

pub(crate) fn get(schema: Handle) -> Result<Schema> {
    Schema::with(schema, |schema| Ok(schema.clone()))
}

/// Reads a schema from the JSON of its manifest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_schema_from_manifest(json: *const c_char, schema: *mut Handle) -> Status {
    guard(|| {
        let out = Out::new(schema, "schema")?;
        Schema::from_manifest(text(json, "json")?)?.into_handle().map(|handle| out.set(handle))
    })
}

/// Makes a second handle to a schema, which is freed on its own.
#[cfg(not(target_family = "wasm"))]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_schema_clone(schema: Handle, clone: *mut Handle) -> Status {
    guard(|| {
        let out = Out::new(clone, "clone")?;
        get(schema)?.into_handle().map(|handle| out.set(handle))
    })
}

/// Writes its manifest, and a zero. `size` gets the bytes that this takes, even if `capacity` is too small.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_schema_manifest(
    schema: Handle,
    buffer: *mut c_char,
    capacity: usize,
    size: *mut usize,
) -> Status {
    guard(|| list(get(schema)?.manifest().bytes().chain([0]), buffer.cast(), capacity, size))
}

/// The number of a class. They count from zero, in the schema's order.
#[cfg(not(target_family = "wasm"))]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_schema_find_class(schema: Handle, name: *const c_char, index: *mut u32) -> Status {
    guard(|| {
        Out::new(index, "index")?.set(get(schema)?.class(text(name, "name")?)?.id().index() as u32);
        Ok(())
    })
}

/// The number of a call or a message. They count from zero, in the schema's order.
#[cfg(not(target_family = "wasm"))]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_schema_find_call(schema: Handle, name: *const c_char, index: *mut u32) -> Status {
    guard(|| {
        Out::new(index, "index")?.set(get(schema)?.call_index(text(name, "name")?)? as u32);
        Ok(())
    })
}

/// The mask of a property or an optional component, to test a client event's `changed` with.
#[cfg(not(target_family = "wasm"))]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_schema_find_mask(
    schema: Handle,
    class_name: *const c_char,
    name: *const c_char,
    mask: *mut u64,
) -> Status {
    guard(|| {
        let bit = find_member(get(schema)?.class(text(class_name, "class_name")?)?, text(name, "name")?)?;
        Out::new(mask, "mask").map(|mask| mask.set(1 << bit))
    })
}

/// Tells the actors of one class, or with -1 those of any.
pub(crate) fn class_filter(schema: &Schema, index: i32) -> Result<impl Fn(&Class) -> bool + use<>> {
    if !(-1..schema.classes().len() as i32).contains(&index) {
        return Err(Status::Invalid.because(format!("the schema has no class {index}")));
    }
    Ok(move |class: &Class| index == -1 || class.id().index() == index as usize)
}
