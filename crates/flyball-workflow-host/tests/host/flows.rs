use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use flyball_component::settings::ReadsLog;
use flyball_component::{Level, Logger, Registry};
use flyball_flow::{Environment, Flow, Submission};
use flyball_store::ErrorKind;
use flyball_yaml::Files;

use crate::fake::{Process, workflow_text};

const DOUBLE: &str = "do: [double: {set: '${ . * 2 }'}]";
const START_THREE: &str = "steps: [generate: 3, workflow: {file: order.yaml, id: 'n${ . }'}, log: '${ . }']";

fn environment(process: &Process) -> Environment {
    let mut registry = Registry::default();
    flyball_operators::register(&mut registry);
    flyball_workflow_host::register(&mut registry);
    Environment::new(process.services.clone(), registry)
}

fn load(process: &Process, flow: &str, workflow: &str, submission: Submission) -> Flow {
    let texts = [("flow.yaml".into(), flow.into()), ("order.yaml".into(), workflow_text(workflow))];
    let files = Files::given(&BTreeMap::from(texts));
    let path = Path::new("flow.yaml");
    let document = files.open(path).unwrap();
    Flow::load(path, document, &environment(process), Submission { files, ..submission }).unwrap()
}

/// What a flow logs from its start to its end, sorted.
fn run(flow: &str, workflow: &str) -> Vec<String> {
    let process = Process::new(None);
    let lines = Arc::<Mutex<Vec<String>>>::default();
    let sink = lines.clone();
    let log = Logger::to_lines(Level::Info, move |line| sink.lock().unwrap().push(line.message));
    let flow = load(&process, flow, workflow, Submission { log, ..Submission::default() });
    flow.claim().unwrap();
    let finished = flow.run_to_end(&environment(&process), Logger::none(), || false);
    assert_eq!(finished.outcome.problem(&finished.summary), None);
    let mut lines = lines.lock().unwrap().clone();
    lines.sort();
    lines
}

#[test]
fn the_outputs_of_instances_follow_the_workflow_step() {
    assert_eq!(run(START_THREE, DOUBLE), ["0", "2", "4"]);
}

#[test]
fn read_events_ends_with_the_flows_workflows() {
    let flow =
        "steps: [generate: 2, workflow: {file: order.yaml}, read_events: {type: packed}, log: '${ .data }']";
    let workflow = "do: [tell: {emit: {event: {with: {type: packed, source: /shop, data: '${ . }'}}}}]";
    assert_eq!(run(flow, workflow), ["0", "1"]);
}

#[test]
fn an_event_that_nobody_takes_leaves_by_the_port_unclaimed() {
    let flow = "
steps:
  - generate: 1
  - {name: pay, signal: {type: paid, within: 1ms}}
  - {input: pay.unclaimed, log: '${ .type }'}";
    assert_eq!(run(flow, DOUBLE), ["paid"]);
}

#[test]
fn a_flow_reads_the_variables_that_its_workflows_read() {
    let process = Process::new(None);
    let reads = ReadsLog::default();
    let submission = Submission { reads: reads.clone(), ..Submission::default() };
    load(&process, START_THREE, "do: [a: {set: {key: '${ $ENV.SHOP_KEY }'}}]", submission);
    assert_eq!(Vec::from_iter(reads.variables()), ["SHOP_KEY"]);
}

#[test]
fn on_a_server_one_flow_at_a_time_has_a_workflow() {
    let state = tempfile::tempdir().unwrap();
    let process = Process::server(state.path());
    let [first, second] = ["a", "b"]
        .map(|id| load(&process, START_THREE, DOUBLE, Submission { id: id.into(), ..Submission::default() }));
    first.claim().unwrap();
    assert_eq!(second.claim().unwrap_err().kind(), ErrorKind::InUse);
    drop(first);
    second.claim().unwrap();
}
