//! Writes files and standard output.
//!
//! In a flow that ends, a file appears only when the run has succeeded. In a flow with no end it is written in place.

mod config;
mod file;
mod floor;
mod frame;
mod in_place;
mod many;
mod marks;
mod outlet;
mod own_range;
mod path_pattern;
mod printing;
mod repair;
mod roll;
mod stream;
mod undo;
mod written_letters;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flyball_codec::Format;
use flyball_component::paths::is_pipe_or_device;
use flyball_component::{Built, FlowResource};
use flyball_engine::Work;

pub(super) use config::{Mode, OutputConfig};
use file::OutputFile;
use many::ManyFiles;
pub(super) use path_pattern::PathPattern;
use printing::ParallelEncoder;
use roll::RollingFiles;
pub(super) use roll::{Roll, replay_file};

pub(super) fn to_one_file(path: PathBuf, format: Arc<dyn Format>, config: OutputConfig) -> Work {
    if !is_pipe_or_device(&path) {
        config.own_files.add_output(&path, config.mode == Mode::Replace);
    }
    let printer = config.printer(&*format);
    let file = OutputFile::new(path, format, printer.clone(), Arc::new(config));
    Work::Sink(Some(Box::new(ParallelEncoder(printer))), Box::new(file))
}

pub(super) fn to_many_files(pattern: PathPattern, config: OutputConfig) -> Work {
    Work::Sink(None, Box::new(ManyFiles::new(pattern, Arc::new(config))))
}

pub(super) fn to_rolling_files(
    path: &Path,
    roll: Roll,
    format: Arc<dyn Format>,
    config: OutputConfig,
) -> Built {
    let is_test = config.is_test;
    let files = RollingFiles::new(path, roll, format, Arc::new(config));
    let resource: Arc<dyn FlowResource> = Arc::new(files.clone());
    Built { resource: (!is_test).then_some(resource), ..Built::new(Work::Sink(None, Box::new(files))) }
}
