//! A workflow's file, together with all the files that it refers to.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use flyball_component::settings::{Limits, environment_variables};
use flyball_workflow::{ExpressionConfig, Library, Workflow};
use flyball_yaml::{Document, Files, InvalidFile};

/// A workflow that has been read and checked.
pub struct WorkflowFile {
    /// Its key in `library`.
    pub(crate) key: String,
    pub(crate) library: Arc<Library>,
    /// The library as it is stored with instances.
    pub(crate) definition: String,
}

impl WorkflowFile {
    /// Reads the workflow in `document`, which is from `path`. Nothing runs. The list of errors is never empty.
    pub fn load(
        path: &Path,
        document: &Document,
        files: &Files,
        limits: &Limits,
    ) -> Result<Arc<Self>, Vec<InvalidFile>> {
        let setting = interpreter_setting(limits);
        let (library, key) = Library::open(path, document, files, &setting)?;
        Ok(Arc::new(Self { key, definition: library.save(), library: library.into() }))
    }

    /// Its namespace and name.
    pub fn name(&self) -> &str {
        &self.workflow().name
    }

    /// Whether it has a `schedule`.
    pub fn is_scheduled(&self) -> bool {
        self.workflow().schedule.is_some()
    }

    /// The names of the environment variables that it and the workflows that it runs read.
    pub fn environment_reads(&self) -> BTreeSet<String> {
        self.library.environment_reads()
    }

    pub(crate) fn workflow(&self) -> &Workflow {
        self.library.get(&self.key).expect("a library has the file that it was read for")
    }
}

pub(crate) fn interpreter_setting(limits: &Limits) -> ExpressionConfig {
    ExpressionConfig { environment: environment_variables(), limits: limits.of_expressions(), clock: None }
}
