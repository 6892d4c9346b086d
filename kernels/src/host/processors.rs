//! How many processors the process may use.

use std::num::NonZero;

/// The number of processors available to this thread, given its affinity and its cgroup's quota.
pub fn processors() -> usize {
    let available = std::thread::available_parallelism().map_or(1, NonZero::get);
    affinity().map_or(available, |count| available.min(count.get()))
}

/// On Windows the standard library counts every processor, ignoring the process's affinity mask.
#[cfg(windows)]
fn affinity() -> Option<NonZero<usize>> {
    use std::os::windows::io::RawHandle;

    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn GetCurrentProcess() -> RawHandle;
        fn GetProcessAffinityMask(process: RawHandle, allowed: &mut usize, present: &mut usize) -> i32;
    }

    // The mask stays 0 on failure, and for a process that spans several processor groups.
    let mut allowed = 0;
    // SAFETY: the handle is this process's own.
    unsafe { GetProcessAffinityMask(GetCurrentProcess(), &mut allowed, &mut 0) };
    NonZero::new(allowed.count_ones() as usize)
}

#[cfg(not(windows))]
fn affinity() -> Option<NonZero<usize>> {
    None
}
