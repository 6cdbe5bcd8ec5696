//! `flyball test`: runs a flow in a simulation, with data in place of the outside world.

mod case;
mod junit;
mod rehearsal;
mod stub;
mod verdict;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_engine::{Job, Preference};
use flyball_yaml::{ConfigError, Document, Files, InvalidFile, Node, Verbatim};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::clock::{Clock, Simulation};
use crate::{Flow, Services, Submission};
use case::Case;
pub use junit::junit;
pub use rehearsal::TestHarness;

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
    /// Runs the cases in the file at `path`. The error is a mistake in that file or in its flow.
    pub fn run(path: &Path, services: &Services) -> Result<Self, InvalidFile> {
        let document = Document::open(path)?;
        let (root, explain) = (document.root(), |mistake: ConfigError| document.explain(&mistake));
        let file: TestFile = root.read("a file of tests", &Verbatim).map_err(explain)?;
        let own_name = path.file_name().unwrap_or_default().to_string_lossy().replacen(".test.", ".", 1);
        let flow = path.with_file_name(file.flow.unwrap_or(own_name.into()));
        let cases = root.get("cases").and_then(Node::items).filter(|cases| !cases.is_empty());
        let cases =
            cases.ok_or_else(|| explain(root.error("`cases` must be a list, each starting `- name:`")))?;
        let run = |node: &Node| {
            let (case, began) = (Case::read(node).map_err(explain)?, Instant::now());
            Ok(CaseResult {
                name: case.name.clone(),
                failures: rehearse(case, &flow, services, &document)?,
                took: began.elapsed(),
            })
        };
        Ok(Self {
            name: document.name().into(),
            results: cases.iter().map(run).collect::<Result<_, InvalidFile>>()?,
        })
    }
}

fn rehearse(
    case: Case,
    path: &Path,
    services: &Services,
    tests: &Document,
) -> Result<Vec<String>, InvalidFile> {
    let simulation = Simulation::starting_at(case.now);
    let services = Services { clock: Clock(Some(simulation.clone())), ..services.clone() };
    let load = |rehearsal| {
        let submission = Submission { params: case.params.clone(), rehearsal, ..Submission::default() };
        Flow::load(path, Files::default().open(path)?, &services, submission)
            .map_err(|mut mistakes| mistakes.0.swap_remove(0))
    };
    case.check_names(&load(None)?).map_err(|mistake| tests.explain(&mistake))?;
    let rehearsal =
        Arc::new(TestHarness::new(&case, services.clock.clone()).map_err(|mistake| tests.explain(&mistake))?);
    // The flow alone has loaded, so what is wrong now is a port that the case names.
    let flow = load(Some(rehearsal.clone())).map_err(|invalid| {
        let place = case.node.get("expect").unwrap_or(&case.node);
        tests.explain(&place.error(invalid.to_string().split_once(": ").unwrap_or_default().1))
    })?;
    rehearsal.check_stubs().map_err(|mistake| tests.explain(&mistake))?;
    flow.claim().map_err(|error| error.to_string())?;
    // One model, so that a case takes the same time on any machine.
    let threading = flow.decide_threading(
        Preference::default(),
        Preference { model: Some(flyball_engine::Model::Dynamic), threads: 1.try_into().ok(), elastic: None },
    );
    let job = Job::start(&flow.name, flow.graph, &threading, Arc::new(simulation.clone()));
    let halt = if run_to_end(&job, &simulation) {
        job.finish().err().map(|halt| halt.to_string())
    } else {
        Some("the flow does not come to an end".into())
    };
    drop(job);
    simulation.clear();
    Ok(verdict::failures(&case, &rehearsal, halt, simulation.elapsed()))
}

/// False if it is stuck or goes on for ever.
fn run_to_end(job: &Job, simulation: &Simulation) -> bool {
    for _ in 0..MAX_TASKS {
        if job.wait(Duration::ZERO) {
            return true;
        }
        if !simulation.run_one() {
            job.tick();
            if !simulation.run_one() && !simulation.leap() {
                break;
            }
        }
    }
    job.wait(Duration::ZERO)
}
