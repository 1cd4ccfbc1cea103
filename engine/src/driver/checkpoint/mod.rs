//! The checkpoints of streaming jobs, and the savepoints that they start from.

mod coordinator;
mod pending;
mod savepoint;
mod streams;

pub use streams::Streams;
