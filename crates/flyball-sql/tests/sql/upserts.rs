use flyball_sql::Kind;

use crate::fixture::{Fixture, assert_fails, numbered};

contract!(
    the_last_row_of_a_key_wins,
    a_missing_field_is_left_alone,
    only_the_named_key_updates,
    the_key_must_exist_and_be_unique,
);

async fn the_last_row_of_a_key_wins(db: &Fixture) {
    db.run("create table @t (a int, b varchar(9), n int, primary key (a, b))").await;
    db.write_all(&["b", "A"], &numbered(5000, |n| format!(r#"{{"a":{},"b":"x","n":{n}}}"#, n % 50))).await;
    assert_eq!(db.run("select count(*), min(n), max(n) from @t").await, "50,4950,4999");
    db.write_all(&["a", "b"], r#"[[{"a":1,"b":"x","n":1},{"a":"01","b":"x","n":2}], {"a":1,"b":"x"}]"#).await;
    assert_eq!(db.run("select n from @t where a = 1").await, "2");
}

async fn a_missing_field_is_left_alone(db: &Fixture) {
    db.run("create table @t (id int primary key, name varchar(9) not null, n int default 7, m int)").await;
    let rows = r#"[{"id":1,"name":"a","n":1,"m":1}, {"id":2,"name":"b"}, {"id":1,"m":2}, {"id":3,"m":3}, {"id":2,"n":null}]"#;
    assert_eq!(db.refused(&["id"], rows).await, [3]);
    assert_eq!(db.run("select * from @t order by id").await, r#"1,"a",1,2 2,"b",null,null"#);
}

async fn only_the_named_key_updates(db: &Fixture) {
    db.run("create table @t (id int primary key, email varchar(9) unique, n int)").await;
    let rows =
        r#"[{"id":1,"email":"a","n":1}, {"id":2,"email":"a","n":2}, {"id":1,"email":"b","n":3}, {"n":4}]"#;
    assert_eq!(db.refused(&["id"], rows).await, [1, 3]);
    assert_eq!(db.run("select * from @t").await, r#"1,"b",3"#);
}

async fn the_key_must_exist_and_be_unique(db: &Fixture) {
    db.run("create table @t (id int primary key, n int)").await;
    assert_fails(db.write(&["n"], r#"[{"id":1,"n":1}]"#).await, Kind::Query, "unique index on (n)");
    assert_fails(db.write(&["idd"], r#"[{"id":1}]"#).await, Kind::Missing, "did you mean `id`");
}
