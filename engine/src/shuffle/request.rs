//! What a consumer asks of a shuffle server.

use std::rc::Rc;

use wavetank_sim::Incarnation;

use super::status::MapStatus;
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
