//! The history of a run: its events, and what follows from them so far.

pub mod digest;
pub mod event;
pub mod log;
pub mod output;
pub mod state;
