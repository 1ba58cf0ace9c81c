//! One number, written whole.

use crate::bits::{BitReader, BitSink, Decoded, sign_extend, unzigzag, zigzag};
use crate::error::DatagramError;
use crate::schema::number::{Coding, Number};

#[inline(always)]
pub(super) fn write(number: &Number, code: u64, out: &mut impl BitSink) {
    match number.coding() {
        Coding::Plain | Coding::Float => out.write_wide(code, number.bits()),
        Coding::Signed => out.write_sized(zigzag(sign_extend(code, number.bits()))),
        Coding::Unsigned => out.write_sized(code),
    }
}

#[inline]
pub(super) fn read(number: &Number, input: &mut BitReader) -> Decoded<u64> {
    match number.coding() {
        Coding::Plain | Coding::Float => checked(number, input.read_wide(number.bits())?),
        Coding::Signed => Ok(unzigzag(checked(number, input.read_sized()?)?) as u64 & number.max_code()),
        Coding::Unsigned => checked(number, input.read_sized()?),
    }
}

#[inline]
pub(super) fn checked(number: &Number, code: u64) -> Decoded<u64> {
    if !number.is_valid(code) {
        return Err(DatagramError::Malformed("a number is outside its declared range"));
    }
    Ok(code)
}
