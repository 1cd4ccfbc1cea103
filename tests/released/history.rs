//! Every event of `--history` keeps its name and its fields, and every probe its name.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use wavetank::cluster::Resources;
use wavetank::history::{Abort, Failure, FetchProblem, JobOutcome, Lapse, Locality, Loss, Silence};
use wavetank::ids::{TaskId, VertexId};
use wavetank::operator::TaskError;
use wavetank::sim::{DiskError, Mishap, StoreError};
use wavetank::{Probe, Time};

use crate::json_fields::Fields;
use crate::stored;
use crate::support::{Desk, read, text};

#[test]
fn every_event_has_its_fields() {
    let (desk, mut fields) = (Desk::new(), Fields::default());
    for file in ["scenarios", "imports", "failures", "rare-events"].into_iter().flat_map(stored::scenarios) {
        let reply = desk.write("scenario.toml", read(&file)).run("run scenario.toml --history history.jsonl");
        assert_ne!(reply.status, 2, "{}: {}", file.display(), reply.err);
        for line in read(desk.path("history.jsonl")).lines() {
            let event: Value = serde_json::from_str(line).unwrap();
            fields.add(text(&event["event"]), &event);
        }
    }
    assert_eq!(fields.changes(stored::list("history-fields.txt").lines()), Vec::<String>::new());
}

#[test]
fn every_probe_has_its_name() {
    let merged: Value = serde_json::from_str(&read(stored::path("explored/merged.json"))).unwrap();
    let released = merged["probes"].as_object().unwrap();
    let built_in: BTreeSet<&str> = Probe::BUILT_IN.iter().map(|probe| &*probe.0).collect();
    assert_eq!(released.len(), 41);
    for name in released.keys() {
        assert!(built_in.contains(name.as_str()), "{name}");
    }
}

// No handful of runs has every cause and every reason, so the next two tests build them.

#[test]
fn every_cause_has_its_word() {
    use FetchProblem::{Corrupt, Disconnected, Missing, Unreachable, Unregistered};
    use Loss::{Declared, Decommissioned, FetchFailed, Released, Reset, WorkerLost};
    for (values, words) in [
        (
            json!([Unregistered, Unreachable, Missing, Corrupt, Disconnected]),
            "unregistered unreachable missing corrupt disconnected",
        ),
        (
            json!([WorkerLost, Decommissioned, FetchFailed, Declared, Reset, Released]),
            "worker-lost decommissioned fetch-failed declared reset released",
        ),
        (
            json!([Silence::Disconnected, Silence::TimedOut, Silence::Replaced, Silence::Retired]),
            "disconnected timed-out replaced retired",
        ),
        (
            json!([Locality::Worker, Locality::Host, Locality::NoPreference, Locality::Rack, Locality::Any]),
            "worker host no-preference rack any",
        ),
        (json!([Lapse::TimedOut, Lapse::TaskEnded, Lapse::Subsumed]), "timed-out task-ended subsumed"),
        (json!([JobOutcome::Succeeded, JobOutcome::Cancelled, JobOutcome::Stopped]), "succeeded cancelled stopped"),
        (json!([DiskError::Full, DiskError::Interrupted, DiskError::NotFound]), "full interrupted not-found"),
        (json!([StoreError::NotFound, StoreError::TimedOut, StoreError::Fenced]), "not-found timed-out fenced"),
        (json!([Mishap::Drop, Mishap::Duplicate]), "drop duplicate"),
    ] {
        assert_eq!(values, words.split(' ').collect::<Value>());
    }
    assert_eq!(json!(Mishap::Delay(Time::from_secs(1))), json!({ "delay": "1s" }));
}

#[test]
fn every_reason_for_a_failure_has_its_fields() {
    let (task, vertex, message) = (TaskId(1), VertexId(2), || TaskError::new("no"));
    let fetch = json!({ "kind": "fetch", "producer": 1, "output": 2, "server": 3, "problem": "missing" });
    for (failure, form) in [
        (Failure::UserError { message: message() }, json!({ "kind": "user-error", "message": "no" })),
        (Failure::Injected, json!({ "kind": "injected" })),
        (Failure::Disk { error: DiskError::Full }, json!({ "kind": "disk", "error": "full" })),
        (Failure::Store { error: StoreError::Fenced }, json!({ "kind": "store", "error": "fenced" })),
        (Failure::CommitDenied, json!({ "kind": "commit-denied" })),
        (Failure::WorkerLost, json!({ "kind": "worker-lost" })),
        (Failure::Killed, json!({ "kind": "killed" })),
    ] {
        assert_eq!(json!(failure), form);
    }
    assert!(matches!(serde_json::from_value(fetch), Ok(Failure::Fetch(_))));

    let (killed, none) = (json!({ "kind": "killed" }), json!({ "millicores": 0, "memory": 0 }));
    for (abort, form) in [
        (
            Abort::TaskFailures { task, failures: 4, last: Failure::Killed },
            json!({ "reason": "task-failures", "task": 1, "failures": 4, "last": killed }),
        ),
        (Abort::StageAttempts { vertex, sets: 4 }, json!({ "reason": "stage-attempts", "vertex": 2, "sets": 4 })),
        (Abort::Restarts { task, last: Failure::Killed }, json!({ "reason": "restarts", "task": 1, "last": killed })),
        (
            Abort::CannotFit { task, needs: 5, resources: Resources::NONE, has: 4, room: Resources::NONE },
            json!({ "reason": "cannot-fit", "task": 1, "needs": 5, "resources": none, "has": 4, "room": none }),
        ),
        (Abort::ExcludedEverywhere { task }, json!({ "reason": "excluded-everywhere", "task": 1 })),
        (Abort::IrreversibleOutput { task }, json!({ "reason": "irreversible-output", "task": 1 })),
        (Abort::CommitterLost { task }, json!({ "reason": "committer-lost", "task": 1 })),
        (Abort::JobCommit { message: message() }, json!({ "reason": "job-commit", "message": "no" })),
        (Abort::NoSavepoint, json!({ "reason": "no-savepoint" })),
        (
            Abort::UnmatchedState { vertex, id: "sum".into() },
            json!({ "reason": "unmatched-state", "vertex": 2, "id": "sum" }),
        ),
        (Abort::DriverLost { vertex }, json!({ "reason": "driver-lost", "vertex": 2 })),
        (Abort::CutShort, json!({ "reason": "cut-short" })),
    ] {
        assert_eq!(json!(JobOutcome::Failed(abort)), json!({ "failed": form }));
    }
}
