//! A scenario as a short TOML file: defaults are left out, and each vertex and edge takes one line if it
//! holds no long list.

use std::fmt::Write;
use std::path::Path;

use serde::Serialize;
use toml::{Table, Value};
use wavetank_engine::graph::Pool;
use wavetank_engine::settings::{Exclusion, Preset, Settings};

use super::source_paths;
use crate::spec::format::{AutoscaleSpec, CheckpointSpec, EdgeSpec, JobSpec, VertexSpec, WorkerGroup};
use crate::spec::scenario::Scenario;

const WIDTH: usize = 120;
const LONGEST_INLINE_LIST: usize = 12;

impl Scenario {
    /// Text that [`Scenario::parse`] reads back as the same scenario.
    pub fn to_toml(&self) -> String {
        lay_out(&self.to_table())
    }

    /// Like [`to_toml`](Self::to_toml), with paths as seen from a file in `folder`.
    pub(crate) fn to_toml_in(&self, folder: &Path) -> String {
        let mut table = self.to_table();
        for path in source_paths(&mut table) {
            let ends = Path::new(path).canonicalize().ok().zip(Path::new(".").join(folder).canonicalize().ok());
            if let Some(relative) = ends.and_then(|(file, folder)| pathdiff::diff_paths(file, folder)) {
                *path = relative.to_string_lossy().into_owned();
            }
        }
        lay_out(&table)
    }

    pub(crate) fn to_table(&self) -> Table {
        let mut table = as_table(self);
        let mut defaults =
            Scenario { format: 0, seed: self.seed ^ 1, engine: self.engine.preset.settings(), ..Scenario::default() };
        defaults.engine.preset = Preset::Spark;
        let mut defaults = as_table(&defaults);
        // A limit on task failures would otherwise be read as a choice of restart strategy.
        let limits = |settings: &Settings| (settings.max_task_failures, settings.max_stage_attempts);
        if self.engine.preset != Preset::Spark && limits(&self.engine) != limits(&self.engine.preset.settings()) {
            defaults["engine"].as_table_mut().and_then(|engine| engine.remove("restart"));
        }
        for (key, value) in &mut table {
            if let (Value::Table(section), Some(Value::Table(defaults))) = (value, defaults.get_mut(key)) {
                prune(section, &std::mem::take(defaults));
            }
        }
        prune(&mut table, &defaults);
        if let Some(Value::Table(exclusion)) = table.get_mut("engine").and_then(|engine| engine.get_mut("exclusion")) {
            prune(exclusion, &as_table(&Exclusion::default()));
        }
        prune_each(table.get_mut("cluster").and_then(|cluster| cluster.get_mut("group")), &WorkerGroup::default());
        if let Some(Value::Table(autoscale)) = table.get_mut("cluster").and_then(|cluster| cluster.get_mut("autoscale"))
        {
            prune(autoscale, &as_table(&AutoscaleSpec::default()));
        }
        prune_each(table.get_mut("pool"), &Pool::default());
        for job in table.get_mut("job").and_then(Value::as_array_mut).into_iter().flatten() {
            prune_each(job.get_mut("vertex"), &VertexSpec::new("", 1));
            prune_each(job.get_mut("edge"), &EdgeSpec::new("", ""));
            if let Some(Value::Table(checkpoint)) = job.get_mut("checkpoint") {
                prune(checkpoint, &as_table(&CheckpointSpec::default()));
            }
        }
        prune_each(table.get_mut("job"), &JobSpec::new(""));
        table
    }
}

fn as_table(value: &impl Serialize) -> Table {
    Table::try_from(value).expect("every part of a scenario has a TOML form")
}

fn prune(table: &mut Table, defaults: &Table) {
    table.retain(|key, value| defaults.get(key) != Some(value));
}

fn prune_each(list: Option<&mut Value>, defaults: &impl Serialize) {
    let defaults = as_table(defaults);
    list.and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .filter_map(Value::as_table_mut)
        .for_each(|table| prune(table, &defaults));
}

pub(super) fn lay_out(table: &Table) -> String {
    let mut text = String::new();
    for (key, value) in table {
        match value {
            Value::Table(section) => section_to(&mut text, &format!("[{key}]"), section),
            Value::Array(entries) => entries
                .iter()
                .filter_map(Value::as_table)
                .for_each(|entry| section_to(&mut text, &format!("[[{key}]]"), entry)),
            _ => _ = writeln!(text, "{key} = {value}"),
        }
    }
    text
}

fn section_to(text: &mut String, header: &str, section: &Table) {
    _ = writeln!(text, "\n{header}");
    let mut subsections = Vec::new();
    for (key, value) in section {
        match value {
            Value::Array(items)
                if items.iter().filter_map(Value::as_table).flat_map(Table::values).any(is_long_list) =>
            {
                subsections.extend(items.iter().filter_map(Value::as_table).map(|item| (key, item)))
            }
            Value::Array(items) if items.len() > 1 && items.iter().all(Value::is_table) => {
                _ = writeln!(
                    text,
                    "{key} = [\n{}]",
                    items.iter().map(|item| format!("  {item},\n")).collect::<String>()
                )
            }
            Value::Array(items) if is_long_list(value) => _ = writeln!(text, "{key} = [{}\n]", filled(items)),
            _ => _ = writeln!(text, "{key} = {value}"),
        }
    }
    for (key, subsection) in subsections {
        section_to(text, &format!("[[{}.{key}]]", header.trim_matches(['[', ']'])), subsection);
    }
}

fn is_long_list(value: &Value) -> bool {
    value.as_array().is_some_and(|items| items.len() > LONGEST_INLINE_LIST)
}

/// As many items on each line as fit.
fn filled(items: &[Value]) -> String {
    let (mut text, mut column) = (String::new(), WIDTH);
    for item in items.iter().map(|item| format!(" {item},")) {
        if column + item.len() > WIDTH {
            text += "\n ";
            column = 1;
        }
        column += item.len();
        text += &item;
    }
    text
}

/// Any text as lines of comment.
pub(crate) fn comment(text: &str) -> String {
    textwrap::wrap(&text.replace(char::is_control, " "), WIDTH - 2).iter().map(|line| format!("# {line}\n")).collect()
}
