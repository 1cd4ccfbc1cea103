//! The data channels that attempts have opened to read their inputs.

use std::collections::BTreeMap;

use wavetank_sim::{Channel, NodeId};

use crate::ids::AttemptId;
use crate::message::{Cx, Message, ReadId, Upstream};

/// What a channel was opened for.
#[derive(Clone, Copy)]
pub enum Purpose {
    Pipe(Upstream),
    Fetch(ReadId),
}

/// Which attempt of the worker reads each channel. Only [`InputChannels`] changes it, so the two always agree.
#[derive(Default)]
pub struct Readers(BTreeMap<Channel, AttemptId>);

impl Readers {
    pub fn reader_of(&self, channel: Channel) -> Option<AttemptId> {
        self.0.get(&channel).copied()
    }
}

/// The open channels of one attempt.
pub struct InputChannels {
    attempt: AttemptId,
    open: BTreeMap<Channel, Purpose>,
}

impl InputChannels {
    pub fn new(attempt: AttemptId) -> InputChannels {
        InputChannels { attempt, open: BTreeMap::new() }
    }

    /// Connects to the peer and sends it the request.
    pub fn open(&mut self, peer: NodeId, request: Message, purpose: Purpose, readers: &mut Readers, cx: &mut Cx) {
        let channel = cx.connect(peer);
        cx.transfer(channel, request, 0);
        self.open.insert(channel, purpose);
        let earlier = readers.0.insert(channel, self.attempt);
        assert!(earlier.is_none(), "a channel has one reader");
    }

    pub fn purpose(&self, channel: Channel) -> Purpose {
        self.open[&channel]
    }

    pub fn close(&mut self, channel: Channel, readers: &mut Readers, cx: &mut Cx) -> Purpose {
        cx.close(channel);
        readers.0.remove(&channel);
        self.open.remove(&channel).expect("the attempt opened the channel")
    }

    pub fn close_all(&mut self, readers: &mut Readers, cx: &mut Cx) {
        while let Some((&channel, _)) = self.open.first_key_value() {
            self.close(channel, readers, cx);
        }
    }
}

#[cfg(test)]
mod tests {
    use wavetank_sim::Input;

    use super::*;
    use crate::worker::testing::{EDGE, PEER, TestCluster};

    #[test]
    fn closing_the_channels_of_one_attempt_leaves_those_of_another() {
        let mut cluster = TestCluster::new();
        let mut readers = Readers::default();
        let mut open = |attempt| {
            let mut channels = InputChannels::new(attempt);
            let purpose = Purpose::Fetch(ReadId { attempt, edge: EDGE, request: 0 });
            channels.open(PEER.node(), Message::Credit, purpose, &mut readers, &mut cluster.cx());
            let Some(Input::Data { channel, .. }) = cluster.settle().pop() else { panic!("the request must arrive") };
            (channels, channel)
        };
        let (mut first, first_channel) = open(AttemptId(1));
        let (_, second_channel) = open(AttemptId(2));
        assert_eq!(readers.reader_of(first_channel), Some(AttemptId(1)));

        first.close_all(&mut readers, &mut cluster.cx());
        assert_eq!(readers.reader_of(first_channel), None);
        assert_eq!(readers.reader_of(second_channel), Some(AttemptId(2)));
    }
}
