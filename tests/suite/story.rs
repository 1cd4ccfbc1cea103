//! What a story tells, and what it leaves out.

use wavetank::operator::{Publication, Sink, SinkContext, TaskError};
use wavetank::story::{Role, Story};
use wavetank::timeline::TimeSpent;
use wavetank::{Dataset, Record, Registry, Scenario, format::FaultKind};

use crate::support::{Desk, parse, repository, seconds, vary};

fn texts(story: &Story, role: Role) -> Vec<&str> {
    story.lines.iter().filter(|line| line.role == role).map(|line| &*line.text).collect()
}

#[test]
fn each_zoo_story_names_its_faults_and_its_wrong_step_in_25_lines() {
    for entry in repository("tests/zoo").read_dir().unwrap() {
        let chronicle = Scenario::load(entry.unwrap().path()).unwrap().chronicle().unwrap();
        let (story, safeguard) = (chronicle.story(), chronicle.scenario.engine.without[0]);
        assert!(story.to_string().lines().count() <= 25 && story.lines.is_sorted_by_key(|line| line.at), "{story}");
        let [wrong] = texts(&story, Role::TurningPoint)[..] else { panic!("{safeguard}:\n{story}") };
        assert!(wrong.contains(&format!("`{safeguard}`")) && !wrong.contains(" records `"), "{wrong}");
        assert!(texts(&story, Role::Verdict)[0].ends_with(&chronicle.run.violations[0].message));
        let last = story.lines.last().unwrap().at;
        let mut fired: Vec<(usize, FaultKind)> =
            chronicle.run.strikes.iter().filter(|(at, _)| *at <= last).map(|(_, it)| (it.fault, it.kind)).collect();
        fired.sort();
        fired.dedup();
        assert!(texts(&story, Role::Fault).len() >= fired.len(), "{safeguard}:\n{story}");
    }
}

#[test]
fn the_wrong_step_is_where_the_safeguard_would_have_acted() {
    let story = Scenario::load(repository("tests/zoo/commit-lock.toml")).unwrap().chronicle().unwrap().story();
    let wrong = texts(&story, Role::TurningPoint)[0];
    assert!(
        wrong.starts_with("the driver grants the commit") && wrong.contains("instead, the driver denies"),
        "{wrong}"
    );
}

#[test]
fn causes_come_before_their_effects_and_other_jobs_are_left_out() {
    let mut scenario = vary(&Scenario::bundled("fetch-failure").unwrap(), &[]);
    scenario
        .jobs
        .extend(parse("[[job]]\nname = 'bystander'\nat = '1m'\nvertex = [{ name = 'idle', parallelism = 50 }]").jobs);
    let story = scenario.chronicle().unwrap().story().to_string();
    let steps = [
        "worker 1 crashes",
        "gives up the output of shuffle.map#1",
        "epoch 1 -> 2",
        "cannot fetch",
        " shuffle.map#1, ",
    ];
    let rest = steps.iter().try_fold(&*story, |rest, step| Some(rest.split_once(step)?.1));
    assert!(
        rest.is_some_and(|rest| rest.contains("run again")) && !story.contains("idle") && story.lines().count() <= 14,
        "{story}"
    );
}

#[test]
fn a_loop_is_told_once() {
    let story = parse(
        "engine.max_task_failures = 50\nfault = [{ kind = 'task-error', on = { event = 'task-started' }, times = 50 }]
        cluster.workers = 1\n[[job]]\nvertex = [{ name = 'v' }]",
    );
    let story = story.chronicle().unwrap().story().to_string();
    assert!(
        story.lines().count() <= 10 && story.contains("more times") && story.contains("v#0 failed 50 times"),
        "{story}"
    );
}

#[test]
fn every_shrunk_failure_comes_with_its_story() {
    let desk = Desk::new();
    let explored = desk.run("explore random --without run-callbacks --json").json();
    let (seed, story) = (&explored["failures"][0]["seed"], explored["failures"][0]["story"].as_array().unwrap());
    assert!(story.iter().any(|line| line["role"] == "turning-point"));
    let shrink = format!("shrink random --without run-callbacks --seed {seed}");
    for text in [
        desk.run("explore random --without run-callbacks").out,
        desk.run(&format!("{shrink} -o s.toml")).out,
        desk.run(&shrink).err,
    ] {
        assert!(text.contains("WRONG: "), "{text}");
    }
}

#[test]
fn a_story_gives_the_key_of_a_store_operation_and_the_length_of_a_delay() {
    let story = |fault: &str| {
        let job = "[[job]]\nvertex = [{ name = 'v', source = { range = 4 }, sink = 'files' }]";
        parse(&format!("fault = [{{ traffic = 'store', at = '0s', {fault} }}]\n{job}")).chronicle().unwrap().story()
    };
    let lost = story("kind = 'drop', probability = 1.0, for = '500ms'").to_string();
    assert!(lost.lines().any(|line| line.contains(" output-0/") && line.contains("the reply is lost")), "{lost}");
    let late = story("kind = 'delay', by = '7s', for = '500ms'").to_string();
    assert!(late.contains("are delayed by 7s, for the next 500ms"), "{late}");
}

/// Writes its records where no reader sees them, and never publishes them.
#[derive(Clone)]
struct Forgetful;

impl Sink for Forgetful {
    fn publication(&self) -> Publication {
        Publication::Idempotent
    }

    fn write(&mut self, records: &[Record], store: &mut SinkContext) -> Result<(), TaskError> {
        store.put("_draft", records);
        Ok(())
    }
}

#[test]
fn a_hidden_object_is_shown_when_the_output_lacks_it() {
    let scenario = Scenario::default().job("export", &Dataset::range(4, 1).sink("forgetful"));
    let scenario = scenario.with_registry(&Registry::new().sink("forgetful", |_| Ok(Forgetful)));
    let story = scenario.chronicle().unwrap().story().to_string();
    assert!(story.contains("stores output-0/_draft, hidden from readers"), "{story}");
}

#[test]
fn a_cancelled_job_spends_its_critical_path_in_the_tasks_that_were_running() {
    let cancelled = Scenario::load(repository("tests/data/runs/cancelled.toml")).unwrap();
    let starved = parse(
        "cluster = { workers = 1, slots = 1 }\nfault = [{ kind = 'cancel', job = 'first', at = '50s' },
            { kind = 'cancel', job = 'second', at = '50s' }]
        [[job]]\nname = 'first'\nvertex = [{ name = 'a', duration = '60s' }]
        [[job]]\nname = 'second'\nvertex = [{ name = 'b', lag = '1h' }]",
    );
    for scenario in [cancelled, starved] {
        let traced = scenario.chronicle().unwrap();
        let path = traced.timeline().critical_path(&traced.run);
        assert_eq!([TimeSpent::InTask, TimeSpent::InDriver].map(|spent| seconds(path.total(spent))), [50.0, 0.0]);
    }
}
