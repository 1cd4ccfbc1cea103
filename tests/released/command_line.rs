//! Every option and every field of `--json` is still there.

use std::collections::BTreeMap;

use crate::json_fields::Fields;
use crate::stored;
use crate::support::{Desk, read, repository, spark_log};

/// `-o, --output <FILE>` as `-o, --output <`: the name of an option's value may change.
fn without_value_name(option: &str) -> &str {
    option.split_inclusive(" <").next().unwrap_or_default()
}

#[test]
fn every_command_has_its_options() {
    let (desk, options) = (Desk::new(), stored::list("options.txt"));
    let mut helps = BTreeMap::new();
    for line in options.lines() {
        let (command, option) = line.strip_prefix("wavetank").unwrap().split_once(": ").unwrap();
        let (option, values) = option.split_once(" = ").unwrap_or((option, ""));
        let help = helps.entry(command).or_insert_with(|| desk.run(&format!("{command} -h")).out);
        let is_its_entry = |entry: &&str| {
            let form = entry.trim().split("  ").next().unwrap();
            // An option may gain a short form.
            without_value_name(form).ends_with(without_value_name(option))
        };
        let entry = help.lines().find(is_its_entry).unwrap_or_else(|| panic!("this is gone: {line}"));
        assert!(values.split(", ").all(|value| entry.contains(value)), "a value is gone: {line}");
    }
}

#[test]
fn every_command_prints_its_json_fields() {
    let (desk, log) = (stored::copy(), spark_log("faults/loss-map"));
    desk.write("app.zstd", zstd::encode_all(log.as_bytes(), 1).unwrap());
    desk.write("dynamic-app", log.replace(r#"scheduler.mode":"FIFO""#, r#"dynamicAllocation.enabled":"true""#));
    desk.write("plan.json", read(repository("tests/data/flink/plans/union-rescale-groups.stream-plan.json")));
    for paragraph in stored::list("json-fields.txt").trim().split("\n\n") {
        let (commands, released): (Vec<&str>, Vec<&str>) = paragraph.lines().partition(|line| line.starts_with('$'));
        let mut fields = Fields::default();
        for command in &commands {
            fields.add("", &desk.run(&format!("{} --json", &command[1..])).json());
        }
        assert_eq!(fields.changes(released), Vec::<String>::new(), "{commands:?}");
    }
}
