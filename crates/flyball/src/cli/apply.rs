//! `flyball apply`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flyball_component::Registry;
use flyball_server::{AppliedJob, Deployment, DeploymentReport};
use serde_json::json;
use serde_json::value::RawValue;

use crate::cli::check::{CheckedFile, fail_with_mistakes, offline_setup};
use crate::cli::client::Client;
use crate::cli::error::CliError;
use crate::cli::folder::{EnvironmentFile, Folder, job_id};
use crate::cli::log::{one_line, text};
use crate::cli::test::{describe, run_file};
use crate::cli::{print, report};
use crate::setup::Setup;

/// Enough for a job, and its replicas on other servers, to find that their port is taken or their login wrong.
const START_TIME: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder. Each flow and scheduled workflow in it is a job, named after its file
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Use the parameters in DIR/environments/NAME.yaml
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// Check, test and show the difference, but change nothing
    #[arg(long)]
    dry_run: bool,
    /// Remove the applied jobs that the folder no longer has
    #[arg(long)]
    prune: bool,
    /// The server's settings file, if flows use its pools or limits
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print the ids of the jobs as JSON, by what has become of them
    #[arg(long)]
    json: bool,
}

pub fn apply(
    Arguments { folder, env, dry_run, prune, config, json }: Arguments,
    registry: Registry,
) -> Result<(), CliError> {
    let client = Client::new()?;
    let setup = offline_setup(registry, config.as_deref())?;
    let environment = EnvironmentFile::open(&folder, env.as_deref())?;
    // The paths of a job's files must be the same wherever the folder is checked out, or the job would seem to differ.
    std::env::set_current_dir(&folder).map_err(|error| {
        CliError::Invalid(format!("{}: is no folder to apply: {error}", folder.display()))
    })?;
    let checked = Folder::check(Path::new(""), &environment, &[], &setup)?;
    report_and_test(&checked, &setup)?;
    let jobs = checked.files.iter().filter(|file| file.is_job).map(|file| applied_job(file, &environment));
    let jobs = jobs.collect::<Result<Vec<_>, _>>()?;
    if jobs.is_empty() && !prune {
        return Err(CliError::Invalid(format!("{}: has no flow or scheduled workflow", folder.display())));
    }

    let mut deployment = Deployment { jobs, prune, dry_run: true };
    let mut outcome = send(&client, &deployment)?;
    if let Some(path) = checked.left_out.iter().find(|path| outcome.removed.contains(&job_id(path))) {
        let advice = "mend it, or delete it to have its job removed";
        return Err(CliError::Invalid(format!(
            "{}: is no longer a flow or workflow; {advice}",
            path.display()
        )));
    }
    if !json {
        print(&describe_plan(&outcome))?;
    }
    let has_changes =
        [&outcome.created, &outcome.changed, &outcome.removed].iter().any(|ids| !ids.is_empty());
    if has_changes && !dry_run {
        deployment.dry_run = false;
        outcome = send(&client, &deployment)?;
    }
    warn_of_jobs_not_running(&client, &outcome, dry_run)?;
    announce(&outcome, dry_run, json)
}

fn report_and_test(folder: &Folder, setup: &Setup) -> Result<(), CliError> {
    folder.warnings.iter().for_each(report);
    folder.all_errors().for_each(report);
    if folder.all_errors().next().is_some() {
        report("a file that is not meant to be a job can be listed in `.flyballignore`");
    }
    fail_with_mistakes(folder.all_errors().count())?;

    let mut failed = 0;
    for path in &folder.tests {
        let mut suite = run_file(path, &setup.environment, false)?;
        suite.results.retain(|result| !result.failures.is_empty());
        failed += suite.results.len();
        describe(&suite).lines().for_each(report);
    }
    if failed > 0 {
        return Err(CliError::Failed(format!("{failed} of the tests failed, so nothing is applied")));
    }
    Ok(())
}

fn warn_of_jobs_not_running(
    client: &Client,
    outcome: &DeploymentReport,
    is_dry_run: bool,
) -> Result<(), CliError> {
    let started = Vec::from_iter(outcome.created.iter().chain(&outcome.changed).filter(|_| !is_dry_run));
    if !started.is_empty() {
        std::thread::sleep(START_TIME);
    }
    let ids: HashSet<_> = started.into_iter().chain(&outcome.unchanged).collect();
    for job in client.get(&["jobs"], &[])?.items() {
        let [id, status, error] = ["id", "status", "error"].map(|key| text(job, key));
        if ids.contains(&id) && !matches!(&*status, "running" | "finished") {
            let detail = if error.is_empty() { "`flyball restart` starts it again" } else { &error };
            report(format_args!("{id}: is {status}: {detail}"));
        }
    }
    Ok(())
}

/// It gets only the parameters that it has, so that a change to another does not touch it.
fn applied_job(file: &CheckedFile, environment: &EnvironmentFile) -> Result<AppliedJob, CliError> {
    let params = environment.params.iter().filter(|(name, _)| file.param_names.contains(*name));
    let params =
        params.map(|(name, json)| RawValue::from_string(json.clone()).map(|value| (name.clone(), value)));
    Ok(AppliedJob {
        id: job_id(&file.path),
        file: file.path.to_string_lossy().into(),
        files: file.texts.clone(),
        params: params.collect::<Result<_, _>>().map_err(CliError::invalid)?,
    })
}

fn send(client: &Client, deployment: &Deployment) -> Result<DeploymentReport, CliError> {
    let answer =
        client.post(&["apply"], &[], serde_json::to_string(deployment).map_err(CliError::failed)?)?;
    serde_json::from_str(&answer.to_string()).map_err(CliError::failed)
}

fn describe_plan(plan: &DeploymentReport) -> String {
    let mut lines = Vec::from_iter(plan.created.iter().map(|id| format!("create {id}")));
    for id in &plan.changed {
        lines.push(format!("change {id}"));
        let difference = plan.differences.get(id).map_or("", String::as_str);
        lines.extend(difference.lines().map(|line| format!("    {line}")));
    }
    lines.extend(plan.removed.iter().map(|id| format!("remove {id}")));
    lines.extend(
        plan.kept
            .iter()
            .map(|id| format!("keep {id}, which is no longer in the folder; `--prune` removes it")),
    );
    lines.iter().map(|line| format!("{}\n", one_line(line))).collect()
}

fn announce(outcome: &DeploymentReport, is_dry_run: bool, json: bool) -> Result<(), CliError> {
    let DeploymentReport { created, changed, unchanged, removed, failed, .. } = outcome;
    if json {
        print(&format!(
            "{}\n",
            json!({"created": created, "changed": changed, "unchanged": unchanged, "removed": removed})
        ))?;
    } else {
        let [created, changed, unchanged, removed] = [created, changed, unchanged, removed].map(Vec::len);
        let note = if is_dry_run { "; this was a dry run" } else { "" };
        print(&format!(
            "{created} created, {changed} changed, {unchanged} unchanged, {removed} removed{note}\n"
        ))?;
    }
    for (id, reason) in failed {
        report(format_args!("{id}: {reason}"));
    }
    match failed.len() {
        0 => Ok(()),
        1 => Err(CliError::failed("1 job could not be applied")),
        count => Err(CliError::Failed(format!("{count} jobs could not be applied"))),
    }
}
