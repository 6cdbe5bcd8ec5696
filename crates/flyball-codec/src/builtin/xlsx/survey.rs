//! Finds out what a workbook has besides values. Merged cells and formulas each cost a pass over a sheet, so a quick
//! search of its bytes first shows whether there can be any.

use std::io::{self, Cursor, Read, Seek};

use calamine::{DataRef, Xlsx, XlsxError};
use memchr::memmem;
use rust_xlsxwriter::utility::row_col_to_cell;

const BLOCK_BYTES: u64 = 256 << 10;
/// More than the longest text that is searched for.
const OVERLAP: usize = 16;

#[derive(Default)]
pub(super) struct Survey {
    pub may_have_merges: bool,
    may_have_formulas: bool,
    /// Libraries that cannot calculate set this, and may save 0 as each result.
    asks_for_calculation: bool,
}

impl Survey {
    pub fn of(packed: &[u8]) -> io::Result<Self> {
        let mut archive = zip::ZipArchive::new(Cursor::new(packed))?;
        let mut survey = Self::default();
        for index in 0..archive.len() {
            // A part that is needed and cannot be read is reported by whoever needs it.
            let Ok(part) = archive.by_index(index) else { continue };
            let size = part.size();
            let mut part = part.take(size);
            let mut block = Vec::new();
            while part.by_ref().take(BLOCK_BYTES).read_to_end(&mut block).is_ok_and(|count| count > 0) {
                let has = |text: &str| memmem::find(&block, text.as_bytes()).is_some();
                survey.may_have_merges |= has("mergeCell");
                survey.may_have_formulas |= has("</f>") || has(":f>");
                survey.asks_for_calculation |= has("fullCalcOnLoad");
                block.drain(..block.len().saturating_sub(OVERLAP));
            }
        }
        Ok(survey)
    }

    /// The warning for a sheet whose formulas have not been calculated.
    pub fn formula_warning<R: Read + Seek>(
        &self,
        workbook: &mut Xlsx<R>,
        sheet: &str,
    ) -> Result<Option<String>, XlsxError> {
        if !self.may_have_formulas {
            return Ok(None);
        }
        let advice = "open the workbook in a spreadsheet and save it, which calculates them";
        let mut cells = workbook.worksheet_cells_reader(sheet)?;
        let mut first = None;
        let mut are_all_zero = true;
        while let Some(cell) = cells.next_cell_with_formula_metadata()? {
            if cell.formula.is_none() {
                continue;
            }
            let name = || row_col_to_cell(cell.pos.0, cell.pos.1 as u16);
            match cell.value {
                DataRef::Empty => {
                    return Ok(Some(format!(
                        "formulas such as that in {} have no saved result, and are read as null; {advice}",
                        name()
                    )));
                }
                DataRef::Float(result) => are_all_zero &= result == 0.0,
                DataRef::DateTime(result) => are_all_zero &= result.as_f64() == 0.0,
                _ => are_all_zero = false,
            }
            first.get_or_insert_with(name);
        }
        let first = first.filter(|_| are_all_zero && self.asks_for_calculation);
        Ok(first.map(|name| {
            format!("all formulas, such as that in {name}, have 0 as their saved result; {advice}")
        }))
    }
}
