//! `partition`: a worker's host is cut off from the driver, from the other workers, or from both.

use wavetank_engine::Engine;
use wavetank_sim::{HostId, Hosts};

use super::network;
use crate::run::fault::kind::{Affects, Impact, Kind};
use crate::run::fault::target::Target;
use crate::run::fault::wording::Wording;
use crate::spec::format::{Direction, Peers};

pub(super) struct Partition;

impl Kind for Partition {
    fn keys(&self) -> &'static [&'static str] {
        &["worker", "group", "peers", "direction", "for"]
    }

    fn inject(&self, target: &Target, engine: &mut Engine) -> Option<Impact> {
        let worker = target.choose_worker(engine)?;
        let host = target.host_of(worker);
        // All other hosts are those of drivers, present and future.
        let worker_hosts = (0..target.setup.cluster.hosts.len() as u32).map(HostId);
        let peers = match target.fault.peers.unwrap_or(Peers::All) {
            Peers::All => Hosts::AllBut(vec![host]),
            Peers::Driver => Hosts::AllBut(worker_hosts.collect()),
            Peers::Workers => Hosts::Only(worker_hosts.filter(|&other| other != host).collect()),
        };
        let direction = target.fault.direction.unwrap_or(Direction::Both);
        let conditions = network::cut_off(Hosts::Only(vec![host]), peers, direction);
        Some(network::impose(target.fault, Some(worker), conditions, engine))
    }

    fn affects(&self) -> Affects {
        Affects::Network
    }

    fn describe(&self, words: &Wording) -> String {
        words.with_duration(format!("{} is cut off", words.worker()))
    }
}
