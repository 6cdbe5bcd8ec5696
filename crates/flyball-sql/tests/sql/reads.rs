use flyball_sql::Kind;

use crate::fixture::{Fixture, assert_fails, cells, messages, numbered};

contract!(a_paused_read_does_not_hold_up_writes, wide_rows_come_in_small_chunks, a_bad_query_fails_at_once);

async fn a_paused_read_does_not_hold_up_writes(db: &Fixture) {
    db.run("create table @u (n int); create table @t (n int)").await;
    db.write_all(&[], &numbered(20_500, |n| format!(r#"{{"n":{n}}}"#))).await;
    let (database, copy) = (db.with_pool_size(1), flyball_sql::Table::new(&db.sql("@u"), vec![]));
    let mut rows = database.read(&db.sql("select n from @t order by n"), None).await.unwrap();
    let mut read = 0;
    while let Some(chunk) = rows.next().await.unwrap() {
        assert!(chunk.len() <= 1000 && cells(&chunk[..1]) == read.to_string());
        read += chunk.len();
        let chunk = messages(&numbered(chunk.len(), |n| chunk[n].to_string()));
        assert_eq!(database.session().write(&copy, chunk).await.unwrap(), []);
    }
    assert!(rows.next().await.unwrap().is_none());
    assert_eq!(db.run("select count(distinct n) from @u").await, "20500");
}

async fn wide_rows_come_in_small_chunks(db: &Fixture) {
    db.run("create table @t (word text)").await;
    db.write_all(&[], &numbered(400, |_| format!(r#"{{"word":"{}"}}"#, "x".repeat(60_000)))).await;
    let mut rows = db.database.read(&db.sql("select * from @t"), None).await.unwrap();
    assert_eq!(rows.next().await.unwrap().unwrap().len(), 18);
    drop(rows);
    db.run("drop table @t").await;
}

async fn a_bad_query_fails_at_once(db: &Fixture) {
    assert_fails(
        db.database.read(&db.sql("select * from @t"), None).await.map(drop),
        Kind::Missing,
        &db.name,
    );
    assert_fails(db.database.read("select $1", None).await.map(drop), Kind::Query, "$1");
    assert!(db.database.read("select 1 where 1 = 2", None).await.unwrap().next().await.unwrap().is_none());
}
