//! Replicates a game world from one server to thousands of clients.
