//! A coordinator keeps four slots on each worker busy with tasks of 10 to 100 ms. Each 64-byte message takes 1 to 5 ms.
//!
//! `cargo run --release --example dispatch -- WORKERS TASKS REPEATS` runs the seeds 1 to `REPEATS`.

use std::process::ExitCode;

use wavetank_sim::{Config, Distribution, Input, Protocol, Simulation, Stream, Time};

const SLOTS: u32 = 4;
const WORK: Distribution = Distribution::uniform(Time::from_millis(10), Time::from_millis(100));

struct Dispatch;

impl Protocol for Dispatch {
    type Message = [u64; 8];
    type Token = ();
    type Path = ();
    type Hold = ();
    type Claim = ();
}

/// Returns how many replies the coordinator got, and when the last one came.
fn run(seed: u64, workers: u32, tasks: u32) -> (u64, Time) {
    let mut config = Config::default();
    config.network.latency = Distribution::uniform(Time::from_millis(1), Time::from_millis(5));
    let (mut sim, mut work) = (Simulation::<Dispatch>::new(seed, config), Stream::new(seed, "work", ()));
    let mut add_node = || {
        let host = sim.add_host(0);
        let node = sim.add_process(host);
        sim.start(node);
        node
    };
    let coordinator = add_node();
    let workers: Vec<_> = (0..workers).map(|_| add_node()).collect();

    let (mut unlaunched, mut done) = (0..tasks, 0);
    for (&worker, _) in workers.iter().flat_map(|worker| [worker; SLOTS as usize]).zip(&mut unlaunched) {
        sim.context(coordinator).send(worker, [0; 8]);
    }
    while let Some((node, input)) = sim.step() {
        let mut cx = sim.context(node);
        match input {
            Input::Message { from, message } if node == coordinator => {
                done += 1;
                if unlaunched.next().is_some() {
                    cx.send(from, message);
                }
            }
            Input::Message { .. } => cx.set_timer(WORK.sample(&mut work), ()),
            Input::Timer(()) => cx.send(coordinator, [0; 8]),
            _ => {}
        }
    }
    (done, sim.now())
}

fn main() -> ExitCode {
    let numbers: Option<Vec<u32>> = std::env::args().skip(1).map(|argument| argument.parse().ok()).collect();
    let Some(&[workers @ 1..=10_000, tasks @ 1..=u32::MAX, repeats @ 1..=u32::MAX]) = numbers.as_deref() else {
        eprintln!("arguments: WORKERS TASKS REPEATS, all above 0, with at most 10000 workers");
        return ExitCode::from(2);
    };
    let mut done = 0;
    let mut end = Time::ZERO;
    for seed in 1..=repeats {
        let (replies, last_reply) = run(seed.into(), workers, tasks);
        done += replies;
        end = last_reply;
    }
    println!("tasks_done={done} virtual_end_s={:.6}", end.as_secs_f64());
    ExitCode::SUCCESS
}
