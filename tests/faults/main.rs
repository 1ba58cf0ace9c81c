//! Kinds of fault that replication libraries are known for, each as a small scenario with its neighbouring cases.

mod bad_input;
mod dormancy;
mod fixture;
mod joining;
mod leaks;
mod load;
mod races;
mod references;
mod scale;
mod visibility;
mod wrap_around;
