//! Jobs built in Rust from closures, in the manner of Spark's RDDs.

use std::sync::Arc;

use wavetank_engine::graph::Partitioner;
use wavetank_engine::operator::{Behaviour, FlatMap, Listed, Operator, Reduce};
use wavetank_engine::{Datum, Part, Record};
use wavetank_sim::Distribution;

use super::format::{DurationSpec, EdgeSpec, JobSpec, VertexSpec};
use super::registry::Registry;

/// Puts a closure into a registry under the name that it is given.
type Register = Arc<dyn Fn(Registry, &str) -> Registry + Send + Sync>;

#[derive(Clone)]
enum Step {
    Named(Part),
    Closure(&'static str, Register),
}

#[derive(Clone)]
struct Stage {
    vertex: VertexSpec,
    source: Option<Step>,
    operators: Vec<Step>,
    inputs: Vec<(Dataset, Partitioner)>,
}

/// Records that are spread over partitions. Steps that need a shuffle begin a new vertex, and the others join the last.
///
/// ```
/// use wavetank_scenarios::{Dataset, Scenario};
/// use wavetank_engine::Record;
///
/// let squares = Dataset::range(100, 4)
///     .map(|record| Record::new(record.key.as_int().unwrap() % 2, record.key.as_int().unwrap().pow(2)))
///     .reduce_by_key(2, |a, b| (a.as_int().unwrap() + b.as_int().unwrap()).into());
/// let run = Scenario::default().job("squares", &squares).run()?;
/// assert!(run.jobs[0].records().any(|record| *record == Record::new(0, 161_700)));
/// # Ok::<(), wavetank_scenarios::Error>(())
/// ```
#[derive(Clone)]
pub struct Dataset(Arc<Stage>);

impl Dataset {
    /// Starts from the keys from 0 up to `count`, each with the value 1.
    pub fn range(count: u64, partitions: u32) -> Dataset {
        Dataset::source(Part::keyed("range", count), partitions)
    }

    /// Starts from a source that is named as in a scenario file.
    pub fn source(source: impl Into<Part>, partitions: u32) -> Dataset {
        Dataset::begin(partitions, Some(Step::Named(source.into())), Vec::new())
    }

    pub fn records(records: impl IntoIterator<Item = Record>, partitions: u32) -> Dataset {
        let records: Vec<Record> = records.into_iter().collect();
        let register: Register = Arc::new(move |registry, name| {
            let records = records.clone();
            registry.source(name, move |_| Ok(Listed(records.clone())))
        });
        Dataset::begin(partitions, Some(Step::Closure("records", register)), Vec::new())
    }

    pub fn map(&self, change: impl Fn(Record) -> Record + Clone + Send + Sync + 'static) -> Dataset {
        self.per_record("map", move |record| [change(record)])
    }

    pub fn filter(&self, keeps: impl Fn(&Record) -> bool + Clone + Send + Sync + 'static) -> Dataset {
        self.per_record("filter", move |record| Some(record).filter(&keeps))
    }

    pub fn flat_map<I: IntoIterator<Item = Record>>(
        &self,
        expand: impl Fn(Record) -> I + Clone + Send + Sync + 'static,
    ) -> Dataset {
        self.per_record("flat-map", expand)
    }

    /// Applies an operator that is named as in a scenario file.
    pub fn then(&self, operator: impl Into<Part>) -> Dataset {
        self.change(|stage| stage.operators.push(Step::Named(operator.into())))
    }

    /// Applies an operator of your own.
    pub fn apply(&self, operator: impl Operator + Clone + Send + Sync + 'static) -> Dataset {
        self.add_closure("operator", operator)
    }

    pub fn sample(&self, share: f64) -> Dataset {
        self.then(Part::keyed("sample", share))
    }

    /// Shuffles by key, and combines each key's values. `fold` must be associative and commutative.
    pub fn reduce_by_key(
        &self,
        partitions: u32,
        fold: impl Fn(&Datum, &Datum) -> Datum + Clone + Send + Sync + 'static,
    ) -> Dataset {
        let reduce = Reduce::new(Behaviour::Aggregate, move |one: &Datum, other: &Datum| Ok(fold(one, other)));
        self.shuffle(partitions, Partitioner::Key).add_closure("reduce", reduce)
    }

    pub fn group_by_key(&self, partitions: u32) -> Dataset {
        self.shuffle(partitions, Partitioner::Key).then("group")
    }

    pub fn distinct(&self, partitions: u32) -> Dataset {
        self.shuffle(partitions, Partitioner::Key).then("distinct")
    }

    /// Puts all records in one partition, in ascending order.
    pub fn sort(&self) -> Dataset {
        self.shuffle(1, Partitioner::Key).then("sort")
    }

    /// Joins by key. Each value becomes the list of this side's value and the other's.
    pub fn join(&self, other: &Dataset, partitions: u32) -> Dataset {
        Dataset::begin(partitions, None, vec![(self.clone(), Partitioner::Key), (other.clone(), Partitioner::Key)])
            .then("join")
    }

    /// Deals the records round-robin.
    pub fn repartition(&self, partitions: u32) -> Dataset {
        self.shuffle(partitions, Partitioner::RoundRobin)
    }

    /// Names the last vertex. Without a name it is `stage-<n>`.
    pub fn named(&self, name: &str) -> Dataset {
        self.change(|stage| stage.vertex.name = name.into())
    }

    /// Sets how long each task of the last vertex takes.
    pub fn duration(&self, duration: Distribution) -> Dataset {
        self.change(|stage| stage.vertex.duration = DurationSpec::Drawn(duration))
    }

    /// Writes to a sink that is named as in a scenario file. Without one the records are returned to the driver.
    pub fn sink(&self, sink: impl Into<Part>) -> Dataset {
        self.change(|stage| stage.vertex.sink = Some(sink.into()))
    }

    fn begin(partitions: u32, source: Option<Step>, inputs: Vec<(Dataset, Partitioner)>) -> Dataset {
        Dataset(Arc::new(Stage { vertex: VertexSpec::new("", partitions), source, operators: Vec::new(), inputs }))
    }

    fn shuffle(&self, partitions: u32, partitioner: Partitioner) -> Dataset {
        Dataset::begin(partitions, None, vec![(self.clone(), partitioner)])
    }

    fn per_record<I: IntoIterator<Item = Record>>(
        &self,
        kind: &'static str,
        expand: impl Fn(Record) -> I + Clone + Send + Sync + 'static,
    ) -> Dataset {
        let operator = FlatMap(move |record, out: &mut Vec<Record>| {
            out.extend(expand(record));
            Ok(())
        });
        self.add_closure(kind, operator)
    }

    fn add_closure(&self, kind: &'static str, operator: impl Operator + Clone + Send + Sync + 'static) -> Dataset {
        let register: Register = Arc::new(move |registry, name| {
            let operator = operator.clone();
            registry.operator(name, move |_| Ok(operator.clone()))
        });
        self.change(|stage| stage.operators.push(Step::Closure(kind, register)))
    }

    fn change(&self, change: impl FnOnce(&mut Stage)) -> Dataset {
        let mut stage = Stage::clone(&self.0);
        change(&mut stage);
        Dataset(Arc::new(stage))
    }

    /// Adds this stage after its ancestors, unless the job has it already, and returns its name. `added` holds the
    /// dataset of each vertex so far.
    fn add_to(&self, job: &mut JobSpec, registry: &mut Registry, added: &mut Vec<Dataset>) -> String {
        if let Some(index) = added.iter().position(|other| Arc::ptr_eq(&other.0, &self.0)) {
            return job.vertices[index].name.clone();
        }
        let producers: Vec<String> =
            self.0.inputs.iter().map(|(input, _)| input.add_to(job, registry, added)).collect();
        let mut vertex = self.0.vertex.clone();
        if vertex.name.is_empty() {
            vertex.name = format!("stage-{}", added.len());
        }
        let prefix = format!("{}/{}", job.name, added.len());
        let mut resolve = |position: usize, step: &Step| match step {
            Step::Named(part) => part.clone(),
            Step::Closure(kind, register) => {
                let name = format!("{prefix}/{position}-{kind}");
                *registry = register(registry.clone(), &name);
                Part::named(&name)
            }
        };
        vertex.source = self.0.source.as_ref().map(|source| resolve(0, source));
        vertex.operators =
            self.0.operators.iter().enumerate().map(|(position, step)| resolve(position, step)).collect();
        for (from, &(_, partitioner)) in producers.into_iter().zip(&self.0.inputs) {
            let mut edge = EdgeSpec::new(from, &vertex.name);
            if partitioner != Partitioner::Key {
                edge.partitioner = Some(partitioner);
            }
            job.edges.push(edge);
        }
        added.push(self.clone());
        job.vertices.push(vertex.clone());
        vertex.name
    }
}

/// Returns a job that computes the dataset, and adds the dataset's closures to the registry.
pub(crate) fn to_job(dataset: &Dataset, name: &str, registry: &mut Registry) -> JobSpec {
    let mut job = JobSpec::new(name);
    dataset.add_to(&mut job, registry, &mut Vec::new());
    job
}
