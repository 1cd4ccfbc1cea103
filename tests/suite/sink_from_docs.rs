use wavetank::operator::{Publication, Sink, SinkContext, TaskError};
use wavetank::{Dataset, Explore, Record, Registry, Scenario};

#[derive(Clone, Default)]
struct MySink(Vec<Record>);

impl Sink for MySink {
    fn publication(&self) -> Publication {
        Publication::Idempotent
    }

    fn write(&mut self, records: &[Record], _: &mut SinkContext) -> Result<(), TaskError> {
        self.0.extend_from_slice(records);
        Ok(())
    }

    fn commit(&mut self, store: &mut SinkContext) -> Result<(), TaskError> {
        store.put(&format!("part-{}", store.partition()), &self.0); // try `append`
        Ok(())
    }
}

#[test]
fn my_sink_is_exactly_once() {
    let scenario = Scenario::default().job("export", &Dataset::range(100, 4).sink("mine"));
    Explore::new(scenario)
        .registry(Registry::new().sink("mine", |_| Ok(MySink::default())))
        .seeds(0..500)
        .regressions("tests/saved-failures")
        .require_probe("recommit")
        .assert();
}
