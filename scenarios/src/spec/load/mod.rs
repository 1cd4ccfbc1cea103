//! From text to a [`Scenario`] and back.

mod case;
mod explain;
mod overrides;
mod portable;
mod warnings;
mod write;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use explain::explain;
pub use overrides::Overrides;
use toml::{Table, Value};
use wavetank_engine::settings::Preset;
pub(crate) use write::comment;

use crate::error::{Error, Problem};
use crate::spec::format::check_version;
use crate::spec::provenance::{Document, Origin};
use crate::spec::scenario::Scenario;

impl Scenario {
    /// The scenario with one more setting, written as for `--set`: `engine.failover=region`.
    pub fn set(&self, assignment: &str) -> Result<Scenario, Error> {
        self.changed(&Overrides { set: vec![assignment.into()], ..Overrides::default() })
    }

    /// The scenario as it would have been loaded with these changes.
    pub fn changed(&self, overrides: &Overrides) -> Result<Scenario, Error> {
        Ok(Scenario {
            registry: self.registry.clone(),
            ..with_overrides(self.to_stated_table(), self.origin.clone(), overrides)?
        })
    }

    /// The files that its sources read.
    pub fn source_files(&self) -> Vec<PathBuf> {
        source_paths(&mut self.to_table()).map(|path| PathBuf::from(&*path)).collect()
    }

    /// Where the rest is drawn, a setting that is stated at its default still says something.
    fn to_stated_table(&self) -> Table {
        let mut table = self.to_table();
        if self.explore.random_jobs {
            overrides::merge(&mut table, &self.origin.stated);
        }
        table
    }

    /// The scenario with these tables' keys as `other` states them.
    pub(crate) fn with_stated_keys(self, other: &Scenario, tables: &[&str]) -> Result<Scenario, Error> {
        let mut stated = Table::clone(&other.origin.stated);
        stated.retain(|key, _| tables.contains(&key));
        // Safeguards are copied as they are. That keeps the usual case clear of the costly way round through a table.
        stated.get_mut("engine").and_then(Value::as_table_mut).and_then(|engine| engine.remove("without"));
        if stated.values().all(|table| table.as_table().is_some_and(Table::is_empty)) {
            return Ok(self);
        }
        let mut table = self.to_table();
        overrides::merge(&mut table, &stated);
        Ok(Scenario { registry: self.registry, ..from_table(table, other.origin.clone())? })
    }

    /// The scenario that an edited [`to_table`](Self::to_table) describes.
    pub(crate) fn with_table(&self, table: Table) -> Option<Scenario> {
        Some(Scenario { registry: self.registry.clone(), ..from_table(table, Origin::default()).ok()? })
    }
}

pub(crate) fn from_document(document: Document, folder: &Path, overrides: &Overrides) -> Result<Scenario, Error> {
    let mut table = document.table()?;
    anchor_paths(&mut table, folder);
    with_overrides(table, Origin::of(document), overrides)
}

pub(crate) fn with_overrides(mut table: Table, mut origin: Origin, overrides: &Overrides) -> Result<Scenario, Error> {
    overrides.apply(&mut table, &mut origin)?;
    let mut scenario = from_table(table, origin)?;
    let unsized_cluster = scenario.cluster.clone();
    overrides.resize(&mut scenario)?;
    for warning in overrides.surprises(&unsized_cluster, &scenario) {
        Arc::make_mut(&mut scenario.origin.notes).warnings.push(warning);
    }
    Ok(scenario)
}

fn from_table(mut table: Table, mut origin: Origin) -> Result<Scenario, Error> {
    let stated = table.get("format").and_then(Value::as_integer);
    stated.map_or(Ok(()), check_version).map_err(|message| origin.locate(Problem::new("format", message)))?;
    origin.stated = Arc::new(
        table.iter().filter(|(_, value)| !value.is_array()).map(|(key, value)| (key.clone(), value.clone())).collect(),
    );
    if let Some(Value::Table(engine)) = table.get_mut("engine") {
        spell_out_short_forms(engine);
        fill_in_preset(engine);
    }
    match serde_path_to_error::deserialize::<_, Scenario>(table) {
        Ok(scenario) => Ok(Scenario { origin, ..scenario }),
        Err(error) => Err(origin.locate(explain(&error))),
    }
}

fn spell_out_short_forms(engine: &mut Table) {
    if let Some(Value::Boolean(speculates)) = engine.get("speculation") {
        engine.insert("speculation".into(), if *speculates { "spark" } else { "none" }.into());
    }
    if let Some(enabled @ Value::Boolean(_)) = engine.get_mut("exclusion") {
        *enabled = Table::from_iter([("enabled".into(), enabled.clone())]).into();
    }
    if let Some(name @ Value::String(_)) = engine.get_mut("restart") {
        *name = Table::from_iter([("name".into(), name.clone())]).into();
    }
}

fn fill_in_preset(engine: &mut Table) {
    if let Some(Ok(preset)) = engine.get("preset").map(|name| name.clone().try_into::<Preset>()) {
        let mut defaults = Table::try_from(preset.settings()).expect("settings are a table");
        // Limits on task failures mean nothing under another restart strategy, so stating one chooses its own.
        if engine.contains_key("max_task_failures") || engine.contains_key("max_stage_attempts") {
            defaults.remove("restart");
        }
        defaults.into_iter().for_each(|(key, default)| _ = engine.entry(key).or_insert(default));
    }
}

/// The `lines` of every source in the table.
fn source_paths(table: &mut Table) -> impl Iterator<Item = &mut String> {
    fn entries(list: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
        list.and_then(Value::as_array_mut).into_iter().flatten()
    }
    let vertices = entries(table.get_mut("job")).flat_map(|job| entries(job.get_mut("vertex")));
    vertices.filter_map(|vertex| {
        if let Value::String(path) = vertex.get_mut("source")?.get_mut("lines")? { Some(path) } else { None }
    })
}

fn anchor_paths(table: &mut Table, folder: &Path) {
    source_paths(table).for_each(|path| *path = folder.join(&*path).to_string_lossy().into_owned());
}
