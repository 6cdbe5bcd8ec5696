//! `flyball test` of a workflow: the real interpreter, on a simulated clock, with stubs for its calls.
//!
//! | Module | Job |
//! |---|---|
//! | `case` | Reads a case |
//! | `stubs` | Answers calls |
//! | `host` | Stands in for the host: turns, saves, calls, time and crashes |
//! | `member` | One instance, and its saved form |
//! | `world`, `events` | What an instance sees during a turn |
//! | `outcome` | Compares what has come of a run |

mod case;
mod events;
mod host;
mod member;
mod outcome;
mod stubs;
mod world;

use std::collections::BTreeMap;
use std::sync::Arc;

use flyball_component::clock::{Clock, Simulation};
use flyball_component::settings::{Limits, environment_variables};
use flyball_flow::testing::{CaseResult, CrashTest, Suite, TestFile, Trial, try_crashes};
use flyball_workflow::{ExpressionConfig, Library, Workflow};
use flyball_yaml::{Document, Files, InvalidFile};

use case::Case;
use host::SimulatedHost;
use outcome::Outcome;
use stubs::Stubs;

/// The value of a secret that is not set. No call is made with it.
const SECRET_PLACEHOLDER: &str = "placeholder";

/// A workflow and those that it runs.
struct Subject {
    /// As it is stored with instances.
    definition: String,
    file: String,
    config: ExpressionConfig,
    /// The tasks that can have a stub.
    calling_tasks: Vec<String>,
}

struct WorkflowTest<'a> {
    case: Case,
    subject: &'a Subject,
    tests: &'a TestFile,
}

/// Runs the cases in `tests` on the workflow in `document`. The error is an error in one of the two.
pub fn run(
    tests: &TestFile,
    document: &Document,
    limits: &Limits,
    with_crashes: bool,
) -> Result<Suite, InvalidFile> {
    let subject = Subject::load(tests, document, limits)?;
    tests.run(|node| {
        let case = Case::read(node, tests, &subject.calling_tasks).map_err(|error| tests.explain(error))?;
        let test = WorkflowTest { case, subject: &subject, tests };
        let failures = test.run_trial(&Arc::default())?.failures(&test.case);
        let mut result = CaseResult { name: test.case.name.clone(), failures, ..CaseResult::default() };
        if with_crashes && result.failures.is_empty() {
            try_crashes(&test, &mut result)?;
        }
        Ok(result)
    })
}

impl Subject {
    fn load(tests: &TestFile, document: &Document, limits: &Limits) -> Result<Self, InvalidFile> {
        let mut config = ExpressionConfig {
            environment: environment_variables(),
            limits: limits.of_expressions(),
            clock: None,
        };
        let (library, file) = Library::open(&tests.subject, document, &Files::default(), &config)
            .map_err(|mut errors| errors.swap_remove(0))?;
        let mut calling_tasks = Vec::new();
        for workflow in reached_from(&library, &file) {
            calling_tasks.extend(workflow.calling_tasks().map(String::from));
            for name in workflow.secret_names() {
                if config.environment.get(&name.into()).is_none() {
                    config.environment.insert(name.into(), SECRET_PLACEHOLDER.into());
                }
            }
        }
        calling_tasks.sort();
        calling_tasks.dedup();
        Ok(Self { definition: library.save(), file, config, calling_tasks })
    }

    /// Its workflows, with `now` reading `clock`.
    fn library(&self, clock: Clock) -> Result<Library, InvalidFile> {
        let config = ExpressionConfig { clock: Some(Arc::new(move || clock.now())), ..self.config.clone() };
        Library::restore(&self.definition, &self.file, &config)
    }
}

/// The workflow in `file`, and all that it can come to run.
fn reached_from<'a>(library: &'a Library, file: &str) -> Vec<&'a Workflow> {
    let mut reached = BTreeMap::new();
    let mut unvisited = vec![file];
    while let Some(file) = unvisited.pop() {
        if let Some(workflow) = library.get(file)
            && reached.insert(file, workflow).is_none()
        {
            unvisited.extend(workflow.child_files());
        }
    }
    reached.into_values().collect()
}

impl CrashTest for WorkflowTest<'_> {
    type Outcome = Outcome;

    const BUDGET: usize = 1_000_000;

    fn run_trial(&self, trial: &Arc<Trial>) -> Result<Outcome, InvalidFile> {
        let simulation = Simulation::starting_at(self.case.now);
        let clock = Clock::simulated(simulation.clone());
        let stubs = Stubs::read(&self.case.stubs, &clock).map_err(|error| self.tests.explain(error))?;
        let library = self.subject.library(clock)?;
        Ok(SimulatedHost::new(&self.case, &library, &stubs, trial, simulation).run(&self.subject.file))
    }

    fn differences(usual: &Outcome, crashed: &Outcome) -> Vec<String> {
        usual.differences(crashed)
    }
}
