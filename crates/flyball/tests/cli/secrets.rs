//! Secrets in files, and checking flows without them.

use crate::test_dir::{PRINT, Run, TestDir, eventually, kill, steps};

#[test]
fn each_file_in_the_folder_of_secrets_is_a_variable_that_no_program_inherits() {
    let dir = TestDir::new();
    dir.put("secrets/..data/KEY", "\u{feff}from-a-file\r\n").put("secrets/BOTH", "file");
    std::os::unix::fs::symlink("..data/KEY", dir.path("secrets/KEY")).unwrap();
    let flow = steps(&[
        "generate: 1",
        "run: [sh, -c, 'printf \"$KEY\"']",
        "map: '[$ENV.KEY, $ENV.BOTH, .stdout]'",
        PRINT,
    ]);
    let run = |folder: &str| {
        let mut command = dir.put("flow.yaml", &flow).command(&["run", "flow.yaml"]);
        Run::of(command.env("FLYBALL_SECRETS", folder).env("BOTH", "variable").spawn().unwrap())
    };
    assert_eq!(run("secrets").ok(), "[\"from-a-file\",\"variable\",\"\"]\n");
    run("elsewhere").fails(2, &["elsewhere: cannot be read", "FLYBALL_SECRETS"]);
}

#[test]
fn check_and_test_need_no_secret_but_still_find_mistakes() {
    let flow = "params: {port: '${ $ENV.PORT | tonumber }'}
steps:
  - name: in
    read_http: {listen: '${ $params.port }', token: '${ $ENV.IN_TOKEN }', signature: {header: X-S, secret: '${ $ENV.HMAC }'}}
  - name: call
    call_http: {url: '${ $ENV.API }/orders', auth: {bearer: '${ $ENV.API_TOKEN }'}}
    timeout: ${ $ENV.WAIT }
  - write_sql: {table: t, database: 'postgres://${ $ENV.DB_USER }:${ $ENV.DB_PASSWORD }@db/shop'}
  - write_sql: {table: t, database: '${ $ENV.DB }'}
  - write_nats: {subject: s, url: '${ $ENV.NATS }'}
  - send_mail: {to: '${ $ENV.TO }', from: '${ $ENV.FROM }', url: '${ $ENV.SMTP }'}
  - name: out
    map: $ENV.REGION // \"eu\"
";
    let dir = TestDir::new();
    let call = |arguments: &[&str]| Run::of(dir.command(arguments).spawn().unwrap());
    dir.put("flow.yaml", flow);
    call(&["check", "flow.yaml"])
        .fails(0, &["no mistakes, but it needs `$ENV` to have API, ", "DB, DB_PASSWORD", "PORT"]);
    dir.put(
        "flow.test.yaml",
        "cases: [{name: a, input: {in: [1]}, stubs: {call: [{result: 2}]}, expect: {out: [eu]}}]",
    );
    call(&["test", "flow.yaml"]).ok();
    call(&["run", "flow.yaml"]).fails(2, &["flow.yaml:1:"]);

    dir.put("flow.yaml", flow.replace("subject: s", "subjekt: s"));
    call(&["check", "flow.yaml"]).fails(2, &["flow.yaml:10:", "subjekt", "1 mistake"]);
}

#[test]
fn a_secret_in_a_step_with_a_buffer_is_neither_stored_nor_shown() {
    let dir = TestDir::new();
    let call = "name: call\nrun: [sh, -c, 'touch started; sleep 60', hunter2hunter2]";
    let run = dir
        .start(&steps(&["generate: {every: 10ms}", &format!("{call}\nbuffer: 10MiB")]), &["--state", "own"]);
    eventually(|| dir.path("started").exists());
    kill(run);
    for name in dir.list("own").iter().filter(|name| name.starts_with("state.db")) {
        let bytes = std::fs::read(dir.path(&format!("own/{name}"))).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("hunter2"), "{name}");
    }
}

#[test]
fn check_blames_no_placeholder_for_a_mistake_and_says_what_it_could_not_check() {
    let dir = TestDir::new();
    let check = |step: &str| {
        Run::of(
            dir.put("flow.yaml", steps(&["generate: 1", step]))
                .command(&["check", "flow.yaml"])
                .spawn()
                .unwrap(),
        )
    };
    check("send_mail: {to: '${ $ENV.TO }', from: bad}").fails(2, &["not `bad`", "1 mistake"]);
    check("write_sql: {table: t, database: '${ $ENV.LOGIN | fromjson | .url }'}")
        .fails(0, &["only in part", "lacks LOGIN"]);
}
