use flyball_codec::{ColumnType, ReadOptions, ShortRows};

use crate::support::{format, read_bytes, read_quietly, read_with_warnings, setting, with, write};

fn typed(kind: ColumnType) -> ReadOptions {
    with(|options| options.columns = [("v", kind)].into_iter().collect())
}

#[test]
fn a_table_without_a_header_is_keyed_by_columns_or_by_position() {
    let mut options = with(|options| options.header = Some(false));
    assert_eq!(
        read_quietly("csv", &options, "1,a,\n2,b,x\n"),
        "{'1':'1','2':'a','3':''} {'1':'2','2':'b','3':'x'}"
    );
    options.columns = [("id", ColumnType::Integer), ("price", ColumnType::Decimal)].into_iter().collect();
    assert_eq!(read_quietly("csv", &options, "1;2,5\n2;3\n"), "{'id':1,'price':2.5} {'id':2,'price':3}");
    assert!(
        read_quietly("csv", &options, "1;2\n2;3\n3;4;5\n").contains("bad: split at ';', the row has 3 cells")
    );
}

#[test]
fn quotes_escapes_comments_and_long_delimiters_are_read_as_they_are_set() {
    let long = with(|options| options.delimiter = setting("~|~"));
    let escaped = with(|options| options.escape = setting("\\"));
    let cases = [
        (long.clone(), "a~|~b\n\"x~|~y\"~|~~|z\n~|~\n", r"{'a':'x~|~y','b':'~|z'}"),
        (with(|options| options.delimiter = setting("¦")), "a¦b\n§¦\"¦\"\n", "{'a':'§','b':'¦'}"),
        (escaped.clone(), "a,b\n\"x\\\",\\\\\",C:\\t\\,\\\ny\n", r"{'a':'x\',\\','b':'C:\\t,\ny'}"),
        (escaped, "a,b\nx\\,\"y,z\n1,2\n", r"{'a':'x,\'y','b':'z'} {'a':'1','b':'2'}"),
        (with(|options| options.quote = setting("'")), "a,b\n'x,\n''y',\"\n", r"{'a':'x,\n'y','b':'\''}"),
        (
            with(|options| options.quote = setting("none")),
            "a,b\n\"x,1\ny\",2\n",
            r"{'a':'\'x','b':'1'} {'a':'y\'','b':'2'}",
        ),
        (
            with(|options| options.comment = setting("#")),
            "# a,\"b\r\na,b\r\n#1,\"\r\n\"\n#\",#\r\n#",
            r"{'a':'\n#','b':'#'}",
        ),
    ];
    for (options, text, records) in cases {
        assert_eq!(read_quietly("csv", &options, text), records, "{text:?}");
    }
}

#[test]
fn null_words_and_missing_cells_are_null() {
    let mut options = typed(ColumnType::Decimal);
    options.nulls = ["n/a".into(), "\\N".into()].into();
    options.escape = setting("\\");
    options.short_rows = ShortRows::Pad;
    assert_eq!(
        read_quietly("csv", &options, "v,w\n n/a,\\N\n1,\\\\N\n2\n"),
        r"{'v':null,'w':null} {'v':1,'w':'\\N'} {'v':2,'w':null}"
    );
}

#[test]
fn the_rows_of_a_header_are_joined() {
    let options = with(|options| options.header_rows = Some(2));
    let table = "id,Q1,,note\n,qty,sum,\n1,2,3,x\n";
    let record = "{'id':'1','Q1 qty':'2','Q1 sum':'3','note':'x'}";
    assert_eq!(read_quietly("csv", &options, table), record);
    assert_eq!(read_with_warnings("csv", &options, format!("Sales\n\n{table}")).0, record);
}

#[test]
fn a_table_that_looks_wrong_gets_one_warning_that_names_the_setting() {
    let cases = [
        ("1001,Alder,12.50\n1002,Birch,7.00\n", "`header: false`"),
        ("Ann,ann@example.com\nBo,bo@example.com\n", "`header: false`"),
        ("a,b\n1,2\na,b\n3,4\na,b\n", "line 3 repeats the header"),
        ("id,amount\n1,5\nID,Amount\n2,6\n", "line 3 repeats the header"),
        ("\u{FEFF}id,amount\n1,5\n\u{FEFF}id,amount\n2,6\n", "line 3 repeats the header"),
        ("id,amount\n1,5\namount,id\n6,2\n", "line 3 has the header's names in another order"),
        ("Konto;DE123\nZeitraum;Dez\n\nid;a\n1;5\n", "`skip_rows: 3`"),
        ("From:;Al\nTo:;Bo\n\nname;city\nCy;Rome\n", "`skip_rows: 3`"),
        ("id,amount\n1,5\nSubtotal,5\n2,6\nTotal,11\n", "line 3 starts with `Subtotal`"),
        ("id,amount\n1,5\nTotal,5\nPrinted 2027,\n", "line 3 starts with `Total`"),
        ("\"id,name\"\n\"1,Al\"\n", "each in quotes as a whole"),
        ("id,name,a,note\n1,Al,5,\n2,Bo,1,200.50,\n", "line 3 has more cells than other rows"),
        ("# by shop, 4 March\nid,amt\n1,2\n", "`comment: '#'`"),
        ("a,b\n1,2\n#3,4\n#5,6\n", "line 3 looks like a comment"),
        ("a,b\n1,\"say \\\"hi\\\" now\"\n2,\"\\\"x\\\" y\"\n", "`escape: '\\'`"),
        ("a,b\n1,\"say \"hi\" now\"\n", "`quote: none`"),
        ("a\tb\tc\n1\t\"Open\t2\n2\tPlain\t3\n3\t12\"\t4\n", "line 2 opens a quote"),
        ("'a','b'\n'x','y'\n", "`quote: \"'\"`"),
        ("a~|~b\n1~|~2\n", "`delimiter`"),
        ("a||b\n1||2\n", "`delimiter`"),
        ("id,Q1,Q1\n,qty,sum\nA,1,2\n", "`header_rows: 2`"),
    ];
    for (text, advice) in cases {
        let (_, warnings) = read_with_warnings("csv", &ReadOptions::default(), text);
        assert!(warnings.len() == 1 && warnings[0].contains(advice), "{text:?}: {warnings:?}");
    }
}

#[test]
fn a_table_that_only_looks_unusual_gets_no_warning() {
    for text in [
        "region,2025,2026\nnorth,1,2\n",
        "#,name\n1,a\n",
        "a,b\n1,2,\n3,4,\n",
        "name,sum\nAl,1\nBo,2\n\nCy,none\nDi,3\n",
        "\"name\"\n\"Doe, J\"\n",
        "order,sum\n#1001,2\n#1002,3\n",
        "a,b\n\"C:\\dir\\\",\"{\"\"x\\\"\"y\"\"}\"\n",
        "a,b\n5\" disk,\"two,\nlines\"\n",
    ] {
        assert!(!read_quietly("csv", &ReadOptions::default(), text).contains("bad"), "{text:?}");
    }
}

#[test]
fn an_amount_is_right_or_refused() {
    let read = |cell| read_quietly("csv", &typed(ColumnType::Decimal), format!("v;w\n{cell};\n"));
    let amounts = [
        ("12,-", "12"),
        ("€ 1.250,--", "1250"),
        ("Fr. 12.–", "12"),
        ("-12,- EUR", "-12"),
        ("50,00-", "-50.00"),
        ("CHF 1'200.20", "1200.20"),
        ("-R$ 1.234,56", "-1234.56"),
        ("(1 234,56 kr)", "-1234.56"),
    ];
    for (cell, amount) in amounts {
        assert_eq!(read(cell), format!("{{'v':{amount},'w':''}}"), "{cell}");
    }
    for cell in ["5 MIO", "12 CR", "3 TEUR", "EUR", "12k"] {
        assert!(read(cell).contains("is not a number"), "{cell}");
    }
}

#[test]
fn a_date_that_could_be_two_gets_a_warning_until_a_setting_decides() {
    let mut options = typed(ColumnType::Date);
    for (text, advice) in [
        ("v\n23-Oct-45\n16-Jul-58\n", "`earliest_year`"),
        ("v\n26-03-04\n", "could be 2026-03-04"),
        ("v\n27.03.04\n", "could be 2027-03-04"),
        ("v\n13/04/2027\n04/13/2027\n", "the other way round"),
    ] {
        let (_, warnings) = read_with_warnings("csv", &options, text);
        assert!(warnings.len() == 1 && warnings[0].contains(advice), "{warnings:?}");
    }
    assert_eq!(read_quietly("csv", &options, "v\n1.2.2045\n"), "{'v':'2045-02-01'}");
    options.earliest_year = Some(1930);
    options.date_order = setting("ymd");
    assert_eq!(
        read_quietly("csv", &options, "v\n45-Oct-23\n29-03-04\n"),
        "{'v':'1945-10-23'} {'v':'2029-03-04'}"
    );
}

#[test]
fn a_byte_order_mark_that_starts_a_row_is_dropped_unless_it_is_quoted() {
    let options = with(|options| options.header = Some(false));
    assert_eq!(read_quietly("csv", &options, "1,a\n\u{FEFF}2,b\n"), "{'1':'1','2':'a'} {'1':'2','2':'b'}");
    let written = write(&*format("csv"), &Default::default(), &["\u{FEFF}x".into()]);
    assert_eq!(read_quietly("csv", &options, written), "{'1':'\u{FEFF}x'}");
}

#[test]
fn a_date_takes_its_order_only_from_dates_that_are_spelled_like_it() {
    let options = typed(ColumnType::Date);
    let read = |cells| read_quietly("csv", &options, format!("v\n{cells}\n"));
    assert_eq!(read("03.04.2027\n04/13/2027"), "{'v':'2027-04-03'} {'v':'2027-04-13'}");
    assert_eq!(read("04.13.2027\n03.04.2027"), "{'v':'2027-04-13'} {'v':'2027-03-04'}");
    assert!(read("03/04/2027\n25.12.2027").contains("could be 2027-04-03 or 2027-03-04"));
    assert!(read("040327").contains("is not a date"));
}

#[test]
fn a_typed_cell_is_the_same_with_spaces_around_it() {
    let cells = [
        ("decimal", ["1.50", "-0.00", "-0.10", "01.5", "1.", ".5", "1.5e2", "1.200"]),
        ("integer", ["7", "-0", "+7", "007", "7.0", "7.5", "1.200", "99999999999999999999"]),
        (
            "date",
            [
                "2027-02-28",
                "2027-02-29",
                "2027-13-01",
                "0001-01-01",
                "2027-1-01",
                "2027-00-10",
                "x",
                "1969-12-31",
            ],
        ),
        ("boolean", ["true", "false", "True", "t", "0", "no", "truee", "1"]),
    ];
    for (kind, cells) in cells {
        for (cell, mark) in cells.into_iter().flat_map(|cell| [(cell, "point"), (cell, "comma")]) {
            let options = with(|options| {
                options.columns = serde_json::from_value(serde_json::json!({"a": kind})).unwrap();
                options.decimal_mark = setting(mark);
            });
            let read =
                |text: String| read_bytes("csv", &options, text.as_bytes()).concat().replace(" `", "`");
            assert_eq!(read(format!("a\n{cell}\n")), read(format!("a\n{cell} \n")));
        }
    }
}
