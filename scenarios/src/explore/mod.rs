//! Exploration: each seed becomes a complete scenario and is run. What fails is shrunk.

mod campaign;
mod cause;
mod choices;
pub(crate) mod draw;
mod exploration;
mod faults;
mod finding;
mod guidance;
mod harness;
mod observation;
mod random;
mod replay;
mod search;
mod seeds;
mod shards;
pub(crate) mod shrink;
pub mod strategy;
mod trial;

pub use exploration::Exploration;
pub use finding::Finding;
pub use replay::Replayer;
pub use search::Explore;
pub use seeds::parse_seeds;
pub use shards::{ExploredShard, Search};
