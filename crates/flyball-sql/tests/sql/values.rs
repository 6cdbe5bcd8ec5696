use flyball_sql::Kind;

use crate::fixture::{Engine, Fixture, assert_fails, messages};

contract!(
    every_digit_survives_a_write_and_an_argument,
    strings_go_into_columns_of_any_type,
    json_of_every_type_comes_back,
    text_with_any_characters_comes_back,
    a_zone_is_converted_for_timestamps_and_kept_for_text,
    nothing_is_rounded_silently,
    an_empty_cell_is_null_unless_its_column_is_text,
);

async fn create_typed(db: &Fixture) {
    let amount = db.pick("decimal text", "numeric(30, 2)", "decimal(30, 2)");
    let at = db.pick("timestamp", "timestamptz", "timestamp(6) null");
    let columns = "ratio double precision, ok boolean, doc json, day date, note text";
    db.run(&format!("create table @t (id bigint, amt {amount}, at {at}, {columns})")).await;
}

async fn every_digit_survives_a_write_and_an_argument(db: &Fixture) {
    create_typed(db).await;
    let row = r#"{"id":9007199254740995,"amt":12345678901234567.10,"at":"2024-02-29T23:59:58.123456Z","ratio":0.1,"ok":true,"doc":{"z":12345678901234567.10,"a":[null]},"day":"2024-02-29","note":null}"#;
    db.write_all(&[], &format!("[{row}]")).await;
    let args = messages(&format!("[{row}]"))[0][0].values().map(ToString::to_string).collect::<Vec<_>>();
    db.run_with("insert into @t values ($1, $2, $3, $4, $5, $6, $7, $8)", &format!("[{}]", args.join(",")))
        .await;
    let rows = db.query("select * from @t", "[]").await.unwrap();
    assert_eq!(rows.iter().map(ToString::to_string).collect::<Vec<_>>(), [row, row]);
    assert_eq!(db.run_with("select count(*) from @t where amt = $1", "[12345678901234567.11]").await, "0");
}

async fn strings_go_into_columns_of_any_type(db: &Fixture) {
    create_typed(db).await;
    let row = r#"{"id":"0042","amt":"-0.50","at":"2024-01-02 03:04:05+01:00","ratio":"3e2","ok":"FALSE","doc":"{\"a\":1}","day":"2024-01-02","note":"00420"}"#;
    db.write_all(&[], &format!("[{row}]")).await;
    assert_eq!(
        db.run("select * from @t").await,
        r#"42,-0.50,"2024-01-02T02:04:05Z",300,false,{"a":1},"2024-01-02","00420""#
    );
}

async fn json_of_every_type_comes_back(db: &Fixture) {
    db.run("create table @t (n int, doc json)").await;
    let docs =
        ["12345678901234567.10", "7", r#""7""#, r#""plain""#, "true", "[]", r#"{"a":"\\\t\""}"#, "null"];
    db.write_all(&[], &crate::fixture::numbered(docs.len(), |n| format!(r#"{{"n":{n},"doc":{}}}"#, docs[n])))
        .await;
    assert_eq!(db.run("select doc from @t order by n").await, docs.join(" "));
}

async fn text_with_any_characters_comes_back(db: &Fixture) {
    let (bytes, charset) = db.pick(("blob", ""), ("bytea", ""), ("blob", "charset utf8mb4"));
    db.run(&format!("create table @t (n int, word text, raw {bytes}) {charset}")).await;
    let rows = r#"[{"n":1,"word":"\\N\t\r\n\\.\n'\"😀","raw":"AP9cCg=="},{"n":2,"word":"","raw":"AA=="},{"n":3,"word":1.50}]"#;
    db.write_all(&[], rows).await;
    let expected = r#""\\N\t\r\n\\.\n'\"😀","AP9cCg==" "","AA==" "1.50",null"#;
    assert_eq!(db.run("select word, raw from @t order by n").await, expected);
    assert_fails(db.refusal(r#"{"raw":"not base64"}"#).await, Kind::Data, "`raw` cannot take \"not base64\"");
}

async fn a_zone_is_converted_for_timestamps_and_kept_for_text(db: &Fixture) {
    let local = db.pick("datetime", "timestamp", "datetime");
    db.run(&format!("create table @t (note text, at {local})")).await;
    let zoned = "2024-01-02T03:00:00+02:00";
    db.write_all(&[], &format!(r#"[{{"note":"{zoned}","at":"{zoned}"}}]"#)).await;
    db.run_with("insert into @t values ($1, $2)", &format!(r#"["{zoned}","{zoned}"]"#)).await;
    let row = format!(r#""{zoned}","2024-01-02T01:00:00{}""#, db.pick("Z", "", ""));
    assert_eq!(db.run("select * from @t").await, format!("{row} {row}"));
    let (filter, args) = ("from @t where at = $1 and note = $2", format!(r#"["{zoned}","{zoned}"]"#));
    assert_eq!(db.run_with(&format!("select count(*) {filter}"), &args).await, "2");
    db.run_with("update @t set at = $1 where at = $1 and note = $2", &args).await;
    assert_eq!(db.run_with(&format!("delete {filter}; select count(*) from @t"), &args).await, "0");
}

async fn nothing_is_rounded_silently(db: &Fixture) {
    let at = db.pick("datetime", "timestamp(0)", "datetime");
    let columns = "amt decimal(30, 2), ratio double precision, n int, day date, code varchar(2)";
    db.run(&format!("create table @t ({columns}, at {at})")).await;
    assert_fails(db.refusal(r#"{"ratio":12345678901234567.10}"#).await, Kind::Data, "TEXT");
    assert_fails(db.refusal(r#"{"ratio":9007199254740995}"#).await, Kind::Data, "`ratio`");
    db.write_all(
        &[],
        r#"[{"amt":1.500,"ratio":0.30000000000000004,"n":3.0,"at":"2024-01-01T00:00:00.000Z"}]"#,
    )
    .await;
    let computed = vec![vec![[("amt", (0.1 + 0.2).into())].into_iter().collect()]];
    assert_eq!(db.database.session().write(&db.table(&[]), computed).await.unwrap(), []);
    if db.engine == Engine::Sqlite {
        assert_fails(db.refusal(r#"{"amt":"12345678901234567.10"}"#).await, Kind::Data, "TEXT");
        let bound = db.query("insert into @t (amt) values ($1)", "[12345678901234567.10]").await;
        assert_fails(bound, Kind::Data, "`amt` cannot take 12345678901234567.10");
    } else {
        assert_fails(db.refusal(r#"{"amt":1.005}"#).await, Kind::Data, "decimal_round(2)");
        assert_fails(db.refusal(r#"{"n":"1.5"}"#).await, Kind::Data, "not a whole number");
        assert_fails(db.refusal(r#"{"n":1e99}"#).await, Kind::Data, "n");
        assert_fails(db.refusal(r#"{"day":"2024-01-01T10:00:00"}"#).await, Kind::Data, "time of day");
        assert_fails(db.refusal(r#"{"at":"2024-01-01T10:00:00.5"}"#).await, Kind::Data, "0 decimal places");
        assert_fails(db.refusal(r#"{"at":"2024-13-01T10:00:00+01:00"}"#).await, Kind::Data, "at");
        assert_fails(db.refusal(r#"{"code":"abc"}"#).await, Kind::Data, "code");
    }
    assert_eq!(db.run("select count(*) from @t").await, "2");
}

async fn an_empty_cell_is_null_unless_its_column_is_text(db: &Fixture) {
    create_typed(db).await;
    let bytes = db.pick("blob", "bytea", "blob");
    db.run(&format!("alter table @t add raw {bytes}")).await;
    db.write_all(
        &[],
        r#"[{"id":"","amt":"","at":"","ratio":"","ok":"","doc":"","day":"","note":"","raw":""}]"#,
    )
    .await;
    let amount = db.pick(r#""""#, "null", "null");
    assert_eq!(
        db.run("select * from @t").await,
        format!(r#"null,{amount},null,null,null,null,null,"",null"#)
    );

    db.run(&format!("drop table @t; create table @t (n int not null, raw {bytes} not null)")).await;
    assert_eq!(db.refused(&[], r#"[{"n":"","raw":""},{"n":1,"raw":""}]"#).await, [0]);
    assert_eq!(db.run("select * from @t").await, r#"1,"""#);
}
