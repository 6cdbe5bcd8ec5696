//! `flyball timeline`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use flyball_store::Store;
use flyball_tasks::{SavedGraph, Timeline};
use flyball_yaml::suggest;

use super::error::CliError;
use super::{DEFAULT_STATE, print};

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder or address that the flow is run with
    #[arg(long, value_name = "DIR|URL", default_value = DEFAULT_STATE)]
    state: PathBuf,
    /// The flow's name [default: any]
    #[arg(long, value_name = "NAME")]
    flow: Option<String>,
    /// The step, as `flyball state list` shows it [default: any]
    #[arg(long, value_name = "NAME")]
    step: Option<String>,
    /// The id of the run or the job [default: any]
    #[arg(long)]
    id: Option<String>,
    /// Also predict the time at this limit
    #[arg(long, value_name = "N")]
    max_parallel: Option<NonZeroUsize>,
    /// Draw the chart in this SVG file
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn timeline(arguments: Arguments) -> Result<(), CliError> {
    if !Store::exists(&arguments.state) {
        return Err(CliError::no_state(&arguments.state));
    }
    let store = Store::open_to_read(&arguments.state).map_err(CliError::invalid)?;
    let timeline = find(&store, &arguments);
    store.close();
    let timeline = timeline?;
    let limit = arguments.max_parallel.map(NonZeroUsize::get);
    if let Some(path) = &arguments.plot {
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg")) {
            return Err(CliError::Invalid(format!(
                "{}: the plot is SVG; give it a name that ends in `.svg`",
                path.display()
            )));
        }
        std::fs::write(path, timeline.to_svg(&timeline.findings(limit)))
            .map_err(|error| CliError::Failed(format!("{}: cannot be written: {error}", path.display())))?;
    }
    print(&if arguments.json { format!("{}\n", timeline.to_json(limit)) } else { timeline.to_text(limit) })
}

fn find(store: &Store, Arguments { flow, step, id, .. }: &Arguments) -> Result<Timeline, CliError> {
    let mut graphs = SavedGraph::list(store, None, None)?;
    narrow(&mut graphs, "flow", flow.as_deref(), |graph| &graph.flow)?;
    narrow(&mut graphs, "step", step.as_deref(), |graph| &graph.step)?;
    narrow(&mut graphs, "id", id.as_deref(), |graph| &graph.id)?;
    let none =
        || CliError::invalid("no `task_graph` has run with this state; run its flow with the same `--state`");
    Timeline::latest(&graphs)?.ok_or_else(none)
}

fn narrow(
    graphs: &mut Vec<SavedGraph>,
    flag: &str,
    wanted: Option<&str>,
    name: fn(&SavedGraph) -> &String,
) -> Result<(), CliError> {
    let Some(wanted) = wanted.filter(|_| !graphs.is_empty()) else { return Ok(()) };
    let known = std::collections::BTreeSet::from_iter(graphs.iter().map(|graph| name(graph).as_str()));
    if !known.contains(wanted) {
        return Err(CliError::Invalid(format!(
            "no `task_graph` has run with the {flag} `{wanted}`; {}",
            suggest(wanted, known)
        )));
    }
    graphs.retain(|graph| name(graph) == wanted);
    Ok(())
}
