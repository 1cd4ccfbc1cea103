//! Stored scenarios, imports and saved failures open whole, and replay.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use wavetank::format::Outcome;
use wavetank::sim::{Bandwidth, Size};
use wavetank::{Distribution, Scenario};

use crate::stored;
use crate::support::read;

/// Whether two texts are the same quantity, such as `1.5s` and `1500ms`.
fn is_same_quantity(one: &str, other: &str) -> bool {
    fn are_equal<T: std::str::FromStr + PartialEq>(one: &str, other: &str) -> bool {
        matches!((one.parse::<T>(), other.parse::<T>()), (Ok(one), Ok(other)) if one == other)
    }
    are_equal::<Distribution>(one, other) || are_equal::<Size>(one, other) || are_equal::<Bandwidth>(one, other)
}

/// Whether everything that a file states is in the loaded scenario, which may have more.
fn is_kept(stated: &Value, loaded: &Value) -> bool {
    match (stated, loaded) {
        (Value::Object(stated), _) => stated.iter().all(|(key, value)| is_kept(value, &loaded[key])),
        (Value::Array(stated), Value::Array(loaded)) => {
            stated.len() == loaded.len() && stated.iter().zip(loaded).all(|(one, other)| is_kept(one, other))
        }
        (Value::String(stated), Value::String(loaded)) => stated == loaded || is_same_quantity(stated, loaded),
        (Value::String(name), Value::Object(_)) => loaded["name"] == *name,
        (Value::Number(stated), Value::Number(loaded)) => stated.as_f64() == loaded.as_f64(),
        (Value::Number(stated), Value::String(loaded)) => stated.to_string() == *loaded,
        _ => stated == loaded,
    }
}

#[test]
fn every_stated_value_is_loaded() {
    for file in ["scenarios", "imports", "failures"].into_iter().flat_map(stored::scenarios) {
        let stated: Value = toml::from_str(&read(&file)).unwrap();
        let loaded = json!(Scenario::load(&file).unwrap_or_else(|error| panic!("{error}")));
        for (key, value) in stated.as_object().unwrap() {
            assert!(is_kept(value, &loaded[key]), "{}: {key} is {value}, but loads as {}", file.display(), loaded[key]);
        }
    }
}

#[test]
fn a_value_that_is_dropped_or_changed_is_noticed() {
    let stated = json!({ "job": [{ "at": "1.5s" }] });
    assert!(is_kept(&stated, &json!({ "job": [{ "at": "1500ms", "gap": "0s" }] })));
    for loaded in [json!({}), json!({ "job": [] }), json!({ "job": [{}] }), json!({ "job": [{ "at": "1s" }] })] {
        assert!(!is_kept(&stated, &loaded), "{loaded}");
    }
}

#[test]
fn scenarios_end_with_their_outcomes_and_records() {
    for file in stored::scenarios("scenarios") {
        let mut scenario = Scenario::load(&file).unwrap();
        // These depend on timing, which a correction may change.
        scenario.expect.ends = None;
        scenario.expect.counts.clear();
        scenario.expect.probes.clear();
        let run = scenario.run().unwrap();
        assert!(run.passed(), "{}: {:?}", file.display(), run.violations);
    }
}

#[test]
fn imports_replay() {
    for (file, jobs, tasks) in [("imports/spark.toml", 2, 106), ("imports/flink.toml", 1, 14)] {
        let scenario = Scenario::load(stored::path(file)).unwrap();
        assert_eq!(scenario.model().unwrap().setup.graph.task_count(), tasks, "{file}");
        let run = scenario.run().unwrap();
        assert!(run.passed() && run.unfired.is_empty(), "{file}: {:?}", run.violations);
        assert_eq!(run.jobs.iter().map(|job| job.outcome()).collect::<Vec<_>>(), vec![Outcome::Succeeded; jobs]);
    }
}

#[test]
fn the_command_in_a_saved_failure_breaks_the_same_check() {
    let desk = stored::copy();
    for file in stored::scenarios("failures") {
        let text = read(&file);
        let (check, _) = text.strip_prefix("# ").unwrap().split_once(':').unwrap();
        let command = text.lines().find_map(|line| line.strip_prefix("# Replay: wavetank ")).unwrap();
        let reply = desk.run(&format!("{command} --json"));
        assert_eq!((reply.status, &reply.json()["violations"][0]["check"]), (1, &json!(check)), "{command}");
    }
}

/// Adds each key and each word that a schema allows, as `TABLE.KEY` and `TABLE.KEY=WORD`.
fn add_names(schema: &Value, root: &Value, path: &str, names: &mut BTreeSet<String>) {
    if let Some(reference) = schema["$ref"].as_str() {
        add_names(root.pointer(&reference[1..]).unwrap(), root, path, names);
    }
    for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
        names.insert(format!("{path}.{key}"));
        add_names(inner, root, &format!("{path}.{key}"), names);
    }
    for word in schema["enum"].as_array().into_iter().flatten().chain(schema.get("const")) {
        names.insert(format!("{path}={word}"));
    }
    let choices = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    for inner in choices.chain(schema.get("items")).chain(schema.get("additionalProperties")) {
        add_names(inner, root, path, names);
    }
}

#[test]
fn the_schema_still_has_every_key_and_word() {
    let names = |schema: Value| {
        let mut names = BTreeSet::new();
        add_names(&schema, &schema, "", &mut names);
        names
    };
    let released = names(serde_json::from_str(&read(stored::path("schema.json"))).unwrap());
    assert!(released.contains(".job.vertex.parallelism") && released.contains(".fault.kind=\"crash\""));
    assert_eq!(released.difference(&names(Scenario::schema())).collect::<Vec<_>>(), Vec::<&String>::new());
}
