//! The registry: what the names in a scenario stand for. Flink calls this the invokable class.

mod built_in;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use wavetank_engine::Part;
use wavetank_engine::operator::{Operator, OperatorFactory, Sink, SinkFactory, Source};
use wavetank_engine::policy::{Failover, JobOrder, Placement, Speculation};

use crate::check::Check;
use crate::error::unknown;

/// Makes a fresh plug-in for each run.
pub(crate) type Maker<T> = Arc<dyn Fn() -> Box<T> + Send + Sync>;

type Constructor<T> = Arc<dyn Fn(&Part) -> Result<T, String> + Send + Sync>;

/// Names for operators, sources, sinks and policies, and checks to add to the built-in ones.
///
/// Each part is registered with a function that builds it from the parameters in the scenario, or refuses them.
#[derive(Clone)]
pub struct Registry(Arc<Shelves>);

#[derive(Clone, Default)]
pub(crate) struct Shelves {
    pub operators: Shelf<OperatorFactory>,
    pub sources: Shelf<Arc<dyn Source>>,
    pub sinks: Shelf<SinkFactory>,
    pub placements: Shelf<Maker<dyn Placement>>,
    pub job_orders: Shelf<Maker<dyn JobOrder>>,
    pub speculations: Shelf<Maker<dyn Speculation>>,
    pub failovers: Shelf<Maker<dyn Failover>>,
    pub checks: BTreeMap<&'static str, Maker<dyn Check>>,
}

#[derive(Clone)]
pub(crate) struct Shelf<T>(BTreeMap<String, Constructor<T>>);

impl<T> Default for Shelf<T> {
    fn default() -> Shelf<T> {
        Shelf(BTreeMap::new())
    }
}

impl<T> Shelf<T> {
    fn add<P>(
        &mut self,
        name: &str,
        build: impl Fn(&Part) -> Result<P, String> + Send + Sync + 'static,
        wrap: fn(P) -> T,
    ) where
        P: 'static,
        T: 'static,
    {
        self.0.insert(name.to_lowercase(), Arc::new(move |part| build(part).map(wrap)));
    }

    fn find(&self, part: &Part) -> Option<(&String, &Constructor<T>)> {
        part.candidates().into_iter().find_map(|name| self.0.get_key_value(&name.trim().to_lowercase()))
    }
}

macro_rules! policies {
    ($($(#[$doc:meta])* $method:ident, $shelf:ident, $policy:ident;)*) => {$(
        $(#[$doc])*
        pub fn $method<P>(mut self, name: &str, build: impl Fn(&Part) -> Result<P, String> + Send + Sync + 'static) -> Registry
        where
            P: $policy + Clone + Send + Sync + 'static,
        {
            Arc::make_mut(&mut self.0).$shelf.add(name, build, |policy| Arc::new(move || Box::new(policy.clone())));
            self
        }
    )*};
}

impl Registry {
    /// The built-in parts.
    pub fn new() -> Registry {
        static BUILT_IN: LazyLock<Registry> = LazyLock::new(|| built_in::add_to(Registry(Arc::default())));
        BUILT_IN.clone()
    }

    pub fn operator<P>(
        mut self,
        name: &str,
        build: impl Fn(&Part) -> Result<P, String> + Send + Sync + 'static,
    ) -> Registry
    where
        P: Operator + Clone + Send + Sync + 'static,
    {
        Arc::make_mut(&mut self.0).operators.add(name, build, OperatorFactory::new);
        self
    }

    pub fn source<P: Source + 'static>(
        mut self,
        name: &str,
        build: impl Fn(&Part) -> Result<P, String> + Send + Sync + 'static,
    ) -> Registry {
        Arc::make_mut(&mut self.0).sources.add(name, build, |source| Arc::new(source));
        self
    }

    pub fn sink<P>(mut self, name: &str, build: impl Fn(&Part) -> Result<P, String> + Send + Sync + 'static) -> Registry
    where
        P: Sink + Clone + Send + Sync + 'static,
    {
        Arc::make_mut(&mut self.0).sinks.add(name, build, SinkFactory::new);
        self
    }

    policies! {
        /// A value for `engine.placement`.
        placement, placements, Placement;
        /// A value for `engine.job_order`.
        job_order, job_orders, JobOrder;
        /// A value for `engine.speculation`.
        speculation, speculations, Speculation;
        /// A value for `engine.failover`.
        failover, failovers, Failover;
    }

    /// Adds a check to every run. Each run gets its own clone.
    pub fn check(mut self, name: &'static str, check: impl Check + Clone + Send + Sync + 'static) -> Registry {
        Arc::make_mut(&mut self.0).checks.insert(name, Arc::new(move || Box::new(check.clone())));
        self
    }

    /// This registry with all that `other` has added to the built-in parts.
    pub fn merge(mut self, other: &Registry) -> Registry {
        fn merge<T>(shelf: &mut Shelf<T>, other: &Shelf<T>, built_in: &Shelf<T>) {
            let is_own = |(name, build): &(&String, &Constructor<T>)| {
                !built_in.0.get(*name).is_some_and(|first| Arc::ptr_eq(first, build))
            };
            shelf.0.extend(other.0.iter().filter(is_own).map(|(name, build)| (name.clone(), build.clone())));
        }
        let (shelves, other, built_in) = (Arc::make_mut(&mut self.0), &other.0, Registry::new().0);
        merge(&mut shelves.operators, &other.operators, &built_in.operators);
        merge(&mut shelves.sources, &other.sources, &built_in.sources);
        merge(&mut shelves.sinks, &other.sinks, &built_in.sinks);
        merge(&mut shelves.placements, &other.placements, &built_in.placements);
        merge(&mut shelves.job_orders, &other.job_orders, &built_in.job_orders);
        merge(&mut shelves.speculations, &other.speculations, &built_in.speculations);
        merge(&mut shelves.failovers, &other.failovers, &built_in.failovers);
        shelves.checks.extend(other.checks.clone());
        self
    }

    pub(crate) fn shelves(&self) -> &Shelves {
        &self.0
    }

    /// Builds the part from this shelf, which holds parts of the kind `what`.
    pub(crate) fn build<T>(&self, what: &str, shelf: fn(&Shelves) -> &Shelf<T>, part: &Part) -> Result<T, String> {
        match (shelf(&self.0).find(part), self.kind_of(part)) {
            (Some((name, build)), _) => build(part).map_err(|reason| format!("the {what} `{name}`: {reason}")),
            (None, Some(kind)) => Err(format!("`{part}` is {kind}, so it cannot be the {what} here")),
            (None, None) => Err(unknown(what, &part.to_string(), shelf(&self.0).0.keys().map(String::as_str))),
        }
    }

    fn kind_of(&self, part: &Part) -> Option<&'static str> {
        let kinds = [
            (self.0.operators.find(part).is_some(), "an operator"),
            (self.0.sources.find(part).is_some(), "a source"),
            (self.0.sinks.find(part).is_some(), "a sink"),
            (self.0.placements.find(part).is_some(), "a placement policy"),
            (self.0.job_orders.find(part).is_some(), "a job order"),
            (self.0.speculations.find(part).is_some(), "a speculation policy"),
            (self.0.failovers.find(part).is_some(), "a failover strategy"),
        ];
        kinds.into_iter().find_map(|(is_it, kind)| is_it.then_some(kind))
    }
}

impl Default for Registry {
    fn default() -> Registry {
        Registry::new()
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Registry").finish_non_exhaustive()
    }
}
