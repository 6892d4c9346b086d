//! How many processors the process may use.

use std::num::NonZero;

/// How many processors this thread may keep busy, by its affinity and its cgroup's quota.
pub fn processors() -> usize {
    let available = std::thread::available_parallelism().map_or(1, NonZero::get);
    affinity().map_or(available, |count| available.min(count.get()))
}

/// On Windows the standard library counts every processor, whatever the process is confined to.
#[cfg(windows)]
fn affinity() -> Option<NonZero<usize>> {
    use std::os::windows::io::RawHandle;

    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn GetCurrentProcess() -> RawHandle;
        fn GetProcessAffinityMask(process: RawHandle, allowed: &mut usize, present: &mut usize) -> i32;
    }

    // It stays 0 on failure, and for a process that spans several groups of processors.
    let mut allowed = 0;
    // SAFETY: the handle is this process's own.
    unsafe { GetProcessAffinityMask(GetCurrentProcess(), &mut allowed, &mut 0) };
    NonZero::new(allowed.count_ones() as usize)
}

#[cfg(not(windows))]
fn affinity() -> Option<NonZero<usize>> {
    None
}
