//! Stored results open, shards merge, and a stopped sweep resumes.

use std::path::Path;

use serde_json::{Value, json};
use wavetank::Scenario;
use wavetank::experiment::Results;

use crate::stored;
use crate::support::read;

/// Whether `new` has all that `old` has. Its objects may have more fields.
fn contains(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| contains(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| contains(new, old))
        }
        _ => new == old,
    }
}

/// The rows of a CSV file that has no quotes, each as an object.
fn rows(file: impl AsRef<Path>) -> Value {
    let text = read(file);
    let (header, rows) = text.split_once('\n').unwrap();
    rows.lines().map(|row| header.split(',').zip(row.split(',')).collect::<Value>()).collect()
}

/// The runs of a sweep's folder, as its journal has them.
fn journal(folder: &Path) -> Vec<Value> {
    read(folder.join("runs.jsonl")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn assert_has_runs(results: &Results, runs: &[Value]) {
    let loaded: Vec<Value> = results.runs.iter().map(|run| json!(run)).collect();
    for run in runs {
        assert!(loaded.iter().any(|loaded| contains(loaded, run)), "this run is lost or changed: {run}");
    }
}

#[test]
fn finished_results_open_whole() {
    let folder = stored::path("sweep/finished");
    let results = Results::read(&folder).unwrap();
    assert_eq!((results.runs.len(), results.missing()), (24, 0));
    assert_has_runs(&results, &journal(&folder));

    let mut design = json!(results.design);
    design["shard"] = json!(results.shard);
    assert!(contains(&design, &serde_json::from_str(&read(folder.join("experiment.json"))).unwrap()), "{design}");
}

#[test]
fn the_shards_of_a_sweep_merge_into_the_tables_of_the_whole() {
    let desk = stored::copy();
    let reply = desk.run("merge sweep/shard-1 sweep/shard-2 --out merged");
    assert_eq!(reply.status, 0, "{}", reply.err);
    for table in ["runs.csv", "jobs.csv", "summary.csv"] {
        let (merged, released) = (desk.path("merged").join(table), stored::path("sweep/finished").join(table));
        assert!(contains(&rows(merged), &rows(released)), "{table}");
    }
}

#[test]
fn a_stopped_sweep_resumes_and_keeps_its_runs() {
    let desk = stored::copy();
    let folder = desk.path("sweep/stopped");
    let earlier = journal(&folder);
    assert_eq!((earlier.len(), Results::read(&folder).unwrap().missing()), (7, 17));

    let reply = desk.run("experiment sweep/order.toml --resume --out sweep/stopped");
    assert_eq!(reply.status, 0, "{}", reply.err);
    let results = Results::read(&folder).unwrap();
    assert_eq!((results.runs.len(), results.missing()), (24, 0));
    assert_has_runs(&results, &earlier);

    assert_eq!(results.runs_by_version(), [("0.1.0", 7), (env!("CARGO_PKG_VERSION"), 17)].into());
    assert!(reply.out.contains("7 runs by 0.1.0") && read(folder.join("report.html")).contains("7 runs by 0.1.0"));
}

#[test]
fn the_shards_of_an_exploration_merge_with_their_totals_and_failures() {
    let desk = stored::copy();
    let reply = desk.run("merge explored/shard-1 explored/shard-2 --out merged --json");
    let mut released: Value = serde_json::from_str(&read(stored::path("explored/merged.json"))).unwrap();
    assert_eq!(released["failures"].as_array().unwrap().len(), 2);
    for failure in released["failures"].as_array_mut().unwrap() {
        // A story is told anew from a replay.
        failure.as_object_mut().unwrap().remove("story");
        let merged = Scenario::load(desk.path(failure["file"].as_str().unwrap())).unwrap();
        let saved = Scenario::load(desk.path(&format!("explored/shard-2/{}.toml", failure["seed"]))).unwrap();
        assert_eq!(json!(merged), json!(saved));
    }
    assert!(reply.status == 1 && contains(&reply.json(), &released), "{}{}", reply.out, reply.err);
}
