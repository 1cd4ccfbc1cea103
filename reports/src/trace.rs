//! A run in the Chrome trace format, which Perfetto opens. A worker is a process and each of its slots a thread.

use std::io::{self, Write};
use std::ops::Range;

use serde_json::{Value, json};
use wavetank_scenarios::timeline::AttemptOutcome;
use wavetank_scenarios::{TracedRun, describe};
use wavetank_sim::Time;

use crate::lanes::{self, Bar, Lane, OUTCOMES, PHASES};

/// Processes and threads count from 1, since Perfetto takes 0 for the kernel.
const DRIVER: u32 = 1;

pub fn write(traced: &TracedRun, file: &mut dyn Write) -> io::Result<()> {
    let timeline = traced.timeline();
    let (lanes, bars) = lanes::arrange(traced, timeline.attempts());
    let marks = lanes::marks(traced).map(|mark| {
        let name = match mark.kind {
            "fault" => format!("{} fault", mark.label),
            kind => format!("{kind} {}", mark.label),
        };
        let process = mark.worker.map_or(DRIVER, |worker| DRIVER + 1 + worker.0);
        json!({
            "ph": "i", "s": "p", "cat": mark.kind, "name": name, "ts": micros(mark.at), "pid": process,
            "args": { "what": mark.text },
        })
    });
    let levels = lanes::slots_in_use(&lanes, &bars).into_iter().map(|(at, slots)| {
        json!({ "ph": "C", "name": "slots", "ts": micros(at), "pid": DRIVER, "args": { "in use": slots } })
    });
    let events = names(&lanes)
        .chain(jobs(traced))
        .chain(bars.iter().flat_map(|bar| slices(bar, traced)))
        .chain(marks)
        .chain(levels);
    write!(file, r#"{{"displayTimeUnit":"ms","traceEvents":["#)?;
    for (index, event) in events.enumerate() {
        let separator = if index > 0 { "," } else { "" };
        write!(file, "{separator}\n{event}")?;
    }
    writeln!(file, "\n]}}")
}

/// Converts a time to whole microseconds, so that rounding cannot make a phase stick out of its attempt.
fn micros(time: Time) -> u64 {
    time.as_nanos() / 1000
}

fn names(lanes: &[Lane]) -> impl Iterator<Item = Value> {
    let process =
        |pid: u32, name: String| json!({ "ph": "M", "name": "process_name", "pid": pid, "args": { "name": name } });
    let workers = lanes.chunk_by(|one, other| one.worker == other.worker).map(|lanes| lanes[0].worker.0);
    let threads = lanes.iter().zip(1..).map(|(&Lane { worker, slot, row }, tid): (_, u32)| {
        let name = if row == 0 { format!("slot {slot}") } else { format!("slot {slot}, shared ({row})") };
        json!({ "ph": "M", "name": "thread_name", "pid": DRIVER + 1 + worker.0, "tid": tid, "args": { "name": name } })
    });
    let workers = workers.map(move |worker| process(DRIVER + 1 + worker, format!("worker {worker}")));
    [process(DRIVER, "driver".into())].into_iter().chain(workers).chain(threads)
}

fn jobs(TracedRun { run, .. }: &TracedRun) -> impl Iterator<Item = Value> {
    run.jobs.iter().enumerate().flat_map(|(id, job)| {
        let ends = job.start.into_iter().flat_map(|start| [("b", start), ("e", job.end.unwrap_or(run.virtual_time))]);
        let args = json!({ "outcome": job.outcome().to_string() });
        ends.map(move |(phase, at)| {
            json!({
                "ph": phase, "cat": "job", "id2": { "local": id.to_string() }, "name": job.name, "ts": micros(at),
                "pid": DRIVER, "args": args,
            })
        })
    })
}

/// Returns the slice of the attempt, and inside it those of its phases.
fn slices(bar: &Bar, traced: &TracedRun) -> Vec<Value> {
    let (graph, attempt) = (&traced.model.setup.graph, bar.attempt);
    let slice = |category: &str, name: &str, time: Range<Time>| {
        let (pid, ts) = (DRIVER + 1 + attempt.who.worker.0, micros(time.start));
        json!({
            "ph": "X", "cat": category, "name": name, "ts": ts, "dur": micros(time.end) - ts, "pid": pid,
            "tid": bar.lane + 1,
        })
    };
    let mut slices = vec![slice(OUTCOMES[bar.outcome()], &graph.task_name(attempt.who.task), bar.time.clone())];

    slices[0]["args"] = json!({
        "attempt": attempt.who.attempt, "outcome": OUTCOMES[bar.outcome()], "speculative": attempt.is_speculative,
    });
    if let AttemptOutcome::Failed(failure) = &attempt.fate {
        slices[0]["args"]["failure"] = describe::failure(failure, graph).into();
    }
    // The phases begin when the launch has reached the worker.
    let spans = bar.phases().unwrap_or_default();
    let mut from = spans.iter().fold(bar.time.end, |from, &span| from - span).max(bar.time.start);
    for (name, span) in PHASES.into_iter().zip(spans).filter(|(_, span)| *span > Time::ZERO) {
        let to = bar.time.end.min(from + span);
        slices.push(slice("phase", name, from..to));
        from = to;
    }
    slices
}
