//! The text form: a task on each line, as words `key=value`, with `wait` lines between phases or with ids and `predecessors`.

use super::task::Task;
use crate::error::DecodeError;

pub(super) fn read(file: &str) -> Result<Vec<Task>, DecodeError> {
    let mut tasks = Vec::<Task>::new();
    let mut phase = 0;
    let mut offset = 0;
    for line in file.split_inclusive(['\n', '\r']) {
        let locate = move |reason: String| DecodeError::at("RushTI", offset, reason);
        offset += line.len();
        let line = line.trim();
        if line.eq_ignore_ascii_case("wait") {
            phase += 1;
        } else if !line.is_empty() && !line.starts_with('#') {
            let mut task = read_line(line).map_err(locate)?;
            task.phase = Some(phase);
            if tasks.first().is_some_and(|first| first.id.is_some() != task.id.is_some()) {
                return Err(locate("some tasks have an `id` and some have none; give one to all".into()));
            }
            tasks.push(task);
        }
    }
    Ok(tasks)
}

fn read_line(line: &str) -> Result<Task, String> {
    // A backslash escapes nothing, so that it can end a Windows path.
    let words = shlex::split(&line.replace('\\', "\\\\"))
        .ok_or("a quote is not closed; put a value that has one in the other kind of quotes")?;
    let mut task = Task::default();
    for word in &words {
        let advice = "write `key=value` with no space at the `=`, and put a value that has spaces in quotes";
        let (name, value) = word
            .split_once('=')
            .filter(|(name, _)| !name.is_empty())
            .ok_or_else(|| format!("`{word}` is no key with a value; {advice}"))?;
        if Task::is_key(name) {
            task.set_key(name, &value.into())?
        } else {
            task.set_parameter(name, value.into())?
        }
    }
    task.check()?;
    Ok(task)
}
