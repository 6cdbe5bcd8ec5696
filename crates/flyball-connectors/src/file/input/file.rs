//! One file that is being read.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::path::Path;
use std::sync::Arc;

use flyball_codec::{ByteStream, Format, ReadError, RecordReader, decompress};
use flyball_engine::SourceProjection;
use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::xxh3_64;

use super::InputConfig;
use super::origin::{ChunkOrigin, FileInfo};
use super::unreadable::UnreadableFile;

pub(super) struct InputFile {
    info: Arc<FileInfo>,
    reader: RecordReader,
    /// Shares its position with the reader's bytes, before any decompression. None for standard input.
    handle: Option<File>,
    reported_bytes: u64,
}

impl InputFile {
    /// Opens it at the record with the index `first_record`.
    pub fn open(path: &Path, first_record: u64, config: &InputConfig) -> Result<Self, UnreadableFile> {
        let name = if path == "-" { "standard input".into() } else { path.display().to_string() };
        let format = config.format.of(path).map_err(|error| UnreadableFile::new(&name, None, error))?;
        if !config.options.columns.is_empty() && !format.capabilities().settings.contains(&"columns") {
            config.unused_columns_warning.call_once(|| {
                config.log.warn(format_args!(
                    "{name}: `columns` is for tables, so the values of this file and of others like it are not converted; narrow `path`, or read them in another step"
                ));
            });
        }
        let unreadable = |error| UnreadableFile::of(&name, &error);
        let mut file = Self::open_as(&*format, path, &name, config).map_err(unreadable)?;
        file.reader.skip_to(first_record).map_err(unreadable)?;
        Ok(file)
    }

    fn open_as(
        format: &dyn Format,
        path: &Path,
        name: &str,
        config: &InputConfig,
    ) -> Result<Self, ReadError> {
        let handle = if path == "-" { None } else { Some(File::open(path)?) };
        let bytes: ByteStream = match &handle {
            Some(file) => decompress(file.try_clone()?, path)?,
            None => Box::new(io::stdin()),
        };
        let log = config.log.clone();
        let prefix = name.to_owned();
        let warn = Arc::new(move |text: &str| log.warn(format_args!("{prefix}: {text}")));
        let reader = RecordReader::new(format, &config.options, bytes, warn)?;

        // These cost time and would swell every dead letter, so only flows that read them get them.
        let flow = config.flow.facts();
        let needs_hash = flow.reads_meta("file_hash") && handle.is_some() && path.is_file();
        let info = FileInfo {
            name: name.into(),
            path: path.display().to_string(),
            id_seed: xxh3_64(path.as_os_str().as_encoded_bytes()),
            hash: if needs_hash { Some(sha256(path)?) } else { None },
            with_raw: flow.reads_meta("raw") || flow.reads_meta("raw_base64"),
            idle_parsers: Default::default(),
        };
        Ok(Self { info: Arc::new(info), reader, handle, reported_bytes: 0 })
    }

    /// The next records, at most `limit`. It waits for more text only if there are none.
    pub fn next_chunk(
        &mut self,
        projection: &SourceProjection,
        limit: usize,
    ) -> Result<Option<ChunkOrigin>, UnreadableFile> {
        let chunk =
            self.reader.next_chunk(limit).map_err(|error| UnreadableFile::of(&self.info.name, &error))?;
        Ok(chunk.map(|chunk| ChunkOrigin::new(self.info.clone(), chunk, projection)))
    }

    pub fn records_read(&self) -> u64 {
        self.reader.records_read()
    }

    /// The bytes of the file that have been read since this was last asked.
    pub fn take_progress(&mut self) -> u64 {
        let position = self.handle.as_mut().and_then(|file| file.stream_position().ok()).unwrap_or(0);
        let progress = position.saturating_sub(self.reported_bytes);
        self.reported_bytes = position;
        progress
    }
}

/// In hexadecimal.
fn sha256(path: &Path) -> io::Result<String> {
    let mut file = BufReader::with_capacity(1 << 18, File::open(path)?);
    let mut hasher = Sha256::new();
    while let block @ [_, ..] = file.fill_buf()? {
        hasher.update(block);
        let length = block.len();
        file.consume(length);
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}
