//! The files of a log. These are a stored format.
//!
//! A segment is named `OFFSET-GENERATION.log`, after its first message and the run that has written it. It holds frames:
//! the size of the payload and the number of its messages in 4 bytes each, its XXH3 hash in 8, all little-endian, and
//! then the payload. The hash is seeded with the offset of the frame's end.
//!
//! No run changes a segment of another. It begins its own where the log is to go on, and a segment counts only up to where
//! the next begins. So a torn write needs no repair, and a process that has been replaced cannot spoil the log.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64_with_seed;

pub(super) const HEADER_BYTES: usize = 16;
/// Small frames are read many at a time, and large ones past this buffer.
const READ_BUFFER_BYTES: usize = 16 << 10;

#[derive(Clone)]
pub(super) struct Segment {
    pub first: u64,
    generation: u64,
    pub path: PathBuf,
    pub bytes: u64,
}

/// Reads the frames of one segment, in order.
pub(super) struct FrameReader {
    file: BufReader<File>,
    pub path: PathBuf,
    /// The offset at which the next frame begins.
    pub next: u64,
}

impl Segment {
    pub fn create(folder: &Path, first: u64, generation: u64) -> io::Result<(Self, File)> {
        let path = folder.join(format!("{first:020}-{generation}.log"));
        let file = File::create(&path)?;
        Ok((Self { first, generation, path, bytes: 0 }, file))
    }

    /// Those in `folder` that count, in order, and the paths of the others.
    pub fn list(folder: &Path) -> io::Result<(Vec<Self>, Vec<PathBuf>)> {
        let mut found = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if let Some((first, generation)) = parse_name(&entry.file_name().to_string_lossy()) {
                found.push(Self { first, generation, path: entry.path(), bytes: entry.metadata()?.len() });
            }
        }
        found.sort_by_key(|segment| (segment.generation, segment.first));
        let mut segments = Vec::new();
        let mut replaced = Vec::new();
        for segment in found {
            replaced.extend(remove_from(&mut segments, segment.first));
            segments.push(segment);
        }
        Ok((segments, replaced))
    }

    /// The offset after the last of its frames that is whole.
    pub fn scan(&self) -> io::Result<u64> {
        let mut reader = FrameReader::open(self)?;
        let mut payload = Vec::new();
        loop {
            payload.clear();
            match reader.read(&mut payload) {
                Ok(()) => {}
                Err(error) if is_damage(&error) => return Ok(reader.next),
                Err(error) => return Err(error),
            }
        }
    }
}

/// Takes out the `segments` that begin at `offset` or later, and gives their paths.
pub(super) fn remove_from(segments: &mut Vec<Segment>, offset: u64) -> Vec<PathBuf> {
    let kept = segments.partition_point(|segment| segment.first < offset);
    segments.drain(kept..).map(|segment| segment.path).collect()
}

fn parse_name(name: &str) -> Option<(u64, u64)> {
    let (first, generation) = name.strip_suffix(".log")?.split_once('-')?;
    Some((first.parse().ok()?, generation.parse().ok()?))
}

/// Writes `frame`, which begins with room for its header, and has the `count` messages that end at the offset `end`.
pub(super) fn write_frame(file: &mut File, frame: &mut [u8], count: u32, end: u64) -> io::Result<()> {
    let (header, payload) = frame.split_at_mut(HEADER_BYTES);
    let size =
        u32::try_from(payload.len()).map_err(|_| io::Error::other("a message is larger than 4 GiB"))?;
    header[..4].copy_from_slice(&size.to_le_bytes());
    header[4..8].copy_from_slice(&count.to_le_bytes());
    header[8..].copy_from_slice(&xxh3_64_with_seed(payload, end).to_le_bytes());
    file.write_all(frame)
}

/// Whether an error of [`FrameReader::read`] says that the file is not as it was written.
pub(super) fn is_damage(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::InvalidData)
}

impl FrameReader {
    pub fn open(segment: &Segment) -> io::Result<Self> {
        let file = BufReader::with_capacity(READ_BUFFER_BYTES, File::open(&segment.path)?);
        Ok(Self { file, path: segment.path.clone(), next: segment.first })
    }

    /// Adds the payload of the next frame to `out`.
    pub fn read(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        let size = u32::from_le_bytes(self.read_bytes()?);
        let count = u32::from_le_bytes(self.read_bytes()?);
        let hash = u64::from_le_bytes(self.read_bytes()?);
        let start = out.len();
        // A damaged size must not make it take more memory than the file has bytes.
        out.reserve((size as usize).min(1 << 20));
        (&mut self.file).take(size.into()).read_to_end(out)?;
        let end = self.next + u64::from(count);
        if xxh3_64_with_seed(&out[start..], end) != hash {
            return Err(io::Error::new(ErrorKind::InvalidData, "a checksum is wrong"));
        }
        self.next = end;
        Ok(())
    }

    fn read_bytes<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.file.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}
