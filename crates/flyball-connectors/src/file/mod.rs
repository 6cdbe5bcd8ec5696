//! Files, pipes and the standard streams: the verbs `read_file` and `write_file`, and the dead letter file.
//!
//! The formats are in `flyball-codec`. This connector knows them only by what they declare.

mod dead_letter;
mod format_choice;
mod input;
mod output;
mod own_files;
mod read_file;
mod stored;
mod write_file;

use flyball_component::Registry;

pub(crate) fn register(registry: &mut Registry) {
    registry.add::<read_file::ReadFile>();
    registry.add::<write_file::WriteFile>();
    registry.dead_letter_sink = Some(dead_letter::build);
}
