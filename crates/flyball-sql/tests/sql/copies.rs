//! What is read from a table and written to one of the same shape is equal, by the database's own account.

use flyball_json::Value;
use flyball_sql::{Table, attach_originals, take_originals};

use crate::fixture::{Fixture, cells, open};

contract!([sqlite] [every_type_and_special_value_is_copied, numbered_and_generated_columns_are_copied]);
contract!([postgres] [
    every_type_and_special_value_is_copied,
    numbered_and_generated_columns_are_copied,
    the_fields_of_a_composite_value_are_matched_by_name,
]);
contract!([mysql] [
    every_type_and_special_value_is_copied,
    numbered_and_generated_columns_are_copied,
    zero_dates_are_copied_where_new_ones_are_refused,
]);

/// A type, and its values in SQL, separated by ` | `.
type Case = (&'static str, &'static str);

const SQLITE: &[Case] = &[
    ("integer", "0 | -9223372036854775808 | 9223372036854775807 | 1.5 | '' | 'n/a' | x'00ff' | 1e999"),
    ("real", "0.1 | 1.0 | 1e308 | 5e-324 | 1e999 | -1e999 | 'Infinity' | ''"),
    ("text", "'' | ' a ' | '007' | '[1]' | x'00ff' | 'a' || char(0) || 'b' | cast(x'e9' as text)"),
    ("timestamp text", "'2024-01-02 03:04:05+02:00'"),
    ("blob", "x'' | x'00ff' | 'words' | 'AP8=' | '' | 7 | 1.0"),
    ("", "1 | 1.0 | 1.5 | '1' | '' | x'00' | x'' | 1e999"),
    ("boolean", "0 | 1 | 2 | 'true' | ''"),
    ("json", r#"'null' | '"[1]"' | '""' | '{"a": 1.50}' | 'true' | '7' | 'plain' | '' | jsonb('[1]')"#),
    ("datetime", "'2024-01-02 03:04:05' | '2024-01-02T03:04:05.500+02:00' | '0000-00-00' | 1700000000"),
    ("date", "'2024-01-02' | '03/04/2027'"),
    ("decimal text", "'12345678901234567.10' | '1e3' | '007' | ''"),
];

const POSTGRES_TYPES: &str = "
    create extension hstore;
    create type mood as enum ('ok', '');
    create domain cents as numeric(9, 2);
    create domain doc as jsonb;
    create type pair as (x int, y text);
    create type nest as (p pair, list text[], raw bytea, doc jsonb, tags hstore, at timestamptz, ok bool)";

const POSTGRES: &[Case] = &[
    ("smallint", "-32768 | 0"),
    ("bigint", "-9223372036854775808 | 9223372036854775807"),
    ("oid", "4294967295"),
    ("numeric", "0.000 | 1e-30 | 1e40 | 'NaN' | 'Infinity' | '-Infinity'"),
    ("real", "0.1 | 3.4028235e38 | 1e-45 | '7.038531e-26' | '-0' | 'NaN' | '-Infinity'"),
    ("float8", "0.30000000000000004 | 1.7976931348623157e308 | 5e-324 | '-0' | 'NaN' | 'Infinity'"),
    ("money", "'-92233720368547758.08' | '1234.50'"),
    ("cents", "1.5"),
    ("bool", "true | false"),
    ("text", r"'' | 'NULL' | '\N' | E'\t\n'"),
    ("char(3)", "'' | 'a'"),
    ("\"char\"", "'a' | ''"),
    ("bytea", r"'' | '\x00ff'"),
    ("bit(3)", "B'001'"),
    ("varbit", "B'' | B'0010'"),
    ("date", "'infinity' | '-infinity' | '0044-03-15 BC' | '0001-01-01 BC' | '9999-12-31' | '5874897-12-31'"),
    ("timestamp", "'infinity' | '4713-01-01 01:02:03.5 BC' | '294276-12-31 23:59:59.999999'"),
    ("timestamptz", "'-infinity' | '0044-03-15 10:00+02 BC' | '0001-01-01 00:00+02' | '12000-01-01 00:00Z'"),
    ("time", "'24:00' | '00:00:00.000001'"),
    ("timetz", "'12:00+05:30'"),
    ("interval", "'0' | '-1 year 2 mons -3 days 04:05:06.000007' | '-00:00:00.5' | '2562047788 hours'"),
    ("json", r#"'null' | '"[1]"' | '""' | '{"a": 1, "a": 2}' | '"\u0000"' | '1.50'"#),
    ("jsonb", r#"'null' | '"[1]"' | '"{}"' | '""' | '"a"' | '[null]' | 'false' | '1e400'"#),
    ("doc", r#"'null' | '"[1]"'"#),
    ("jsonpath", "'$.a[*]'"),
    ("xml", "'' | '<a b=\"1\"/>'"),
    ("uuid", "'00000000-0000-0000-0000-000000000000'"),
    ("mood", "'ok' | ''"),
    ("inet", "'10.0.0.1/8' | '::1'"),
    ("macaddr", "'08:00:2b:01:02:03'"),
    ("tsvector", "'' | 'a:1 b:2'"),
    ("point", "'(0.1,0.30000000000000004)'"),
    ("int4range", "'empty' | '(,)' | '[1,5)'"),
    ("daterange", "'[2027-04-03,infinity)'"),
    ("tstzrange", "'[2027-04-03 10:00+02,2027-04-04)'"),
    ("int4multirange", "'{}' | '{[1,2),[4,5)}'"),
    ("hstore", r#"'' | 'a=>1, "b\"\\"=>NULL, c=>"NULL"'"#),
    ("pair", r#"'(1,x)' | '(,)' | '(,"")' | '(1,"a,\"(\\")'"#),
    ("nest", r#"row('(1,"a b")', '{"a,b",NULL}', '\x00ff', '"[1]"', 'a=>1', '2024-01-02Z', true)"#),
    ("nest", "row(null, '[0:0]={a}', '', 'null', '', 'infinity', null)"),
    ("nest[]", "array[row(null, null, null, 'null', null, null, null)::nest]"),
    ("inet[]", "'[0:0]={::1}'"),
    ("int[]", "'{}' | '{{1,2},{3,NULL}}' | '[0:1]={1,2}'"),
    ("text[]", r#"'{"",NULL,"NULL","\\"}' | '[-1:-1]={a}'"#),
    ("bytea[]", r#"array['', '\x00']::bytea[]"#),
    ("real[]", "'{0.1,NaN}'"),
    ("date[]", "'{infinity,0044-03-15 BC}'"),
    ("jsonb[]", r#"array['null', null, '"[1]"', '[1]']::jsonb[] | '{{1,2},{3,4}}'"#),
    ("mood[]", "'{ok}'"),
    ("pair[]", "array['(1,x)', null]::pair[]"),
    ("hstore[]", "array['a=>1']::hstore[]"),
    ("box[]", "'{(1,1),(0,0);(2,2),(1,1)}'"),
];

const MYSQL: &[Case] = &[
    ("tinyint(1)", "0 | 1 | -128"),
    ("tinyint(1) unsigned", "1 | 255"),
    ("int(5) zerofill", "0 | 42"),
    ("bigint", "-9223372036854775808"),
    ("bigint unsigned", "0 | 18446744073709551615"),
    ("decimal(65, 30)", "-99999999999999999999999999999999999.999999999999999999999999999999 | 0"),
    ("float", "0.1 | 3.402823466e38 | 1.1754944e-38 | 16777216"),
    ("float(7, 3)", "1234.567"),
    ("double", "0.30000000000000004 | 1.7976931348623157e308"),
    ("bit(1)", "0 | 1"),
    ("bit(64)", "0 | 49 | 18446744073709551615"),
    ("year", "0 | 1901 | 2155"),
    ("date", "'0000-00-00' | '2026-00-00' | '0000-01-01' | '9999-12-31'"),
    ("datetime(6)", "'0000-00-00' | '2026-03-00 10:00' | '9999-12-31 23:59:59.999999'"),
    ("timestamp(3) null", "'0000-00-00' | '1970-01-01 00:00:01.5'"),
    ("time(6)", "'-838:59:59' | '838:59:59' | '-00:00:00.000001' | '0'"),
    ("char(3)", "'' | ' a'"),
    ("text charset utf8mb4", "'' | '😀' | '[1]' | concat('a', char(0))"),
    ("varchar(9) charset latin1", "'é€'"),
    ("binary(3)", "'' | x'00ff'"),
    ("blob", "'' | x'00ff'"),
    ("enum('2', '1', '')", "'1' | '2' | ''"),
    ("set('2', '1')", "'' | '1' | '2,1'"),
    ("json", r#"'null' | '"[1]"' | '""' | '{"a": 1.50}' | 'true'"#),
    ("enum('a', 'b') charset binary", "'b'"),
    ("text check (json_valid(v))", r#"'null' | '"a"' | '1' | '[1]'"#),
    ("uuid", "'123e4567-e89b-12d3-a456-426655440000'"),
    ("inet6", "'::1'"),
    ("point", "point(1.5, 2)"),
    ("geometry", "st_geomfromtext('linestring(0 0,1 1)', 4326)"),
];

/// Copies `@t` to `@u` as `read_sql` and `write_sql` do, and gives the reasons for the rows that are refused.
async fn copy(db: &Fixture, upsert_on: &[&str]) -> Vec<String> {
    // A new connection has no statement prepared for the table's earlier type.
    let source = open(&db.url);
    let mut rows = source.read(&db.sql("select * from @t"), None).await.unwrap();
    let mut messages = Vec::new();
    while let Some(chunk) = rows.next().await.unwrap() {
        for mut row in chunk {
            let originals = take_originals(&mut row);
            let Value::Object(mut row) = row else { panic!("not a row: {row}") };
            attach_originals(&mut row, &originals);
            messages.push(vec![row]);
        }
    }
    let table = Table::new(&db.sql("@u"), upsert_on.iter().map(|&column| column.into()).collect());
    let refused = db.database.session().write(&table, messages).await.unwrap();
    refused.iter().map(|(_, error)| error.to_string()).collect()
}

async fn every_type_and_special_value_is_copied(db: &Fixture) {
    db.run(db.pick("select 1", POSTGRES_TYPES, "select 1")).await;
    let shown = db.pick("typeof(v), quote(v), hex(v)", "v::text", "hex(v), hex(concat(v))");
    let contents = async |table| {
        cells(&db.query(&format!("select {shown} from {table} order by n"), "[]").await.unwrap())
    };
    let mut wrong = Vec::new();
    for (declared, values) in db.pick(SQLITE, POSTGRES, MYSQL) {
        for table in ["@t", "@u"] {
            db.run(&format!(
                "drop table if exists {table}; create table {table} (n int primary key, v {declared})"
            ))
            .await;
        }
        for (n, value) in values.split(" | ").chain(["null"]).enumerate() {
            db.run(&format!("insert into @t values ({n}, {value})")).await;
        }
        // On PostgreSQL the first is a COPY and the second an INSERT.
        for upsert_on in [&[][..], &["n"]] {
            db.run("delete from @u").await;
            let refused = copy(db, upsert_on).await;
            let expected = contents("@t").await;
            let found = contents("@u").await;
            if found != expected {
                wrong.push(format!("{declared}: {expected} became {found}; {refused:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

async fn numbered_and_generated_columns_are_copied(db: &Fixture) {
    let id = db.pick("integer", "int generated always as identity", "int auto_increment");
    for table in ["@t", "@u"] {
        let twice = "twice int generated always as (n * 2) stored";
        db.run(&format!("create table {table} (id {id} primary key, n int, {twice})")).await;
    }
    let overriding = db.pick("", "overriding system value", "");
    let keeping_zero = db.pick("", "", "set statement sql_mode = 'NO_AUTO_VALUE_ON_ZERO' for");
    db.run(&format!("{keeping_zero} insert into @t (id, n) {overriding} values (0, 1), (7, 2)")).await;
    assert_eq!(copy(db, &[]).await, [""; 0]);
    assert_eq!(db.run("select * from @u order by id").await, "0,1,2 7,2,4");
}

async fn the_fields_of_a_composite_value_are_matched_by_name(db: &Fixture) {
    db.run("create type xy as (x int, y int); create type yx as (y int, x int)").await;
    db.run("create table @t (v xy); create table @u (v yx); insert into @t values ('(1,2)')").await;
    assert_eq!(copy(db, &[]).await, [""; 0]);
    assert_eq!(db.run("select (v).x, (v).y from @u").await, "1,2");
}

async fn zero_dates_are_copied_where_new_ones_are_refused(db: &Fixture) {
    // With one connection, the mode holds for all that follows.
    let db = &Fixture { database: db.with_pool_size(1), url: db.url.clone(), name: db.name.clone(), ..*db };
    db.run("set sql_mode = ''").await;
    db.run("create table @t (day date, at timestamp null); create table @u like @t").await;
    db.run("insert into @t values ('2026-03-00', '0000-00-00')").await;
    db.run("set sql_mode = 'TRADITIONAL'").await;
    assert_eq!(copy(db, &[]).await, [""; 0]);
    assert_eq!(db.run("select * from @u").await, r#""2026-03-00","0000-00-00T00:00:00Z""#);
    assert!(db.refusal(r#"{"day":"0000-00-00"}"#).await.is_err());
}
