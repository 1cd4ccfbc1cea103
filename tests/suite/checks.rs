//! Each check catches a real fault of its kind.

use wavetank::check::{Check, Verdict, World};
use wavetank::history::Claim;
use wavetank::ids::TaskId;
use wavetank::operator::{Publication, Sink, SinkContext, TaskError};
use wavetank::policy::{Failover, Recovery};
use wavetank::{Event, Record, Registry, Scenario};

use crate::support::{observe, parse, repository, vary};

#[track_caller]
fn assert_breaks(scenario: &Scenario, check: &str, words: &str) {
    let violations = scenario.run().unwrap().violations;
    assert!(
        violations.iter().any(|violation| violation.check == check && violation.message.contains(words)),
        "{violations:#?}"
    );
}

fn bundled(name: &str, settings: &[&str]) -> Scenario {
    vary(&Scenario::bundled(name).unwrap(), settings)
}

fn saved(safeguard: &str) -> Scenario {
    Scenario::load(repository(&format!("tests/zoo/{safeguard}.toml"))).unwrap()
}

#[test]
fn result_names_the_records_that_are_missing_or_doubled() {
    assert_breaks(
        &bundled("input-splits", &["engine.without=['return-splits']"]),
        "result",
        "10 missing: (0, 1), (1, 1)",
    );
    assert_breaks(&bundled("lost-commit", &["engine.without=['one-commit-path']"]), "result", "5 doubled: (0, 1)");
}

#[test]
fn result_sees_two_runs_of_an_indeterminate_task_mixed() {
    let settings = ["engine.without=['roll-back-consumers']", "job.0.vertex.deal.operators=[{ scatter = 100 }]"];
    assert_breaks(&bundled("rollback", &settings), "result", "mixes two runs of the indeterminate task deal#");
}

#[test]
fn result_holds_a_stream_without_one_right_answer_to_its_keys() {
    let scenario = Scenario::load(repository("tests/data/unjudged-result.toml")).unwrap();
    assert!(scenario.run().unwrap().checks.contains(&("result", Verdict::Held)));
    assert_breaks(&vary(&scenario, &["engine.without=['restore-on-failover']"]), "result", "(554 against 400)");
}

#[test]
fn result_holds_a_batch_job_without_one_right_answer_to_what_its_operators_conserve() {
    for (operators, words) in [("", "the values of"), (", 'sum'", "in their sum"), (", 'swap'", "in number")] {
        let operators = format!("job.0.vertex.0.operators=[{{ scatter = 3 }}{operators}]");
        let scenario = parse(
            "engine.without = ['return-splits']
            job = [{ vertex = [{ source = { range = 40 }, splits = 4 }] }]
            fault = [{ kind = 'task-error', on = { event = 'split-assigned' }, nth = 2 }]",
        );
        assert_breaks(&vary(&scenario, &[&operators]), "result", words);
    }
}

#[test]
fn a_check_that_compared_nothing_is_skipped() {
    let run = parse("job = [{ at = '1s', vertex = [{}] }]\nfault = [{ kind = 'cancel', at = '1ms' }]").run().unwrap();
    let is_skipped =
        |name| run.checks.iter().any(|(check, verdict)| *check == name && matches!(verdict, Verdict::Skipped(_)));
    for check in ["result", "once", "block", "leak", "epoch", "place"] {
        assert!(is_skipped(check), "{check}");
    }
}

#[test]
fn commit_sees_two_attempts_with_leave_to_commit() {
    assert_breaks(&saved("commit-lock"), "commit", "may commit though");
}

#[test]
fn leak_sees_what_an_aborted_attempt_has_staged() {
    #[derive(Clone)]
    struct NeverAborts;

    impl Sink for NeverAborts {
        fn publication(&self) -> Publication {
            Publication::Idempotent
        }

        fn write(&mut self, records: &[Record], store: &mut SinkContext) -> Result<(), TaskError> {
            store.append(&format!("_staged/{}", store.attempt_id()), records);
            Ok(())
        }

        fn commit(&mut self, store: &mut SinkContext) -> Result<(), TaskError> {
            store.rename(&format!("_staged/{}", store.attempt_id()), "part");
            Ok(())
        }
    }

    let registry = Registry::new().sink("mine", |_| Ok(NeverAborts));
    let struck_by = |kind: &str| {
        let fault = format!("fault = [{{ kind = '{kind}', on = {{ event = 'object-stored' }} }}]");
        parse(&format!("job = [{{ vertex = [{{ source = {{ range = 8 }}, sink = 'mine' }}] }}]\n{fault}"))
            .with_registry(&registry)
    };
    assert_breaks(&struck_by("task-error"), "leak", "the staged object output-0/_staged/0");
    assert!(struck_by("crash").run().unwrap().passed());
}

#[test]
fn a_transaction_that_lands_after_its_job_has_ended_is_deleted() {
    let scenario = parse(
        "fault = [
          { kind = 'delay', traffic = 'store', worker = 0, by = '1s', on = { event = 'snapshot-taken' } },
          { kind = 'cancel', on = { event = 'snapshot-taken' } },
        ]
        cluster.workers = 1
        [[job]]
        checkpoint = { interval = '200ms' }
        vertex = [{ source = { range = 400, rate = 200 }, sink = 'transactional' }]",
    );
    let seen = observe(&scenario);
    let last = |name: &str| seen.history.iter().rposition(|event| event["event"] == name).unwrap();
    assert!(last("job-ended") < last("object-stored") && last("object-stored") < last("object-removed"));
}

#[test]
fn once_sees_a_second_publication() {
    assert_breaks(&saved("commit-lock"), "once", "was published by");
}

#[test]
fn block_sees_a_damaged_block_accepted() {
    assert_breaks(&saved("verify-checksums"), "block", "that no attempt of that task wrote");
}

#[test]
fn live_says_which_task_waits_for_what() {
    let starved =
        "cluster = { workers = 1, slots = 1 }\nengine = { scheduling = 'lazy', without = ['yield-slots'] }\n[[job]]
        vertex = [{ name = 'a' }, { name = 'join' }, { name = 'b' }]
        edge = [{ from = 'a', to = 'join' }, { from = 'b', to = 'join' }]";
    assert_breaks(&parse(starved), "live", "join#0 holds a slot and waits for b#0");
}

#[test]
fn a_spent_event_budget_is_no_pass() {
    let run = bundled("wordcount", &["max_events=50"]).run().unwrap();
    assert!(run.is_inconclusive && !run.passed());
}

#[test]
fn abort_sees_a_failure_that_no_fault_explains() {
    let settings = [
        "cluster.workers=1",
        "cluster.slots=1",
        "engine.shuffle_files=consolidated",
        "engine.without=['revert-partial-writes']",
    ];
    let mut scenario = bundled("wordcount", &settings);
    scenario.faults.truncate(1);
    assert_breaks(&scenario, "abort", "no fault explains it: the output of split#3 on worker 0 is corrupt");
}

#[test]
fn leak_sees_writers_and_callbacks_left_behind() {
    let mut scenario = bundled("wordcount", &["engine.without=['release-writers', 'run-callbacks']"]);
    scenario.faults.truncate(1);
    assert_breaks(&scenario, "leak", "holds shuffle writers of split#2");
    assert_breaks(&scenario, "leak", "callbacks that never ran");
}

#[test]
fn epoch_sees_a_stale_output_registered() {
    assert_breaks(&bundled("stale-epoch", &["engine.without=['fence-by-epoch']"]), "epoch", "were lost in epoch 0");
}

#[test]
fn place_sees_co_located_tasks_parted_and_an_early_launch() {
    assert_breaks(&saved("co-locate"), "place", "but the co-located");
    assert_breaks(&saved("unfinish-reset-producers"), "place", "before its input");
}

#[test]
fn work_sees_sound_outputs_recomputed() {
    #[derive(Clone)]
    struct AlsoUpstream;

    impl Failover for AlsoUpstream {
        fn also_redo(&self, recovery: &Recovery, _: &[TaskId]) -> Vec<TaskId> {
            recovery.graph.vertices.iter().flat_map(|vertex| vertex.tasks()).collect()
        }
    }

    let scenario = bundled(
        "fetch-failure",
        &["engine.failover=region", "fault.0={ kind = 'task-error', task = 'reduce#0', at = '0s' }"],
    );
    assert!(scenario.run().unwrap().passed());
    assert_breaks(
        &scenario.with_registry(&Registry::new().failover("region", |_| Ok(AlsoUpstream))),
        "work",
        "no restart set holds it",
    );
}

#[test]
fn a_check_of_ones_own_judges_the_run() {
    #[derive(Clone)]
    struct NoWorkerIsLost;

    impl Check for NoWorkerIsLost {
        fn observe(&mut self, event: &Event, _: &World) -> Result<(), String> {
            if let Some(Claim::WorkerLost { worker, .. }) = event.claim() {
                Err(format!("lost {}", worker.0))
            } else {
                Ok(())
            }
        }
    }

    let registry = Registry::new().check("no-loss", NoWorkerIsLost);
    assert_breaks(&bundled("wordcount", &[]).with_registry(&registry), "no-loss", "lost 0");
    assert!(
        bundled("graham", &[]).with_registry(&registry).run().unwrap().checks.contains(&("no-loss", Verdict::Held))
    );
}

#[test]
fn an_unmet_expectation_is_a_violation() {
    let wrong = Scenario::bundled("wordcount").unwrap();
    for (setting, words) in [
        ("expect.outcome=failed", "it is `succeeded`"),
        ("fault.0.nth=5", "fault 1 did not"),
        ("expect.records=3", "there are 27"),
        ("expect.ends=1h..", "they end at"),
        ("expect.counts.task_sets=9", "task_sets = 9, but it is 2"),
        ("expect.probes=['recommit']", "`recommit`"),
    ] {
        assert_breaks(&wrong.set(setting).unwrap(), "expect", words);
    }
}
