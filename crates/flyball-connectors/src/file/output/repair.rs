//! Makes a file whole before records are added to it, since they could not be read behind its damage.
//!
//! Such files are left by a power cut, by other programs, and by earlier releases. No whole record is dropped.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use flyball_codec::{Compression, Format, ReadOptions, decompress, ignore_warnings};
use flyball_component::paths::{hidden_sibling, resolved};
use flyball_json::Value;
use tempfile::NamedTempFile;

use super::in_place::compress;

/// A document that lacks its closing is checked in memory.
const MAX_DOCUMENT_BYTES: u64 = 256 << 20;
const MAX_LINE_BYTES: u64 = 1 << 20;

/// If a compressed file cannot be read to its end, replaces it with the lines that can, and gives the original's new path.
pub(super) fn finish_stream(path: &Path) -> io::Result<Option<PathBuf>> {
    let Some(compression) = Compression::of_path(path) else { return Ok(None) };
    match io::copy(&mut compression.reader(File::open(path)?)?, &mut io::sink()) {
        Ok(_) => return Ok(None),
        Err(error) if error.raw_os_error().is_some() => return Err(error),
        Err(_) => {}
    }
    let replacement = replacement_for(path)?;
    let mut out = BufWriter::new(compression.writer(replacement.as_file())?);
    let mut text = BufReader::new(compression.reader(File::open(path)?)?);
    let mut line = Vec::new();
    while text.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
        out.write_all(&line)?;
        line.clear();
    }
    // The last item of a JSON list has no line end.
    if line.ends_with(b"}") && is_json(&line) {
        out.write_all(&line)?;
    }
    out.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?.sync_data()?;

    let original = hidden_sibling(path, &format!("damaged-{}", jiff::Timestamp::now().as_millisecond()));
    fs::hard_link(resolved(path), &original).or_else(|_| fs::copy(path, &original).map(drop))?;
    replacement.persist(resolved(path))?;
    Ok(Some(original))
}

/// Removes the last line of JSON Lines if it was cut short. Gives the number of bytes removed.
pub(super) fn remove_torn_json(path: &Path) -> io::Result<u64> {
    let length = path.metadata()?.len();
    if Compression::of_path(path).is_some() || bytes_before(path, length, 1)? == b"\n" {
        return Ok(0);
    }
    let tail = bytes_before(path, length, MAX_LINE_BYTES)?;
    let line = tail.rsplit(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
    // A file that is not JSON Lines at all is left alone.
    let before = tail[..tail.len() - line.len()].trim_ascii_end();
    let previous = before.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    if !matches!(line.first(), Some(b'{' | b'[' | b'"')) || is_json(line) || !is_json(previous) {
        return Ok(0);
    }
    File::options().write(true).open(path)?.set_len(length - line.len() as u64)?;
    Ok(line.len() as u64)
}

/// Makes a document end with `closing`, compressed by itself. False if it would not be valid then.
pub(super) fn close_document(path: &Path, format: &dyn Format, closing: &[u8]) -> io::Result<bool> {
    let compression = Compression::of_path(path);
    let ending = compress(closing, compression)?;
    if bytes_before(path, path.metadata()?.len(), ending.len() as u64)? == *ending {
        return Ok(true);
    }
    let mut text = Vec::new();
    decompress(File::open(path)?, path)?.take(MAX_DOCUMENT_BYTES).read_to_end(&mut text)?;
    if text.len() as u64 == MAX_DOCUMENT_BYTES {
        return Ok(false);
    }
    let unclosed = text.trim_ascii_end().strip_suffix(closing.trim_ascii_end()).unwrap_or(&text);
    let document = String::from_utf8_lossy(&[unclosed, closing].concat()).into_owned();
    if format.decode_text(&document, &ReadOptions::default(), ignore_warnings()).is_err() {
        return Ok(false);
    }
    let mut replacement = replacement_for(path)?;
    replacement.write_all(&compress(unclosed, compression)?)?;
    replacement.write_all(&ending)?;
    replacement.as_file().sync_data()?;
    replacement.persist(resolved(path))?;
    Ok(true)
}

/// Up to `count` bytes that end at `offset`.
pub(super) fn bytes_before(path: &Path, offset: u64, count: u64) -> io::Result<Vec<u8>> {
    let count = count.min(offset);
    let mut bytes = vec![0; count as usize];
    File::open(path)?.read_exact_at(&mut bytes, offset - count)?;
    Ok(bytes)
}

fn is_json(line: &[u8]) -> bool {
    String::from_utf8_lossy(line).parse::<Value>().is_ok()
}

fn replacement_for(path: &Path) -> io::Result<NamedTempFile> {
    let path = resolved(path);
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let file = tempfile::Builder::new().prefix(".flyball-").suffix(".part").tempfile_in(folder)?;
    file.as_file().set_permissions(path.metadata()?.permissions())?;
    Ok(file)
}
