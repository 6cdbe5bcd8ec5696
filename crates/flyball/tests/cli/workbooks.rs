use std::io::{Cursor, Read, Write};

use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
use serde_json::json;

use crate::test_dir::{PRINT, Run, TestDir, json_lines, steps};

/// A note on the first sheet, and on the second a table with a title, a margin and a gap.
fn report() -> Vec<u8> {
    let mut workbook = Workbook::new();
    workbook
        .add_worksheet()
        .set_name("Notes")
        .unwrap()
        .write_column(0, 0, ["note", "see the next sheet"])
        .unwrap();
    let (sheet, date) =
        (workbook.add_worksheet().set_name("Invoices").unwrap(), Format::new().set_num_format("dd/mm/yyyy"));
    sheet.write(1, 1, "Open invoices").unwrap().write_row(3, 1, ["ID", "Amount ", "Due"]).unwrap();
    sheet
        .write(4, 1, "007")
        .unwrap()
        .write(4, 2, 1.1 * 3.0)
        .unwrap()
        .write_with_format(4, 3, ExcelDateTime::from_ymd(2026, 3, 4).unwrap(), &date)
        .unwrap();
    sheet
        .write(6, 1, 8)
        .unwrap()
        .write(6, 2, "1.234,50")
        .unwrap()
        .write(6, 3, 46_086)
        .unwrap()
        .write(7, 1, "two\nlines")
        .unwrap();
    workbook.save_to_buffer().unwrap()
}

fn read(settings: &str, bytes: Vec<u8>) -> Run {
    TestDir::new().put("in.xlsx", bytes).run(
        &steps(&[&format!("read_file: {{path: in.xlsx, {settings}}}"), "map: .row = $meta.line", PRINT]),
        &[],
    )
}

#[test]
fn a_sheet_is_read_below_its_title_with_its_own_types_or_the_declared_ones() {
    let first = read("", report());
    assert!(first.err.contains("took the sheet `Notes`, although `Invoices` fits too"), "{first:?}");
    assert_eq!(json_lines(&first.ok()), [json!({"note": "see the next sheet", "row": 2})]);
    let own = json_lines(&read("sheet: 2", report()).ok());
    assert_eq!(
        [&own[0], &own[2]],
        [
            &json!({"ID": "007", "Amount": 3.3, "Due": "2026-03-04", "row": 5}),
            &json!({"ID": "two\nlines", "Amount": null, "Due": null, "row": 8})
        ]
    );
    let typed = read("sheet: invoices, columns: {id: string, amount: decimal, due: date}", report()).ok();
    assert_eq!(typed.lines().nth(1).unwrap(), r#"{"id":"8","amount":1234.50,"due":"2026-03-05","row":7}"#);
    let found = read("columns: {id: string, amount: decimal, due: date}", report());
    assert_eq!((found.err.clone(), found.ok()), (String::new(), typed));
    read("sheet: 2, columns: {id: integer}", report()).fails(1, &["in.xlsx:8", "not a number"]);
    read("sheet: Invoice", report()).fails(1, &["did you mean `Invoices`"]);
}

#[test]
fn what_is_no_workbook_or_unpacks_to_far_too_much_is_refused() {
    read("", b"id,name\n".into()).fails(1, &["in.xlsx", "not a workbook"]);
    read("", report()[..2000].into()).fails(1, &["not a workbook"]);
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("xl/sharedStrings.xml", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(&vec![b' '; 40 << 20]).unwrap();
    read("", archive.finish().unwrap().into_inner()).fails(1, &["unpacks to more than the limit"]);
}

#[test]
fn text_never_becomes_a_formula_and_no_digit_is_lost() {
    let dir = TestDir::new();
    dir.put("in.jsonl", r#"{"text":"=1+1","id":9007199254740995,"amount":12345678901234567.10,"price":19.90,"paid":true,"tags":["a"]}"#);
    dir.run(
        &steps(&["read_file: in.jsonl", "write_file: {path: out.xlsx, sheet: Orders}"]),
        &["--state", "state"],
    )
    .ok();
    let (mut archive, mut sheet) =
        (zip::ZipArchive::new(std::fs::File::open(dir.path("out.xlsx")).unwrap()).unwrap(), String::new());
    archive.by_name("xl/worksheets/sheet1.xml").unwrap().read_to_string(&mut sheet).unwrap();
    assert!(
        sheet.contains("<t>=1+1</t>") && sheet.contains("<v>19.9</v>") && !sheet.contains("<f>"),
        "{sheet}"
    );
    let back = dir
        .run(
            &steps(&[
                "read_file: {path: out.xlsx, sheet: Orders, columns: {id: integer, amount: decimal}}",
                PRINT,
            ]),
            &[],
        )
        .ok();
    assert_eq!(
        back.trim(),
        r#"{"text":"=1+1","id":9007199254740995,"amount":12345678901234567.10,"price":19.9,"paid":true,"tags":"[\"a\"]"}"#
    );
}

#[test]
fn a_workbook_needs_a_flow_that_ends() {
    TestDir::new()
        .run(&steps(&["generate: {}", "write_file: out.xlsx"]), &[])
        .fails(2, &["flow.yaml:3:", "needs a flow that ends"]);
    TestDir::new()
        .run(&steps(&["generate: 1", "write_file: {path: out.xlsx, append: true}"]), &[])
        .fails(2, &["cannot be appended to"]);
}
