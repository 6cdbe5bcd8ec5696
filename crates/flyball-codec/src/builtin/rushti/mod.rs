//! The task files of RushTI, which runs TM1 processes. A whole file is one record: a list for `task_graph`.

mod json;
mod task;
mod text;

use std::sync::Arc;

use flyball_json::Value;

use crate::error::{DecodeError, EncodeError};
use crate::format::{Capabilities, DecodeContext, Decoder, Format, Frame, Framer, Printer, Record, Warn};
use crate::options::{ReadOptions, WriteOptions};
use crate::position::count_line_ends;

const NO_TASK: &str = "the file has no task; give it one, such as `instance=tm1 process=Load`";
const ONLY_READ: &str = "RushTI's task files can only be read; write the tasks as `json`";

pub(super) struct Rushti;

#[derive(Clone)]
struct TaskFile {
    warn: Warn,
    is_cut: bool,
}

impl Format for Rushti {
    fn name(&self) -> &str {
        "rushti"
    }

    fn framer(&self, _options: &ReadOptions, warn: Warn) -> Box<dyn Framer> {
        Box::new(TaskFile { warn, is_cut: false })
    }

    fn printer(&self, _options: &WriteOptions) -> Arc<dyn Printer> {
        Arc::new(Self)
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { cannot_append: Some(ONLY_READ), ..Capabilities::default() }
    }

    fn is_one_value(&self, _options: &ReadOptions) -> bool {
        true
    }
}

impl Framer for TaskFile {
    fn cut(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Frame>, DecodeError> {
        if !at_end || self.is_cut {
            return Ok(None);
        }
        if unread.is_empty() {
            return Err(NO_TASK.into());
        }
        self.is_cut = true;
        Ok(Some(Frame {
            record: Some(unread.len()),
            length: unread.len(),
            line_ends: count_line_ends(unread),
        }))
    }

    fn decoder(&mut self) -> Arc<dyn Decoder> {
        Arc::new(self.clone())
    }
}

impl Decoder for TaskFile {
    fn decode(&self, file: &str, context: &mut DecodeContext<'_>) -> Result<Value, DecodeError> {
        let tasks = if file.trim_start().starts_with('{') {
            json::read(file, context.json, &self.warn)?
        } else {
            text::read(file)?
        };
        if tasks.is_empty() {
            return Err(NO_TASK.into());
        }
        Ok(task::to_list(tasks))
    }
}

impl Printer for Rushti {
    fn print(&self, _record: Record<'_>, _out: &mut Vec<u8>) -> Result<(), EncodeError> {
        Err(EncodeError::output(ONLY_READ))
    }
}
