//! Saved failures. Those in `zoo/` need a safeguard off, and those in `regressions/` were bugs of the engine.

use wavetank::{Explore, Safeguard, Scenario};

use crate::support::{Desk, read, repository};

#[test]
fn each_safeguard_has_a_small_failure_that_it_prevents() {
    for safeguard in Safeguard::ALL {
        let path = repository(&format!("tests/zoo/{safeguard}.toml"));
        let (text, scenario) = (read(&path), Scenario::load(&path).unwrap());
        assert_eq!(scenario.engine.without, [*safeguard]);
        assert!(scenario.faults.len() <= 5 && text.lines().count() <= 60, "{safeguard}");
        let run = scenario.run().unwrap();
        assert!(
            run.violations.first().is_some_and(|violation| text.starts_with(&format!("# {}:", violation.check))),
            "{safeguard}: {:?}",
            run.violations
        );
        assert!(scenario.set("engine.without=[]").unwrap().run().unwrap().passed(), "{safeguard}");
    }
}

#[test]
fn bugs_that_exploration_found_stay_fixed() {
    assert!(repository("tests/regressions").read_dir().unwrap().count() > 0);
    Explore::new(Scenario::bundled("random").unwrap())
        .regressions(repository("tests/regressions"))
        .seeds(0..3000)
        .assert();
}

#[test]
fn the_zoo_lists_safeguards_and_reports_a_hunt_that_misses() {
    let desk = Desk::new();
    let listed = desk.run("zoo --json").json();
    let entry = |name: &str| {
        listed["safeguards"].as_array().unwrap().iter().find(|entry| entry["name"] == name).unwrap()["bug"].clone()
    };
    assert!(entry("commit-lock") == "SPARK-4879" && entry("fence-by-epoch").is_null());
    let hunt = desk.run("zoo --seeds 0..40 --out found");
    assert!(
        hunt.status == 1 && hunt.out.contains("not found") && desk.path("found/run-callbacks.toml").exists(),
        "{}",
        hunt.out
    );
}
