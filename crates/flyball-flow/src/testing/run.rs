//! Loads a flow with mocks, and runs it in a simulation.

use std::sync::Arc;
use std::time::Duration;

use flyball_component::clock::{Clock, Simulation};
use flyball_component::settings::ReadsLog;
use flyball_engine::{Job, Model, Preference, Threading};
use flyball_yaml::{Document, Files, InvalidFile};

use super::case::Case;
use super::harness::TestHarness;
use super::{TestFile, compare};
use crate::environment::Environment;
use crate::load::{
    ConfigErrors, Flow, Mocks, Placeholders, Submission, find_placeholders, placeholder_behind,
};
use crate::trial::Trial;

/// A flow that goes on for longer is taken to have no end.
pub(super) const MAX_TASKS: usize = 2_000_000;
pub(super) const ENDLESS: &str = "the flow does not come to an end";

/// One case and its flow.
pub(super) struct FlowTest<'a> {
    case: &'a Case,
    tests: &'a TestFile,
    environment: &'a Environment,
    flow: Document,
    placeholders: Placeholders,
}

/// What one run of a case takes place in.
pub(super) struct Stage {
    pub simulation: Simulation,
    pub environment: Environment,
    pub harness: TestHarness,
}

impl<'a> FlowTest<'a> {
    /// Checks the flow, and the names in the case's input.
    pub fn new(
        case: &'a Case,
        tests: &'a TestFile,
        environment: &'a Environment,
    ) -> Result<Self, InvalidFile> {
        let flow = Files::default().open(&tests.subject)?;
        let mut test = Self { case, tests, environment, flow, placeholders: Placeholders::new() };
        let environment = test.environment_in(&Simulation::starting_at(case.now));
        test.placeholders = find_placeholders(|placeholders, reads| {
            test.load_with(&environment, placeholders, reads, None).map(drop)
        });
        case.check_names(&test.load(&environment, None)?).map_err(|error| tests.explain(error))?;
        Ok(test)
    }

    /// Runs the case without state, and gives its failures.
    pub fn run(&self) -> Result<Vec<String>, InvalidFile> {
        let Stage { simulation, environment, harness } = self.stage(Arc::default())?;
        // The flow alone has loaded, so what is wrong now is a port that the case names.
        let flow = self.load(&environment, Some(&harness)).map_err(|invalid| {
            let expected = self.case.node.get("expect").unwrap_or(&self.case.node);
            self.tests.explain(expected.error(invalid.to_string().split_once(": ").unwrap_or_default().1))
        })?;
        harness.check_stubs().map_err(|error| self.tests.explain(error))?;
        flow.claim().map_err(|error| error.to_string())?;
        let threading = threading_of(&flow);
        let job = Job::start(&flow.name, flow.graph, &threading, Arc::new(simulation.clone()));
        let error = if run_to_end(&job, &simulation) {
            job.finish().err().map(|error| error.to_string())
        } else {
            Some(ENDLESS.into())
        };
        drop(job);
        simulation.clear();
        Ok(compare::failures(self.case, &harness, error, simulation.elapsed()))
    }

    pub fn stage(&self, trial: Arc<Trial>) -> Result<Stage, InvalidFile> {
        let simulation = Simulation::starting_at(self.case.now);
        let environment = self.environment_in(&simulation);
        let harness = TestHarness::new(self.case, environment.services.clock.clone(), trial)
            .map_err(|error| self.tests.explain(error))?;
        Ok(Stage { simulation, environment, harness })
    }

    pub fn load(&self, environment: &Environment, mocks: Option<&dyn Mocks>) -> Result<Flow, InvalidFile> {
        self.load_with(environment, &self.placeholders, ReadsLog::default(), mocks).map_err(|mut errors| {
            let error = errors.0.swap_remove(0);
            match placeholder_behind(&error, &self.placeholders) {
                Some(name) => {
                    format!("{error}; no placeholder will do for {name}, so set that variable").into()
                }
                None => error,
            }
        })
    }

    fn environment_in(&self, simulation: &Simulation) -> Environment {
        let mut environment = self.environment.clone();
        environment.services.clock = Clock::simulated(simulation.clone());
        environment
    }

    fn load_with(
        &self,
        environment: &Environment,
        placeholders: &Placeholders,
        reads: ReadsLog,
        mocks: Option<&dyn Mocks>,
    ) -> Result<Flow, ConfigErrors> {
        let params = self.case.params.clone();
        let submission =
            Submission { params, placeholders: placeholders.clone(), reads, ..Submission::default() };
        Flow::load_with_mocks(&self.tests.subject, &self.flow, environment, submission, mocks)
    }
}

/// One model, so that a case takes the same time on any machine.
pub(super) fn threading_of(flow: &Flow) -> Threading {
    let preference = Preference { model: Some(Model::Dynamic), threads: 1.try_into().ok(), elastic: None };
    flow.decide_threading(Preference::default(), preference)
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
