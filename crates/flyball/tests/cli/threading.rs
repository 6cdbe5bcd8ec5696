//! Which model is chosen, and which threads run the steps.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::test_dir::{MODELS, TestDir, json_lines, repository, steps};

/// The names of the threads that ran three steps, for each message.
fn threads(middle_keys: &str, flags: &[&str]) -> Vec<Value> {
    let middle = format!("name: b\nmap: . + [$thread]\n{middle_keys}");
    let flow = steps(&[
        "name: source\ngenerate: 300",
        "name: a\nmap: '[$thread]'",
        &middle,
        "name: c\nmap: . + [$thread]",
        "write_file: '-'",
    ]);
    let rows = json_lines(&TestDir::new().run(&flow, flags).ok());
    assert_eq!(rows.len(), 300);
    rows.into_iter().collect::<HashSet<_>>().into_iter().collect()
}

#[test]
fn each_model_runs_a_port_on_the_thread_that_its_rule_names() {
    let model = |name| ["--threading-model", name, "--threads", "1", "--elastic", "false"];
    assert_eq!(threads("", &model("manual")), [json!(["flow/source", "flow/source", "flow/source"])]);
    assert_eq!(threads("queue: 2", &model("manual")), [json!(["flow/source", "flow/b", "flow/b"])]);
    assert_eq!(threads("", &model("dedicated")), [json!(["flow/a", "flow/b", "flow/c"])]);
    assert_eq!(threads("", &model("dynamic")), [json!(["general", "general", "general"])]);
}

#[test]
fn an_elastic_pool_settles_at_one_thread_for_each_cpu() {
    let dir = TestDir::new();
    let flow = steps(&["generate: {}", "map: '[range(3000)] | length'"]);
    dir.put("settings.yaml", "log: {level: debug}");
    let cpus = std::thread::available_parallelism().unwrap().get();
    let more = cpus + 3;
    let mut child = dir.start(
        &flow,
        &["--threads", &more.to_string(), "--threading-model", "dynamic", "--config", "settings.yaml"],
    );
    let mut log = std::io::BufRead::lines(std::io::BufReader::new(child.stderr.take().unwrap()));
    assert!(
        log.by_ref()
            .map(Result::unwrap)
            .any(|line| line.contains(&format!("general: threads from {more} to {cpus}")))
    );
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
#[ignore = "needs taskset"]
fn on_one_cpu_automatic_is_manual_unless_a_step_waits() {
    let dir = TestDir::new();
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    let cpu = allowed.trim().split([',', '-']).next().unwrap();
    for (step, chosen) in [("map: .", "manual"), ("delay: 1ms", "dynamic")] {
        dir.put("flow.yaml", steps(&["generate: 1", step]));
        let mut confined = std::process::Command::new("taskset");
        confined.args(["-c", cpu, crate::test_dir::FLYBALL, "run", "flow.yaml", "--report", "report.json"]);
        assert!(confined.current_dir(dir.path("")).status().unwrap().success());
        let threading = &dir.json("report.json")["threading"];
        assert_eq!((&threading["chosen"], &threading["threads"]), (&json!(chosen), &json!(1)));
    }
}

#[test]
fn a_step_has_its_own_model_unless_one_is_submitted() {
    let own = "threading: {model: dedicated}";
    assert!(threads(own, &[]).iter().all(|names| names[1] == "flow/b"));
    assert!(threads(own, &["-C", "threadingModel=manual"]).iter().all(|names| names[1] == "flow/source"));
}

#[test]
fn each_setting_comes_from_the_strongest_layer_that_has_it() {
    let dir = TestDir::new();
    dir.put("settings.yaml", "threading: {model: manual, threads: 3, elastic: false}");
    let config =
        json!({"threadingModel": "dynamic", "dynamicThreadingThreadCount": 6, "fusionScheme": "legacy"});
    let second = json!({"deploymentConfig": {"threadingModel": "manual"}});
    dir.put("overlay.json", json!({"jobConfigOverlays": [{"deploymentConfig": config}, second]}).to_string());
    let decide = |threading: &str, flags: &str| {
        let flags: Vec<_> = flags.split_whitespace().chain(["--report", "report.json"]).collect();
        let run = dir.run(&format!("{threading}\nsteps: [generate: 1]"), &flags);
        assert_eq!(run.err.contains("`fusionScheme` does not apply"), flags.contains(&"--overlay"));
        run.ok();
        let threading = &dir.json("report.json")["threading"];
        json!([threading["model"], threading["threads"], threading["elastic"], threading["source"]])
    };
    let (flow, cpus) =
        ("threading: {model: dedicated, threads: 4}", std::thread::available_parallelism().unwrap());
    assert_eq!(decide("", ""), json!(["automatic", cpus, true, "default"]));
    assert_eq!(decide("", "--config settings.yaml"), json!(["manual", 3, false, "config"]));
    assert_eq!(decide(flow, "--config settings.yaml"), json!(["dedicated", 4, false, "flow"]));
    assert_eq!(decide(flow, "--threads 5"), json!(["dedicated", 5, true, "flow"]));
    assert_eq!(decide(flow, "--overlay overlay.json"), json!(["dynamic", 6, true, "submission"]));
    let flags =
        "--overlay overlay.json -C dynamicThreadingThreadCount=7 --threading-model manual --elastic false";
    assert_eq!(decide(flow, flags), json!(["manual", 7, false, "submission"]));
}

#[test]
fn the_orders_example_gives_the_same_files_under_every_model() {
    let dir = TestDir::new();
    let example = |name: &str| std::fs::read_to_string(repository().join("examples").join(name)).unwrap();
    dir.run(&example("make-orders.yaml"), &["--set", "count=5000"]).ok();
    let outputs = MODELS.map(|model| {
        dir.run(
            &example("orders.yaml"),
            &["--set", "input=out/orders.jsonl", "--threading-model", model, "--threads", "3"],
        )
        .ok();
        [dir.read("out/large.jsonl"), dir.read("out/small.csv")]
    });
    let live = dir.read("out/orders.jsonl").lines().filter(|order| !order.contains("cancelled")).count();
    assert_eq!(outputs[0].concat().lines().count(), live + 1);
    assert!(outputs.iter().all(|output| *output == outputs[0]));
}
