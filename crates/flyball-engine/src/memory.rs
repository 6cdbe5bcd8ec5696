//! The memory that this process may use: the machine's, or what its control group allows, as in a container or a
//! systemd service. It is known only on Linux.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// All tuned steps of a process share a reading that is this fresh.
const MAX_AGE: Duration = Duration::from_millis(40);

static GROUPS: LazyLock<Vec<Group>> =
    LazyLock::new(|| limited_groups(&read(Path::new("/proc/self/cgroup")), Path::new("/sys/fs/cgroup")));

/// Memory at one instant, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    /// What the machine has, or the control group allows.
    pub total: usize,
    /// The part of it that is free, or only caches files.
    pub available: usize,
}

/// A control group that limits memory.
struct Group {
    folder: PathBuf,
    files: &'static Files,
    limit: usize,
}

/// The names that one version of cgroups uses.
struct Files {
    limit: &'static str,
    usage: &'static str,
    cache_keys: [&'static str; 2],
}

const VERSION_1: Files = Files {
    limit: "memory.limit_in_bytes",
    usage: "memory.usage_in_bytes",
    cache_keys: ["total_active_file", "total_inactive_file"],
};
const VERSION_2: Files =
    Files { limit: "memory.max", usage: "memory.current", cache_keys: ["active_file", "inactive_file"] };

impl Memory {
    /// That of the machine or of a control group, whichever has least left.
    pub fn now() -> Option<Self> {
        static LATEST: Mutex<Option<(Instant, Option<Memory>)>> = Mutex::new(None);
        let mut latest = LATEST.lock();
        latest.take_if(|(time, _)| time.elapsed() > MAX_AGE);
        latest.get_or_insert_with(|| (Instant::now(), scarcest(&read(Path::new("/proc/meminfo")), &GROUPS))).1
    }

    /// The lowest limit of the control groups around this process. `usize::MAX`, or nearly, if there is none.
    pub fn container_limit() -> usize {
        GROUPS.iter().map(|group| group.limit).min().unwrap_or(usize::MAX)
    }
}

impl Group {
    fn memory(&self) -> Option<Memory> {
        let usage: usize = read(&self.folder.join(self.files.usage)).trim().parse().ok()?;
        let statistics = read(&self.folder.join("memory.stat"));
        let cache = self.files.cache_keys.iter().filter_map(|key| number_after(key, &statistics)).sum();
        Some(Memory { total: self.limit, available: self.limit.saturating_sub(usage.saturating_sub(cache)) })
    }
}

fn scarcest(machine_info: &str, groups: &[Group]) -> Option<Memory> {
    let bytes = |key| Some(number_after(key, machine_info)?.saturating_mul(1024));
    let machine = Memory { total: bytes("MemTotal:")?, available: bytes("MemAvailable:")? };
    let of_groups = groups.iter().filter(|group| group.limit < machine.total).filter_map(Group::memory);
    of_groups.chain([machine]).min_by_key(|memory| memory.available)
}

/// The limits of the groups around a group hold for it too. In a container, its own may be mounted as the outermost.
fn limited_groups(memberships: &str, mount: &Path) -> Vec<Group> {
    let mut groups = Vec::new();
    for line in memberships.lines() {
        let [_, controllers, group] = line.splitn(3, ':').collect::<Vec<_>>()[..] else { continue };
        let files = match controllers {
            "" => &VERSION_2,
            _ if controllers.split(',').any(|name| name == "memory") => &VERSION_1,
            _ => continue,
        };
        for path in Path::new(group.trim_start_matches('/')).ancestors() {
            let folder = mount.join(controllers).join(path);
            if let Ok(limit) = read(&folder.join(files.limit)).trim().parse() {
                groups.push(Group { folder, files, limit });
            }
        }
    }
    groups
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}

/// The second word of the line whose first is `key`.
fn number_after(key: &str, text: &str) -> Option<usize> {
    text.lines()
        .find_map(|line| line.strip_prefix(key)?.strip_prefix(' ')?.split_whitespace().next()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mount() -> tempfile::TempDir {
        let mount = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("pods/memory.max", "500\n"),
            ("pods/memory.current", "450\n"),
            ("pods/memory.stat", "anon 300\nactive_file 20\ninactive_file 100\n"),
            ("pods/a/memory.max", "max\n"),
            ("pods/b/memory.max", "300\n"),
            ("pods/b/memory.current", "200\n"),
            ("memory/memory.limit_in_bytes", "700\n"),
            ("memory/memory.usage_in_bytes", "600\n"),
            ("memory/memory.stat", "active_file 1\ntotal_active_file 50\ntotal_inactive_file 5\n"),
        ] {
            let path = mount.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        mount
    }

    #[test]
    fn the_lowest_limit_around_the_group_counts_in_either_version_of_cgroups() {
        let mount = mount();
        let lowest = |groups| limited_groups(groups, mount.path()).iter().map(|group| group.limit).min();
        assert_eq!(lowest("0::/pods/a\n"), Some(500));
        assert_eq!(lowest("0::/pods/b\n"), Some(300));
        assert_eq!(lowest("5:cpu:/pods/b\n4:memory:/docker/1\n0::/\n"), Some(700));
        assert_eq!(lowest("0::/other\n"), None);
    }

    #[test]
    fn what_has_least_left_counts_and_cached_files_are_as_good_as_free() {
        let mount = mount();
        let memory = |groups| {
            let machine = "MemTotal:    4 kB\nMemFree:  1 kB\nMemAvailable:   2 kB\n";
            let Memory { total, available } =
                scarcest(machine, &limited_groups(groups, mount.path())).unwrap();
            (total, available)
        };
        assert_eq!(memory("0::/pods/a\n"), (500, 170));
        assert_eq!(memory("0::/pods/b\n"), (300, 100));
        assert_eq!(memory("4:memory:/\n"), (700, 155));
        assert_eq!(memory("0::/other\n"), (4096, 2048));
    }
}
