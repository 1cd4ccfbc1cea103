//! Which driver a worker follows.

use wavetank_sim::Term;

use crate::history::Claim;
use crate::message::Cx;
use crate::probe::Probe;
use crate::safeguard::{Safeguard, Safeguards};

pub struct Leader {
    term: Term,
    safeguards: Safeguards,
}

/// What a driver is to the worker that hears of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sender {
    Leader,
    /// The worker follows it from now on.
    NewLeader,
    /// A later driver has taken over from it, so its messages are ignored.
    Deposed,
}

impl Leader {
    pub fn new(term: Term, safeguards: Safeguards) -> Leader {
        Leader { term, safeguards }
    }

    pub fn term(&self) -> Term {
        self.term
    }

    pub fn hear_of(&mut self, term: Term, cx: &mut Cx) -> Sender {
        if term == self.term {
            return Sender::Leader;
        }
        if term < self.term && self.safeguards.on(Safeguard::FenceWorkers) {
            cx.record(Claim::Probe { probe: Probe::OLD_DRIVER_IGNORED });
            return Sender::Deposed;
        }
        self.term = term;
        cx.record(Claim::DriverFollowed { term });
        Sender::NewLeader
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::worker::testing::TestCluster;

    #[test]
    fn an_earlier_driver_is_ignored_once_a_later_one_is_followed() {
        let mut cluster = TestCluster::new();
        let mut leader = Leader::new(Term(0), Safeguards::default());
        let senders = [0, 2, 1, 2].map(|term| leader.hear_of(Term(term), &mut cluster.cx()));
        assert_eq!(senders, [Sender::Leader, Sender::NewLeader, Sender::Deposed, Sender::Leader]);
        assert_eq!(leader.term(), Term(2));
    }

    #[test]
    fn without_fencing_the_worker_follows_whoever_spoke_last() {
        let mut leader = Leader::new(Term(2), Safeguards::without(&[Safeguard::FenceWorkers]));
        assert_eq!(leader.hear_of(Term(1), &mut TestCluster::new().cx()), Sender::NewLeader);
        assert_eq!(leader.term(), Term(1));
    }
}
