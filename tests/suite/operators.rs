//! The operators give answers that were worked out by other means than the reference evaluator.

use wavetank::{Dataset, Datum, Part, Record, Scenario};

use crate::support::{observe, parse};

/// The records of a run in which a worker crashes, sorted.
fn compute(dataset: &Dataset) -> Vec<String> {
    let scenario = parse("fault = [{ kind = 'crash', on = { event = 'task-finished' } }]").job("job", dataset);
    let run = observe(&scenario).run;
    let mut records: Vec<&Record> = run.jobs[0].records().collect();
    records.sort();
    records.iter().map(|record| record.to_string()).collect()
}

fn number(datum: &Datum) -> i64 {
    datum.as_int().unwrap()
}

fn pairs(pairs: &[(&str, i64)]) -> Dataset {
    Dataset::records(pairs.iter().map(|&(key, value)| Record::new(key, value)), 2)
}

#[test]
fn closures_map_filter_expand_and_reduce() {
    let odd = Dataset::range(10, 3).filter(|record| number(&record.key) % 2 == 1);
    let twice = odd.flat_map(|record| [Record::new("max", record.key.clone()), Record::new("other", record.key)]);
    let negated = twice
        .map(|record| if record.key == "max".into() { record } else { Record::new("min", -number(&record.value)) });
    assert_eq!(compute(&negated.reduce_by_key(2, |a, b| a.max(b).clone())), ["(max, 9)", "(min, -1)"]);
}

#[test]
fn join_group_and_distinct() {
    let (left, right) = (pairs(&[("a", 1), ("b", 2), ("a", 3), ("a", 1)]), pairs(&[("a", 7), ("c", 8)]));
    assert_eq!(compute(&left.join(&right, 3)), ["(a, [1, 7])", "(a, [1, 7])", "(a, [3, 7])"]);
    assert_eq!(compute(&left.group_by_key(2)), ["(a, [1, 1, 3])", "(b, [2])"]);
    assert_eq!(compute(&left.distinct(2)), ["(a, 1)", "(a, 3)", "(b, 2)"]);
}

#[test]
fn a_dataset_that_is_used_twice_is_computed_once() {
    let shared = pairs(&[("a", 1)]).named("shared");
    let scenario = Scenario::default().job("diamond", &shared.distinct(1).join(&shared.group_by_key(1), 1));
    assert_eq!(
        scenario.jobs[0].vertices.iter().map(|vertex| &*vertex.name).collect::<Vec<_>>(),
        ["shared", "stage-1", "stage-2", "stage-3"]
    );
}

#[test]
fn named_operators() {
    let text =
        Dataset::source(Part::keyed("text", "to be\tor\n\nnot  to be"), 2).then("words").group_by_key(1).then("ones");
    assert_eq!(
        compute(&text.then(Part::keyed("filter", "key").with("contains", "o")).then("swap")),
        ["(1, not)", "(1, or)", "(1, to)"]
    );
    let filter = Part::keyed("filter", "key").with("at_least", 4).with("below", 13).with("multiple_of", 2);
    assert_eq!(
        compute(&Dataset::range(20, 1).then(filter).then(Part::keyed("modulo", 4)).then("sum")),
        ["(0, 3)", "(2, 2)"]
    );
}

#[test]
fn sample_keeps_about_its_share_and_repartition_evens_out() {
    assert!((260..340).contains(&compute(&Dataset::range(1000, 2).sample(0.3)).len()));
    let skewed = Dataset::range(90, 1).map(|record| Record::new(0, record.key)).repartition(3);
    let run = Scenario::default().job("job", &skewed).run().unwrap();
    assert_eq!(run.jobs[0].outputs.iter().map(|output| output.records.len()).collect::<Vec<_>>(), [30, 30, 30]);
}

#[test]
fn ranges_and_sort_order_the_whole_result_and_broadcast_reaches_all() {
    let keys = |edge: &str| {
        let text = format!("[[job]]\nedge = [{{ from = 'a', to = 'b', {edge} }}]
            vertex = [{{ name = 'a', parallelism = 4, source = {{ range = 9 }} }}, {{ name = 'b', parallelism = 3, operators = ['sort'] }}]");
        observe(&parse(&text)).run.jobs[0].records().map(|record| number(&record.key)).collect::<Vec<_>>()
    };
    assert_eq!(keys("bounds = [2, 7]"), (0..9).collect::<Vec<_>>());
    assert_eq!(keys("partitioner = 'broadcast'"), (0..27).map(|key| key % 9).collect::<Vec<_>>());
}

#[test]
fn an_error_in_user_code_fails_the_job_with_its_message() {
    let seen = observe(&Scenario::default().job("job", &Dataset::range(3, 1).then("words")));
    assert_eq!(seen.reason(), "task-failures");
    assert_eq!(seen.first("task-failed")["failure"]["message"], "`words` needs text values, but got (0, 1)");
}
