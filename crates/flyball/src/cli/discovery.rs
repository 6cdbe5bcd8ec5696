//! How a server tells the clients on its machine where it is and what its token is.
//!
//! Its state folder has the files `token` and `address`. For clients in other folders, a file named after its port in the
//! user's own state folder leads there.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use reqwest::Url;

use super::DEFAULT_STATE;
use super::error::CliError;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7070";

/// Takes its files away again when it is dropped.
pub struct Announcement(Vec<PathBuf>);

fn read(path: PathBuf) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_string()).filter(|text| !text.is_empty())
}

fn write_privately(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    writeln!(File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?, "{text}")
}

fn pointer_file(url: &Url) -> Option<PathBuf> {
    let own = std::env::var_os("XDG_STATE_HOME")
        .map(PathBuf::from)
        .or(std::env::home_dir().map(|home| home.join(".local/state")));
    Some(own?.join("flyball/servers").join(url.port_or_known_default()?.to_string()))
}

pub fn is_local(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// The token in `folder`, which is made if there is none.
pub fn own_token(folder: &Path) -> Result<String, CliError> {
    let path = folder.join("token");
    if let Some(token) = read(path.clone()) {
        return Ok(token);
    }
    let token = flyball_server::new_token().map_err(CliError::invalid)?;
    write_privately(&path, &token)
        .map(|()| token)
        .map_err(|error| CliError::Invalid(format!("{}: cannot be written: {error}", path.display())))
}

/// Clients can still be told by `FLYBALL_SERVER` and `FLYBALL_TOKEN`, so a file that cannot be written is left out.
pub fn announce(folder: &Path, url: &str) -> Announcement {
    let post = url.parse().ok().and_then(|url| pointer_file(&url)).zip(std::path::absolute(folder).ok());
    let files = post
        .map(|(post, folder)| (post, folder.to_string_lossy().into_owned()))
        .into_iter()
        .chain([(folder.join("address"), url.into())]);
    Announcement(files.filter_map(|(path, text)| write_privately(&path, &text).ok().map(|()| path)).collect())
}

/// That of the server which runs in this folder.
pub fn address() -> Option<String> {
    read(Path::new(DEFAULT_STATE).join("address"))
}

/// The token of the server on this machine that is at `url`.
pub fn token(url: &Url) -> Option<String> {
    let folders =
        [DEFAULT_STATE.into()].into_iter().chain(pointer_file(url).and_then(read)).map(PathBuf::from);
    let is_there = |folder: &PathBuf| {
        read(folder.join("address"))
            .and_then(|address| address.parse::<Url>().ok())
            .is_some_and(|own| own.port() == url.port())
    };
    folders.filter(|_| is_local(url)).filter(is_there).find_map(|folder| read(folder.join("token")))
}

impl Drop for Announcement {
    fn drop(&mut self) {
        self.0.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}
