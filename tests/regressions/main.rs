//! Bugs that the simulation and the fuzzers found, each as a short story.

mod backlog;
mod budgets;
mod channels;
mod fixture;
mod map;
mod parents;
mod reused_ids;
mod successors;
mod unacked;
