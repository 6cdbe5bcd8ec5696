use std::net::TcpListener;

use super::database::Database;
use crate::test_dir::{Run, TestDir, eventually, steps};

on!([postgres, mysql][a_transaction_whose_connection_drops_runs_again]);

fn a_transaction_whose_connection_drops_runs_again(db: &Database) {
    db.ask("create table @t (n int)");
    let (own_id, end) = match db.engine {
        "postgres" => ("pg_backend_pid()", "select pg_terminate_backend(ID, 60000)"),
        _ => ("connection_id()", "kill ID"),
    };
    let scope = format!(
        "scope:
  transaction: @db
  steps:
    - call_sql: insert into @t values (1)
    - call_sql: select {own_id} as id
    - run: [sh, -c, 'echo $1 >> ids; until [ -e go ]; do sleep 0.01; done', sh, '${{ .[0].id }}']
    - call_sql: insert into @t values (2)"
    );
    let child = db.start(&["generate: 1", &scope], &[]);
    eventually(|| !db.dir.lines("ids").is_empty());
    db.ask(&end.replace("ID", &db.dir.lines("ids")[0]));
    db.dir.put("go", "");
    Run::of(child).ok();
    assert_eq!((db.dir.lines("ids").len(), db.ask("select n from @t order by n").as_str()), (2, "[1,2]"));
}

#[test]
fn a_server_that_does_not_answer_is_named_without_its_password() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    for scheme in ["postgres", "mysql"] {
        let call = format!("call_sql: {{query: select 1, database: '{scheme}://ann:s3cret@{address}/shop'}}");
        let run = TestDir::new().run(&steps(&["generate: 1", &call]), &[]);
        run.fails(1, &[&format!("ann@{address}/shop")]);
        assert!(!run.err.contains("s3cret"), "{}", run.err);
    }
}
