//! Values in postcard's format, one after another.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

#[cold]
pub(crate) fn damaged(what: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the journal is damaged: {what}"))
}

#[inline]
pub(crate) fn put(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    *out = postcard::to_extend(value, std::mem::take(out)).expect("a vector takes any bytes");
}

#[inline]
pub(crate) fn take<'a, T: Deserialize<'a>>(input: &mut &'a [u8]) -> Result<T> {
    let (value, rest) = postcard::take_from_bytes(input).map_err(|_| damaged("an entry is cut short, or malformed"))?;
    *input = rest;
    Ok(value)
}
