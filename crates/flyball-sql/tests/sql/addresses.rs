use flyball_sql::{Address, Kind};

use crate::fixture::{ROOM, assert_fails, block_on, cells, open};

fn address(text: &str) -> Address {
    text.parse().unwrap()
}

#[test]
fn an_address_is_shown_without_its_password() {
    for (written, shown) in [
        ("postgresql://ann:s3cret@db:5433/shop?sslmode=require", "postgres://ann@db:5433/shop"),
        ("postgres://db/shop?user=ann&password=s3cret", "postgres://ann@db/shop"),
        ("postgres://ann:s3@cr#et@[::1]:5432,other/shop", "postgres://ann@[::1]:5432,other/shop"),
        ("mariadb://ann:s3cret@db/shop?ssl-mode=VERIFY_IDENTITY&ssl-ca=ca.pem", "mysql://ann@db/shop"),
        ("sqlite:///var/shop.db", "sqlite:/var/shop.db"),
        ("sqlite::memory:", "sqlite::memory:"),
    ] {
        assert_eq!(format!("{0} {0:?}", address(written)), format!("{shown} {shown}"));
    }
    assert_eq!(address("sqlite://./shop.db"), address("sqlite:shop.db"));
}

#[test]
fn a_wrong_address_gets_a_fix_and_no_password_back() {
    for (written, fix) in [
        ("shop.db", "sqlite:PATH"),
        ("oracle://ann:s3cret@db", "postgres://"),
        ("sqlite:", "path is missing"),
        ("sqlite:a.db?mode=ro", "no option `mode`"),
        ("postgres://ann:s3cret/db", "port"),
        ("postgres://ann:s3cret/x@db/shop", "%2F"),
        ("postgres://ann:s3cret@db/shop?sslmode=yes", "verify-full"),
        ("postgres://ann:s3cret@db/shop?colour=red", "colour"),
        ("postgres:///shop", "host is missing"),
        ("mysql://ann:s3cret@db/shop?colour=red", "colour"),
        ("mysql://ann:s3cret@db/shop?pool_size=0", "pool_size"),
    ] {
        let message = written.parse::<Address>().unwrap_err();
        assert!(message.contains(fix) && !message.contains("s3cret"), "{written}: {message}");
    }
}

#[test]
fn transactions_leave_room_for_plain_statements() {
    for (url, limits) in
        [("sqlite:a.db", (1, 4)), ("postgres://db/a", (14, 16)), ("mysql://db/a?pool_size=2", (1, 2))]
    {
        assert_eq!((open(url).max_transactions(), open(url).max_connections()), limits);
    }
}

#[test]
fn a_file_is_made_by_the_first_call_and_not_before() {
    let folder = tempfile::tempdir().unwrap();
    let (path, astray) = (folder.path().join("new.db"), folder.path().join("no/new.db"));
    let [database, astray] = [&path, &astray].map(|path| open(&format!("sqlite:{}", path.display())));
    assert!(!path.exists());
    block_on(async {
        let rows = database.session().query("create table t (n); pragma journal_mode", vec![], ROOM).await;
        assert_eq!(cells(&rows.unwrap()), r#""delete""#);
        assert_fails(
            astray.session().query("select 1", vec![], ROOM).await,
            Kind::Missing,
            "folder does not exist",
        );
    });
    assert!(path.exists());
}

#[test]
fn memory_is_one_database_for_all_of_its_connections() {
    block_on(async {
        let session = open("sqlite::memory:").session();
        session.query("create table t (n); insert into t values (1)", vec![], ROOM).await.unwrap();
        let transaction = session.begin().await.unwrap();
        transaction.session().query("insert into t values (2)", vec![], ROOM).await.unwrap();
        assert_eq!(cells(&session.query("select n from t", vec![], ROOM).await.unwrap()), "1");
    });
}
