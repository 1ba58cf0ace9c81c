//! What a `tracing` subscriber is told. It is a program of its own, since `tracing` remembers for the whole process
//! whether anything listens.

use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use repgraph::{Schema, Server, ServerConfig, Time};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

/// Writes `name[fields](` as each span is entered, and `)` as it is left.
#[derive(Default)]
struct Transcript {
    spans: Mutex<Vec<String>>,
    text: Mutex<String>,
}

impl Subscriber for Transcript {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == "repgraph"
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let (mut name, mut spans) = (span.metadata().name().to_string(), self.spans.lock().unwrap());
        span.record(&mut |field: &Field, value: &dyn Debug| name += &format!("[{field}={value:?}]"));
        spans.push(name);
        Id::from_u64(spans.len() as u64)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, _: &Event<'_>) {}

    fn enter(&self, span: &Id) {
        *self.text.lock().unwrap() += &format!("{}(", self.spans.lock().unwrap()[span.into_u64() as usize - 1]);
    }

    fn exit(&self, _: &Id) {
        self.text.lock().unwrap().push(')');
    }
}

#[test]
fn each_tick_is_a_span_with_one_for_each_phase() {
    let mut server = Server::new(Schema::builder().build().unwrap(), ServerConfig::default()).unwrap();
    let transcript = Arc::new(Transcript::default());
    tracing::subscriber::with_default(transcript.clone(), || (0..2).for_each(|_| server.tick(Time::ZERO)));
    let phases = "commit()prepare()encode()serve()finish()";
    assert_eq!(*transcript.text.lock().unwrap(), format!("tick[tick=1]({phases})tick[tick=2]({phases})"));
}
