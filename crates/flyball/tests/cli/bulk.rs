//! `bulk` and `flyball plan`.

use serde_json::{Value, json};

use crate::test_dir::{MODELS, PRINT, Run, TestDir, json_lines, steps};

fn plan(flags: &str) -> Run {
    Run::of(TestDir::new().command(&["plan"]).args(flags.split(' ')).spawn().unwrap())
}

/// Runs `bulk` over so many tasks on a pool of 20.
fn bulk(tasks: usize, settings: &str, inner: &str, model: &str) -> Value {
    let step =
        format!("bulk:\n  tasks: '[range({tasks})]'\n  {settings}\n  steps: [{inner}]\npool: planning");
    let flow = "pools: {planning: {threads: 20}}\n".to_string() + &steps(&["generate: 1", &step, PRINT]);
    json_lines(&TestDir::new().run(&flow, &["--threading-model", model]).ok()).remove(0)
}

#[test]
fn oracles_example_gives_12_batches_of_833_in_the_plan_and_in_a_run() {
    let sizes = [vec![834; 4], vec![833; 8]].concat();
    let planned = plan("--tasks 10000 --threads 20 --batch-size queue --min-batch-size 800 --json").ok();
    assert_eq!(
        json_lines(&planned),
        [json!({"batches": 12, "batch_size": 833, "in_caller": false, "sizes": sizes})]
    );
    for model in MODELS {
        assert_eq!(
            bulk(10_000, "batch_size: queue\n  min_batch_size: 800", "map: '[length]'", model),
            json!(sizes)
        );
    }
}

#[test]
fn a_number_is_raised_to_the_minimum_and_the_last_batch_takes_the_rest() {
    assert_eq!(
        bulk(10, "batch_size: 3\n  min_batch_size: 4", "map: '[length]'", "dynamic"),
        json!([4, 4, 2])
    );
    assert_eq!(bulk(0, "batch_size: 3", "map: '[length]'", "dynamic"), json!([]));
    plan("--tasks 5 --threads 0 --batch-size queue").fails(2, &["--threads"]);
}

#[test]
fn automatic_batches_cover_each_task_once_and_in_order() {
    let doubled: Vec<_> = (0..5000).map(|task| task * 2).collect();
    for model in MODELS {
        assert_eq!(bulk(5000, "", "map: 'map(. * 2)'", model), json!(doubled));
        assert_eq!(bulk(5000, "", "split: ., map: . * 2, join: {}", model), json!(doubled));
    }
}

#[test]
fn below_the_threshold_all_batches_run_on_one_thread() {
    let threads = bulk(9, "batch_size: 3\n  parallel_threshold: 4", "map: '[$thread]'", "dynamic");
    assert_eq!(threads, json!([threads[0], threads[0], threads[0]]));
}

#[test]
fn bad_tasks_or_a_failed_batch_fail_that_message_only() {
    let dir = TestDir::new();
    dir.put("in.jsonl", "[1,2]\n\"many\"\n[3,\"x\"]\n[4]\n");
    let bulk = "bulk: {tasks: ., batch_size: 1, steps: [map: 'map(. + 1)']}";
    let run = dir
        .run(&("dead_letter: bad.jsonl\n".to_string() + &steps(&["read_file: in.jsonl", bulk, PRINT])), &[]);
    assert_eq!((run.code, run.out.as_str()), (Some(1), "[2,3]\n[5]\n"));
    let letters = dir.lines("bad.jsonl");
    assert!(letters[0].contains("`tasks`") && letters[0].contains("list"), "{letters:?}");
    assert!(letters[1].contains("tasks 2 to 2") && letters.len() == 2, "{letters:?}");
}
