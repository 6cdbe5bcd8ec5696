//! `flyball test`: runs a flow in a simulation, with data in place of the outside world.
//!
//! The tests of workflows share the file of cases, the stubs, the search for crashes and the report.

mod case;
mod compare;
mod crashes;
mod flow_crashes;
mod harness;
mod junit;
mod run;
mod script;
mod source;
mod stub;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use flyball_yaml::{ConfigError, Document, InvalidFile, Node, Verbatim};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::environment::Environment;
pub use crate::trial::{Effect, Trial};
use case::Case;
pub use case::{Takes, entries, start_time};
pub use compare::diff;
pub use crashes::{CrashTest, try_crashes};
pub use junit::junit;
use run::FlowTest;
pub use script::{Script, StubError, result_for};

/// The cases of one file, and what has become of them.
pub struct Suite {
    /// The file's name.
    pub name: String,
    /// In the order of the file.
    pub results: Vec<CaseResult>,
}

/// What has become of one case.
#[derive(Default)]
pub struct CaseResult {
    /// Its name.
    pub name: String,
    /// Empty if it has passed. Each may have several lines.
    pub failures: Vec<String>,
    /// What is worth knowing, and is no failure.
    pub notes: Vec<String>,
    /// On the real clock.
    pub took: Duration,
}

/// A file of cases.
pub struct TestFile {
    /// Where it is.
    pub path: PathBuf,
    /// Its content.
    pub document: Document,
    /// The flow or workflow that it tests.
    pub subject: PathBuf,
}

#[derive(Deserialize)]
struct Keys {
    #[serde(rename = "cases")]
    _cases: IgnoredAny,
    flow: Option<PathBuf>,
}

impl Suite {
    /// Runs the cases of a flow in the file at `path`. The error is an error in that file or in its flow.
    pub fn run(path: &Path, environment: &Environment) -> Result<Self, InvalidFile> {
        TestFile::open(path)?.run_on_flow(environment, false)
    }
}

impl TestFile {
    /// Reads the file at `path`, but not yet its cases.
    pub fn open(path: &Path) -> Result<Self, InvalidFile> {
        let document = Document::open(path)?;
        let keys = document.root().read("a file of tests", &Verbatim);
        let Keys { flow, .. } = keys.map_err(|error| document.explain(&error))?;
        let subject = flow.map_or_else(|| flow_beside(path), |name| path.with_file_name(name));
        Ok(Self { path: path.into(), document, subject })
    }

    /// Has `run_case` run each case, and times it.
    pub fn run(
        &self,
        run_case: impl Fn(&Node) -> Result<CaseResult, InvalidFile>,
    ) -> Result<Suite, InvalidFile> {
        let root = self.document.root();
        let Some(cases) = root.get("cases").and_then(Node::items).filter(|cases| !cases.is_empty()) else {
            return Err(self.explain(root.error("`cases` must be a list, each starting `- name:`")));
        };
        let mut results = Vec::new();
        for node in cases {
            let began = Instant::now();
            let result = run_case(node)?;
            results.push(CaseResult { took: began.elapsed(), ..result });
        }
        Ok(Suite { name: self.document.name().into(), results })
    }

    /// Runs the cases of a flow. `with_crashes` runs each that passes again, with a crash at every point.
    pub fn run_on_flow(&self, environment: &Environment, with_crashes: bool) -> Result<Suite, InvalidFile> {
        self.run(|node| {
            let case = Case::read(node).map_err(|error| self.explain(error))?;
            let test = FlowTest::new(&case, self, environment)?;
            let mut result =
                CaseResult { name: case.name.clone(), failures: test.run()?, ..CaseResult::default() };
            if with_crashes && result.failures.is_empty() {
                try_crashes(&test, &mut result)?;
            }
            Ok(result)
        })
    }

    /// Names the file and the line of an error in it.
    pub fn explain(&self, error: ConfigError) -> InvalidFile {
        self.document.explain(&error)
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
