//! Serving shuffle blocks, as a worker and a shuffle service both do.

use wavetank_sim::Channel;

use crate::history::FetchProblem;
use crate::message::{Cx, Message};
use crate::shuffle::{FetchRequest, MapStatus, segment};

/// Answers a request from the disk alone, which is why a shuffle service needs nothing of the worker.
pub(crate) fn serve(channel: Channel, request: &FetchRequest, cx: &mut Cx) {
    let is_same_life = request.incarnation.is_none_or(|incarnation| incarnation == cx.incarnation());
    let read = |status: &MapStatus| {
        let file = cx.disk().read(&status.file).filter(|_| is_same_life);
        let segment = file.and_then(|file| file.get(status.segment.clone())).ok_or(FetchProblem::Missing)?;
        if status.size_of(request.edge, request.consumer) == 0 {
            return Ok(Vec::new());
        }
        segment::find(segment, request.edge, request.consumer).map(<[u8]>::to_vec).ok_or(FetchProblem::Corrupt)
    };
    let outputs = request.outputs.iter().enumerate();
    let blocks: Result<Vec<_>, _> = outputs.map(|(index, status)| read(status).map_err(|why| (index, why))).collect();
    let real_bytes = |blocks: &Vec<Vec<u8>>| blocks.iter().map(Vec::len).sum::<usize>() as u64;
    let size = blocks.as_ref().map_or(0, |blocks| real_bytes(blocks).saturating_add(request.virtual_bytes));
    cx.transfer(channel, Message::Blocks(blocks), size);
}
