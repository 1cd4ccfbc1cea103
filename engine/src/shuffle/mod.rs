//! Blocking outputs, as the driver, the workers and the shuffle services all know them.

pub(crate) mod file;
mod listing;
pub(crate) mod segment;
pub(crate) mod server;
mod status;
mod storage;

use std::rc::Rc;

pub use file::ShuffleFile;
pub use listing::Listing;
pub use status::{MapStatus, compress_size, decompress_size};
pub use storage::ShuffleStorage;
use wavetank_sim::Incarnation;

use crate::ids::{EdgeId, TaskId};

/// One consumer's blocks from some outputs of one server.
pub struct FetchRequest {
    pub edge: EdgeId,
    pub consumer: TaskId,
    pub outputs: Vec<Rc<MapStatus>>,
    /// Without a shuffle service, files die with the incarnation that wrote them.
    pub incarnation: Option<Incarnation>,
    /// What the reply stands for, besides its real bytes.
    pub virtual_bytes: u64,
}
