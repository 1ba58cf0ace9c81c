//! What a client makes of a server's manifest, which it is sent when their schemas are not the very same.

use super::Client;
use crate::error::DisconnectReason;
use crate::schema::Schema;
use crate::schema::mapping::keeps_places;
use crate::wire::handshake::{MAX_REASON_BYTES, class_mismatch};
use crate::wire::message::Message;

impl Client {
    /// `is_alike` if the server found the class hashes equal.
    #[cold]
    pub(super) fn compare_with(&mut self, manifest: &[u8], is_alike: bool) {
        let own = &self.store.schema;
        // A manifest of a later format cannot be compared. The server still goes by the class hash.
        let server = Schema::from_manifest(&String::from_utf8_lossy(manifest)).ok();
        match server.filter(|server| !is_alike || !keeps_places(own, server)) {
            Some(server) => self.end_and_tell(DisconnectReason::Mismatch(differences(own, &server))),
            None => self.post_control(&Message::Agreed),
        }
    }
}

/// As many as a close can carry, so that both sides have the same words.
fn differences(client: &Schema, server: &Schema) -> String {
    const MORE: &str = "; and more";
    let (own, theirs) = (client.hash(), server.hash());
    let mut text = if own == theirs { "schema mismatch".into() } else { class_mismatch(theirs, own) };
    for (count, change) in server.changes_since(client).iter().map(ToString::to_string).enumerate() {
        if count > 0 && text.len() + "; ".len() + change.len() + MORE.len() > MAX_REASON_BYTES {
            return text + MORE;
        }
        text = text + if count > 0 { "; " } else { ". On the server, " } + &change;
    }
    text.truncate((0..=MAX_REASON_BYTES).rfind(|&len| text.is_char_boundary(len)).unwrap_or(0));
    text
}
