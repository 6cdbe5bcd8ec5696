//! `flyball test`: runs a flow in a simulation, with data in place of the outside world.

mod case;
mod compare;
mod harness;
mod junit;
mod stub;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_component::clock::{Clock, Simulation};
use flyball_component::settings::ReadsLog;
use flyball_engine::{Job, Preference};
use flyball_yaml::{ConfigError, Document, Files, InvalidFile, Node, Verbatim};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::environment::Environment;
use crate::load::{Flow, Mocks, Placeholders, Submission, find_placeholders, placeholder_behind};
use case::Case;
use harness::TestHarness;
pub use junit::junit;

/// A flow that goes on for longer is taken to have no end.
const MAX_TASKS: usize = 2_000_000;

/// The cases of one file, and what has become of them.
pub struct Suite {
    /// The file's name.
    pub name: String,
    /// In the order of the file.
    pub results: Vec<CaseResult>,
}

/// What has become of one case.
pub struct CaseResult {
    /// Its name.
    pub name: String,
    /// Empty if it has passed. Each may have several lines.
    pub failures: Vec<String>,
    /// On the real clock.
    pub took: Duration,
}

#[derive(Deserialize)]
struct TestFile {
    #[serde(rename = "cases")]
    _cases: IgnoredAny,
    flow: Option<PathBuf>,
}

impl Suite {
    /// Runs the cases in the file at `path`. The error is an error in that file or in its flow.
    pub fn run(path: &Path, environment: &Environment) -> Result<Self, InvalidFile> {
        let document = Document::open(path)?;
        let root = document.root();
        let explain = |error: ConfigError| document.explain(&error);
        let file: TestFile = root.read("a file of tests", &Verbatim).map_err(explain)?;
        let flow = file.flow.map_or_else(|| flow_beside(path), |name| path.with_file_name(name));
        let cases = root.get("cases").and_then(Node::items).filter(|cases| !cases.is_empty());
        let cases =
            cases.ok_or_else(|| explain(root.error("`cases` must be a list, each starting `- name:`")))?;
        let run = |node: &Node| {
            let case = Case::read(node).map_err(explain)?;
            let began = Instant::now();
            Ok(CaseResult {
                name: case.name.clone(),
                failures: run_case(case, &flow, environment, &document)?,
                took: began.elapsed(),
            })
        };
        Ok(Self {
            name: document.name().into(),
            results: cases.iter().map(run).collect::<Result<_, InvalidFile>>()?,
        })
    }
}

/// `NAME.yaml` for `NAME.test.yaml`. If there is none, the flow may have another extension.
fn flow_beside(tests: &Path) -> PathBuf {
    let without_extension = tests.with_extension("");
    if !without_extension.extension().is_some_and(|end| end.eq_ignore_ascii_case("test")) {
        return tests.into();
    }
    let same = without_extension.with_extension(tests.extension().unwrap_or_default());
    let others = ["yaml", "yml", "json"].map(|extension| without_extension.with_extension(extension));
    others.into_iter().find(|other| !same.exists() && other.exists()).unwrap_or(same)
}

fn run_case(
    case: Case,
    path: &Path,
    environment: &Environment,
    tests: &Document,
) -> Result<Vec<String>, InvalidFile> {
    let simulation = Simulation::starting_at(case.now);
    let clock = Clock::simulated(simulation.clone());
    let mut environment = environment.clone();
    environment.services.clock = clock.clone();
    let document = Files::default().open(path)?;
    let load_with = |placeholders: &Placeholders, reads, mocks: Option<&dyn Mocks>| {
        let params = case.params.clone();
        let submission =
            Submission { params, placeholders: placeholders.clone(), reads, ..Submission::default() };
        Flow::load_with_mocks(path, &document, &environment, submission, mocks)
    };
    let placeholders =
        find_placeholders(|placeholders, reads| load_with(placeholders, reads, None).map(drop));
    let load = |mocks: Option<&dyn Mocks>| {
        load_with(&placeholders, ReadsLog::default(), mocks).map_err(|mut errors| {
            let error = errors.0.swap_remove(0);
            match placeholder_behind(&error, &placeholders) {
                Some(name) => {
                    format!("{error}; no placeholder will do for {name}, so set that variable").into()
                }
                None => error,
            }
        })
    };
    case.check_names(&load(None)?).map_err(|error| tests.explain(&error))?;
    let harness = TestHarness::new(&case, clock).map_err(|error| tests.explain(&error))?;
    // The flow alone has loaded, so what is wrong now is a port that the case names.
    let flow = load(Some(&harness)).map_err(|invalid| {
        let expected = case.node.get("expect").unwrap_or(&case.node);
        tests.explain(&expected.error(invalid.to_string().split_once(": ").unwrap_or_default().1))
    })?;
    harness.check_stubs().map_err(|error| tests.explain(&error))?;
    flow.claim().map_err(|error| error.to_string())?;
    // One model, so that a case takes the same time on any machine.
    let threading = flow.decide_threading(
        Preference::default(),
        Preference { model: Some(flyball_engine::Model::Dynamic), threads: 1.try_into().ok(), elastic: None },
    );
    let job = Job::start(&flow.name, flow.graph, &threading, Arc::new(simulation.clone()));
    let error = if run_to_end(&job, &simulation) {
        job.finish().err().map(|error| error.to_string())
    } else {
        Some("the flow does not come to an end".into())
    };
    drop(job);
    simulation.clear();
    Ok(compare::failures(&case, &harness, error, simulation.elapsed()))
}

/// False if it is stuck or goes on for ever.
fn run_to_end(job: &Job, simulation: &Simulation) -> bool {
    for _ in 0..MAX_TASKS {
        if job.wait(Duration::ZERO) {
            return true;
        }
        if !simulation.run_one() {
            job.tick();
            if !simulation.run_one() && !simulation.advance() {
                break;
            }
        }
    }
    job.wait(Duration::ZERO)
}
