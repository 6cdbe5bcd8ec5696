//! Typed `columns`.

use crate::test_dir::{PRINT, Run, TestDir, steps};

fn read(settings: &str, text: &str) -> Run {
    TestDir::new()
        .put("in.csv", text)
        .run(&steps(&[&format!("read_file: {{path: in.csv, {settings}}}"), PRINT]), &[])
}

/// What becomes of a column of these cells.
fn column(kind: &str, settings: &str, cells: &[&str]) -> Run {
    let rows = String::from_iter(cells.iter().map(|cell| format!("\"{cell}\",x\n")));
    let mut run = read(&format!("columns: {{v: {kind}}}, {settings}"), &format!("v,other\n{rows}"));
    run.out =
        run.out.replace(r#"{"v":"#, "").replace(",\"other\":\"x\"}\n", " ").replace('"', "").trim().into();
    run
}

#[test]
fn a_table_as_people_save_it_gives_what_a_clean_one_does() {
    let columns = "columns: {id: string, amount: decimal, count: integer, due: date, paid: boolean}";
    let clean = read(
        columns,
        "id,amount,count,due,paid\n007,1234.50,1200,2026-01-31,true\n008,-0.125,,2026-02-03,false\n",
    )
    .ok();
    assert!(clean.starts_with(
        "{\"id\":\"007\",\"amount\":1234.50,\"count\":1200,\"due\":\"2026-01-31\",\"paid\":true}\n"
    ));
    for text in [
        "Invoices;;;;\r\nAs of;March;;;\r\n\r\n ID ; Amount;COUNT;Due;Paid\r\n007;1.234,50 €;1.200;31.01.2026;Yes\r\n;;;;\r\n008;0,125-;;03.02.26;no\r\n",
        "Open items, north, south, east, west\nId\tAmount\tCount\tDue\tPaid\n007\t$1,234.50\t1,200\t1/31/2026 0:00\tTRUE\n008\t(0.125)\t \t2/3/2026\t0\n",
        "id|amount|count|due|paid\n007|1'234.50|1 200|Sat, 31 Jan 2026|y\n008|−.125||February 3rd, 2026|N\n",
    ] {
        assert_eq!(read(columns, text).ok(), clean, "{text}");
    }
}

#[test]
fn the_usual_spellings_of_a_date_are_read() {
    let cells = [
        "2026-03-04",
        "2026/3/4",
        "20260304",
        "04-Mar-26",
        "04MAR2026",
        "4 March 2026",
        "Mar 4, 2026",
        "2026-03-04T10:30:00Z",
        "4.3.2026",
        "46085",
    ];
    assert_eq!(column("date", "", &cells).ok(), ["2026-03-04"; 10].join(" "));
    column("date", "", &["2026-02-30"])
        .fails(1, &["in.csv:2", "`2026-02-30` in the column `v` is not a date"]);
}

#[test]
fn what_can_be_read_in_two_ways_is_settled_by_other_cells_or_a_setting_or_else_refused() {
    column("date", "", &["03/04/2026"])
        .fails(1, &["in.csv:2", "2026-04-03 or 2026-03-04", "`date_order: dmy`"]);
    column("decimal", "", &["1,234"]).fails(1, &["1234 or 1.234", "`decimal_mark: comma`"]);
    read("columns: {v: decimal}", "v;w\n1.234;x\n").fails(1, &["`decimal_mark: point`"]);
    let late = [vec!["03/04/2026"; 5000], vec!["04/13/2026"]].concat();
    assert!(column("date", "", &late).ok().starts_with("2026-03-04"));
    assert_eq!(column("decimal", "", &["1,234", "2,5"]).ok(), "1.234 2.5");
    assert_eq!(
        column("decimal", "", &["1.234", "12345678901234567.890"]).ok(),
        "1.234 12345678901234567.890"
    );
    assert_eq!(column("decimal", "decimal_mark: ','", &["1.234"]).ok(), "1234");
    assert_eq!(column("date", "date_order: ymd", &["26/03/04"]).ok(), "2026-03-04");
    column("date", "date_order: dmy", &["04/13/2026"]).fails(1, &["is not a date"]);
}

#[test]
fn a_cell_or_a_header_that_does_not_fit_is_named() {
    column("integer", "", &["1", "2.5"]).fails(1, &["in.csv:3", "is not a whole number"]);
    column("decimal", "", &["12%"]).fails(1, &["is not a number"]);
    read("columns: {amount: decimal}", "id,amout\n1,2\n")
        .fails(1, &["the column `amount`", "did you mean `amout`"]);
    read("columns: {amount: money}", "").fails(2, &["flow.yaml:2:", "`decimal`"]);
    read("record: order", "").fails(2, &["`record` is for XML"]);
}

#[test]
fn a_last_row_that_looks_like_totals_is_kept_and_pointed_out() {
    let run = read("", "name,amount\na,1\nb,2\n\"Total:\",3\n,\n");
    assert!(run.err.contains("in.csv: the last row starts with `Total:`"), "{run:?}");
    assert_eq!(run.ok().lines().count(), 3);
    assert_eq!(read("", "name,amount\nTotal,1\nTotal Oil,2\n").err, "");
}
