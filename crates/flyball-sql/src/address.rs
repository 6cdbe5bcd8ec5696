//! Where a database is and how to log in. An address that parses has a driver in this build, which accepts its options.

use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use crate::options::{split_options, take_pool_size};
#[cfg(any(feature = "postgres", feature = "mysql"))]
use crate::server::Server;
use crate::text::Dialect;

/// `sqlite:PATH`, `postgres://…` or `mysql://…`. It displays without its password and options.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Address {
    pub(crate) target: Target,
    pub(crate) pool_size: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Target {
    /// No path means `:memory:`.
    Sqlite(Option<PathBuf>),
    #[cfg(feature = "postgres")]
    Postgres(Server),
    #[cfg(feature = "mysql")]
    Mysql(Server),
}

const FORMS: &str =
    "write sqlite:PATH, postgres://USER:PASSWORD@HOST/NAME or mysql://USER:PASSWORD@HOST/NAME";

impl Address {
    /// A bare connection, for a caller that has its own statements. None unless this is a PostgreSQL address.
    #[cfg(feature = "postgres")]
    pub async fn connect_to_postgres(&self) -> Option<Result<tokio_postgres::Client, crate::Error>> {
        let Target::Postgres(server) = &self.target else { return None };
        Some(crate::postgres::Connector::new(server.clone()).connect_bare().await)
    }

    pub(crate) fn dialect(&self) -> Dialect {
        match self.target {
            Target::Sqlite(_) => Dialect::Sqlite,
            #[cfg(feature = "postgres")]
            Target::Postgres(_) => Dialect::Postgres,
            #[cfg(feature = "mysql")]
            Target::Mysql(_) => Dialect::Mysql,
        }
    }

    fn sqlite(rest: &str) -> Result<Self, String> {
        let (path, mut options) = split_options(rest.strip_prefix("//").unwrap_or(rest))?;
        // One connection writes and the others read.
        let pool_size = take_pool_size(&mut options, 4)?.max(2);
        if let Some((name, _)) = options.first() {
            return Err(format!("SQLite has no option `{name}`; its only one is `pool_size`"));
        }
        let path = match path {
            "" => return Err("the path is missing; write sqlite:PATH or sqlite::memory:".into()),
            ":memory:" | "/:memory:" => None,
            _ => Some(Path::new(path).components().filter(|part| *part != Component::CurDir).collect()),
        };
        Ok(Self { target: Target::Sqlite(path), pool_size })
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text.trim().split_once(':').unwrap_or_default();
        match (scheme.to_ascii_lowercase().as_str(), rest.strip_prefix("//")) {
            ("sqlite", _) => Self::sqlite(rest),
            ("postgres" | "postgresql", Some(rest)) => parse_postgres(rest),
            ("mysql" | "mariadb", Some(rest)) => parse_mysql(rest),
            _ => Err(format!("this is not the address of a database; {FORMS}")),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.target {
            Target::Sqlite(None) => formatter.write_str("sqlite::memory:"),
            Target::Sqlite(Some(path)) => write!(formatter, "sqlite:{}", path.display()),
            #[cfg(feature = "postgres")]
            Target::Postgres(server) => write!(formatter, "postgres://{server}"),
            #[cfg(feature = "mysql")]
            Target::Mysql(server) => write!(formatter, "mysql://{server}"),
        }
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

#[cfg(feature = "postgres")]
fn parse_postgres(rest: &str) -> Result<Address, String> {
    let (server, pool_size) = Server::parse(rest)?;
    crate::postgres::config(&server)?;
    Ok(Address { target: Target::Postgres(server), pool_size })
}

#[cfg(not(feature = "postgres"))]
fn parse_postgres(_rest: &str) -> Result<Address, String> {
    Err(missing_feature("PostgreSQL", "postgres"))
}

#[cfg(feature = "mysql")]
fn parse_mysql(rest: &str) -> Result<Address, String> {
    let (server, pool_size) = Server::parse(rest)?;
    crate::mysql::options(&server)?;
    Ok(Address { target: Target::Mysql(server), pool_size })
}

#[cfg(not(feature = "mysql"))]
fn parse_mysql(_rest: &str) -> Result<Address, String> {
    Err(missing_feature("MySQL", "mysql"))
}

#[cfg(not(all(feature = "postgres", feature = "mysql")))]
fn missing_feature(database: &str, feature: &str) -> String {
    format!(
        "{database} needs the cargo feature `{feature}`, which this build leaves out; build with `--features {feature}`"
    )
}
