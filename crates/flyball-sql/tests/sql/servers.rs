use std::net::TcpListener;

use flyball_sql::{Error, Kind};
use flyball_test_servers::{DatabaseServer, Engine, PASSWORD, Profile};

use crate::fixture::{ROOM, assert_fails, block_on, cells, limited, open};

#[test]
#[ignore = "needs PostgreSQL's programs and openssl"]
fn postgres_checks_tls_and_logins_and_fails_clearly() {
    block_on(limited(check_tls_logins_and_failures(Engine::Postgres)));
}

#[test]
#[ignore = "needs MariaDB's programs and openssl"]
fn mariadb_checks_tls_and_logins_and_fails_clearly() {
    block_on(limited(check_tls_logins_and_failures(Engine::Mariadb)));
}

/// The server's address with another password and host, and these options.
fn url(server: &DatabaseServer, password: &str, host: &str, options: &str) -> String {
    let url = server.url(DatabaseServer::DATABASE).replace(PASSWORD, password).replace("127.0.0.1", host);
    format!("{url}?{options}")
}

async fn check_tls_logins_and_failures(engine: Engine) {
    let mut server = DatabaseServer::start(engine, Profile::Strict);
    each_mode_checks_what_it_says(&server).await;
    let refused = is_encrypted(&server, "wr0ng", "127.0.0.1", "").await;
    assert!(!format!("{refused:?}").contains("wr0ng"));
    assert_fails(refused, Kind::Denied, "ann");

    let session = open(&url(&server, PASSWORD, "127.0.0.1", "pool_size=30")).session();
    let mut transactions = Vec::new();
    let crowded = loop {
        match session.begin().await {
            Ok(transaction) => transactions.push(transaction),
            Err(error) => break error,
        }
    };
    assert_eq!(crowded.kind(), Kind::Overloaded, "{crowded}");

    server.kill();
    assert_fails(
        transactions.remove(0).session().query("select 1", vec![], ROOM).await,
        Kind::Disconnected,
        "",
    );
    assert_fails(transactions.remove(0).commit().await, Kind::InDoubt, "");
    assert_fails(
        session.query("select 1", vec![], ROOM).await,
        Kind::Disconnected,
        "cannot connect to ann@127.0.0.1",
    );
}

async fn each_mode_checks_what_it_says(server: &DatabaseServer) {
    let connect = async |host, mode, authority: &str| {
        let file = server.path(&format!("{authority}.pem"));
        let trust =
            if authority.is_empty() { String::new() } else { format!("sslrootcert={}", file.display()) };
        is_encrypted(server, PASSWORD, host, &format!("sslmode={mode}&{trust}")).await
    };
    assert_eq!(connect("127.0.0.1", "disable", "").await, Ok(false));
    assert_eq!(connect("127.0.0.1", "prefer", "").await, Ok(true));
    assert_eq!(connect("127.0.0.1", "require", "").await, Ok(true));
    assert_eq!(connect("127.0.0.1", "verify-ca", "authority").await, Ok(true));
    assert_eq!(connect("localhost", "verify-full", "authority").await, Ok(true));
    assert_fails(connect("127.0.0.1", "verify-full", "authority").await, Kind::Denied, "verify-ca");
    assert_fails(connect("localhost", "verify-full", "").await, Kind::Denied, "sslrootcert");
    assert_fails(connect("127.0.0.1", "verify-ca", "stranger").await, Kind::Denied, "sslrootcert");
    assert_fails(connect("localhost", "require", "stranger").await, Kind::Denied, "sslrootcert");
    assert_fails(connect("localhost", "verify-ca", "absent").await, Kind::Denied, "absent.pem");
}

async fn is_encrypted(
    server: &DatabaseServer,
    password: &str,
    host: &str,
    options: &str,
) -> Result<bool, Error> {
    let url = url(server, password, host, options);
    let query = if url.starts_with("postgres:") {
        "select version from pg_stat_ssl where pid = pg_backend_pid()"
    } else {
        "show status like 'Ssl_version'"
    };
    let rows = open(&url).session().query(query, vec![], ROOM).await?;
    Ok(cells(&rows).contains("TLS"))
}

#[test]
fn connecting_to_a_silent_port_times_out() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    for scheme in ["postgres", "mysql"] {
        let session =
            open(&format!("{scheme}://ann@{}/shop?connect_timeout=1", silent.local_addr().unwrap()))
                .session();
        assert_fails(
            block_on(session.query("select 1", vec![], ROOM)),
            Kind::Disconnected,
            "no answer within 1s",
        );
    }
}
