//! Moving records between tasks.
//!
//! | Exchange | The producer's side | The consumer's side |
//! |---|---|---|
//! | Blocking | [`map_writer`] writes a file in one [`layout`], [`files`] keeps it and [`server`] serves it | [`locations`], [`fetch`] |
//! | Pipelined | [`pipe_writer`] fills buffers, and [`pipes`] sends them as credits allow | [`channels`] |

mod channels;
mod fetch;
mod files;
mod layout;
mod locations;
mod map_writer;
mod pipe_writer;
mod pipes;
mod server;

pub use channels::{InputChannels, Purpose, Readers};
pub use fetch::{Fetch, FetchStep};
pub use files::OutputFiles;
pub use locations::LocationCache;
pub use map_writer::{MapWriter, WriteStep};
pub use pipe_writer::{Flush, PipeWriter};
pub use pipes::Pipes;
pub use server::serve_fetch;
