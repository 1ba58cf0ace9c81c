//! Seeded worlds, shared by tests and benchmarks.

pub mod drift;
