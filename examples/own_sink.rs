//! Explores two sinks. The first has a plausible bug, which exploration finds and shrinks. The second is its fixed form.
//!
//! Run it with `cargo run --example own_sink`.

use wavetank::operator::{Publication, Sink, SinkContext, TaskError};
use wavetank::sim::{StoreError, StoreOp};
use wavetank::{Dataset, Error, Explore, Record, Registry, Scenario};

/// Appends each partition's records to its file, and tries again when the store does not answer.
///
/// The bug is that an append can take effect without anyone knowing. The store's reply may be lost, and then the sink
/// retries. Or the worker may die before it reports, and then the driver retries the task. In both cases the records are
/// appended twice.
#[derive(Clone, Default)]
struct Appending(Vec<Record>);

impl Sink for Appending {
    fn publication(&self) -> Publication {
        Publication::Idempotent
    }

    fn write(&mut self, records: &[Record], _: &mut SinkContext) -> Result<(), TaskError> {
        self.0.extend_from_slice(records);
        Ok(())
    }

    fn commit(&mut self, store: &mut SinkContext) -> Result<(), TaskError> {
        store.append(&format!("part-{}", store.partition()), &self.0);
        Ok(())
    }

    fn on_error(&mut self, failed: StoreOp, _: StoreError, store: &mut SinkContext) -> Result<(), TaskError> {
        store.retry(failed);
        Ok(())
    }
}

/// The fix is to put the whole file, because a second put of the same records changes nothing.
#[derive(Clone, Default)]
struct Replacing(Vec<Record>);

impl Sink for Replacing {
    fn publication(&self) -> Publication {
        Publication::Idempotent
    }

    fn write(&mut self, records: &[Record], _: &mut SinkContext) -> Result<(), TaskError> {
        self.0.extend_from_slice(records);
        Ok(())
    }

    fn commit(&mut self, store: &mut SinkContext) -> Result<(), TaskError> {
        let key = format!("part-{}", store.partition());
        if store.get(&key).is_some() {
            store.probe("replaced-earlier-commit");
        }
        store.put(&key, &self.0);
        Ok(())
    }
}

fn explore(sink: &str) -> Explore {
    let registry =
        Registry::new().sink("appending", |_| Ok(Appending::default())).sink("replacing", |_| Ok(Replacing::default()));
    let scenario = Scenario::default().job("export", &Dataset::range(100, 4).distinct(3).sink(sink));
    Explore::new(scenario).registry(registry).seeds(0..1000)
}

fn main() -> Result<(), Error> {
    for sink in ["appending", "replacing"] {
        let exploration = explore(sink).run()?;
        println!("The {sink} sink, after {} seeds:", exploration.runs);
        match exploration.failures.first() {
            Some(finding) => println!("{}", finding.to_toml("failure.toml".as_ref())),
            None => println!("every check held"),
        }
    }
    Ok(())
}

#[test]
fn the_bug_is_found_and_shrunk_to_one_fault() {
    let failures = explore("appending").run().unwrap().failures;
    assert!(["once", "result"].contains(&failures[0].check));
    assert_eq!(failures[0].scenario.faults.len(), 1);
}

#[test]
fn the_fixed_sink_is_exactly_once() {
    explore("replacing").require_probe("replaced-earlier-commit").assert();
}

#[test]
fn the_fixed_sink_holds_in_any_job() {
    let registry = Registry::new().sink("files", |_| Ok(Replacing::default()));
    Explore::new(Scenario::bundled("random").unwrap()).registry(registry).seeds(0..2000).assert();
}
