use std::time::Duration;

use flyball_sql::{Kind, Session};

use crate::fixture::{Engine, Fixture, assert_fails, open, until};

contract!(
    a_dropped_statement_is_cancelled,
    a_dropped_statement_dooms_its_transaction,
    a_wait_for_a_lock_can_be_dropped
);

fn endless(db: &Fixture) -> &'static str {
    db.pick(
        "insert into @t with recursive c (n) as (select 1 union all select n from c) select max(n) from c",
        "insert into @t select 1 from pg_sleep(1000)",
        "insert into @t select sleep(1000)",
    )
}

/// Starts a statement that does not end, and drops it once it is running.
async fn abandon_endless(db: &Fixture, session: &Session) {
    let running = async {
        // SQLite does not tell, and must get it right at any moment.
        tokio::time::sleep(Duration::from_millis(20)).await;
        until(async || db.engine == Engine::Sqlite || count_endless(db).await == "1").await;
    };
    tokio::select! {
        biased;
        result = db.query_in(session, endless(db), "[]") => panic!("{result:?}"),
        () = running => {}
    }
    until(async || count_endless(db).await == "0").await;
}

async fn count_endless(db: &Fixture) -> String {
    db.run(db.pick(
        "select 0",
        "select count(*) from pg_stat_activity where query like 'insert into @t %' and wait_event = 'PgSleep'",
        "select count(*) from information_schema.processlist where info like 'insert into @t %'",
    ))
    .await
}

async fn a_dropped_statement_is_cancelled(db: &Fixture) {
    db.run("create table @t (n int)").await;
    let session = db.with_pool_size(1).session();
    abandon_endless(db, &session).await;
    assert_eq!(db.run_in(&session, "insert into @t values (5); select n from @t").await, "5");
}

async fn a_dropped_statement_dooms_its_transaction(db: &Fixture) {
    db.run("create table @t (n int)").await;
    let transaction = db.database.session().begin().await.unwrap();
    db.run_in(&transaction.session(), "insert into @t values (1)").await;
    abandon_endless(db, &transaction.session().guarded()).await;
    assert_fails(transaction.commit().await, Kind::Cancelled, "cancelled");
    assert_eq!(db.run("insert into @t values (5); select n from @t").await, "5");
}

async fn a_wait_for_a_lock_can_be_dropped(db: &Fixture) {
    db.run("create table @t (n int); insert into @t values (0)").await;
    let holder = db.database.session().begin().await.unwrap();
    db.run_in(&holder.session(), "update @t set n = 1").await;
    let other = open(&db.url).session();
    let waiting =
        async { db.run_in(&other.begin().await.unwrap().session(), "update @t set n = n + 10").await };
    assert!(tokio::time::timeout(Duration::from_millis(100), waiting).await.is_err());
    let (_, committed) = tokio::join!(db.run_in(&other, "update @t set n = n + 100"), holder.commit());
    committed.unwrap();
    assert_eq!(db.run("select n from @t").await, "101");
}

mod of_servers {
    use super::*;

    contract!([postgres, mysql] [
        an_idle_connection_that_died_is_replaced,
        a_lost_statement_is_in_doubt_only_if_it_commits_itself,
        a_lost_connection_dooms_the_transaction,
        a_conflict_dooms_the_outermost_transaction,
    ]);

    async fn connection_id(db: &Fixture, session: &Session) -> String {
        db.run_in(session, db.pick("", "select pg_backend_pid()", "select connection_id()")).await
    }

    async fn kill(db: &Fixture, session: &Session) {
        kill_by_id(db, &connection_id(db, session).await).await;
    }

    async fn kill_by_id(db: &Fixture, id: &str) {
        db.run(&db.pick("", "select pg_terminate_backend(ID)", "kill ID").replace("ID", id)).await;
        let list = db.pick("", "pg_stat_activity where pid", "information_schema.processlist where id");
        until(async || db.run(&format!("select 1 from {list} = {id}")).await.is_empty()).await;
    }

    async fn an_idle_connection_that_died_is_replaced(db: &Fixture) {
        let session = db.with_pool_size(1).session();
        kill(db, &session).await;
        // One that has answered within the last 5 ms is not idle.
        tokio::time::sleep(Duration::from_millis(5)).await;
        assert_eq!(db.run_in(&session, "select 1").await, "1");
    }

    async fn a_lost_statement_is_in_doubt_only_if_it_commits_itself(db: &Fixture) {
        let kill_own = db.pick(
            "",
            "do $$ begin perform pg_terminate_backend(pg_backend_pid()); end $$",
            "kill connection_id()",
        );
        assert_fails(db.query(kill_own, "[]").await, Kind::InDoubt, "not known");
        db.run("create table @t (n int)").await;
        let session = db.with_pool_size(1).session();
        let id = connection_id(db, &session).await;
        let (lost, ()) = tokio::join!(db.query_in(&session, endless(db), "[]"), async {
            until(async || count_endless(db).await == "1").await;
            kill_by_id(db, &id).await;
        });
        assert_fails(lost, Kind::Disconnected, "");
        assert_eq!(db.run_in(&session, "select count(*) from @t").await, "0");
    }

    async fn a_lost_connection_dooms_the_transaction(db: &Fixture) {
        let transaction = db.database.session().begin().await.unwrap();
        kill(db, &transaction.session()).await;
        let error = db.query_in(&transaction.session().guarded(), "select 1", "[]").await.unwrap_err();
        assert_eq!((error.kind(), transaction.abort_cause().as_ref()), (Kind::Disconnected, Some(&error)));
        assert_eq!(transaction.commit().await, Err(error));
    }

    async fn a_conflict_dooms_the_outermost_transaction(db: &Fixture) {
        db.run("create table @t (n int); insert into @t values (0)").await;
        let both = tokio::sync::Barrier::new(2);
        let increment = async || {
            let outer = db.database.session().begin().await.unwrap();
            let inner = outer.session().begin().await.unwrap();
            db.run_in(&inner.session(), "select n from @t").await;
            both.wait().await;
            match db.query_in(&inner.session().guarded(), "update @t set n = n + 1", "[]").await {
                Ok(_) => inner.commit().await.unwrap(),
                Err(_) => inner.rollback().await,
            }
            outer.commit().await
        };
        let (first, second) = tokio::join!(increment(), increment());
        assert_fails(first.and(second), Kind::Conflict, "");
        assert_eq!(db.run("select n from @t").await, "1");
    }
}
