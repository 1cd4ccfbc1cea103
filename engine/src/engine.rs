//! The driver, the workers and the shuffle services, placed in a simulation.

use wavetank_sim::{Config, HostId, Input, Simulation, Time};

use crate::cluster::Role;
use crate::driver::Driver;
use crate::environment::Environment;
use crate::ids::{IdVec, WorkerId};
use crate::message::{Message, Signal, Token, Wire};
use crate::policy::Policies;
use crate::shuffle;
use crate::worker::Worker;

pub struct Engine<'a> {
    /// Open to the caller, who strikes it with faults and reads its history.
    pub sim: Simulation<Wire>,
    env: &'a Environment<'a>,
    driver: Driver<'a>,
    /// A worker exists from its first start, and is replaced at each later one.
    workers: IdVec<WorkerId, Option<Worker<'a>>>,
}

impl<'a> Engine<'a> {
    /// Starts every process but the workers that join later, which the caller starts.
    pub fn new(env: &'a Environment<'a>, config: Config, policies: Policies) -> Engine<'a> {
        let (cluster, mut sim) = (env.cluster, Simulation::new(env.seed, config));
        let hosts: Vec<HostId> = cluster.hosts.iter().map(|host| sim.add_host(host.rack)).collect();
        let driver_host = sim.add_host(0);
        for machine in cluster.workers.iter() {
            let node = sim.add_process(machine.host);
            if machine.join_at == Time::ZERO {
                sim.start(node);
            }
        }
        let services = hosts.into_iter().filter(|_| env.settings.shuffle_service);
        for host in [driver_host].into_iter().chain(services) {
            let node = sim.add_process(host);
            sim.start(node);
        }
        Engine { sim, env, driver: Driver::new(env, policies), workers: cluster.workers.map(|_| None) }
    }

    /// Carries out the next event that is due by `limit`, if there is one.
    pub fn step(&mut self, limit: Time) -> bool {
        let Some(delivery) = self.sim.step_event(limit) else { return false };
        let Some((node, input)) = delivery else { return true };
        let cx = &mut self.sim.context(node);
        match (self.env.cluster.role(node), input) {
            (Role::Driver, input) => self.driver.handle(input, cx),
            (Role::Worker(id), Input::Started) => self.workers[id] = Some(Worker::start(self.env, id, cx)),
            (Role::Worker(id), input) => self.workers[id].as_mut().expect("it has started").handle(input, cx),
            (Role::ShuffleService(_), Input::Data { channel, message: Message::Fetch(request) }) => {
                shuffle::serve(channel, &request, cx);
            }
            (Role::ShuffleService(_), _) => {}
        }
        true
    }

    /// Delivers a signal before any other event.
    pub fn signal(&mut self, signal: Signal) {
        let node = match signal {
            Signal::FailAttempt(worker, _) | Signal::Decommission(worker) => worker.node(),
            Signal::Cancel(_) | Signal::DisownOutputs(_) => self.env.cluster.driver(),
        };
        self.sim.interrupt(node, Token::Signal(signal));
    }
}
