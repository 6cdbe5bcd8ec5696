//! A compiled program, and the machine that runs it.

use std::borrow::Cow;
use std::fmt;
use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use flyball_json::{Projection, Value};

use crate::compile::{check_condition, compile};
use crate::eval::Run;
use crate::tree::Code;
use crate::{CompileError, Error, Host, Reads, Scope, projection, syntax};

const REPLICAS: usize = 64;

/// A compiled expression, to be shared by all threads.
pub struct Program {
    source: Box<str>,
    scope: Scope,
    reads: Box<Reads>,
    /// Each thread compiles a copy on first use. With one copy, threads would fight over the reference
    /// counts of its constants and over the working memory of its regexes.
    replicas: Box<[OnceLock<Box<Code>>]>,
}

impl Program {
    /// Compiles `source`.
    pub fn compile(source: &str, scope: &Scope) -> Result<Self, CompileError> {
        let code = compile(source, scope)?;
        let mut replicas: Box<[_]> = (0..REPLICAS).map(|_| OnceLock::new()).collect();
        replicas[replica_of_this_thread()] = Box::new(code).into();
        let reads = crate::reads(source)?;
        Ok(Self { source: source.into(), scope: scope.clone(), reads: reads.into(), replicas })
    }

    /// Compiles `source` for use as a condition, where `.a = 1` is refused as a typo for `.a == 1`.
    pub fn compile_condition(source: &str, scope: &Scope) -> Result<Self, CompileError> {
        check_condition(&syntax::parse(source)?)?;
        Self::compile(source, scope)
    }

    /// The parts of the input that can affect the results or the errors.
    pub fn needs(&self) -> Projection {
        projection::of(&self.code().root)
    }

    /// The variables, fields and keys that it reads.
    pub fn reads(&self) -> &Reads {
        &self.reads
    }

    /// Whether it is sure to read neither its input nor a run-time variable. It may read the clock.
    pub fn is_constant(&self) -> bool {
        let code = self.code();
        !code.root.reads_input && !code.reads_host
    }

    /// Whether it is sure to have at most one result.
    pub fn is_single(&self) -> bool {
        self.code().root.single
    }

    /// Whether it gains nothing from owning its input.
    pub fn only_reads(&self) -> bool {
        self.code().root.only_reads
    }

    #[inline]
    fn code(&self) -> &Code {
        self.replicas[replica_of_this_thread()]
            .get_or_init(|| Box::new(compile(&self.source, &self.scope).expect("it compiled before")))
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Program").field(&self.source).finish()
    }
}

#[inline]
fn replica_of_this_thread() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static NUMBER: usize = THREADS.fetch_add(1, Ordering::Relaxed));
    NUMBER.with(|number| number % REPLICAS)
}

/// Runs programs, one at a time. Making one costs nothing.
#[derive(Debug, Default)]
pub struct Machine {
    spent: usize,
}

impl Machine {
    /// Sends each result of `program` to `emit`, until there are no more or `emit` breaks.
    ///
    /// An owned input is changed in place where the program allows it.
    pub fn run(
        &mut self,
        program: &Program,
        input: Cow<'_, Value>,
        host: &dyn Host,
        emit: &mut dyn FnMut(Value) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let code = program.code();
        let run = Run::new(code, host, &program.scope.limits);
        let outcome = run.start(&code.root, input, emit);
        self.spent = run.meter.spent();
        outcome
    }

    /// The result of a `program` that [is single](Program::is_single), if it has one.
    #[inline(always)]
    pub fn run_single(
        &mut self,
        program: &Program,
        input: Cow<'_, Value>,
        host: &dyn Host,
    ) -> Result<Option<Value>, Error> {
        let code = program.code();
        debug_assert!(code.root.single);
        let run = Run::new(code, host, &program.scope.limits);
        let result = run.result(&code.root, input);
        self.spent = run.meter.spent();
        result
    }

    /// Whether any result of `program` is true, as in jq's `select`.
    #[inline]
    pub fn holds(&mut self, program: &Program, input: &Value, host: &dyn Host) -> Result<bool, Error> {
        let code = program.code();
        if code.root.single {
            return Run::new(code, host, &program.scope.limits).holds(&code.root, input);
        }
        let mut holds = false;
        self.run(program, Cow::Borrowed(input), host, &mut |result| {
            holds = result.is_truthy();
            if holds { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(holds)
    }

    /// Roughly how many bytes the last run allocated.
    #[inline]
    pub fn spent(&self) -> usize {
        self.spent
    }
}
