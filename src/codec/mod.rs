//! Words to bits and back: the format of values, updates and binds. docs/wire-format.md describes it.

pub(crate) mod bind;
mod collection;
mod difference;
mod number;
pub(crate) mod short_update;
pub(crate) mod update;
pub(crate) mod value;
