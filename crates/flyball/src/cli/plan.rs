//! `flyball plan`.

use std::num::NonZeroUsize;

use flyball_component::settings::BatchSize;
use flyball_pool::batch::Plan;
use serde::Serialize;

use crate::cli::error::CliError;

/// `--json` lists the size of each batch.
const MAX_LISTED: usize = 10_000_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// The number of tasks
    #[arg(long, value_name = "N")]
    tasks: usize,
    /// The threads of the pool
    #[arg(long, value_name = "N")]
    threads: NonZeroUsize,
    /// The tasks in a batch, or `queue` for one batch for each thread
    #[arg(long, value_name = "N|queue")]
    batch_size: BatchSize,
    /// The fewest tasks in a batch
    #[arg(long, value_name = "N", default_value = "1")]
    min_batch_size: NonZeroUsize,
    /// With fewer batches than this, they all run on the caller's thread
    #[arg(long, value_name = "N", default_value = "2")]
    parallel_threshold: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Answer {
    batches: usize,
    batch_size: usize,
    in_caller: bool,
    sizes: Vec<usize>,
}

pub fn plan(arguments: Arguments) -> Result<(), CliError> {
    let batching = arguments.batch_size.batching().min_batch_size(arguments.min_batch_size.get());
    let plan = batching
        .parallel_threshold(arguments.parallel_threshold)
        .plan(arguments.tasks, arguments.threads.get());
    let plan = plan.filter(|_| arguments.batch_size != BatchSize::Auto).ok_or_else(|| {
        CliError::Invalid(
            "--batch-size: `auto` decides while it runs, so it has no plan; give a number or `queue`".into(),
        )
    })?;
    if !arguments.json {
        let lines = [arguments.why_count(&plan), arguments.why_size(&plan), arguments.why_place(&plan)];
        return crate::cli::print(&(lines.join("\n") + "\n"));
    }
    if plan.batches() > MAX_LISTED {
        return Err(CliError::Invalid(format!("--json lists at most {MAX_LISTED} batches; leave it out")));
    }
    let answer = Answer {
        batches: plan.batches(),
        batch_size: plan.batch_size(),
        in_caller: plan.in_caller(),
        sizes: plan.sizes().collect(),
    };
    crate::cli::print(
        &(serde_json::to_string(&answer).map_err(|error| CliError::Failed(error.to_string()))? + "\n"),
    )
}

impl Arguments {
    fn why_count(&self, plan: &Plan) -> String {
        let (Self { tasks, threads, min_batch_size: least, .. }, batches) = (self, plan.batches());
        let full = tasks / least.get();
        let reason = match self.batch_size {
            _ if *tasks == 0 => "there are no tasks".into(),
            BatchSize::Tasks(_) => format!("that many of {} hold {tasks} tasks", plan.batch_size()),
            _ if full == 0 => {
                format!("{tasks} tasks are below the minimum size of {least}, but they have to run")
            }
            _ if full < threads.get() => format!(
                "the pool has {threads} threads, but {tasks} tasks fill only {full} of the minimum size of {least}"
            ),
            _ => format!("there is one for each of the pool's {threads} threads, busy or not"),
        };
        format!("Batches: {batches}, because {reason}.")
    }

    fn why_size(&self, plan: &Plan) -> String {
        let (size, tasks, batches) = (plan.batch_size(), self.tasks, plan.batches());
        let reason = match self.batch_size {
            BatchSize::Tasks(asked) if asked.get() < size => {
                format!("the minimum size is above the {asked} asked for")
            }
            BatchSize::Tasks(_) => "that was asked for".into(),
            _ if tasks == 0 => "there are no tasks".into(),
            _ => format!("{tasks} tasks are shared among {batches}"),
        };
        let rest = match self.batch_size {
            BatchSize::Tasks(_) if tasks % size > 0 => format!(" The last takes the {} left.", tasks % size),
            BatchSize::Queue if tasks > size * batches => {
                format!(" The first {} take {}.", tasks - size * batches, size + 1)
            }
            _ => String::new(),
        };
        format!("Batch size: {size}, because {reason}.{rest}")
    }

    fn why_place(&self, plan: &Plan) -> String {
        let (place, relation) = if plan.in_caller() {
            ("on the caller's thread", "is below")
        } else {
            ("in parallel on the pool", "reaches")
        };
        let (batches, threshold) = (plan.batches(), self.parallel_threshold);
        format!("They run {place}, because {batches} {relation} the parallel threshold of {threshold}.")
    }
}
