//! Formats and compression, over bytes. Files, requests and brokers all use the same ones.
//!
//! | To | Use |
//! |---|---|
//! | Find a format by name or extension | [`Formats`] |
//! | Read or write a whole body | [`decode_all`], [`decode_body`], [`encode_body`] |
//! | Read a stream record by record | [`Records`] |
//! | Read a stream in chunks that other threads decode | [`RecordReader`] |
//! | Write a stream | [`printer_for`], [`Compressor`] |
//! | Add a format | [`Format`] |
//!
//! No caller tells formats apart by name. What differs between them is declared in [`Capabilities`].

mod body;
mod builtin;
mod compression;
mod error;
mod format;
mod options;
mod position;
mod reader;
mod registry;
mod scan;
mod suggest;

pub use body::{decode_all, decode_body, encode_body, encode_body_with_meta};
pub use builtin::{Csv, Json, Jsonl, Lines, is_total_label};
pub use compression::{Compression, Compressor, decompress};
pub use error::{DecodeError, EncodeError, FormatError, ReadError, SettingError};
pub use format::{
    ByteStream, Capabilities, DecodeContext, Decoder, Format, Frame, Framer, JsonText, LineFramer, Printer,
    Record, Start, TextStream, Warn, ignore_warnings, printer_for,
};
pub use options::{
    ColumnType, ColumnTypes, DEFAULT_MAX_RECORD_BYTES, DateOrder, DecimalMark, Delimiter, EncodingLabel,
    Marker, Namespaces, OutputEncoding, ReadOptions, ShortRows, TextList, WriteOptions,
};
pub use reader::{Chunk, NumberedRecord, RecordReader, Records};
pub use registry::Formats;

/// XML documents, for reports.
pub mod xml {
    pub use crate::builtin::xml::document;
}
