use flyball_sql::Kind;

use crate::fixture::{Fixture, assert_fails};

contract!(
    placeholders_come_in_any_order_and_repeat,
    placeholders_in_strings_names_and_comments_are_left_alone,
    a_bare_argument_comes_back_as_it_went,
    wrong_arguments_are_explained,
    a_script_gives_its_last_rows_and_fails_as_a_whole,
    a_trigger_is_one_statement,
    a_query_cannot_leave_a_transaction_open,
    repeated_column_names_keep_every_value,
    errors_have_a_kind_and_name_the_culprit,
    a_large_result_is_refused,
    a_prepared_statement_follows_a_changed_table,
);

async fn placeholders_come_in_any_order_and_repeat(db: &Fixture) {
    db.run("create table @t (n int, word text)").await;
    assert_eq!(
        db.run_with("insert into @t values ($2, $1), ($2 + 1, $1)", r#"["it's; $1", "41"]"#).await,
        ""
    );
    let rows =
        db.query("select word, n from @t where n > $3 and word = $1", r#"["it's; $1", null, 41]"#).await;
    assert_eq!(rows.unwrap()[0].to_string(), r#"{"word":"it's; $1","n":42}"#);
    assert_eq!(db.run_with("select n from @t order by n limit $1", "[1]").await, "41");
}

async fn placeholders_in_strings_names_and_comments_are_left_alone(db: &Fixture) {
    let own = db.pick("'$4' as [$5]", "$a$$4$a$ /* /* */ $5 */", "concat('$', right('\\' $4', 1)) # $5\n");
    let sql = format!("select 'a''$2' as \"$3;\", /* $6 */ $1 as n, {own} -- $7 ;");
    assert_eq!(db.run_with(&sql, "[1]").await, r#""a'$2",1,"$4""#);
}

async fn a_bare_argument_comes_back_as_it_went(db: &Fixture) {
    for arg in
        ["7", "1.5", "12345678901234567.10", r#""7""#, "null", r#"{"b":1.10,"a":[]}"#, "[1,2]", r#""é😀""#]
    {
        assert_eq!(db.run_with("select $1 as v", &format!("[{arg}]")).await, arg);
    }
    assert_eq!(db.run_with("select $1 + $2 as v", "[1, 2]").await, "3");
    assert_eq!(db.run_with("select 1 as v where $1 > $2 and $3 is null", "[10, 9, null]").await, "1");
}

async fn wrong_arguments_are_explained(db: &Fixture) {
    assert_fails(db.query("select $1, $2", "[1]").await, Kind::Query, "up to $2, but 1 argument was");
    assert_fails(db.query("select '$1'", "[1]").await, Kind::Query, "without quotes");
    assert_fails(db.query("select $0", "[]").await, Kind::Query, "from $1");
    assert_fails(db.query("select $99999999999999999999999", "[]").await, Kind::Query, "0 arguments");
    assert_fails(db.query(" ; -- nothing", "[]").await, Kind::Query, "empty");
    assert_fails(db.query("select ?", "[]").await, Kind::Query, db.pick("write $1", "syntax", "write $1"));
    for unfinished in ["select 'a", "select (", "select \0 from", "select $a$ from", "select \"é\\"] {
        let error = db.query(unfinished, "[]").await.err();
        assert!(error.as_ref().is_none_or(|error| error.kind() == Kind::Query), "{unfinished}: {error:?}");
    }
}

async fn a_script_gives_its_last_rows_and_fails_as_a_whole(db: &Fixture) {
    let script =
        "create table @t (n int primary key); insert into @t values (1); select 5; select n from @t;";
    assert_eq!(db.run(script).await, "1");
    assert_fails(
        db.query("insert into @t values (2); insert into @t values (1)", "[]").await,
        Kind::Data,
        "",
    );
    assert_eq!(db.run_with("insert into @t values ($2); select n from @t where n > $1", "[1, 3]").await, "3");
}

async fn a_trigger_is_one_statement(db: &Fixture) {
    let copy = "insert into @u values (case when new.n > 0 then 1 end); insert into @u values (2);";
    let trigger = db.pick(
        format!("create trigger @t_copy after insert on @t begin {copy} end"),
        format!(
            "create function pg_temp.@t() returns trigger language plpgsql as $$ begin {copy} return new; end $$;
             create trigger copy after insert on @t for each row execute function pg_temp.@t()"
        ),
        format!("create trigger @t_copy after insert on @t for each row begin if true then {copy} end if; end"),
    );
    let script =
        format!("create table @t (n int); create table @u (n int); {trigger}; insert into @t values (9)");
    assert_eq!(db.run(&format!("{script}; select n from @u order by n")).await, "1 2");
}

async fn a_query_cannot_leave_a_transaction_open(db: &Fixture) {
    db.run("create table @t (n int primary key)").await;
    assert_fails(db.query("begin", "[]").await, Kind::Query, "`scope`");
    db.run("begin; insert into @t values (1); commit").await;
    let session = db.with_pool_size(1).session();
    let failing = "begin; insert into @t values (2); insert into @t values (1); commit";
    assert_fails(db.query_in(&session, failing, "[]").await, Kind::Data, "");
    db.run_in(&session, "insert into @t values (3)").await;
    assert_eq!(db.run("select n from @t order by n").await, "1 3");
}

async fn repeated_column_names_keep_every_value(db: &Fixture) {
    let rows = db.query("select 1 as id, 2 as id, 3 as id_2", "[]").await.unwrap();
    assert_eq!(rows[0].to_string(), r#"{"id":1,"id_3":2,"id_2":3}"#);
}

async fn errors_have_a_kind_and_name_the_culprit(db: &Fixture) {
    assert_fails(db.query("select * from @t", "[]").await, Kind::Missing, &db.name);
    db.run("create table @t (n int not null)").await;
    assert_fails(db.query("select colour from @t", "[]").await, Kind::Missing, "colour");
    assert_fails(db.query("insert into @t values ($1)", "[null]").await, Kind::Data, "n");
    assert_fails(db.query("selct 1", "[]").await, Kind::Query, "selct");
}

async fn a_large_result_is_refused(db: &Fixture) {
    let session = db.with_pool_size(1).session();
    let many =
        "with recursive c (n) as (select 1 union all select n + 1 from c where n < 900) select a.n from c a";
    assert_fails(
        session.query(&format!("{many}, c b, c d"), vec![], 10_000).await,
        Kind::TooLarge,
        "read_sql",
    );
    let transaction = session.begin().await.unwrap();
    assert_fails(transaction.session().guarded().query(many, vec![], 10_000).await, Kind::TooLarge, "10000");
    assert_eq!(db.run_in(&transaction.session(), "select 1").await, "1");
}

async fn a_prepared_statement_follows_a_changed_table(db: &Fixture) {
    db.run("create table @t (n int); insert into @t values (1)").await;
    assert_eq!(db.run_with("select * from @t where n = $1", r#"["1"]"#).await, "1");
    db.run("drop table @t; create table @t (n text, m int); insert into @t values ('a', 2)").await;
    assert_eq!(db.run_with("select * from @t where n = $1", r#"["a"]"#).await, r#""a",2"#);
}
