//! The unit in which an attempt takes records through its operators.

use wavetank_sim::{Channel, Time};

use crate::message::{Cx, Mark, Message};
use crate::record::Record;

/// Records that are computed in one step.
pub struct Batch {
    /// Which of the vertex's incoming edges they came over.
    pub input: usize,
    pub records: Vec<Record>,
    /// The share of the task's work that they stand for.
    pub weight: f64,
    /// The bounded channel that they came over, whose producer gets a credit once they are consumed.
    pub owes_credit: Option<Channel>,
    /// In a stream: when the first record was due at the source.
    pub due: Time,
}

impl Batch {
    pub fn new(input: usize, records: Vec<Record>, weight: f64) -> Batch {
        Batch { input, records, weight, owes_credit: None, due: Time::ZERO }
    }

    pub fn return_credit(&self, cx: &mut Cx) {
        if let Some(channel) = self.owes_credit {
            cx.transfer(channel, Message::Credit, 0);
        }
    }
}

/// A buffer that has come in over a pipelined exchange.
pub struct Arrival {
    pub channel: Channel,
    pub mark: Mark,
    pub batch: Batch,
}
