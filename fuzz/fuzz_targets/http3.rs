//! A browser's request stream with any bytes. Its verdict must not depend on how they were cut into packets.
#![no_main]

use repgraph_quic::__http3::{MAX_REQUEST_BYTES, Request};

fn check(stream: &[u8], cut: usize) {
    let whole = Request::parse(stream);
    let early = Request::parse(&stream[..cut.min(stream.len())]);
    assert!(early == Ok(None) || early == whole);
    assert!(whole != Ok(None) || stream.len() < MAX_REQUEST_BYTES, "it waits for more than the limit");
    if let Ok(Some(Request::Session { origin: Some(origin) })) = whole {
        // The shortest Huffman code has five bits.
        assert!(origin.len() * 5 <= MAX_REQUEST_BYTES * 8);
    }
}

libfuzzer_sys::fuzz_target!(|input: (u16, &[u8])| {
    let (cut, bytes) = (usize::from(input.0), input.1);
    check(bytes, cut);
    // The same bytes as the last fields of a request that is right so far.
    let fields = [b"\0\0\xcf\x27\x02:protocol\x0cwebtransport", bytes].concat();
    let length = (fields.len() as u32 | 2 << 30).to_be_bytes();
    check(&[&[1], &length[..], &fields].concat(), cut);
});
