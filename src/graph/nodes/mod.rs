//! The nodes that come with the library.

mod cell_size;
pub(super) mod children;
pub(super) mod dormancy;
pub(super) mod for_connection;
pub(super) mod frequency;
pub(super) mod grid;
pub(super) mod groups;
pub(super) mod list;
pub(super) mod predicate;
pub(super) mod spatial_frequency;
