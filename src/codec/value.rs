//! A value of any kind, written whole.

use super::number;
use crate::bits::{BitReader, BitSink, Decoded, width};
use crate::error::DatagramError;
use crate::schema::kind::{Kind, Shape, push_bytes, take_word};

/// Lengths under eight take four bits.
pub(super) const LENGTH_ORDER: u32 = 3;

fn tag_bits(variants: &[Kind]) -> u32 {
    width(variants.len() as u64 - 1).max(1)
}

/// Writes one value, and takes its words off the front.
pub(crate) fn write<S: BitSink>(kind: &Kind, words: &mut &[u32], out: &mut S) {
    let length = |words: &mut &[u32], out: &mut S| {
        let len = take_word(words);
        out.write_golomb(len.into(), LENGTH_ORDER);
        len
    };
    match &kind.0 {
        Shape::Number(_) | Shape::Vector(..) | Shape::Rotation(_) => write_inline(kind, kind.split(words), out),
        Shape::Bytes { .. } => {
            let len = length(words, out);
            (0..len).step_by(4).for_each(|at| out.write(take_word(words).into(), (len - at).min(4) * 8));
        }
        Shape::Struct(fields) => fields.iter().for_each(|field| write(field, words, out)),
        Shape::Enum(variants) => {
            let tag = take_word(words);
            out.write(tag.into(), tag_bits(variants));
            write(&variants[tag as usize], words, out);
        }
        Shape::List { element, .. } => (0..length(words, out)).for_each(|_| write(element, words, out)),
        Shape::Map { key, value, .. } => (0..length(words, out)).for_each(|_| {
            write(key, words, out);
            write(value, words, out);
        }),
    }
}

/// Writes a value that is stored inline: a number, a vector or a rotation.
#[inline(always)]
pub(super) fn write_inline(kind: &Kind, words: &[u32], out: &mut impl BitSink) {
    let (number, axes) = match &kind.0 {
        Shape::Number(number) => return number::write(number, number.load(words), out),
        Shape::Vector(number, _) => (number, words),
        Shape::Rotation(number) => {
            out.write(words[0].into(), 2);
            (number, &words[1..])
        }
        _ => return,
    };
    for &code in axes {
        number::write(number, code.into(), out);
    }
}

/// Reads and checks one value. Each word pushed took at least one bit, which bounds the memory.
pub(crate) fn read(kind: &Kind, input: &mut BitReader, out: &mut Vec<u32>) -> Decoded<()> {
    let length = |input: &mut BitReader, max_len| input.read_at_most(LENGTH_ORDER, max_len, "a length is over max_len");
    match &kind.0 {
        Shape::Number(number) => number.push(number::read(number, input)?, out),
        Shape::Vector(number, axes) => {
            for _ in 0..*axes {
                number.push(number::read(number, input)?, out);
            }
        }
        Shape::Rotation(number) => {
            out.push(input.read(2)? as u32);
            for _ in 0..3 {
                number.push(number::read(number, input)?, out);
            }
        }
        Shape::Bytes { max_len, text } => {
            let len = length(input, *max_len)?;
            let bytes = input.read_bytes(len)?;
            if *text && str::from_utf8(&bytes).is_err() {
                return Err(DatagramError::Malformed("a string is not UTF-8"));
            }
            push_bytes(&bytes, out);
        }
        Shape::Struct(fields) => fields.iter().try_for_each(|field| read(field, input, out))?,
        Shape::Enum(variants) => {
            let tag = input.read(tag_bits(variants))? as usize;
            out.push(tag as u32);
            read(variants.get(tag).ok_or(DatagramError::Malformed("an enum has no such variant"))?, input, out)?;
        }
        Shape::List { element, max_len } => {
            let len = length(input, *max_len)?;
            out.push(len as u32);
            (0..len).try_for_each(|_| read(element, input, out))?;
        }
        Shape::Map { key, value, max_len } => {
            let len = length(input, *max_len)?;
            out.push(len as u32);
            for _ in 0..len {
                read(key, input, out)?;
                read(value, input, out)?;
            }
        }
    }
    Ok(())
}
