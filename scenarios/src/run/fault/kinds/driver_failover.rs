//! `driver-failover`: the driver crashes, pauses or is cut off, and a standby takes over in a new term.

use wavetank_engine::{Engine, LAST_TERM, Setup};
use wavetank_sim::{Hosts, Time};

use super::network;
use super::pause::Paused;
use crate::error::Problem;
use crate::history::Subject;
use crate::run::fault::kind::{Affects, Impact, Kind};
use crate::run::fault::target::Target;
use crate::run::fault::wording::Wording;
use crate::spec::format::{Direction, Fault, OldDriver};

const DEFAULT_TAKEOVER: Time = Time::from_secs(1);

pub(super) struct DriverFailover;

impl Kind for DriverFailover {
    fn keys(&self) -> &'static [&'static str] {
        &["old", "for", "restart_after"]
    }

    fn validate(&self, fault: &Fault) -> Result<(), Problem> {
        if fault.lasts.is_some() && old_driver(fault) == OldDriver::Crash {
            let message = "a driver that crashes stays down; `for` goes with `old = \"pause\"` or `\"partition\"`";
            return Err(Problem::new("for", message));
        }
        Ok(())
    }

    fn needs_driver(&self) -> bool {
        true
    }

    fn inject(&self, target: &Target, engine: &mut Engine) -> Option<Impact> {
        let Target { fault, setup: Setup { cluster, .. }, .. } = target;
        let term = engine.term();
        if term == LAST_TERM {
            return None;
        }
        let impact = match old_driver(fault) {
            OldDriver::Crash => {
                engine.sim.crash(cluster.driver(term));
                Impact::on(Subject::default())
            }
            OldDriver::Pause => Impact::on(Subject::default()).lasting([Paused(cluster.driver(term))], fault.lasts),
            OldDriver::Partition => {
                let host = vec![cluster.driver_host(term)];
                let conditions = network::cut_off(Hosts::Only(host.clone()), Hosts::AllBut(host), Direction::Both);
                network::impose(fault, None, conditions, engine)
            }
        };
        Some(Impact { deposed: Some(term), ..impact }.follow_up_after(fault.restart_after.unwrap_or(DEFAULT_TAKEOVER)))
    }

    fn follow_up(&self, target: &Target, engine: &mut Engine) -> Impact {
        engine.start_standby();
        Impact::on(target.wanted)
    }

    fn affects(&self) -> Affects {
        Affects::Driver
    }

    fn describe(&self, words: &Wording) -> String {
        let what = match old_driver(words.fault) {
            OldDriver::Crash => "the driver crashes",
            OldDriver::Pause => "the driver pauses",
            OldDriver::Partition => "the driver is cut off",
        };
        let delay = words.fault.restart_after.map_or(String::new(), |span| format!(" after {span}"));
        format!("{}, and a standby takes over{delay}", words.with_duration(what.into()))
    }

    fn describe_end(&self, _: &Wording) -> String {
        "the old driver is back".into()
    }
}

fn old_driver(fault: &Fault) -> OldDriver {
    fault.old.unwrap_or(OldDriver::Crash)
}
