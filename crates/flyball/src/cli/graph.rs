//! `flyball graph`.

use std::fmt::Write;
use std::path::PathBuf;

use flyball_component::Registry;
use flyball_flow::{Flow, GraphView, Submission};
use flyball_yaml::{Document, Node};

use crate::cli::assignment;
use crate::cli::check::{check_file, offline_setup};
use crate::cli::error::CliError;
use crate::cli::folder::EnvironmentFile;

const KINDS: [&str; 12] =
    ["call", "emit", "for", "fork", "listen", "raise", "run", "set", "switch", "try", "wait", "do"];

#[derive(clap::Args)]
pub struct Arguments {
    /// The flow or workflow
    file: PathBuf,
    /// Change a parameter
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// The settings file, for its pools
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub fn graph(Arguments { file, set, config }: Arguments, registry: Registry) -> Result<(), CliError> {
    let document = Document::open(&file)?;
    let setup = offline_setup(registry, config.as_deref())?;
    let view = if flyball_workflow::is_workflow(&document) {
        check_file(&file, &EnvironmentFile::default(), &[], false, &setup).outcome?;
        tasks(document.root().get("do"), true)
    } else {
        Flow::load(&file, document, &setup.environment, Submission { params: set, ..Submission::default() })?
            .view
    };
    let mut mermaid = String::from("flowchart TD\n");
    draw(&view, "s", 1, &mut mermaid);
    crate::cli::print(&mermaid)
}

fn draw(steps: &[GraphView], prefix: &str, depth: usize, out: &mut String) {
    let indent = "  ".repeat(depth);
    for (position, GraphView { name, verb, inner, .. }) in steps.iter().enumerate() {
        let label = if name.contains(&format!("{verb}-")) {
            escaped(name)
        } else {
            format!("{} ({verb})", escaped(name))
        };
        if inner.is_empty() {
            let _ = writeln!(out, "{indent}{prefix}{position}[\"{label}\"]");
        } else {
            let _ = writeln!(out, "{indent}subgraph {prefix}{position} [\"{label}\"]");
            draw(inner, &format!("{prefix}{position}_"), depth + 1, out);
            let _ = writeln!(out, "{indent}end");
        }
    }
    for (position, (from, port)) in steps
        .iter()
        .enumerate()
        .flat_map(|(position, step)| step.inputs.iter().map(move |input| (position, input)))
    {
        let arrow = if port.as_deref() == Some("error") { "-.->" } else { "-->" };
        let label = port.as_deref().map(|port| format!("|\"{}\"|", escaped(port))).unwrap_or_default();
        let _ = writeln!(out, "{indent}{prefix}{from} {arrow}{label} {prefix}{position}");
    }
}

/// Mermaid takes no sign that is written as its number for markup.
fn escaped(text: &str) -> String {
    text.chars()
        .map(|sign| {
            if sign.is_alphanumeric() || " -_./".contains(sign) {
                sign.into()
            } else {
                format!("#{};", u32::from(sign))
            }
        })
        .collect()
}

/// A list of a workflow that has been checked. Unless it `is_sequence`, its tasks are branches.
fn tasks(list: Option<&Node>, is_sequence: bool) -> Vec<GraphView> {
    let named = |list: Option<&Node>| {
        Vec::from_iter(
            list.and_then(Node::items)
                .unwrap_or_default()
                .iter()
                .filter_map(|item| item.entries()?.first().cloned()),
        )
    };
    let (tasks, then) = (named(list), |task: &Node| Some(task.get("then")?.scalar()?.text().to_string()));
    let mut views = Vec::from_iter(tasks.iter().map(|(name, task)| {
        let verb = KINDS.into_iter().find(|kind| task.get(kind).is_some()).unwrap_or("task").into();
        GraphView { name: name.text().into(), verb, inner: inner_tasks(task), ..GraphView::default() }
    }));
    for (position, (_, task)) in tasks.iter().enumerate().filter(|_| is_sequence) {
        let cases = named(task.get("switch"));
        let goes_on = task.get("raise").is_none() && cases.iter().all(|(_, case)| case.get("when").is_some());
        for (label, next) in cases
            .iter()
            .map(|(name, case)| (Some(name.text().into()), then(case)))
            .chain(goes_on.then(|| (None, then(task))))
        {
            let target = match next.as_deref() {
                None | Some("continue") => Some(position + 1),
                Some("exit" | "end") => None,
                Some(name) => tasks.iter().position(|(known, _)| known.text() == name),
            };
            target
                .and_then(|target| views.get_mut(target))
                .into_iter()
                .for_each(|target| target.inputs.push((position, label.clone())));
        }
    }
    views
}

fn inner_tasks(task: &Node) -> Vec<GraphView> {
    let within = |outer: &str, key: &str| task.get(outer).and_then(|node| node.get(key));
    let group = |name: &str, inputs, list| GraphView {
        name: name.into(),
        verb: "do".into(),
        inputs,
        inner: tasks(list, true),
        ..GraphView::default()
    };
    match (within("fork", "branches"), within("catch", "do")) {
        (Some(branches), _) => tasks(Some(branches), false),
        (_, Some(handler)) => vec![
            group("try", Vec::new(), task.get("try")),
            group("catch", vec![(0, Some("error".into()))], Some(handler)),
        ],
        _ => tasks(task.get("do").or(task.get("try")).or(within("foreach", "do")), true),
    }
}
