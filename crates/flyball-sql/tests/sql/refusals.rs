//! Whatever a database has against a row, only that row's message fails, and the others are written once.

use flyball_sql::Kind;

use crate::fixture::{Fixture, assert_fails, numbered};

contract!([sqlite] [any_error_of_a_trigger_refuses_one_message, a_rollback_or_a_deferred_key_refuses_one_message]);
contract!([postgres] [any_error_of_a_trigger_refuses_one_message, an_error_of_a_type_or_an_index_refuses_one_message]);
contract!([mysql][any_error_of_a_trigger_refuses_one_message]);

async fn assert_refuses_alone(db: &Fixture, upsert_on: &[&str], context: &str) {
    db.run("delete from @t").await;
    let refused = db.write(upsert_on, &numbered(20, |id| format!(r#"{{"id":{id}}}"#))).await;
    let refused = refused.unwrap_or_else(|error| panic!("{context}: {error:?}"));
    assert_eq!(refused.iter().map(|(position, _)| *position).collect::<Vec<_>>(), [5, 13], "{context}");
    assert_eq!(db.run("select count(*), count(distinct id) from @t").await, "18,18", "{context}");
}

async fn any_error_of_a_trigger_refuses_one_message(db: &Fixture) {
    let failures: &[&str] = db.pick(
        &[
            "select raise(fail, 'no')",
            "select raise(rollback, 'no')",
            "select json_extract('1', 'bad' || new.id)",
        ],
        &[
            "raise exception 'no' using errcode = 'CR001'",
            "raise insufficient_privilege",
            "raise disk_full",
            "raise serialization_failure",
            "raise invalid_column_reference",
            "assert false",
            "select 1 into strict new.id where false",
            "perform * from absent",
        ],
        &[
            "signal sqlstate '45000' set mysql_errno = 30001",
            "signal sqlstate '45000' set mysql_errno = 1213",
            "signal sqlstate '08000'",
            "signal sqlstate '08S01' set mysql_errno = 9000",
            "signal sqlstate 'HY000' set mysql_errno = 5000",
            "select 1 union select 2 into @one",
            "call absent()",
        ],
    );
    for failure in failures {
        db.run("drop table if exists @t; create table @t (id int primary key)").await;
        let trigger = "create trigger @u before insert on @t for each row";
        let is_bad = "new.id in (5, 13)";
        db.run(&db.pick(
            format!("{trigger} when {is_bad} begin {failure}; end"),
            format!(
                "create or replace function @u() returns trigger language plpgsql as \
                 $$ begin if {is_bad} then {failure}; end if; return new; end $$; {trigger} execute function @u()"
            ),
            format!("{trigger} begin if {is_bad} then {failure}; end if; end"),
        ))
        .await;
        assert_refuses_alone(db, &[], failure).await;
        assert_refuses_alone(db, &["id"], failure).await;
    }
}

async fn a_rollback_or_a_deferred_key_refuses_one_message(db: &Fixture) {
    db.run("create table @t (id int unique on conflict rollback)").await;
    assert_eq!(db.refused(&[], r#"[{"id":1},{"id":2},{"id":1},{"id":3}]"#).await, [2]);
    assert_eq!(db.run("select * from @t").await, "1 2 3");

    let parents: Vec<_> = (0..20).filter(|id| ![5, 13].contains(id)).map(|id| format!("({id})")).collect();
    db.run(&format!("create table @u (id int primary key); insert into @u values {}", parents.join(",")))
        .await;
    db.run("drop table @t; create table @t (id int references @u deferrable initially deferred)").await;
    assert_refuses_alone(db, &[], "a deferred key").await;
}

async fn an_error_of_a_type_or_an_index_refuses_one_message(db: &Fixture) {
    db.run("create extension hstore; create table @t (word text primary key, tags hstore, query tsquery)")
        .await;
    let long: String = (0..4000_u64).map(|n| n.wrapping_mul(0x9E37_79B9_7F4A_7C15).to_string()).collect();
    let rows = format!(
        r#"[{{"word":"a"}}, {{"word":"b","tags":"broken"}}, {{"word":"c","query":"& &"}}, {{"word":"{long}"}}, {{"word":"d"}}]"#
    );
    for upsert_on in [&[][..], &["word"]] {
        assert_eq!(db.refused(upsert_on, &rows).await, [1, 2, 3]);
        assert_eq!(db.run("select word from @t order by 1").await, r#""a" "d""#);
    }
    assert_fails(db.refusal(r#"{"word":"e","tags":"broken"}"#).await, Kind::Data, "`tags`");
}
