use std::time::Duration;

use flyball_json::Value;
use flyball_sql::{Cursor, Error, Kind, Lookback, take_originals};

use crate::fixture::{Engine, Fixture, assert_fails, cells, json};

contract!(
    a_row_that_commits_late_is_delivered_once,
    ties_and_twins_are_delivered_once,
    a_cursor_on_the_id_delivers_each_row_once,
    a_row_that_changes_within_the_lookback_is_delivered_again,
    zero_and_infinite_dates_hide_no_row,
    a_query_may_place_the_position_itself,
    nothing_before_the_start_is_read,
    text_and_dates_can_be_cursors,
    a_wrong_cursor_is_explained,
    a_limit_that_the_lookback_fills_hides_no_row,
    timestamps_in_a_text_column_hide_no_row,
    a_lookback_may_reach_below_the_columns_range,
    the_odd_columns_of_each_database_hide_no_row,
);

const ALL: &str = "select * from @t";

/// Each poll starts from a stored cursor, as after a restart, and must agree with the one that went on.
async fn poll(db: &Fixture, query: &str, cursor: &mut Cursor) -> Result<String, Error> {
    let mut restored = cursor.clone();
    restored.restore(&json(&cursor.save().to_string()));
    let (mut rows, mut new) = (db.database.read(&db.sql(query), Some(cursor)).await?, Vec::new());
    while let Some(chunk) = rows.next().await? {
        for mut row in chunk {
            take_originals(&mut row);
            let is_new = cursor.admit(&row)?;
            assert_eq!(restored.admit(&row)?, is_new);
            new.extend(is_new.then_some(row));
        }
    }
    cursor.end_poll()?;
    if cursor.has_next_page() {
        return Box::pin(poll(db, query, cursor)).await;
    }
    Ok(cells(&new))
}

/// Runs each change, then a poll that must give what is expected and another that must give nothing.
async fn follow(db: &Fixture, query: &str, mut cursor: Cursor, steps: &[(&str, &str)]) {
    for (change, expected) in steps {
        db.run(change).await;
        assert_eq!(poll(db, query, &mut cursor).await.unwrap(), *expected, "{change}");
        assert_eq!(poll(db, query, &mut cursor).await.unwrap(), "", "{change}");
    }
}

async fn a_row_that_commits_late_is_delivered_once(db: &Fixture) {
    let steps = [
        ("create table @t (n int)", ""),
        ("insert into @t values (8), (6)", "6 8"),
        ("insert into @t values (7)", "7"),
        ("insert into @t values (500)", "500"),
        ("insert into @t values (399), (400)", "400"),
    ];
    follow(db, "select n from @t; -- all", Cursor::new("n", None), &steps).await;
}

async fn ties_and_twins_are_delivered_once(db: &Fixture) {
    db.run(&format!("create table @t (n int, at {})", db.pick("timestamp", "timestamp", "datetime(3)")))
        .await;
    let (first, second) = (r#"1,"2024-01-01T10:00:00.5""#, r#"2,"2024-01-01T10:00:00.5""#);
    let twins = format!("{first} {first}");
    let steps = [
        ("insert into @t values (1, '2024-01-01 10:00:00.5'), (1, '2024-01-01 10:00:00.5')", twins.as_str()),
        ("insert into @t values (2, '2024-01-01T10:00:00.5')", second),
        ("insert into @t values (1, '2024-01-01 10:00:00.5')", first),
        (
            "insert into @t values (3, '2024-01-01 09:59:30'), (4, '2024-01-01T09:58:00')",
            r#"3,"2024-01-01T09:59:30""#,
        ),
    ];
    follow(db, ALL, Cursor::new("at", None), &steps).await;
}

async fn a_cursor_on_the_id_delivers_each_row_once(db: &Fixture) {
    db.run("create table @t (id int, done int)").await;
    let steps = [
        ("insert into @t values (1, 0)", "1,0"),
        ("update @t set done = 1; insert into @t values (2, 0)", "2,0"),
    ];
    follow(db, ALL, Cursor::new("id", None), &steps).await;
    let joined = [
        ("update @t set id = 1 where id = 2; delete from @t", ""),
        ("insert into @t values (1, 5), (1, 5)", "1,5 1,5"),
        ("insert into @t values (1, 4)", "1,4"),
    ];
    follow(db, ALL, Cursor::new("id", None), &joined).await;
}

async fn a_row_that_changes_within_the_lookback_is_delivered_again(db: &Fixture) {
    db.run("create table @t (id int, state int, version int)").await;
    let steps = [
        ("delete from @t; insert into @t values (1, 0, 5), (2, 0, 6)", "1,0,5 2,0,6"),
        ("update @t set state = 1 where id = 1", "1,1,5"),
        ("update @t set state = 0 where id = 1", "1,0,5"),
    ];
    follow(db, ALL, Cursor::new("version", None), &steps).await;
    follow(db, "select id as code, state, version from @t", Cursor::new("version", None), &steps).await;
    follow(db, ALL, Cursor::new("id", None).with_changes(true), &steps).await;
}

async fn zero_and_infinite_dates_hide_no_row(db: &Fixture) {
    db.run(&format!("create table @t (id int, at {})", db.pick("datetime", "timestamp", "datetime"))).await;
    let lowest = db.pick("", "-infinity", "0000-00-00T00:00:00");
    let odd = db.pick("0000-00-00", "infinity", "2026-00-00T00:00:00");
    let insert = |id, at| (format!("insert into @t values ({id}, '{at}')"), format!(r#"{id},"{at}""#));
    let rows = [
        insert(1, lowest),
        insert(2, odd),
        insert(3, "2026-01-01T10:00:00"),
        insert(4, "2026-02-01T10:00:00"),
    ];
    let steps = rows.each_ref().map(|(change, row)| (change.as_str(), row.as_str()));
    follow(db, ALL, Cursor::new("at", None), &steps).await;
    db.run("delete from @t").await;
    follow(db, "select * from @t where at >= $1", Cursor::new("at", None), &steps).await;
}

#[test]
fn a_saved_position_at_a_zero_or_infinite_date_goes_on() {
    for stuck in ["0000-00-00T00:00:00", "-infinity", "infinity"] {
        let mut cursor = Cursor::new("at", None);
        cursor.restore(&json(&format!(r#"{{"position":"{stuck}","floor":"{stuck}","window":[]}}"#)));
        assert!(cursor.admit(&json(r#"{"at":"2026-01-01T10:00:00"}"#)).unwrap(), "{stuck}");
        assert_eq!(cursor.save().field("position"), Some(&json(r#""2026-01-01T10:00:00""#)));
    }
}

async fn a_query_may_place_the_position_itself(db: &Fixture) {
    db.run(&format!("create table @t (n int, at {})", db.pick("timestamp", "timestamptz", "timestamp null")))
        .await;
    for (column, lookback) in [("n", Lookback::Amount(0_i64.into())), ("at", Lookback::Time(Duration::ZERO))]
    {
        db.run("delete from @t").await;
        let (first, second) = if column == "n" {
            ("-5", "2")
        } else {
            (r#""2024-01-01T10:00:00Z""#, r#""2024-01-01T11:00:00Z""#)
        };
        let insert = |n, hour| {
            format!("insert into @t values ({n}, '2024-01-01 {hour}:00:00{}')", db.pick("Z", "Z", ""))
        };
        let query = format!("select {column} from @t where {column} > $1");
        follow(
            db,
            &query,
            Cursor::new(column, Some(lookback)),
            &[(&insert(-5, 10), first), (&insert(2, 11), second)],
        )
        .await;
    }
}

async fn nothing_before_the_start_is_read(db: &Fixture) {
    db.run("create table @t (n int); insert into @t values (4), (5)").await;
    for start in ["5", r#""5""#] {
        follow(db, ALL, Cursor::new("n", None).with_start(json(start)), &[("select 1", "5")]).await;
    }
}

async fn text_and_dates_can_be_cursors(db: &Fixture) {
    db.run("create table @t (word varchar(9), day date)").await;
    let (early, late) =
        ("insert into @t values ('a', '2024-01-01')", "insert into @t values ('b', '2024-01-02')");
    for column in ["word", "day"] {
        let steps = [("delete from @t", ""), (early, r#""a","2024-01-01""#), (late, r#""b","2024-01-02""#)];
        follow(db, ALL, Cursor::new(column, None), &steps).await;
    }
}

async fn a_limit_that_the_lookback_fills_hides_no_row(db: &Fixture) {
    db.run("create table @t (n int); insert into @t values (1), (2), (3), (5), (6), (7)").await;
    let query = "select n from @t where n >= $1 order by n limit 3";
    let mut cursor = Cursor::new("n", None);
    for expected in ["1 2 3", "5 6", "7", ""] {
        assert_eq!(poll(db, query, &mut cursor).await.unwrap(), expected);
    }
    follow(db, query, cursor, &[("insert into @t values (4)", "4"), ("insert into @t values (8)", "8")])
        .await;
}

/// Inserts the values one at a time. Each is SQL and JSON alike, but for its quotes.
async fn assert_follows(db: &Fixture, declared: &str, cursor: Cursor, values: &[&str]) {
    db.run(&format!("drop table if exists @t; create table @t (k {declared})")).await;
    let steps: Vec<_> = values
        .iter()
        .map(|value| (format!("insert into @t values ({value})"), value.replace('\'', "\"")))
        .collect();
    let steps: Vec<_> = steps.iter().map(|(change, row)| (change.as_str(), row.as_str())).collect();
    follow(db, ALL, cursor, &steps).await;
}

async fn timestamps_in_a_text_column_hide_no_row(db: &Fixture) {
    for values in [
        ["'2024-01-02T23:00:00-05:00'", "'2024-01-02T23:00:30-05:00'"],
        ["'2024-01-02 10:00:00+0200'", "'2024-01-02 10:00:30+0200'"],
        ["'2024-01-02T10:00:00.100Z'", "'2024-01-02T10:00:00.500Z'"],
    ] {
        assert_follows(db, "varchar(40)", Cursor::new("k", Some(Lookback::Time(Duration::ZERO))), &values)
            .await;
    }
}

async fn a_lookback_may_reach_below_the_columns_range(db: &Fixture) {
    let cursor = Cursor::new("k", Some(Lookback::Amount(100_000_i64.into())));
    assert_follows(db, "smallint", cursor, &["5", "-32768"]).await;
}

async fn the_odd_columns_of_each_database_hide_no_row(db: &Fixture) {
    let cursor = || Cursor::new("k", None);
    match db.engine {
        Engine::Sqlite => {
            assert_follows(db, "int", cursor(), &["5", "'n/a'", "6", "500"]).await;
            assert_follows(db, "decimal text", cursor(), &["950", "1000", "1001"]).await;
        }
        Engine::Postgres => {
            let values = ["'2024-01-02T10:00:00Z'", "'9999-12-31T23:59:59Z'", "'2024-01-03T10:00:00Z'"];
            assert_follows(db, "timestamptz", cursor(), &values).await;
        }
        Engine::Mysql => {
            db.run("create table @t (k binary(1))").await;
            let steps = [
                ("insert into @t values (x'01')", r#""AQ==""#),
                ("insert into @t values (x'02')", r#""Ag==""#),
            ];
            follow(db, ALL, cursor(), &steps).await;
        }
    }
}

async fn a_wrong_cursor_is_explained(db: &Fixture) {
    db.run("create table @t (n int, m int); insert into @t values (1, null)").await;
    assert_fails(poll(db, ALL, &mut Cursor::new("stamp", None)).await, Kind::Missing, "stamp");
    assert_fails(poll(db, ALL, &mut Cursor::new("m", None)).await, Kind::Data, "`m` holds null");
    let mut timed = Cursor::new("n", Some(Lookback::Time(Duration::from_secs(1))));
    assert_fails(poll(db, ALL, &mut timed).await, Kind::Query, "must be a number");
}

#[test]
fn only_the_window_is_remembered() {
    let mut cursor = Cursor::new("n", Some(Lookback::Amount(10_i64.into())));
    let row = |n: u32| json(&format!(r#"{{"n":{n}}}"#));
    assert!((0..10_000).all(|n| cursor.admit(&row(n)).unwrap()));
    assert!(cursor.save().to_string().len() < 1000);
    assert!([9999, 9989, 5].into_iter().all(|n| !cursor.admit(&row(n)).unwrap()));
    assert_fails(cursor.admit(&json(r#"{"m":1}"#)), Kind::Missing, "no column `n`");
    cursor.restore(&Value::Null);
    assert!(cursor.admit(&row(5)).unwrap());
}
