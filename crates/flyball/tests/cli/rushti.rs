//! The format `rushti`.

use serde_json::{Value, json};

use crate::test_dir::{Run, TestDir, shared, steps};

fn read(content: impl AsRef<[u8]>) -> Run {
    TestDir::new()
        .put("tasks.txt", content)
        .run(&steps(&["read_file: {path: tasks.txt, format: rushti}", "write_file: '-'"]), &[])
}

fn tasks(content: impl AsRef<[u8]>) -> Value {
    serde_json::from_str(&read(content).ok()).unwrap()
}

fn needs(content: impl AsRef<[u8]>) -> Value {
    Value::from_iter(tasks(content).as_array().unwrap().iter().map(|task| json!([task["id"], task["needs"]])))
}

#[test]
fn a_line_has_keys_in_any_case_and_parameters_with_quotes_and_backslashes() {
    let line = "\u{feff}# nightly\r\n\r\nID=7 Predecessors=0 Instance=tm1 process=\"Load it's\" Timeout=60 safe_retry=Yes pPath=\"F:\\In\\\" pSum=a=b pNone=\r\n";
    let parameters = json!({"pPath": "F:\\In\\", "pSum": "a=b", "pNone": ""});
    assert_eq!(
        tasks(line),
        json!([{"id": "7", "needs": [], "needs_success": false, "instance": "tm1", "process": "Load it's", "timeout": 60, "safe_retry": true, "parameters": parameters}])
    );
}

#[test]
fn needs_follow_from_waits_predecessors_and_stages() {
    assert_eq!(
        needs("wait\nprocess=a\nprocess=b\nWAIT\nwait\nprocess=c\n wait\nprocess=d"),
        json!([["1", []], ["2", []], ["3", ["1", "2"]], ["4", ["3"]]])
    );
    assert_eq!(
        needs("id=a process=p\nid=a process=q\nid=b chore=c\nid=c predecessors=\"a, b\" process=p"),
        json!([["a", []], ["a#2", []], ["b", []], ["c", ["a", "a#2", "b"]]])
    );
    let staged = json!({"settings": {"stage_order": ["In", "empty", "out"]}, "tasks": [
        {"id": 1, "process": "p", "stage": "out", "predecessors": [2, 3]},
        {"id": 2, "process": "p", "stage": "in"},
        {"id": 3, "process": "p"},
    ]});
    assert_eq!(needs(staged.to_string()), json!([["1", ["2", "3"]], ["2", []], ["3", []]]));
}

#[test]
fn a_mistake_is_named_with_its_line() {
    read("process=a\nprocess=Load Facts").fails(1, &["tasks.txt", "line 2", "`Facts` is no key", "quotes"]);
    read("\nprocess=\"a").fails(1, &["line 2", "not closed"]);
    read("instance=a").fails(1, &["`process` or a `chore`"]);
    read("id=1 process=a\nprocess=b").fails(1, &["line 2", "give one to all"]);
    read("process=a pRegion*=*\"{[R].Members}\"").fails(1, &["`pRegion*` is expanded by MDX", "map: "]);
    read("{\"tasks\": [{\"process\": \"p\"}]}").fails(1, &["task 1", "no `id`"]);
    read("# nothing").fails(1, &["no task"]);
    read("").fails(1, &["no task"]);
    read("id=1 process=a predecessor=2").fails(1, &["did you mean `predecessors`"]);
}

#[test]
#[ignore = "needs the public files"]
fn the_public_task_files_are_read_or_refused_for_their_mdx() {
    let public = |name: &str| std::fs::read(shared().join("public/rushti").join(name)).unwrap();
    assert_eq!(tasks(public("daily-refresh-dag.txt")), tasks(public("daily-refresh.json")));
    assert_eq!(needs(public("daily-refresh.txt"))[5], json!(["6", ["4", "5"]]));
    let close = tasks(public("finance-close.json"));
    assert_eq!(
        [&close[7]["needs"], &close[7]["needs_success"], &close[8]["needs_success"]],
        [&json!(["5", "6", "7"]), &json!(true), &json!(false)]
    );
    for name in ["Sample_Optimal_Mode.txt", "finance-close-expandable.json"] {
        read(public(name)).fails(1, &["MDX"]);
    }
}
