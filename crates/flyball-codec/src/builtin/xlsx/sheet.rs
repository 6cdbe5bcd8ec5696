//! One sheet's rows as text. Line 7 is row 7.

use std::io::{self, Cursor, Read};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use bytesize::ByteSize;
use calamine::{Reader, SheetType, SheetVisible, Xlsx};

use super::cell::{Shown, value_of};
use super::survey::Survey;
use super::text::SheetText;
use crate::builtin::table::columns::is_same_name;
use crate::builtin::table::header::MAX_ROWS;
use crate::format::Warn;
use crate::options::ReadOptions;
use crate::suggest::suggest;

const BLOCK_BYTES: usize = 128 << 10;
/// Spreadsheets are packed to about a tenth, and rarely to less than a fiftieth.
const MAX_COMPRESSION_RATIO: u64 = 200;
const ALWAYS_UNPACKED: u64 = 32 << 20;
const MAX_UNPACKED: u64 = 8 << 30;

type Workbook = Xlsx<Cursor<Vec<u8>>>;

/// An empty block is the end, so that a thread which dies is not taken for one.
struct Blocks {
    blocks: Receiver<io::Result<Vec<u8>>>,
    current: Option<Cursor<Vec<u8>>>,
}

/// The workbook is held in memory as it is packed, so it counts as one record.
pub(super) fn rows_of(file: impl Read, options: ReadOptions, warn: Warn) -> io::Result<impl Read + Send> {
    let max_bytes = options.max_record_bytes;
    let mut packed = Vec::new();
    if file.take(max_bytes as u64 + 1).read_to_end(&mut packed)? > max_bytes {
        return Err(io::Error::other(format!(
            "the workbook is larger than the limit of {}; raise `limits.record`",
            ByteSize(max_bytes as u64)
        )));
    }
    check_unpacked_size(&packed)?;
    let (sender, blocks) = sync_channel(2);
    let unpack = move || {
        let last_block = send_rows(packed, &options, &sender, &warn).map(|()| Vec::new());
        // The reader may have gone.
        let _ = sender.send(last_block);
    };
    std::thread::Builder::new().name("workbook".into()).spawn(unpack)?;
    Ok(Blocks { blocks, current: Some(Cursor::default()) })
}

fn check_unpacked_size(packed: &[u8]) -> io::Result<()> {
    let not_one = |_| {
        io::Error::other(
            "this is not a workbook in the format `.xlsx`, or it has a password; save it as one without, or set `format`",
        )
    };
    let mut archive = zip::ZipArchive::new(Cursor::new(packed)).map_err(not_one)?;
    let limit = (packed.len() as u64 * MAX_COMPRESSION_RATIO).clamp(ALWAYS_UNPACKED, MAX_UNPACKED);
    let too_large = || {
        io::Error::other(format!(
            "it unpacks to more than the limit of {MAX_COMPRESSION_RATIO} times its size, or {}",
            ByteSize(MAX_UNPACKED)
        ))
    };
    let mut total = 0_u64;
    for part in 0..archive.len() {
        total = total.saturating_add(archive.by_index_raw(part)?.size());
    }
    if total > limit { Err(too_large()) } else { Ok(()) }
}

/// Without a choice, all that can be seen.
fn chosen(workbook: &Workbook, wanted: Option<&str>) -> io::Result<Vec<String>> {
    let sheets =
        Vec::from_iter(workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet));
    let Some(wanted) = wanted else {
        return Ok(sheets
            .iter()
            .filter(|sheet| sheet.visible == SheetVisible::Visible)
            .map(|sheet| sheet.name.clone())
            .collect());
    };
    let named = sheets.iter().find(|sheet| sheet.name.trim().to_lowercase() == wanted.trim().to_lowercase());
    let sheet = named.or_else(|| sheets.get(wanted.parse::<usize>().ok()?.checked_sub(1)?));
    let missing = || {
        io::Error::other(format!(
            "it has no sheet `{wanted}`; {}",
            suggest(wanted, sheets.iter().map(|sheet| sheet.name.as_str()))
        ))
    };
    Ok(vec![sheet.ok_or_else(missing)?.name.clone()])
}

/// Whether a sheet has cells, and at its top the names of all declared columns.
fn fits(workbook: &mut Workbook, sheet: &str, options: &ReadOptions) -> bool {
    let mut missing = Vec::from_iter(options.columns.iter().map(|(name, _)| name));
    if !options.has_header() || options.header_rows > Some(1) {
        // The names are not the text of any cell.
        missing.clear();
    }
    let mut has_cells = false;
    let top = options.skip_rows.unwrap_or(0).saturating_add(MAX_ROWS);
    let Ok(mut cells) = workbook.worksheet_cells_reader(sheet) else { return false };
    while !(has_cells && missing.is_empty())
        && let Ok(Some(cell)) = cells.next_cell()
        && (missing.is_empty() || (cell.get_position().0 as usize) < top)
    {
        if let Some(value) = value_of(cell.get_value(), &Shown::Plain, false) {
            has_cells = true;
            missing.retain(|name| !is_same_name(&value.to_text(), name));
        }
    }
    has_cells && missing.is_empty()
}

fn send_rows(
    packed: Vec<u8>,
    options: &ReadOptions,
    sender: &SyncSender<io::Result<Vec<u8>>>,
    warn: &Warn,
) -> io::Result<()> {
    let damaged = |error| io::Error::other(format!("the workbook is damaged: {error}"));
    let send =
        |text: &mut Vec<u8>| sender.send(Ok(std::mem::take(text))).map_err(|_| io::ErrorKind::BrokenPipe);
    let survey = Survey::of(&packed)?;
    let mut workbook = Workbook::new(Cursor::new(packed)).map_err(damaged)?;
    let names = chosen(&workbook, options.sheet.as_deref())?;
    let fitting = names.iter().filter(|name| names.len() > 1 && fits(&mut workbook, name, options));
    let fitting = Vec::from_iter(fitting.take(2));
    if let [taken, other] = fitting[..] {
        warn(&format!("took the sheet `{taken}`, although `{other}` fits too; `sheet` overrides this"));
    }
    let is_1904 = workbook.has_1904_epoch();
    for name in fitting.into_iter().chain(&names) {
        if let Some(warning) = survey.formula_warning(&mut workbook, name).map_err(damaged)? {
            warn(&warning);
        }
        let mut merges = Vec::new();
        if survey.may_have_merges {
            merges = workbook.merge_cells_by_sheet_name(name).map_err(damaged)?;
        }
        let mut sheet = SheetText::new(merges);
        let mut cells = workbook.worksheet_cells_reader(name).map_err(damaged)?;
        let formats = Vec::from_iter(cells.styles().iter().map(Shown::of));
        while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
            let shown = formats.get(style).unwrap_or(&Shown::Plain);
            let Some(value) = value_of(cell.get_value(), shown, is_1904) else { continue };
            sheet.add(cell.get_position(), value)?;
            if sheet.text.len() > BLOCK_BYTES {
                send(&mut sheet.text)?;
            }
        }
        if sheet.end_row()? {
            return Ok(send(&mut sheet.text)?);
        }
    }
    Ok(())
}

impl Read for Blocks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(current) = &mut self.current {
            match current.read(buffer)? {
                0 => {
                    let block =
                        self.blocks.recv().map_err(|_| io::Error::other("the workbook is damaged"))??;
                    self.current = (!block.is_empty()).then(|| Cursor::new(block));
                }
                count => return Ok(count),
            }
        }
        Ok(0)
    }
}
