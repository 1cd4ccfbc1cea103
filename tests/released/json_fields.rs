//! The fields of JSON values with their types, in the form of the stored lists: `.jobs[].end_ms float|null`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// Objects whose keys depend on what happened in the run. Their keys are listed as `*`.
const MAPS: [&str; 3] = [".probes", ".kinds_fired", ".properties"];

#[derive(Default)]
pub struct Fields(BTreeMap<String, BTreeSet<&'static str>>);

impl Fields {
    pub fn add(&mut self, path: &str, value: &Value) {
        let type_name = match value {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(number) if number.is_f64() => "float",
            Value::Number(_) => "integer",
            Value::String(_) => "string",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        };
        self.0.entry(path.into()).or_default().insert(type_name);
        for item in value.as_array().into_iter().flatten() {
            self.add(&format!("{path}[]"), item);
        }
        let is_map = MAPS.iter().any(|map| path.ends_with(map));
        for (key, inner) in value.as_object().into_iter().flatten() {
            self.add(&format!("{path}.{}", if is_map { "*" } else { key }), inner);
        }
    }

    /// What is missing or has another type. Whether a field is null depends on the run, so that is not compared.
    pub fn changes<'a>(&self, released: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        let mut changes = Vec::new();
        for line in released {
            let (path, types) = line.rsplit_once(' ').unwrap();
            let Some(found) = self.0.get(path) else {
                changes.push(format!("{path} is missing"));
                continue;
            };
            let found: Vec<&str> = found.iter().copied().filter(|&name| name != "null").collect();
            let wanted: Vec<&str> = types.split('|').filter(|&name| name != "null").collect();
            if !wanted.is_empty() && found != wanted {
                changes.push(format!("{path} was {wanted:?}, and is {found:?}"));
            }
        }
        changes
    }
}

#[test]
fn a_field_that_is_missing_or_of_another_type_is_named() {
    let mut fields = Fields::default();
    fields.add("", &serde_json::json!({ "jobs": [{ "end": 1.5, "name": "j", "added": true }] }));
    assert_eq!(
        fields.changes([".jobs[].name null|string", ".jobs[].end integer", ".seed integer"]),
        [r#".jobs[].end was ["integer"], and is ["float"]"#, ".seed is missing"]
    );
}
