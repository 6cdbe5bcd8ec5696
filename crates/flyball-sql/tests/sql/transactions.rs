use std::sync::Arc;

use flyball_sql::{Error, Kind, Session};
use tokio::sync::Semaphore;

use crate::fixture::{Fixture, ROOM, assert_fails, cells, json, messages};

contract!(
    changes_are_invisible_until_the_commit,
    dropping_rolls_back,
    savepoints_nest,
    a_guarded_failure_leaves_it_usable,
    an_unguarded_failure_cannot_be_committed,
    a_query_cannot_end_it,
    concurrent_increments_lose_nothing,
);

async fn changes_are_invisible_until_the_commit(db: &Fixture) {
    db.run("create table @t (n int primary key)").await;
    let transaction = db.database.session().begin().await.unwrap();
    let session = transaction.session();
    let refused = session.write(&db.table(&[]), messages(r#"[{"n":1},{"n":1},{"n":2}]"#)).await.unwrap();
    assert_eq!(refused.len(), 1);
    assert_eq!(db.run_in(&session, "select count(*) from @t").await, "2");
    assert_eq!(db.run("select count(*) from @t").await, "0");
    transaction.commit().await.unwrap();
    assert_eq!(db.run("select count(*) from @t").await, "2");
    assert_fails(db.query_in(&session, "select 1", "[]").await, Kind::Query, "has ended");
}

async fn dropping_rolls_back(db: &Fixture) {
    db.run("create table @t (n int primary key)").await;
    let pool = db.with_pool_size(1).session();
    let transaction = pool.begin().await.unwrap();
    let outliving = transaction.session();
    db.run_in(&outliving, "insert into @t values (1), (2)").await;
    std::thread::spawn(|| drop(transaction)).join().unwrap();
    db.run_in(&pool, "insert into @t values (1)").await;
    assert_eq!(db.run("select n from @t").await, "1");
}

async fn savepoints_nest(db: &Fixture) {
    db.run("create table @t (n int primary key)").await;
    let outer = db.database.session().begin().await.unwrap();
    let inner = async |session: Session, n| {
        let inner = session.begin().await.unwrap();
        db.run_in(&inner.session(), &format!("insert into @t values ({n})")).await;
        inner
    };
    inner(outer.session(), 1).await.commit().await.unwrap();
    let failed = inner(outer.session(), 2).await;
    inner(failed.session(), 3).await.commit().await.unwrap();
    assert_fails(db.query_in(&failed.session(), "insert into @t values (1)", "[]").await, Kind::Data, "");
    failed.rollback().await;
    inner(outer.session(), 4).await.commit().await.unwrap();
    drop(inner(outer.session(), 5).await);
    outer.commit().await.unwrap();
    assert_eq!(db.run("select n from @t order by n").await, "1 4");
}

async fn a_guarded_failure_leaves_it_usable(db: &Fixture) {
    db.run("create table @t (n int primary key, word text)").await;
    let transaction = db.database.session().begin().await.unwrap();
    let (session, insert) =
        (transaction.session(), "insert into @t (n) values ($1); insert into @t (n) values (1)");
    db.query_in(&session.guarded(), insert, "[2]").await.unwrap();
    assert_fails(db.query_in(&session.guarded(), insert, "[3]").await, Kind::Data, "");
    assert_fails(db.query_in(&session.guarded(), "select * from @u", "[]").await, Kind::Missing, "");
    db.query_in(&session, "select $1 + $1 from @t where word = $2", "[1, 2]").await.unwrap();
    transaction.commit().await.unwrap();
    assert_eq!(db.run("select n from @t order by n").await, "1 2");
}

async fn an_unguarded_failure_cannot_be_committed(db: &Fixture) {
    db.run("create table @t (n int primary key)").await;
    let transaction = db.database.session().begin().await.unwrap();
    db.run_in(&transaction.session(), "insert into @t values (1)").await;
    let error = db.query_in(&transaction.session(), "insert into @t values (1)", "[]").await.unwrap_err();
    assert_eq!(transaction.abort_cause(), None);
    assert_eq!(transaction.commit().await, Err(error));
    assert_eq!(db.run("select count(*) from @t").await, "0");
}

async fn a_query_cannot_end_it(db: &Fixture) {
    let transaction = db.database.session().begin().await.unwrap();
    for ending in ["commit", "select 1; ROLLBACK", db.pick("end", "abort", "create table @t (n int)")] {
        assert_fails(db.query_in(&transaction.session(), ending, "[]").await, Kind::Query, "commit");
    }
}

async fn concurrent_increments_lose_nothing(db: &Fixture) {
    async fn increment(session: &Session, table: &str) -> Result<(), Error> {
        let transaction = session.begin().await?;
        let read = transaction.session().query(&format!("select n + 1 from {table}"), vec![], ROOM).await?;
        transaction
            .session()
            .query(&format!("update {table} set n = $1"), vec![json(&cells(&read))], ROOM)
            .await?;
        transaction.commit().await
    }

    db.run("create table @t (n int); insert into @t values (0)").await;
    let places = Arc::new(Semaphore::new(db.database.max_transactions().min(6)));
    let tasks = (0..200).map(|_| {
        let (session, table, places) = (db.database.session(), db.name.clone(), places.clone());
        tokio::spawn(async move {
            let _place = places.acquire().await;
            while let Err(error) = increment(&session, &table).await {
                assert_eq!(error.kind(), Kind::Conflict, "{error}");
            }
        })
    });
    futures_util::future::try_join_all(tasks).await.unwrap();
    assert_eq!(db.run("select n from @t").await, "200");
}
