//! The WebTransport session, which is one piece of JavaScript for this crate and for the npm package.

use wasm_bindgen::prelude::*;

#[wasm_bindgen(module = "/js/src/link.js")]
extern "C" {
    pub(crate) type Link;

    #[wasm_bindgen(constructor, catch)]
    pub(crate) fn new(server: &str, fingerprints: Vec<String>, timeout_ms: f64) -> Result<Link, Thrown>;

    #[wasm_bindgen(method, getter, js_name = datagramSize)]
    pub(crate) fn datagram_size(this: &Link) -> usize;

    #[wasm_bindgen(method, getter)]
    pub(crate) fn ending(this: &Link) -> Option<String>;

    #[wasm_bindgen(method, getter, js_name = takenAt)]
    pub(crate) fn taken_at(this: &Link) -> f64;

    #[wasm_bindgen(method)]
    pub(crate) fn now(this: &Link) -> f64;

    #[wasm_bindgen(method)]
    pub(crate) fn take(this: &Link) -> Option<Vec<u8>>;

    #[wasm_bindgen(method)]
    pub(crate) fn send(this: &Link, datagram: &[u8]);

    #[wasm_bindgen(method)]
    pub(crate) fn close(this: &Link);

    #[wasm_bindgen(method)]
    pub(crate) fn run(this: &Link, frame: JsValue);
}

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = Error)]
    pub(crate) type Thrown;

    #[wasm_bindgen(method, getter)]
    pub(crate) fn name(this: &Thrown) -> String;

    #[wasm_bindgen(method, getter)]
    pub(crate) fn message(this: &Thrown) -> String;
}
