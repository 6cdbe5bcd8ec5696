//! The verb `run`.

#![cfg(feature = "exec")]

mod capture;

fn run(settings: &str) -> Result<Vec<String>, String> {
    let flow = format!(
        r#"
steps:
  - generate: 1
  - map: '{{name: "a; b"}}'
  - run: {settings}
  - capture: {{}}
"#
    );
    capture::run(Default::default(), &flow)
}

#[test]
fn a_program_gets_its_arguments_input_and_environment_with_no_shell_between() {
    let settings = r#"{command: [sh, -c, 'cat; printf "$0 $WORD" >&2', '${ .name }'], stdin: '${ . }', env: {WORD: 007}}"#;
    let expected = r#"{"code":0,"stdout":"{\"name\":\"a; b\"}\n","stderr":"a; b 007"}"#;
    assert_eq!(run(settings).unwrap(), [expected]);
}

#[test]
fn an_exit_code_fails_the_message_with_the_end_of_the_output() {
    let error = run("{command: [sh, -c, 'echo broken >&2; exit 3']}").unwrap_err();
    assert!(error.contains("`sh` exited with code 3: broken"), "{error}");
}

#[test]
fn a_command_in_one_string_is_named_by_its_first_word_only() {
    let error = run("{command: 'no-such-program --password hunter22'}").unwrap_err();
    assert!(
        error.contains("`no-such-program` cannot be started") && error.contains("there is no shell"),
        "{error}"
    );
    assert!(!error.contains("hunter22"), "{error}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_program_that_is_cut_off_takes_its_descendants_in_other_groups_with_it() {
    let dir = tempfile::tempdir().unwrap();
    // The descendant holds a pipe open, whose end shows that it is gone, and exceeds the limit on output.
    let script =
        "exec 3> pipe; timeout 600 sh -c \"head -c 70000000 /dev/zero; sleep 60; echo alive >&3\"; true";
    let pipe = dir.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let reader = std::thread::spawn(|| std::fs::read_to_string(pipe).unwrap());
    let error =
        run(&format!("{{command: [sh, -c, '{script}'], dir: '{}'}}", dir.path().display())).unwrap_err();
    assert!(error.contains("the program's output"), "{error}");
    assert_eq!(reader.join().unwrap(), "");
}
