//! Jobs: chains, diamonds, joins and repartitions, on every kind of edge, alone or reading each other's output.

use wavetank_engine::Part;
use wavetank_engine::graph::{Exchange, InputConstraint, Partitioner, Pattern, Pool};
use wavetank_sim::{Distribution, Size, Stream, Time};

use super::Theme;
use crate::explore::sample::Dice;
use crate::spec::format::{DurationSpec, EdgeSpec, JobSpec, VertexSpec};
use crate::spec::scenario::Scenario;

/// How likely each feature is in this scenario.
struct Taste {
    pipelined: f64,
    pointwise: f64,
    round_robin: f64,
    second_input: f64,
    indeterminate: f64,
    splits: f64,
    sink: f64,
    sharing: f64,
    resources: f64,
    /// Without operators, the jobs run on tracer records.
    has_operators: bool,
}

/// A vertex that later ones may read.
#[derive(Clone)]
struct Readable {
    job: usize,
    index: usize,
    /// Its values are numbers, so they can be summed.
    is_numeric: bool,
}

struct Builder<'a> {
    dice: &'a mut Stream,
    theme: Theme,
    taste: Taste,
    jobs: Vec<JobSpec>,
    readable: Vec<Readable>,
    /// One join is enough. Several in a row would multiply the records.
    has_join: bool,
}

pub(super) fn draw(scenario: &mut Scenario, theme: Theme, dice: &mut Stream) {
    let taste = Taste {
        pipelined: dice.one_of(&[0.0, 0.0, 0.0, 0.4, 0.7]),
        pointwise: dice.one_of(&[0.0, 0.0, 0.3, 0.7]),
        round_robin: dice.one_of(&[0.0, 0.2, 0.6]),
        second_input: dice.one_of(&[0.0, 0.3, 0.7]),
        indeterminate: dice.one_of(&[0.0, 0.0, 0.5]),
        splits: dice.one_of(&[0.0, 0.0, 0.0, 0.6]),
        sink: dice.one_of(&[0.0, 0.5, 1.0]),
        sharing: dice.one_of(&[0.0, 0.0, 0.8]),
        resources: dice.one_of(&[0.0, 0.0, 0.0, 0.0, 0.6]),
        has_operators: dice.chance(0.8),
    };
    let taste = match theme {
        Theme::Anything | Theme::Streams => taste,
        Theme::Zombies => Taste { pipelined: 0.0, sharing: 0.0, resources: 0.0, sink: taste.sink.max(0.5), ..taste },
        Theme::Pipelines => Taste { pipelined: 0.8, pointwise: 0.6, sharing: 0.9, ..taste },
    };
    let mut builder = Builder { dice, theme, taste, jobs: Vec::new(), readable: Vec::new(), has_join: false };
    for _ in 0..builder.dice.one_of(&[1, 1, 1, 1, 1, 2, 2, 3]) {
        builder.add_job();
    }
    scenario.jobs = builder.jobs;
    if scenario.jobs.iter().any(|job| job.pool.is_some()) {
        let mut pool = Pool::default();
        (pool.name, pool.weight, pool.min_share) = ("favoured".into(), dice.between(1, 3), dice.between(0, 2));
        scenario.pools.push(pool);
    }
}

impl Builder<'_> {
    fn add_job(&mut self) {
        let number = self.jobs.len();
        let mut job = JobSpec::new(format!("j{number}"));
        if number > 0 {
            job.at = self.dice.millis(&[0, 0, 100]);
            job.priority = self.dice.one_of(&[0, 0, -1]);
            job.pool = self.dice.maybe(0.3, |_| "favoured".into());
            job.after.extend(self.dice.maybe(0.2, |_| "j0".into()));
            job.gap = self.dice.millis(&[0, 0, 200]);
        }
        self.jobs.push(job);
        let first = self.readable.len();
        let sizes: &[u32] = match self.theme {
            _ if number > 0 => &[1, 2, 3],
            Theme::Anything | Theme::Streams => &[1, 2, 2, 3, 3, 3, 4, 4, 5],
            Theme::Zombies => &[2, 3, 3],
            Theme::Pipelines => &[3, 4, 5],
        };
        for _ in 0..self.dice.one_of(sizes) {
            self.add_vertex(first);
        }
        let JobSpec { vertices, edges, .. } = &mut self.jobs[number];
        for vertex in vertices.iter_mut().filter(|vertex| edges.iter().all(|edge| edge.from != vertex.name)) {
            vertex.sink = self.dice.maybe(self.taste.sink, |_| "files".into());
        }
        self.readable.retain(|vertex| self.jobs[vertex.job].vertices[vertex.index].sink.is_none());
    }

    /// The job's own vertices start at `first` in `readable`.
    fn add_vertex(&mut self, first: usize) {
        let (job, index) = (self.jobs.len() - 1, self.readable.len() - first);
        let mut vertex = VertexSpec::new(["a", "b", "c", "d", "e"][index], self.dice.one_of(&[1, 2, 2, 3, 3, 4]));
        self.draw_cost(&mut vertex);
        self.draw_constraints(&mut vertex);
        if self.theme == Theme::Zombies {
            let (tasks, longest) = if index == 0 { (1..=3, 20) } else { (3..=6, self.dice.one_of(&[100, 1500])) };
            vertex.noise = self.dice.one_of(&[0.0, 0.9]);
            vertex.parallelism = self.dice.between(*tasks.start(), *tasks.end());
            vertex.duration =
                DurationSpec::Drawn(Distribution::uniform(Time::from_millis(5), Time::from_millis(longest)));
        }

        let mut inputs = Vec::new();
        if index > 0 && self.dice.chance(0.88) {
            inputs.push(
                self.readable[if self.dice.chance(0.8) {
                    first + index - 1
                } else {
                    first + self.dice.below(index as u64) as usize
                }]
                .clone(),
            );
        }
        let has_another = match index {
            0 => first > 0 && self.dice.chance(0.6),
            _ => !inputs.is_empty() && self.readable.len() > 1 && self.dice.chance(self.taste.second_input),
        };
        inputs.extend(has_another.then(|| self.dice.one_of(&self.readable)));
        inputs.iter().for_each(|input| self.add_edge(input, &mut vertex));

        if inputs.is_empty() {
            vertex.source = self.taste.has_operators.then(|| Part::keyed("range", self.dice.between(4, 24)));
            vertex.splits = self.dice.maybe(self.taste.splits, |dice| dice.between(1, 6));
        }
        let mut is_numeric = inputs.iter().all(|input| input.is_numeric);
        if self.taste.has_operators {
            vertex.operators = self.draw_operators(inputs.len(), &mut is_numeric);
        }
        self.jobs[job].vertices.push(vertex);
        self.readable.push(Readable { job, index, is_numeric });
    }

    fn draw_cost(&mut self, vertex: &mut VertexSpec) {
        let (min, max) = self.dice.one_of(&[(5, 20), (10, 100), (50, 150), (10, 600), (100, 1500)]);
        vertex.duration = DurationSpec::Drawn(Distribution::uniform(Time::from_millis(min), Time::from_millis(max)));
        vertex.noise = self.dice.one_of(&[0.0, 0.0, 0.9]);
        vertex.output_size = Size(self.dice.one_of(&[0, 0, 0, 20_000_000]));
        vertex.batches = self.dice.one_of(&[1, 2, 4]);
    }

    fn draw_constraints(&mut self, vertex: &mut VertexSpec) {
        vertex.slot_sharing_group =
            self.dice.maybe(self.taste.sharing, |dice| dice.one_of(&["g0", "g0", "g0", "g1"]).into());
        vertex.input_constraint = self.dice.one_of(&[InputConstraint::Any, InputConstraint::Any, InputConstraint::All]);
        vertex.max_parallelism = self.dice.maybe(0.1, |_| 7);
        if self.dice.chance(self.taste.resources) {
            vertex.min_resources.cpu = Some(self.dice.one_of(&[0.25, 0.5]));
            vertex.preferred_resources.cpu = Some(self.dice.one_of(&[0.5, 1.0, 2.0]));
        }
    }

    fn add_edge(&mut self, input: &Readable, consumer: &mut VertexSpec) {
        let (dice, job) = (&mut *self.dice, self.jobs.len() - 1);
        let producer = &self.jobs[input.job].vertices[input.index];
        let from = if input.job == job {
            producer.name.clone()
        } else {
            format!("{}.{}", self.jobs[input.job].name, producer.name)
        };
        let mut edge = EdgeSpec::new(&from, &consumer.name);
        edge.pattern = if dice.chance(self.taste.pointwise) { Pattern::Pointwise } else { Pattern::AllToAll };
        edge.exchange = match input.job == job {
            true if dice.chance(self.taste.pipelined) => {
                dice.one_of(&[Exchange::Pipelined, Exchange::PipelinedBounded])
            }
            is_own if dice.chance(if is_own { 0.05 } else { 0.5 }) => Exchange::BlockingPersistent,
            _ => Exchange::Blocking,
        };
        if dice.chance(self.taste.round_robin) {
            edge.partitioner = Some(Partitioner::RoundRobin);
        } else if edge.pattern == Pattern::AllToAll && dice.chance(0.1) {
            match dice.chance(0.5) {
                true => edge.partitioner = Some(Partitioner::Broadcast),
                false => edge.bounds = (1..consumer.parallelism).map(|task| (task * 3).into()).collect(),
            }
        }
        let share_regions = edge.exchange.is_pipelined()
            && (edge.pattern == Pattern::AllToAll || producer.parallelism == consumer.parallelism);
        if share_regions && producer.slot_sharing_group.is_some() && dice.chance(0.5) {
            (consumer.co_located_with, consumer.slot_sharing_group) =
                (Some(from.clone()), producer.slot_sharing_group.clone());
        }
        if edge.exchange == Exchange::BlockingPersistent && dice.chance(0.5) {
            self.jobs[job].release.push(from);
        }
        self.jobs[job].edges.push(edge);
    }

    fn draw_operators(&mut self, inputs: usize, is_numeric: &mut bool) -> Vec<Part> {
        let mut operators: Vec<Part> = match self.dice.below(12) {
            0..=5 if inputs > 1 && !std::mem::replace(&mut self.has_join, true) => vec!["join".into()],
            0 | 1 if *is_numeric => vec![Part::keyed("modulo", self.dice.between(3, 7)), "sum".into()],
            2 | 3 if *is_numeric && inputs > 0 => vec!["sum".into()],
            4 => vec![self.dice.one_of(&["distinct", "group", "sort"]).into()],
            5 => vec![Part::keyed("filter", "key").with("at_least", 2)],
            _ => Vec::new(),
        };
        *is_numeric &= !operators.iter().any(|operator| operator.is("join") || operator.is("group"));
        if self.dice.chance(self.taste.indeterminate) {
            operators.push(self.dice.one_of(&[Part::keyed("scatter", 8), Part::keyed("sample", 0.7)]));
        }
        operators
    }
}
