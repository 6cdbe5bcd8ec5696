//! What `$ENV` has: the environment's variables, and the files in the folder that `FLYBALL_SECRETS` names.
//!
//! The files are read anew for each flow that is loaded, so a job that starts again gets a secret that has changed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The variable that names the folder.
const SECRETS: &str = "FLYBALL_SECRETS";
/// The same as Kubernetes allows for a secret.
const MAX_SECRET_BYTES: u64 = 1 << 20;

/// All of them by name. A variable goes before a file.
pub fn all() -> BTreeMap<String, String> {
    let text = |os: std::ffi::OsString| os.to_string_lossy().into_owned();
    // The command reports at its start what cannot be read, and a flow the name that it lacks.
    let files = secret_files().into_iter().flatten().filter_map(Result::ok);
    files.chain(env::vars_os().map(|(name, value)| (text(name), text(value)))).collect()
}

/// Fails with a message for users if the folder of secrets, or a file in it, cannot be read.
pub fn check_secret_files() -> Result<(), String> {
    secret_files()?.into_iter().try_for_each(|file| file.map(drop))
}

type SecretFile = Result<(String, String), String>;

fn secret_files() -> Result<Vec<SecretFile>, String> {
    let Some(folder) = env::var_os(SECRETS).filter(|folder| !folder.is_empty()).map(PathBuf::from) else {
        return Ok(Vec::new());
    };
    let entries = fs::read_dir(&folder).map_err(|error| unreadable(&folder, &error))?;
    let mut files = Vec::new();
    for entry in entries.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let path = entry.path();
        // Kubernetes keeps its own hidden folders there, and links to the files in them.
        let is_secret = |metadata: fs::Metadata| metadata.is_file() && metadata.len() <= MAX_SECRET_BYTES;
        if name.starts_with('.') || !path.metadata().is_ok_and(is_secret) {
            continue;
        }
        files.push(match fs::read(&path) {
            Ok(bytes) => Ok((
                name,
                String::from_utf8_lossy(&bytes)
                    .trim_start_matches('\u{feff}')
                    .trim_end_matches(['\r', '\n'])
                    .into(),
            )),
            Err(error) => Err(unreadable(&path, &error)),
        });
    }
    Ok(files)
}

fn unreadable(path: &Path, error: &io::Error) -> String {
    format!(
        "{}: cannot be read: {error}; {SECRETS} must name a folder with one file for each secret",
        path.display()
    )
}
