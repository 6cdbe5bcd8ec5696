//! The memory that this process's control group allows it, as in a container or a systemd service.

use std::path::Path;
use std::sync::LazyLock;

/// `usize::MAX`, or nearly, if there is no limit.
pub(super) fn memory_limit() -> usize {
    static LIMIT: LazyLock<usize> = LazyLock::new(|| {
        let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        lowest_limit(&groups, Path::new("/sys/fs/cgroup")).unwrap_or(usize::MAX)
    });
    *LIMIT
}

/// The limits of the groups around a group hold for it too. In a container, its own may be mounted as the outermost.
fn lowest_limit(groups: &str, mount: &Path) -> Option<usize> {
    let mut limits = Vec::new();
    for line in groups.lines() {
        let [_, controllers, group] = line.splitn(3, ':').collect::<Vec<_>>()[..] else { continue };
        let (hierarchy, file) = match controllers {
            "" => ("", "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => {
                (controllers, "memory.limit_in_bytes")
            }
            _ => continue,
        };
        for folder in Path::new(group.trim_start_matches('/')).ancestors() {
            let text = std::fs::read_to_string(mount.join(hierarchy).join(folder).join(file));
            limits.extend(text.ok().and_then(|text| text.trim().parse::<usize>().ok()));
        }
    }
    limits.into_iter().min()
}

#[cfg(test)]
mod tests {
    use super::lowest_limit;

    #[test]
    fn the_lowest_limit_around_the_group_counts_in_either_version_of_cgroups() {
        let mount = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("pods/memory.max", "500\n"),
            ("pods/a/memory.max", "max\n"),
            ("pods/b/memory.max", "300\n"),
            ("memory/memory.limit_in_bytes", "700\n"),
        ] {
            let path = mount.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, limit).unwrap();
        }
        assert_eq!(lowest_limit("0::/pods/a\n", mount.path()), Some(500));
        assert_eq!(lowest_limit("0::/pods/b\n", mount.path()), Some(300));
        assert_eq!(lowest_limit("5:cpu:/pods/b\n4:memory:/docker/1\n0::/\n", mount.path()), Some(700));
        assert_eq!(lowest_limit("0::/other\n", mount.path()), None);
    }
}
