//! What only one of the databases has.

use flyball_sql::Kind;

use crate::fixture::{Fixture, assert_fails, open};

contract!([postgres] [its_types_come_back_as_they_went, arguments_get_sensible_types, a_deferred_constraint_refuses_one_message, the_zone_is_utc_unless_the_address_names_one]);
contract!([mysql] [its_own_types_come_back, a_procedure_gives_its_rows, a_table_without_rollback_gets_no_row_twice, a_value_too_large_to_send_is_refused]);
contract!([sqlite] [a_conflict_clause_that_rolls_back_dooms_the_transaction, a_large_transaction_lets_readers_in]);

async fn round_trip(db: &Fixture, cases: &[(&str, &str)]) {
    for (declared, value) in cases {
        db.run(&format!("drop table if exists @t; create table @t (v {declared})")).await;
        db.write_all(&[], &format!(r#"[{{"v":{value}}}]"#)).await;
        assert_eq!(db.run("select v from @t").await, *value, "{declared}");
    }
}

async fn its_types_come_back_as_they_went(db: &Fixture) {
    db.run("create type pg_temp.mood as enum ('ok'); create domain pg_temp.cents as numeric(9, 2)").await;
    let numbers =
        ["0", "0.00", "-0.00001234", "10000", "100000000.5", "123456789012345678901234567890", r#""NaN""#];
    round_trip(db, &numbers.map(|number| ("numeric", number))).await;
    let intervals = [r#""P1Y2M3DT4H5M6.5S""#, r#""PT0S""#, r#""P-1DT-0.000001S""#, r#""PT100H""#];
    round_trip(db, &intervals.map(|interval| ("interval", interval))).await;
    round_trip(
        db,
        &[
            ("uuid", r#""00112233-4455-6677-8899-aabbccddeeff""#),
            ("time", r#""23:59:59.25""#),
            ("timestamp", r#""1969-12-31T23:59:59.999999""#),
            ("timestamptz", r#""infinity""#),
            ("real", "0.1"),
            ("smallint", "-5"),
            ("jsonb", r#"{"a":12345678901234567.10}"#),
            ("text[]", r#"["a,b","\"\\\t",null,"NULL"]"#),
            ("int[]", "[[1,2],[3,null]]"),
            ("int[]", "[]"),
            ("jsonb[]", r#"[{"a":"b"},[1]]"#),
            ("bytea[]", r#"["AP8="]"#),
            ("inet", r#""10.0.0.1""#),
            ("int4range[]", r#"["[1,5)"]"#),
            ("point", r#""(1,2)""#),
            ("pg_temp.mood[]", r#"["ok"]"#),
            ("pg_temp.cents", "1.50"),
        ],
    )
    .await;
    assert_fails(db.refusal(r#"{"v":1.505}"#).await, Kind::Data, "2 decimal places");
    assert_eq!(db.run("insert into @t values (2) returning @t").await, r#"{"v":2.00}"#);
    let far = db.run("select '99999-01-01'::date, '0044-03-15 BC'::date").await;
    assert_eq!(far, r#""+099999-01-01","-000043-03-15""#);
}

async fn arguments_get_sensible_types(db: &Fixture) {
    for (sql, args, expected) in [
        ("select 2 = any($1), $2", "[[1,2], true]", "true,true"),
        ("select json_build_object('a', $1, 'b', $2)", r#"[1.50, "x"]"#, r#"{"a":1.50,"b":"x"}"#),
        ("select $1 ->> 'a', to_json($2)", r#"[{"a":"b"}, 1]"#, r#""b",1"#),
        ("select '5' = $1::text, repeat('a', $2)", "[5, 2]", r#"true,"aa""#),
        ("select generate_series($1, $2)", "[1, 2]", "1 2"),
    ] {
        assert_eq!(db.run_with(sql, args).await, expected, "{sql}");
    }
}

async fn a_deferred_constraint_refuses_one_message(db: &Fixture) {
    db.run("create table @t (n int unique deferrable initially deferred)").await;
    assert_eq!(db.refused(&[], r#"[{"n":1},{"n":1},{"n":2}]"#).await, [1]);
}

async fn the_zone_is_utc_unless_the_address_names_one(db: &Fixture) {
    let day = "select '2026-04-01 01:30Z'::timestamptz::date";
    assert_eq!(db.run(day).await, r#""2026-04-01""#);
    let zoned = open(&format!("{}?options=-c%20TimeZone%3DAmerica/New_York", db.url));
    assert_eq!(db.run_in(&zoned.session(), day).await, r#""2026-03-31""#);
}

async fn its_own_types_come_back(db: &Fixture) {
    round_trip(
        db,
        &[
            ("bigint unsigned", "18446744073709551615"),
            ("decimal(6, 2) zerofill", "0.50"),
            ("float", "0.1"),
            ("tinyint", "1"),
            ("tinyint(1)", "2"),
            ("bit(1)", "true"),
            ("bit(12)", "2049"),
            ("year", "2024"),
            ("time(2)", r#""-100:00:01.5""#),
            ("datetime", r#""2024-01-10T00:00:00""#),
            ("enum('2', '1')", r#""1""#),
            ("longtext collate utf8mb4_bin", r#""[1]""#),
        ],
    )
    .await;
}

async fn a_procedure_gives_its_rows(db: &Fixture) {
    db.run("create procedure @t (n int) begin select 1; select n, date '2024-01-01', 0.50; end").await;
    let called = [db.run("call @t(5)").await, db.run_with("call @t($1)", "[5]").await];
    db.run("drop procedure @t").await;
    assert_eq!(called, [r#"5,"2024-01-01",0.50"#; 2]);
    assert_fails(
        db.query("begin not atomic select 1; select * from @t; end", "[]").await,
        Kind::Missing,
        &db.name,
    );
}

async fn a_table_without_rollback_gets_no_row_twice(db: &Fixture) {
    db.run("create table @t (n int check (n > 0)) engine = MyISAM").await;
    assert_eq!(db.refused(&[], r#"[{"n":1},{"n":2},{"n":0},{"n":3}]"#).await, [2]);
    assert_eq!(db.run("select n from @t").await, "1 2 3");
}

async fn a_value_too_large_to_send_is_refused(db: &Fixture) {
    let limit = db.run("create table @t (word longtext); select @@max_allowed_packet").await.parse().unwrap();
    assert_eq!(
        db.refused(&[], &format!(r#"[{{"word":"{}"}},{{"word":"a"}}]"#, "x".repeat(limit))).await,
        [0]
    );
}

async fn a_conflict_clause_that_rolls_back_dooms_the_transaction(db: &Fixture) {
    db.run("create table @t (n int unique on conflict rollback)").await;
    let transaction = db.database.session().begin().await.unwrap();
    assert_fails(
        db.query_in(&transaction.session().guarded(), "insert into @t values (1), (1)", "[]").await,
        Kind::Data,
        "",
    );
    assert_fails(transaction.commit().await, Kind::Data, "UNIQUE");
}

async fn a_large_transaction_lets_readers_in(db: &Fixture) {
    db.run("create table @t (raw blob)").await;
    let transaction = db.database.session().begin().await.unwrap();
    db.run_in(&transaction.session(), "insert into @t values (randomblob(20000000))").await;
    assert_eq!(db.run("select count(*) from @t").await, "0");
}
