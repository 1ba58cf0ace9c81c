//! Words to bits and back: the format of values, updates and binds, and the tick's shared encodings.
//! docs/wire-format.md describes the bits.

pub(crate) mod age;
pub(crate) mod bind;
pub(crate) mod cache;
pub(crate) mod code;
pub(crate) mod collection;
pub(crate) mod columns;
pub(crate) mod converted;
mod difference;
pub(crate) mod encoder;
pub(crate) mod layout;
pub(crate) mod new_values;
mod number;
pub(crate) mod size;
pub(crate) mod update;
pub(crate) mod value;
