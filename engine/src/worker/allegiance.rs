//! Which driver a worker obeys. A new driver knows nothing of the old one's attempts and outputs, so the worker ends
//! them all before it registers anew.

use wavetank_sim::{NodeId, Term};

use super::{Site, Worker};
use crate::cluster::Role;
use crate::history::{Claim, Failure};
use crate::ids::AttemptId;
use crate::message::{Cx, Report};
use crate::probe::Probe;
use crate::safeguard::Safeguard;

impl Worker<'_> {
    /// Whether a message from this node is to be acted on.
    pub(super) fn heeds(&mut self, from: NodeId, cx: &mut Cx) -> bool {
        let Role::Driver(term) = self.site.env.cluster.role(from) else { unreachable!("only drivers send messages") };
        if term < self.leader && self.site.env.on(Safeguard::FenceWorkers) {
            cx.record(Claim::Probe { probe: Probe::OLD_DRIVER_IGNORED });
            return false;
        }
        if term != self.leader {
            self.follow(term, cx);
        }
        term == self.site.term
    }

    pub(super) fn follow(&mut self, term: Term, cx: &mut Cx) {
        self.leader = term;
        cx.record(Claim::DriverFollowed { term });
        for id in self.attempts.keys().copied().collect::<Vec<AttemptId>>() {
            self.step(id, cx, |attempt, _, cx| attempt.interrupt(Failure::Killed, cx));
        }
    }

    /// Registers with a new driver, once the old one's attempts have ended.
    pub(super) fn join_leader(&mut self, cx: &mut Cx) {
        if self.leader == self.site.term || !self.attempts.is_empty() {
            return;
        }
        self.site.pipes.release_all(cx);
        self.site = Site::new(self.site.env, self.site.id, self.leader, cx);
        self.site.send_heartbeat(cx);
        if self.is_draining {
            self.site.link.send(Report::Decommissioning, cx);
        }
    }
}
