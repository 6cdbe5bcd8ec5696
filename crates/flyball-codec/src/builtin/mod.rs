//! The formats that come with Flyball.

mod csv;
mod json;
mod jsonl;
mod lines;
mod rushti;
mod table;
#[cfg(feature = "xlsx")]
mod xlsx;
pub(crate) mod xml;

use std::sync::Arc;

use crate::format::Format;
pub use csv::Csv;
pub use json::Json;
pub use jsonl::Jsonl;
pub use lines::Lines;
pub use table::is_total_label;

/// In the order in which messages list them.
pub(crate) fn all() -> Vec<Arc<dyn Format>> {
    vec![
        Arc::new(Jsonl),
        Arc::new(Json),
        Arc::new(Csv),
        Arc::new(csv::Tsv),
        Arc::new(xml::Xml),
        #[cfg(feature = "xlsx")]
        Arc::new(xlsx::Xlsx),
        Arc::new(rushti::Rushti),
        Arc::new(Lines),
    ]
}
