use flyball_codec::{ColumnType, ReadOptions};
use rust_xlsxwriter::{Format, Formula, Workbook, Worksheet, XlsxError};

use crate::support::{read_quietly, read_with_warnings, with};

fn workbook(fill: impl FnOnce(&mut Worksheet) -> Result<&mut Worksheet, XlsxError>) -> Vec<u8> {
    let mut workbook = Workbook::new();
    fill(workbook.add_worksheet()).unwrap();
    workbook.save_to_buffer().unwrap()
}

#[test]
fn a_merged_cell_fills_its_range() {
    let plain = Format::new();
    let bytes = workbook(|sheet| {
        sheet.merge_range(0, 0, 1, 0, "region", &plain)?.merge_range(0, 1, 0, 2, "Q1", &plain)?;
        sheet.write_row(1, 1, ["qty", "sum"])?.merge_range(2, 0, 4, 0, "North", &plain)?;
        sheet.write_row(2, 1, [1, 2])?.write_row(3, 1, [3, 4])
    });
    assert_eq!(
        read_quietly("xlsx", &with(|options| options.header_rows = Some(2)), &bytes),
        "{'region':'North','Q1 qty':1,'Q1 sum':2} {'region':'North','Q1 qty':3,'Q1 sum':4}"
    );
    let (_, warnings) = read_with_warnings("xlsx", &ReadOptions::default(), &bytes);
    assert!(
        warnings.iter().any(|warning| warning.contains("merged cells; set `header_rows`")),
        "{warnings:?}"
    );
}

#[test]
fn codes_and_times_are_read_as_they_are_shown() {
    let cells = [
        (2035.0, "00000"),
        (12_345_678.0, r"000\-00\-0000"),
        (7.0, "0.00"),
        (46_000.333_333, "yyyy-mm-dd hh:mm"),
        (46_000.999_999_9, "yyyy-mm-dd hh:mm"),
        (46_000.437_508_680_56, "yyyy-mm-dd hh:mm:ss.000"),
    ];
    let bytes = workbook(|sheet| {
        for (column, (number, shown)) in (0..).zip(cells) {
            sheet.write_with_format(0, column, number, &Format::new().set_num_format(shown))?;
        }
        Ok(sheet)
    });
    let mut options = with(|options| options.header = Some(false));
    assert_eq!(
        read_quietly("xlsx", &options, &bytes),
        "{'1':'02035','2':'012-34-5678','3':7,'4':'2025-12-09T08:00:00','5':'2025-12-10','6':'2025-12-09T10:30:00.750'}"
    );
    options.columns = [("zip", ColumnType::String), ("id", ColumnType::Integer)].into_iter().collect();
    assert!(read_quietly("xlsx", &options, &bytes).starts_with("{'zip':'02035','id':12345678,'3':7"));
}

#[test]
fn formulas_that_were_never_calculated_get_a_warning() {
    let with_formula = |formula: Formula| workbook(|sheet| sheet.write(0, 0, "total")?.write(1, 0, formula));
    let (_, warnings) =
        read_with_warnings("xlsx", &ReadOptions::default(), with_formula(Formula::new("=2*3")));
    assert!(warnings.len() == 1 && warnings[0].contains("A2"), "{warnings:?}");
    let calculated = with_formula(Formula::new("=2*3").set_result("6"));
    assert_eq!(read_quietly("xlsx", &ReadOptions::default(), calculated), "{'total':6}");
}

#[test]
fn a_code_keeps_its_zeros_however_the_format_puts_them_there() {
    let zip = r"[<=99999]00000;00000\-0000";
    for (number, shown, expected) in [
        (2035, zip, "'02035'"),
        (20_351_234, zip, "'02035-1234'"),
        (2035, "[$-407]00000", "'02035'"),
        (2035, "[Blue]00000_)", "'02035'"),
        (2035, r"\0######", "'02035'"),
        (2035, r#""0"0"#, "'02035'"),
        (2035, "#,##0_)", "2035"),
        (2035, "0;00", "2035"),
    ] {
        let format = Format::new().set_num_format(shown);
        let bytes = workbook(|sheet| sheet.write(0, 0, "v")?.write_with_format(1, 0, number, &format));
        assert_eq!(
            read_quietly("xlsx", &ReadOptions::default(), bytes),
            format!("{{'v':{expected}}}"),
            "{shown}"
        );
    }
}

#[test]
fn an_amount_in_a_text_cell_that_could_be_two_is_refused() {
    let bytes = workbook(|sheet| sheet.write(0, 0, "v")?.write(1, 0, 2.5)?.write(2, 0, "1.200"));
    let options = with(|options| options.columns = [("v", ColumnType::Decimal)].into_iter().collect());
    assert!(read_quietly("xlsx", &options, bytes).contains("could be 1.200 or 1200; add `decimal_mark"));
}
