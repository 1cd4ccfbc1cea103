//! Against the answers of Flink 1.20.3 for random graphs.

use serde_json::{Value, json};
use wavetank::format::Outcome;
use wavetank::{Explore, Scenario};

use crate::support::{Desk, numbers, parse, read, repository, text};

fn graphs(files: &[&str]) -> Vec<Value> {
    let lines: String = files.iter().map(|file| read(repository(&format!("tests/data/flink/{file}.jsonl")))).collect();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn to_toml(graph: &Value) -> String {
    let entry = |header: &str, fields: &Value| {
        let fields = fields.as_object().unwrap().iter().filter(|(_, value)| !value.is_null());
        format!("[[job.{header}]]\n{}", fields.map(|(key, value)| format!("{key} = {value}\n")).collect::<String>())
    };
    let entries = list(&graph["vertices"])
        .iter()
        .map(|vertex| entry("vertex", vertex))
        .chain(list(&graph["edges"]).iter().map(|edge| entry("edge", edge)));
    format!("[engine]\npreset = 'flink'\n[[job]]\n{}", entries.collect::<String>())
}

#[test]
fn plan_equals_flink_on_wiring_regions_slots_and_restart_sets() {
    let (desk, graphs) = (Desk::new(), graphs(&["graphs", "merged-graphs"]));
    assert_eq!(graphs.len(), 240);
    for graph in graphs {
        let (toml, expected) = (to_toml(&graph), &graph["expect"]);
        let last = list(&expected["restarts"]).last().unwrap();
        let lost: String = list(&last["lost"]).iter().map(|task| format!(" --lost {}", text(task))).collect();
        let plan = desk
            .write("graph.toml", &toml)
            .run(&format!("plan graph.toml --json --fail {}{lost}", text(&last["failed"])))
            .json();
        for key in ["wiring", "regions", "slots"] {
            assert_eq!(plan["jobs"][0][key], expected[key], "{key} of {}", graph["name"]);
        }
        assert_eq!(plan["jobs"][0]["restart"], last["restart"]);

        let model = parse(&toml).model().unwrap();
        for case in list(&expected["restarts"]) {
            let task = |name: &Value| model.task(text(name)).unwrap();
            let restart =
                model.restart_set(task(&case["failed"]), &list(&case["lost"]).iter().map(task).collect::<Vec<_>>());
            assert_eq!(restart, list(&case["restart"]).iter().map(task).collect(), "{}: {case}", graph["name"]);
        }
    }
}

#[test]
fn co_location_across_regions_is_refused_with_the_reason() {
    let graphs = graphs(&["rejected-graphs"]);
    assert_eq!(graphs.len(), 40);
    for graph in graphs {
        let error = parse(&to_toml(&graph)).model().err().unwrap();
        assert!(
            error.message.contains("different pipelined regions")
                && error.line.unwrap().1.starts_with("co_located_with")
        );
    }
}

#[test]
fn max_parallelism_and_key_groups_match() {
    let desk = Desk::new();
    let vertex = |keys: String| {
        desk.write("one.toml", format!("[[job]]\n[[job.vertex]]\n{keys}")).run("plan one.toml --json").json()["jobs"][0]
            ["vertices"][0]
            .take()
    };
    for row in numbers("tests/data/flink/default-max-parallelism.csv") {
        assert_eq!(vertex(format!("parallelism = {}", row[0]))["max_parallelism"], row[1]);
    }
    for row in numbers("tests/data/flink/key-groups.csv") {
        assert_eq!(
            vertex(format!("max_parallelism = {}\nparallelism = {}", row[0], row[1]))["key_groups"][row[2] as usize],
            json!(row[3..])
        );
    }
}

/// On exactly the slots that `plan` states.
fn on_its_slots(graph: &Value, scheduling: &str) -> Scenario {
    let mut scenario = parse(&to_toml(graph)).set(&format!("engine.scheduling={scheduling}")).unwrap();
    let model = scenario.model().unwrap();
    (scenario.cluster.workers, scenario.cluster.slots) =
        (Some(model.setup.graph.slots(Default::default()).values().sum()), 1);
    scenario
}

#[test]
fn every_graph_runs_to_success_on_its_slots_also_those_that_hang_flink() {
    for graph in graphs(&["graphs", "merged-graphs", "stuck-graphs"]) {
        for scheduling in ["region", "lazy"] {
            let run = on_its_slots(&graph, scheduling).run().unwrap();
            assert!(
                run.passed() && run.jobs[0].outcome() == Outcome::Succeeded,
                "{} {scheduling}: {:?}",
                graph["name"],
                run.violations
            );
        }
    }
}

#[test]
fn every_graph_survives_exploration() {
    for (index, graph) in graphs(&["graphs", "merged-graphs", "stuck-graphs"]).iter().enumerate() {
        let scenario = on_its_slots(graph, ["region", "lazy"][index % 2])
            .set("engine.restart={ name = 'fixed-delay', attempts = 10 }")
            .unwrap();
        let scenario = scenario.set(&format!("engine.failover={}", ["region", "full", "lineage"][index % 3])).unwrap();
        Explore::new(scenario).seeds(0..4).assert();
    }
}

#[test]
fn the_flink_plan_carries_names_descriptions_and_optimizer_properties() {
    let scenario = r#"[[job]]
        name = "a \"job\""
        edge = [{ from = "old-id", to = "sink", exchange = "pipelined-bounded" }]
        [[job.vertex]]
        name = "x\\N<b>"
        id = "abc"
        alternative_ids = ["old-id"]
        operator_name = "Data Source"
        operator_description = "read <file>"
        optimizer_properties = { cost = 3 }
        [[job.vertex]]
        name = "sink""#;
    let desk = Desk::new();
    let nodes = desk.write("job.toml", scenario).run("plan job.toml --format flink").json()["nodes"].take();
    let source = json!({
        "id": "abc", "parallelism": 1, "operator": "Data Source", "operator_strategy": "read &lt;file&gt;",
        "description": "x\\N&lt;b&gt;", "optimizer_properties": { "cost": "3" },
    });
    assert_eq!(nodes[0], source);
    assert_eq!(
        nodes[1]["inputs"],
        json!([{ "num": 0, "id": "abc", "ship_strategy": "HASH", "exchange": "pipelined_bounded" }])
    );
    let dot = desk.run("plan job.toml --format dot").out;
    assert!(
        dot.contains(r#"label="a \"job\"""#) && dot.contains(r#"label="x\\N<b>\nx1""#) && dot.contains("v0 -> v1"),
        "{dot}"
    );
}
