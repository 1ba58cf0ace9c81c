//! Derive macros for repgraph. Use them through the `repgraph` crate.
