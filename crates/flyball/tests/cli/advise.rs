//! `flyball advise`.

use serde_json::Value;

use crate::test_dir::{Run, TestDir, json_lines, shared, steps};

fn advise(dir: &TestDir, arguments: &str) -> Run {
    Run::of(dir.command(&["advise"]).args(arguments.split(' ')).spawn().unwrap())
}

fn advice(dir: &TestDir, arguments: &str) -> Vec<Value> {
    json_lines(&advise(dir, &format!("{arguments} --json")).ok())
}

#[test]
fn a_distribution_gets_its_size_and_gain_for_each_price() {
    let dir = TestDir::new();
    let lines = advice(&dir, "--distribution uniform --zeta 0.2,0.5");
    assert_eq!([&lines[0]["threads"], &lines[1]["threads"]], [8, 5]);
    assert!((lines[1]["gain"].as_f64().unwrap() - 1.25).abs() < 1e-9);
    let line = &advice(&dir, "--distribution uniform --set high=100 --c1 100us --c2 0.00005")[0];
    assert_eq!(line["threads"], 50);
    assert!((line["gain"].as_f64().unwrap() - 12.5e-4).abs() < 1e-9);
    assert!(advice(&dir, "--distribution gamma")[0]["zeta"].as_f64().unwrap() > 0.0);
}

#[test]
fn samples_give_the_same_advice_however_a_spreadsheet_saved_them() {
    let dir = TestDir::new();
    let expected = advice(dir.put("clean.csv", "busy\n1\n2.5\n7\n1200\n"), "clean.csv --zeta 0.3");
    assert_eq!(expected[0]["threads"], 7);
    let files = [
        ("1\n2.5\n7\n1200\n", ""),
        ("busy\r\n1\r\n2,5\r\n\r\n7\r\n1200\r\n", ""),
        ("\u{FEFF}Load on server 2\n\nTime;Busy \n09:00;1\n09:01;2,5\n09:02;7\n09:03;1.200\n;\n", ""),
        ("time,busy\n09:00,1\n09:01,2.5\n09:02,7\n09:03,1200\nTotal,1210.5\n", ""),
        ("n,Busy\n1,1\n2,2.5\n3,\n4, 7\n5,\"1,200\"\n", " --column busy"),
        ("n\tbusy\n1\t1\n2\t2,5\n3\t7\n4\t1\u{A0}200\n", " --column busy"),
    ];
    for (text, flags) in files {
        assert_eq!(
            advice(dir.put("saved.csv", text), &format!("saved.csv --zeta 0.3{flags}")),
            expected,
            "{text}"
        );
    }
}

#[test]
fn bad_input_names_its_cause() {
    let dir = TestDir::new();
    let cases = [
        ("", "", "no samples"),
        ("busy\n", "", "no samples"),
        ("busy\n1\nn/a\n", "", "in.csv:3: `n/a` is not a number"),
        ("busy\n1\n-2\n", "", "in.csv:3: `-2` is negative"),
        ("busy\n\"1,200\"\n", "", "--decimal-mark"),
        ("a,b\n1,2\n", "", "`--column`"),
        ("time,busy\n1700000000,\n1700000060,4\n", "", "`--column`"),
        ("time;busy\na;1.200\nb;950\n", "", "--decimal-mark"),
        ("a,busy\n1,2\n", " --column bussy", "did you mean `busy`?"),
        ("busy\n1\n", " --zeta -0.1", "-0.1"),
        ("busy\n1\n", " --c1 -5us --c2 1us", "cannot be negative"),
    ];
    for (text, flags, cause) in cases {
        advise(dir.put("in.csv", text), &format!("in.csv{flags}")).fails(2, &[cause]);
    }
    advise(&dir, "--distribution normal").fails(2, &["gamma"]);
}

#[test]
fn a_stats_file_gives_advice_on_each_pool_that_a_run_accepts() {
    let dir = TestDir::new();
    let flow = steps(&["generate: 2000", "map: . + 1\npool: imports"]);
    dir.put("first.yaml", "pools: {imports: {core: 1, max: 4}}")
        .run(&flow, &["--config", "first.yaml", "--stats", "run.log"])
        .ok();
    dir.put("run.log", dir.read("run.log") + "{\"time\": \"cut sh");
    let pools: Vec<_> = advice(&dir, "run.log --zeta 0.1").iter().map(|line| line["pool"].clone()).collect();
    assert_eq!(pools, ["general", "imports"]);

    let text = advise(&dir, "run.log --zeta 0.1 --plot plot.svg").ok();
    assert!(dir.read("plot.svg").starts_with("<svg"));
    dir.put("pasted.yaml", &text[text.find("pools:").unwrap()..])
        .run(&flow, &["--config", "pasted.yaml"])
        .ok();
}

#[test]
#[ignore = "needs the paper's table in FLYBALL_SHARED"]
fn the_command_gives_each_cell_of_the_papers_table() {
    let table = std::fs::read_to_string(shared().join("cases/pool-size-table.csv")).unwrap();
    let mut rows = table.lines().map(|row| row.split(',').collect::<Vec<_>>());
    let (header, mut cells) = (rows.next().unwrap(), 0);
    for row in rows {
        for (distribution, threads) in header.iter().zip(&row).skip(1) {
            let line =
                &advice(&TestDir::new(), &format!("--distribution {distribution} --zeta {}", row[0]))[0];
            assert_eq!(line["threads"].to_string(), *threads, "{distribution} at {}", row[0]);
            cells += 1;
        }
    }
    assert_eq!(cells, 40);
}
