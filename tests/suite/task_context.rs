use std::sync::{Arc, Mutex};

use wavetank::format::Outcome;
use wavetank::operator::{Behaviour, Operator, TaskContext, TaskError};
use wavetank::{Record, Registry};

use crate::support::{Seen, observe, parse, vary};

/// Registers two callbacks that write down what they see. The first fails on a first attempt if it is told to.
#[derive(Clone, Default)]
struct Witness(Arc<Mutex<Vec<String>>>);

impl Operator for Witness {
    fn behaviour(&self) -> Behaviour {
        Behaviour::PerRecord
    }

    fn open(&mut self, task: &mut TaskContext) -> Result<(), TaskError> {
        for name in ["first", "second"] {
            let notes = self.0.clone();
            task.on_completion(move |task| {
                let place = if task.is_local() { "driver" } else { "worker" };
                let (vertex, partition, attempt, read) =
                    (task.vertex(), task.partition(), task.attempt_number(), task.metrics().records_read);
                notes.lock().unwrap().push(format!("{name} {vertex}#{partition}.{attempt} read {read} on {place}"));
                if task.config("fail") == Some(name) && attempt == 0 { Err(TaskError::new("no")) } else { Ok(()) }
            });
        }
        Ok(())
    }

    fn process(&mut self, record: Record, _: &mut TaskContext, out: &mut Vec<Record>) -> Result<(), TaskError> {
        out.push(record);
        Ok(())
    }
}

fn witness(settings: &[&str]) -> (Seen, Vec<String>) {
    let (witness, scenario) = (
        Witness::default(),
        parse("[[job]]\nvertex = [{ name = 'v', source = { range = 3 }, operators = ['witness'] }]"),
    );
    let notes = witness.0.clone();
    let seen = observe(
        &vary(&scenario, settings).with_registry(&Registry::new().operator("witness", move |_| Ok(witness.clone()))),
    );
    (seen, notes.lock().unwrap().clone())
}

#[test]
fn callbacks_run_once_in_order_on_failure_and_on_success() {
    let (_, notes) = witness(&["fault=[{ kind = 'task-error', at = '50ms' }]"]);
    assert_eq!(
        notes,
        [
            "first v#0.0 read 0 on worker",
            "second v#0.0 read 0 on worker",
            "first v#0.1 read 3 on worker",
            "second v#0.1 read 3 on worker"
        ]
    );
}

#[test]
fn callbacks_run_when_the_attempt_is_killed() {
    let (seen, notes) = witness(&["fault=[{ kind = 'cancel', at = '50ms' }]"]);
    assert_eq!((seen.run.jobs[0].outcome(), notes.len()), (Outcome::Cancelled, 2));
}

#[test]
fn a_failing_callback_fails_the_attempt_but_does_not_stop_the_rest() {
    for setting in ["job.0.vertex.v.config.fail=first", "job.0.properties.fail=first"] {
        let (seen, notes) = witness(&[setting]);
        assert_eq!((seen.run.counts.task_failures, notes.len()), (1, 4));
    }
}

#[test]
fn a_job_of_one_task_may_run_on_the_driver() {
    assert_eq!(witness(&["engine.local_execution=true"]).1[0], "first v#0.0 read 3 on driver");
    assert!(
        witness(&["engine.local_execution=true", "job.0.vertex.v.parallelism=2"])
            .1
            .iter()
            .all(|note| note.ends_with("worker"))
    );
}

#[test]
fn metrics_divide_an_attempts_time() {
    let seen = observe(&parse(
        "network = { latency = '0s', bandwidth = '100MB/s' }\ndisk = { latency = '0s', bandwidth = '100MB/s' }\n[[job]]\nedge = [{ from = 'a', to = 'b' }]
        vertex = [{ name = 'a', source = { range = 0 }, output_size = '200MB', preferred_hosts = [1] }, { name = 'b', duration = '3s' }]",
    ));
    let metrics: Vec<_> = seen.events("task-ended").map(|end| &end["metrics"]).collect();
    assert!(metrics[0]["compute_time"] == "100ms" && metrics[0]["write_time"] == "2000000040ns");
    assert!(
        metrics[1]["fetch_time"] == "2s"
            && metrics[1]["bytes_fetched"] == 200_000_000
            && metrics[1]["compute_time"] == "3s"
    );
}
