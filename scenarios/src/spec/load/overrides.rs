//! Changes to a scenario from the command line. They are made to the TOML table, so they are checked as the file is.

use std::path::PathBuf;

use toml::{Table, Value};

use super::{case, spell_out_short_forms};
use crate::error::{Error, Problem, unknown};
use crate::spec::provenance::{Document, Origin};
use crate::spec::scenario::Scenario;

const DEEPEST_PATH: usize = 16;

/// Changes to a scenario, as the command line makes them.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Overrides {
    /// Assignments such as `engine.failover=region`.
    pub set: Vec<String>,
    /// Safeguards to turn off.
    pub without: Vec<String>,
    /// Either one replaces the cluster with equal workers that are there from the start.
    pub workers: Option<u32>,
    pub slots: Option<u32>,
    /// Multiplies the workers, and keeps their start-up delays and the autoscaler.
    pub scale: Option<f64>,
    /// Files whose `[[fault]]` entries are added.
    pub faults: Vec<PathBuf>,
}

impl Overrides {
    pub fn is_empty(&self) -> bool {
        *self == Overrides::default()
    }

    pub(super) fn apply(&self, table: &mut Table, origin: &mut Origin) -> Result<(), Error> {
        for path in &self.faults {
            let document = Document::read(path)?;
            let Some(Value::Array(added)) = document.table()?.remove("fault") else {
                return Err(document.locate(Problem::new("fault", "the file has no `[[fault]]` entries")));
            };
            let faults = list_at(table, &["fault"], origin)?;
            origin.fault_files.push((faults.len(), document));
            faults.extend(added);
        }
        let recorded = table.get_mut("cluster").and_then(|it| it.get_mut("autoscale")?.get_mut("recorded_groups"));
        if let Some(recorded) = recorded.filter(|_| self.asks_what_if()) {
            *recorded = "replace".into();
        }
        // Stated here too, so that they hold in a scenario whose cluster is drawn.
        for (key, value) in [("workers", self.workers), ("slots", self.slots)] {
            let Some(value) = value else { continue };
            origin.options.push((format!("cluster.{key}"), format!("--{key} {value}")));
            let cluster = table.entry("cluster").or_insert(Table::new().into()).as_table_mut();
            if let Some(cluster) = cluster.filter(|cluster| !cluster.contains_key("group")) {
                cluster.insert(key.into(), value.into());
            }
        }
        self.set.iter().try_for_each(|assignment| assign(table, assignment, origin))?;
        for name in &self.without {
            let without = list_at(table, &["engine", "without"], origin)?;
            origin.options.push((format!("engine.without.{}", without.len()), format!("--without {name}")));
            without.push(name.trim().to_lowercase().into());
        }
        Ok(())
    }

    /// What a log's autoscaler did is no guide to what it would do once anything is changed.
    fn asks_what_if(&self) -> bool {
        let is_neutral = |assignment: &String| {
            let path = assignment.trim().to_lowercase();
            ["seed", "max_events", "expect", "explore", "cluster.price", "cluster.group"]
                .iter()
                .any(|key| path.starts_with(key))
        };
        self.scale.is_some() || !self.faults.is_empty() || !self.set.iter().all(is_neutral)
    }

    /// Comes after all other changes.
    pub(super) fn resize(&self, scenario: &mut Scenario) -> Result<(), Error> {
        if self.workers.is_some() || self.slots.is_some() {
            scenario.cluster = scenario.cluster.levelled(self.workers, self.slots);
        }
        if let Some(factor) = self.scale {
            let refuse = |message| Err(Error::new(format!("--scale {factor}"), message));
            if !(factor > 0.0 && factor <= 100_000.0) {
                return refuse("the factor must be above 0, and at most 100000");
            } else if scenario.explore.random_jobs {
                return refuse("this scenario draws its cluster from the seed; use --workers");
            }
            scenario.cluster = scenario.cluster.scaled(factor);
            scenario.origin.options.extend(
                ["workers", "group", "autoscale.max"]
                    .map(|key| (format!("cluster.{key}"), format!("--scale {factor}"))),
            );
        }
        let is_recorded = scenario.cluster.autoscale.as_ref().is_some_and(|it| it.recorded_groups.is_some());
        if self.workers.or(self.slots).is_some() || self.scale.is_some() || is_recorded {
            scenario.fold_locations();
        }
        Ok(())
    }
}

fn list_at<'a>(table: &'a mut Table, path: &[&str], origin: &Origin) -> Result<&'a mut Vec<Value>, Error> {
    let wrong = || origin.locate(Problem::new(path.join("."), format!("`{}` must be a list", path.join("."))));
    let (last, parents) = path.split_last().expect("a path has a key");
    let parent =
        parents.iter().try_fold(table, |table, &key| table.entry(key).or_insert(Table::new().into()).as_table_mut());
    parent.and_then(|table| table.entry(*last).or_insert(Value::Array(Vec::new())).as_array_mut()).ok_or_else(wrong)
}

/// Carries out `key.path=value`. An entry of a list is picked by its index or its name. Text needs no quotes.
pub(super) fn assign(table: &mut Table, assignment: &str, origin: &mut Origin) -> Result<(), Error> {
    let option = format!("--set {assignment}");
    let refuse = |message: String| Error::new(&option, message);
    let (path, text) = assignment.split_once('=').ok_or_else(|| refuse("write it as `key.path=value`".into()))?;
    if path.split('.').count() > DEEPEST_PATH {
        return Err(refuse("no setting lies this deep".into()));
    }
    table.get_mut("engine").and_then(Value::as_table_mut).into_iter().for_each(spell_out_short_forms);
    let mut root = Value::Table(std::mem::take(table));
    let (mut place, mut reached) = (&mut root, Vec::<String>::new());
    for part in path.split('.').map(str::trim) {
        let is_free = reached.last().is_some_and(|key| case::is_free_table(key));
        // A part that was written as its name gains a parameter.
        if let Value::String(name) = place {
            *place = Table::from_iter([("name".into(), name.as_str().into())]).into();
        }
        place = match place {
            Value::Table(table) if table.is_empty() && !is_free && part.parse::<usize>().is_ok() => {
                return Err(refuse(format!("`{}` has no entries", reached.join("."))));
            }
            Value::Table(table) => {
                reached.push(if is_free { part.into() } else { part.to_lowercase() });
                table.entry(reached[reached.len() - 1].clone()).or_insert(Table::new().into())
            }
            Value::Array(items) => {
                let names = || items.iter().map(|item| item.get("name").and_then(Value::as_str).unwrap_or(""));
                let index =
                    names().position(|name| name == part).or(part.parse().ok().filter(|&index| index < items.len()));
                let missing = || {
                    refuse(format!(
                        "{}; it has {} entries, counted from 0",
                        unknown("entry", part, names().filter(|name| !name.is_empty())),
                        items.len()
                    ))
                };
                let index = index.ok_or_else(missing)?;
                reached.push(index.to_string());
                &mut items[index]
            }
            _ => return Err(refuse(format!("`{}` has no keys", reached.join(".")))),
        };
    }
    let value = text.trim().parse::<Value>().unwrap_or_else(|_| text.trim().into());
    let path = reached.join(".");
    *place = match &reached[..] {
        [.., parent, _] if case::is_free_table(parent) && !value.is_str() => text.trim().into(),
        _ => case::normalise_value(value, &reached[reached.len() - 1], &path)
            .map_err(|problem| refuse(problem.message))?,
    };
    *table = root.try_into().expect("the root is still a table");
    origin.options.push((path, option));
    Ok(())
}

/// Lays the keys of each table of `over` over those of `table`.
pub(super) fn merge(table: &mut Table, over: &Table) {
    for (key, value) in over.clone() {
        match (table.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(over)) => inner.extend(over),
            (_, value) => _ = table.insert(key, value),
        }
    }
}
