//! How much more memory the process can use before Linux's OOM killer ends it, going by its cgroups and the machine's
//! memory.
//!
//! Other systems refuse an allocation that they cannot back, or page it out.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

/// Amounts of memory, in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Available {
    /// Includes the caches that the kernel would drop to make room.
    pub free: u64,
    pub total: u64,
}

/// The names of the files and counters in one version of cgroups.
struct CgroupVersion {
    filesystem: &'static str,
    /// How `/proc/self/cgroup` and the mount's options name the controller.
    controller: &'static str,
    limit: &'static str,
    usage: &'static str,
    reclaimable: &'static [&'static str],
}

const CGROUP_VERSIONS: [CgroupVersion; 2] = [
    CgroupVersion {
        filesystem: "cgroup",
        controller: "memory",
        limit: "memory.limit_in_bytes",
        usage: "memory.usage_in_bytes",
        reclaimable: &["total_active_file", "total_inactive_file"],
    },
    CgroupVersion {
        filesystem: "cgroup2",
        controller: "",
        limit: "memory.max",
        usage: "memory.current",
        reclaimable: &["active_file", "inactive_file", "slab_reclaimable"],
    },
];

/// The tightest of the machine's and the cgroups' bounds, or `None` if the system reports none. Nothing is cached,
/// since limits change and processes move between cgroups.
pub fn available_memory() -> Option<Available> {
    if !cfg!(any(target_os = "linux", target_os = "android")) {
        return None;
    }
    let [meminfo, groups, mounts] = ["/proc/meminfo", "/proc/self/cgroup", "/proc/self/mountinfo"]
        .map(|path| read_to_string(path).unwrap_or_default());
    let mut bounds = Vec::from_iter(machine_memory(&meminfo));
    for version in &CGROUP_VERSIONS {
        if let Some((mount, group)) = version.locate(&groups, &mounts) {
            bounds.extend(group.ancestors().filter_map(|group| version.group_memory(&mount.join(group))));
        }
    }
    bounds.into_iter().reduce(|a, b| Available { free: a.free.min(b.free), total: a.total.min(b.total) })
}

/// The number on the line that starts with `name`.
fn counter(text: &str, name: &str) -> Option<u64> {
    text.lines()
        .map(str::split_whitespace)
        .find_map(|mut words| (words.next()? == name).then(|| words.next()?.parse().ok())?)
}

fn machine_memory(meminfo: &str) -> Option<Available> {
    let with_swap = |memory, swap| Some((counter(meminfo, memory)? + counter(meminfo, swap).unwrap_or(0)) << 10);
    Some(Available { free: with_swap("MemAvailable:", "SwapFree:")?, total: with_swap("MemTotal:", "SwapTotal:")? })
}

impl CgroupVersion {
    /// The mount point of the process's cgroup, and the group's path under it.
    fn locate(&self, groups: &str, mounts: &str) -> Option<(PathBuf, PathBuf)> {
        let has_controller = |list: &str| list.split(',').any(|name| name == self.controller);
        let group = groups.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            has_controller(controllers).then_some(Path::new(path))
        })?;
        // The last of several mounts on one mount point hides the others.
        mounts.lines().rev().find_map(|line| {
            let (mount, filesystem) = line.split_once(" - ")?;
            let mut mount = mount.split(' ').skip(3);
            let (root, mount_point) = (mount.next()?, mount.next()?);
            let mut filesystem = filesystem.split(' ');
            let (kind, options) = (filesystem.next()?, filesystem.nth(1)?);
            let is_ours = kind == self.filesystem && (self.controller.is_empty() || has_controller(options));
            Some((mount_point.into(), group.strip_prefix(root).ok().filter(|_| is_ours)?.into()))
        })
    }

    /// `None` if the group has no limit.
    fn group_memory(&self, folder: &Path) -> Option<Available> {
        /// cgroup v1 reports "no limit" as a number near 2⁶³.
        const UNLIMITED: u64 = 1 << 62;

        let read = |name: &str| read_to_string(folder.join(name)).unwrap_or_default();
        let total = read(self.limit).trim().parse().ok().filter(|&limit| limit < UNLIMITED)?;
        let usage = read(self.usage).trim().parse::<u64>().unwrap_or(0);
        let statistics = read("memory.stat");
        let reclaimable = self.reclaimable.iter().filter_map(|name| counter(&statistics, name)).sum();
        Some(Available { free: u64::saturating_sub(total, usage.saturating_sub(reclaimable)), total })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn machine_memory_includes_swap() {
        let meminfo = "MemTotal:  100 kB\nMemFree: 1 kB\nMemAvailable:   40 kB\nSwapTotal: 8 kB\nSwapFree: 2 kB\n";
        assert_eq!(machine_memory(meminfo), Some(Available { free: 42 << 10, total: 108 << 10 }));
    }

    #[test]
    fn a_group_is_found_under_the_root_of_its_mount() {
        let groups = "5:cpu:/other\n4:blkio,memory:/docker/a/b\n0::/system.slice/a:b.service\n";
        let mounts = "1 0 0:1 /docker/a /cg/memory rw shared:1 - cgroup cgroup rw,blkio,memory\n\
                      2 0 0:2 / /cg/cpu rw - cgroup cgroup rw,cpu\n\
                      3 0 0:3 / /cg/unified rw - cgroup2 cgroup2 rw\n";
        assert_eq!(CGROUP_VERSIONS[0].locate(groups, mounts), Some(("/cg/memory".into(), "b".into())));
        assert_eq!(
            CGROUP_VERSIONS[1].locate(groups, mounts),
            Some(("/cg/unified".into(), "system.slice/a:b.service".into()))
        );
    }
}
