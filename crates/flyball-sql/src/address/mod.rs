//! Where a database is and how to log in.

mod server;
mod tls;

use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use percent_encoding::percent_decode_str;
pub(crate) use server::Server;
pub(crate) use tls::{Tls, TlsMode};

use crate::text::Dialect;

/// `sqlite:PATH`, `postgres://…` or `mysql://…`. It displays without its password and options.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Address {
    pub(crate) place: Place,
    pub(crate) pool_size: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    /// No path means `:memory:`.
    Sqlite(Option<PathBuf>),
    Postgres(Server),
    Mysql(Server),
}

type Options = Vec<(String, String)>;

const FORMS: &str =
    "write sqlite:PATH, postgres://USER:PASSWORD@HOST/NAME or mysql://USER:PASSWORD@HOST/NAME";

impl Address {
    pub(crate) fn dialect(&self) -> Dialect {
        match self.place {
            Place::Sqlite(_) => Dialect::Sqlite,
            Place::Postgres(_) => Dialect::Postgres,
            Place::Mysql(_) => Dialect::Mysql,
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
        Ok(Self { place: Place::Sqlite(path), pool_size })
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text.trim().split_once(':').unwrap_or_default();
        let (place, pool_size) = match (scheme.to_ascii_lowercase().as_str(), rest.strip_prefix("//")) {
            ("sqlite", _) => return Self::sqlite(rest),
            ("postgres" | "postgresql", Some(rest)) => {
                let (server, pool_size) = Server::parse(rest)?;
                crate::postgres::config(&server)?;
                (Place::Postgres(server), pool_size)
            }
            ("mysql" | "mariadb", Some(rest)) => {
                let (server, pool_size) = Server::parse(rest)?;
                crate::mysql::options(&server)?;
                (Place::Mysql(server), pool_size)
            }
            _ => return Err(format!("this is not the address of a database; {FORMS}")),
        };
        Ok(Self { place, pool_size })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Sqlite(None) => formatter.write_str("sqlite::memory:"),
            Place::Sqlite(Some(path)) => write!(formatter, "sqlite:{}", path.display()),
            Place::Postgres(server) => write!(formatter, "postgres://{server}"),
            Place::Mysql(server) => write!(formatter, "mysql://{server}"),
        }
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

fn split_options(text: &str) -> Result<(&str, Options), String> {
    let (before, query) = text.split_once('?').unwrap_or((text, ""));
    let options = query.split('&').filter(|option| !option.is_empty()).map(|option| {
        let (name, value) = option.split_once('=').ok_or("options are written ?NAME=VALUE&NAME=VALUE")?;
        Ok((name.to_owned(), decode(value)?))
    });
    Ok((before, options.collect::<Result<_, String>>()?))
}

fn decode(text: &str) -> Result<String, String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded
        .map(Into::into)
        .map_err(|_| "a % escape in the address is not UTF-8; write % itself as %25".into())
}

/// Removes the option that has one of `names`, which ignore case, `-` and `_`.
fn take(options: &mut Options, names: &[&str]) -> Option<String> {
    let is_wanted = |name: &str| names.contains(&name.to_ascii_lowercase().replace(['-', '_'], "").as_str());
    options.extract_if(.., |(name, _)| is_wanted(name)).last().map(|(_, value)| value)
}

fn take_pool_size(options: &mut Options, default: usize) -> Result<usize, String> {
    let size = take(options, &["poolsize"]).map_or(Ok(default), |size| size.parse());
    size.ok().filter(|size| (1..=10_000).contains(size)).ok_or("`pool_size` must be from 1 to 10000".into())
}
