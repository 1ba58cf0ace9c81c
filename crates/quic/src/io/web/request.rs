//! The request that asks for a session, from the first bytes of its stream (RFC 9114 and RFC 9220).

use quinn_proto::VarInt;
use quinn_proto::coding::Codec;

use super::fields::Fields;

/// The most bytes up to the end of the request's headers.
pub const MAX_REQUEST_BYTES: usize = 4096;

pub(super) const DATA: u32 = 0;
pub(super) const HEADERS: u32 = 1;
pub(super) const SETTINGS: u32 = 4;

/// What is wrong with a browser's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault(pub &'static str);

/// What a browser asks for.
#[derive(Debug, PartialEq, Eq)]
pub enum Request {
    /// A WebTransport session.
    Session {
        /// That of the page, if it is text.
        origin: Option<String>,
    },
    /// Anything else, such as a page.
    Other,
}

impl Request {
    /// `None` until all of its headers are there.
    pub fn parse(stream: &[u8]) -> Result<Option<Self>, Fault> {
        let mut input = &stream[..stream.len().min(MAX_REQUEST_BYTES)];
        while let Some((kind, payload)) = next_frame(&mut input) {
            match u32::try_from(kind) {
                Ok(HEADERS) => return Fields::decode(payload).map(|fields| Some(Self::of(fields))),
                Ok(DATA | SETTINGS) => return Err(Fault("the request does not begin with its headers")),
                // Browsers send unknown frames on purpose, to keep servers tolerant.
                _ => {}
            }
        }
        if stream.len() < MAX_REQUEST_BYTES { Ok(None) } else { Err(Fault("the request is over 4,096 bytes")) }
    }

    fn of(Fields { method, protocol, origin }: Fields) -> Self {
        match (method.as_deref(), protocol.as_deref()) {
            (Some(b"CONNECT"), Some(b"webtransport")) => {
                Self::Session { origin: origin.and_then(|origin| String::from_utf8(origin).ok()) }
            }
            _ => Self::Other,
        }
    }
}

fn next_frame<'a>(input: &mut &'a [u8]) -> Option<(u64, &'a [u8])> {
    let (kind, length) = (VarInt::decode(input).ok()?, VarInt::decode(input).ok()?);
    Some((kind.into(), input.split_off(..usize::try_from(length.into_inner()).ok()?)?))
}

/// A frame or a capsule, which have one form.
pub(crate) fn frame(kind: u32, payload: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    [kind, payload.len() as u32].into_iter().for_each(|number| VarInt::from_u32(number).encode(&mut bytes));
    bytes.extend_from_slice(payload);
    bytes
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// With Huffman codes, as browsers send it.
    pub(crate) fn asking_from(origin: &str) -> Vec<u8> {
        let coded = |first: u8, text: &str| {
            let mut bytes = Vec::new();
            httlib_huffman::encode(text.as_bytes(), &mut bytes).unwrap();
            [vec![first | bytes.len() as u8], bytes].concat()
        };
        let protocol = [b"\x27\x02:protocol".to_vec(), coded(0x80, "webtransport")].concat();
        frame(HEADERS, &[b"\0\0\xcf\xd7\xc1".to_vec(), protocol, b"\x5f\x4b".to_vec(), coded(0x80, origin)].concat())
    }

    #[test]
    fn a_request_is_read_once_it_is_whole_and_unknown_frames_are_skipped() {
        let stream = [frame(0x21, b"grease"), asking_from("https://game.example")].concat();
        (0..stream.len()).for_each(|length| assert_eq!(Request::parse(&stream[..length]), Ok(None)));
        let origin = Some("https://game.example".into());
        assert_eq!(Request::parse(&stream), Ok(Some(Request::Session { origin })));
    }

    #[test]
    fn asking_for_a_page_is_no_session() {
        assert_eq!(Request::parse(&frame(HEADERS, b"\0\0\xd1\xd7\xc1")), Ok(Some(Request::Other)));
    }

    #[test]
    fn bad_requests_are_named() {
        let endless = [&b"\0\0\xff"[..], &[0x80; 20]].concat();
        for (stream, complaint) in [
            (frame(HEADERS, &[0; MAX_REQUEST_BYTES]), "over 4,096 bytes"),
            (frame(DATA, b""), "does not begin with its headers"),
            (frame(HEADERS, b"\x01\0"), "dynamic table"),
            (frame(HEADERS, b"\0\0\x80"), "dynamic table"),
            (frame(HEADERS, &endless), "too long"),
            (frame(HEADERS, b"\0\0\xff\x24"), "not in the static table"),
            (frame(HEADERS, b"\0\0\x5f\x4b\x05ab"), "cut short"),
            (frame(HEADERS, b"\0\0\x5f\x4b\x01a\x5f\x4b\x01b"), "twice"),
            (frame(HEADERS, b"\0\0\x5f\x4b\x85\xff\xff\xff\xff\xff"), "badly coded"),
        ] {
            let Fault(found) = Request::parse(&stream).unwrap_err();
            assert!(found.contains(complaint), "{found:?} should say {complaint:?}");
        }
    }
}
