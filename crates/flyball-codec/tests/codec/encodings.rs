use flyball_codec::{EncodeError, ReadOptions, Record, Start, WriteOptions, printer_for};

use crate::support::{format, json, read_bytes, read_quietly, read_with_warnings, setting, write};

fn in_encoding(label: &str) -> WriteOptions {
    WriteOptions { encoding: setting(label), ..WriteOptions::default() }
}

#[test]
fn every_text_format_is_read_back_from_the_encoding_that_it_was_written_in() {
    let records = [json(r#"{"a":"Köln €"}"#), json(r#"{"a":"é"}"#)];
    for name in ["csv", "json", "jsonl", "xml", "lines"] {
        let plain = write(&*format(name), &WriteOptions::default(), &records);
        for label in ["windows-1252", "utf-16le", "utf-16be", "utf-8-sig"] {
            let bytes = write(&*format(name), &in_encoding(label), &records);
            let is_declared = name == "xml" || label.starts_with("utf");
            let options =
                ReadOptions { encoding: setting(label).filter(|_| !is_declared), ..ReadOptions::default() };
            assert_ne!(bytes, plain);
            assert_eq!(read_bytes(name, &options, &bytes), read_bytes(name, &ReadOptions::default(), &plain));
        }
    }
}

#[test]
fn a_character_that_the_encoding_lacks_fails_its_record() {
    for (label, text) in [("windows-1252", "ł"), ("latin1", "€"), ("ascii", "ö"), ("shift_jis", "¥")] {
        let printer = printer_for(&*format("lines"), &in_encoding(label));
        let error = printer.print(Record::new(&text.into()), &mut Vec::new()).unwrap_err();
        assert!(matches!(&error, EncodeError::Record(reason) if reason.contains(text)), "{error}");
    }
}

#[test]
fn a_table_is_only_appended_to_in_its_own_encoding() {
    let options = WriteOptions { decimal_mark: setting("comma"), ..in_encoding("windows-1252") };
    let printer = printer_for(&*format("csv"), &options);
    assert!(printer.opening(Start { existing: "größe\n".as_bytes(), ..Start::default() }).is_err());
    let mut out = printer.opening(Start { existing: b"gr\xF6\xDFe;b\n1;2\n", ..Start::default() }).unwrap();
    printer.print(Record::new(&json(r#"{"b":"ö.","größe":2.50}"#)), &mut out).unwrap();
    assert_eq!(out, b"2,50;\xF6.\n");
}

#[test]
fn an_encoding_is_found_also_if_the_bytes_come_one_by_one() {
    let options = ReadOptions::default();
    assert_eq!(read_quietly("jsonl", &options, "\u{FEFF}7\n"), "7");
    assert_eq!(read_quietly("lines", &options, b"\xFF\xFE\xF6\0\n\0"), "'ö'");
    let document = b"<?xml version='1.0' encoding='latin1'?><a>\xF6</a>";
    assert_eq!(read_quietly("xml", &options, document), "{'a':'ö'}");
}

#[test]
fn utf8_that_is_read_in_another_encoding_gets_a_warning() {
    let options = ReadOptions { encoding: setting("windows-1252"), ..ReadOptions::default() };
    let (_, warnings) = read_with_warnings("lines", &options, "Müller\nKöln\n");
    assert!(warnings.len() == 1 && warnings[0].contains("remove `encoding`"), "{warnings:?}");
    assert_eq!(read_quietly("lines", &options, b"M\xFCller\n"), "'Müller'");
    assert_eq!(read_quietly("lines", &options, "\u{FEFF}Müller\n"), "'Müller'");
}
