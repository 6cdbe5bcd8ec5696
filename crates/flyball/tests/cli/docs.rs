//! Runs the examples in the README and the manual, and checks their links.
//!
//! A code block whose fence has `title=NAME` is saved as that file. In a `console` block, each `$` line is
//! run, and must print the lines below it, where `…` stands for any text. `flyball serve` runs until the page ends.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::test_dir::{Background, FLYBALL, Run, TestDir, example_program, repository};

#[test]
fn the_examples_print_what_the_pages_show() {
    let mut pages = pages_under(&repository().join("docs"));
    pages.push(repository().join("README.md"));
    let commands: usize = pages.iter().map(|page| run_page(page)).sum();
    assert!(commands >= 10, "only {commands} commands were found");
}

#[test]
fn the_verb_reference_is_current() {
    let printed = Run::of(TestDir::new().command(&["verbs"]).spawn().unwrap()).ok();
    assert!(
        printed == fs::read_to_string(repository().join("docs/reference/verbs.md")).unwrap(),
        "run `flyball verbs > docs/reference/verbs.md`"
    );
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let mut pages = pages_under(&repository().join("docs"));
    pages.extend(["README.md", "CONTRIBUTING.md"].map(|name| repository().join(name)));
    let mut checked = 0;
    let mut broken = Vec::new();
    for page in &pages {
        for link in relative_links(&prose(page)) {
            checked += 1;
            if !link_resolves(page, link) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(checked >= 100, "only {checked} links were found");
    assert!(broken.is_empty(), "these links are broken:\n{}", broken.join("\n"));
}

/// The text of a page without its code blocks.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

fn relative_links(prose: &str) -> Vec<&str> {
    let links = prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
    links.filter(|link| !link.contains("://")).collect()
}

fn link_resolves(page: &Path, link: &str) -> bool {
    let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if path.is_empty() { page.to_path_buf() } else { page.parent().unwrap().join(path) };
    if !target.exists() {
        return false;
    }
    anchor.is_empty()
        || prose(&target).lines().filter(|line| line.starts_with('#')).any(|line| anchor_of(line) == anchor)
}

/// The anchor that code hosts give a heading.
fn anchor_of(heading: &str) -> String {
    let mut title = heading.trim_start_matches('#').trim().to_lowercase();
    title.retain(|letter| letter.is_alphanumeric() || " -_".contains(letter));
    title.replace(' ', "-")
}

fn pages_under(folder: &Path) -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            pages.extend(pages_under(&path));
        } else if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path);
        }
    }
    pages
}

fn run_page(page: &Path) -> usize {
    let dir = TestDir::new();
    for example in fs::read_dir(repository().join("examples")).unwrap().map(Result::unwrap) {
        dir.put(&format!("examples/{}", example.file_name().display()), fs::read(example.path()).unwrap());
    }
    let (text, mut commands, mut servers) = (fs::read_to_string(page).unwrap(), 0, Vec::new());
    for (fence, block) in text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        assert_ne!(fence, "yaml", "{}: give the block a title, and run it", page.display());
        if let Some((_, name)) = fence.split_once("title=") {
            dir.put(name, block);
        } else if fence == "console" {
            for exchange in format!("\n{block}").split("\n$ ").skip(1) {
                let (command, expected) = exchange.split_once('\n').unwrap_or((exchange, ""));
                let printed = if command == "flyball serve" {
                    serve(&dir, &mut servers)
                } else {
                    run_command(&dir, command)
                };
                assert!(
                    matches(expected.trim_end(), printed.trim_end()),
                    "{}: `{command}` printed:\n{printed}",
                    page.display()
                );
                commands += 1;
            }
        }
    }
    commands
}

/// Gives its first line.
fn serve(dir: &TestDir, servers: &mut Vec<Background>) -> String {
    let (mut server, mut line) = (dir.command(&["serve", "--listen", "0"]).spawn().unwrap(), String::new());
    BufReader::new(server.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
    servers.push(Background::new(server));
    line
}

fn run_command(dir: &TestDir, command: &str) -> String {
    let command = match command.strip_prefix("cargo run ").and_then(|rest| rest.split_once("-- ")) {
        Some((cargo_flags, arguments)) => match cargo_flags.strip_prefix("--example ") {
            Some(name) => format!("'{}' {arguments}", example_program(name.trim()).display()),
            None => format!("flyball {arguments}"),
        },
        None => command.into(),
    };
    let path = format!("{}:{}", Path::new(FLYBALL).parent().unwrap().display(), env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("exec 2>&1; {command}")]).env("PATH", path).current_dir(dir.path(""));
    Run::from(shell.output().unwrap()).out
}

fn matches(expected: &str, printed: &str) -> bool {
    let Some((start, rest)) = expected.split_once('…') else { return expected == printed };
    printed.strip_prefix(start).is_some_and(|after| {
        (0..=after.len()).filter_map(|skip| after.get(skip..)).any(|after| matches(rest, after))
    })
}
