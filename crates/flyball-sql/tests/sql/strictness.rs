//! What a server would guess at or cut short. SQLite does neither.

use flyball_sql::Kind;

use crate::fixture::{Engine, Fixture, assert_fails};

contract!([postgres, mysql] [no_date_is_left_to_a_guess, narrow_columns_refuse_what_they_would_change]);

async fn no_date_is_left_to_a_guess(db: &Fixture) {
    db.run(&format!("create table @t (day date, at {})", db.pick("", "timestamp", "datetime"))).await;
    for (written, day) in [
        ("03.04.2027", "2027-04-03"),
        ("3. 4. 2027", "2027-04-03"),
        ("13/04/2027", "2027-04-13"),
        ("04/13/2027", "2027-04-13"),
        ("2027/4/3", "2027-04-03"),
    ] {
        db.run("delete from @t").await;
        db.write_all(&[], &format!(r#"[{{"day":"{written}","at":"{written} 10:30"}}]"#)).await;
        assert_eq!(db.run("select * from @t").await, format!(r#""{day}","{day}T10:30:00""#));
    }
    for unclear in
        ["03/04/2027", "03-04-2027", "03.04.27", "27-04-03", "030427", "030427103000", "10:30 03/04/2027"]
    {
        assert_fails(db.refusal(&format!(r#"{{"at":"{unclear}"}}"#)).await, Kind::Data, "YYYY-MM-DD");
    }
    assert_fails(db.refusal(r#"{"day":270403}"#).await, Kind::Data, "YYYY-MM-DD");
    db.write_all(&[], r#"[{"day":20270403,"at":20270403103000}]"#).await;
    assert_eq!(
        db.run("select count(*) from @t where day = '2027-04-03' and at = '2027-04-03 10:30'").await,
        "2"
    );
    if db.engine == Engine::Postgres {
        assert_fails(db.query("select $1::date", r#"["03/04/2027"]"#).await, Kind::Data, "YYYY-MM-DD");
        assert_fails(
            db.query("select $1::daterange", r#"["[03/04/2027,)"]"#).await,
            Kind::Data,
            "YYYY-MM-DD",
        );
        assert_eq!(db.run_with("select $1::date", r#"["3 April 2027"]"#).await, r#""2027-04-03""#);
    }
}

async fn narrow_columns_refuse_what_they_would_change(db: &Fixture) {
    let (single, price, at) =
        db.pick(("", "", ""), ("real", "money", "timestamp"), ("float", "float(9, 2)", "datetime"));
    db.run(&format!("create table @t (single {single}, price {price}, clock time, at {at}, day date)")).await;
    for (row, words) in [
        (r#"{"single":16777217}"#, "single precision"),
        (r#"{"single":"1234567.89"}"#, "single precision"),
        (r#"{"single":1e-50}"#, "single precision"),
        (r#"{"price":1.005}"#, "2 decimal places"),
        (r#"{"clock":"12:00:00+05:00"}"#, "time zone"),
        (r#"{"clock":"2026-07-01 12:00:00"}"#, "lose the date"),
        (r#"{"at":"2026-07-01 12:00:00 Europe/Berlin"}"#, "time zone"),
        (r#"{"at":"Wed, 01 Jul 2026 12:00:00 +0200"}"#, "time zone"),
        (r#"{"price":"1,50"}"#, "decimal point"),
        (r#"{"clock":true}"#, "no date or time"),
        (r#"{"clock":0.1234567}"#, "seconds would be cut"),
        (r#"{"at":"2026-07-01+02:00"}"#, "time zone"),
        (r#"{"at":"20260701120000.1234567"}"#, "seconds would be cut"),
        (r#"{"day":"20260701120000"}"#, "time of day"),
        (r#"{"day":"2026-07-01 12.00.00"}"#, "time of day"),
        (r#"{"day":"01.07.2026 12:00"}"#, "time of day"),
    ] {
        assert_fails(db.refusal(row).await, Kind::Data, words);
    }
    db.write_all(&[], r#"[{"single":0.1,"price":1.50},{"single":16777216}]"#).await;
}
