//! The few header fields that a session needs, in QPACK (RFC 9204). The server allows no dynamic table.

use httlib_huffman::DecoderSpeed;

use super::request::Fault;

/// Places in the static table.
const METHOD_CONNECT: u64 = 15;
const LAST_METHOD: u64 = 21;
const ORIGIN: u64 = 90;
const LAST_ENTRY: u64 = 98;

const CUT_SHORT: Fault = Fault("a header is cut short");
const DYNAMIC: Fault = Fault("a header refers to a dynamic table, and there is none");

/// `:status: 200`, and the literal field by which Chromium knows the draft.
pub(super) const ACCEPTED: &[u8] = b"\x00\x00\xd9\x27\x15sec-webtransport-http3-draft\x07draft02";
/// `:status: 403`
pub(super) const FORBIDDEN: &[u8] = b"\x00\x00\xff\x05";
/// `:status: 400`
pub(super) const BAD_REQUEST: &[u8] = b"\x00\x00\xff\x04";

/// What a request says, of all that the server asks.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Fields {
    pub(super) method: Option<Vec<u8>>,
    pub(super) protocol: Option<Vec<u8>>,
    pub(super) origin: Option<Vec<u8>>,
}

impl Fields {
    pub(super) fn decode(section: &[u8]) -> Result<Self, Fault> {
        let (mut input, mut fields) = (section, Self::default());
        if integer(&mut input, 8)? != 0 {
            return Err(DYNAMIC);
        }
        integer(&mut input, 7)?;
        while let Some(&first) = input.first() {
            let (name, value) = match first >> 4 {
                0b1100..=0b1111 => match integer(&mut input, 6)? {
                    METHOD_CONNECT => (b":method".to_vec(), b"CONNECT".to_vec()),
                    entry => (static_name(entry)?, Vec::new()),
                },
                0b0101 | 0b0111 => (static_name(integer(&mut input, 4)?)?, string(&mut input, 7)?),
                0b0010 | 0b0011 => (string(&mut input, 3)?, string(&mut input, 7)?),
                _ => return Err(DYNAMIC),
            };
            let field = match &*name {
                b":method" => &mut fields.method,
                b":protocol" => &mut fields.protocol,
                b"origin" => &mut fields.origin,
                _ => continue,
            };
            if field.replace(value).is_some() {
                return Err(Fault("a header is given twice"));
            }
        }
        Ok(fields)
    }
}

/// Empty for those that the server does not ask about.
fn static_name(entry: u64) -> Result<Vec<u8>, Fault> {
    match entry {
        METHOD_CONNECT..=LAST_METHOD => Ok(b":method".to_vec()),
        ORIGIN => Ok(b"origin".to_vec()),
        ..=LAST_ENTRY => Ok(Vec::new()),
        _ => Err(Fault("a header is not in the static table")),
    }
}

/// It begins in the low `bits` of a byte. Four bytes more hold any that the limits allow.
fn integer(input: &mut &[u8], bits: u32) -> Result<u64, Fault> {
    let full = (1 << bits) - 1;
    let mut value = u64::from(*input.split_off_first().ok_or(CUT_SHORT)?) & full;
    if value < full {
        return Ok(value);
    }
    for shift in [0, 7, 14, 21] {
        let byte = *input.split_off_first().ok_or(CUT_SHORT)?;
        value += u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(Fault("a number in a header is too long"))
}

fn string(input: &mut &[u8], length_bits: u32) -> Result<Vec<u8>, Fault> {
    let is_huffman = input.first().is_some_and(|byte| byte >> length_bits & 1 != 0);
    let length = usize::try_from(integer(input, length_bits)?).map_err(|_| CUT_SHORT)?;
    let bytes = input.split_off(..length).ok_or(CUT_SHORT)?;
    if !is_huffman {
        return Ok(bytes.to_vec());
    }
    let mut text = Vec::new();
    httlib_huffman::decode(bytes, &mut text, DecoderSpeed::FourBits).map_err(|_| Fault("a header is badly coded"))?;
    Ok(text)
}
