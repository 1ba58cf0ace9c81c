//! Finds one connection, or goes through them all.

use repgraph::{ConnectionId, Server};

/// How many connections are read in one tick.
const CONNECTIONS_PER_TICK: usize = 1_024;

/// Whether it displays as `name`, or as that and a dot and more.
pub(crate) fn is_named(connection: ConnectionId, name: &str) -> bool {
    let (index, rest) = name.split_once('.').unwrap_or((name, ""));
    index.parse() == Ok(connection.index()) && (rest.is_empty() || connection.to_string() == name)
}

pub(super) fn find(server: &Server, name: &str) -> Option<ConnectionId> {
    let index: usize = name.split('.').next()?.parse().ok()?;
    server.connections().find(|it| it.index() == index).filter(|&it| is_named(it, name))
}

/// A pass over the connections that there were when it began.
#[derive(Default)]
pub(super) struct Rounds(Option<std::vec::IntoIter<ConnectionId>>);

impl Rounds {
    /// Visits one tick's share, and says whether those were the last.
    pub(super) fn visit(&mut self, server: &Server, visit: impl FnMut(ConnectionId)) -> bool {
        let unread = self.0.get_or_insert_with(|| server.connections().collect::<Vec<_>>().into_iter());
        unread.take(CONNECTIONS_PER_TICK).for_each(visit);
        unread.len() == 0
    }
}
