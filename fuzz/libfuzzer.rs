//! Joins the harness to libFuzzer.

pub mod harness;

use harness::{Chance, Target};

/// Tries an input. A finding is kept and the search goes on, so that one run collects many.
pub fn attempt(target: &Target, input: &[u8]) -> libfuzzer_sys::Corpus {
    if target.attempt(input) { libfuzzer_sys::Corpus::Keep } else { libfuzzer_sys::Corpus::Reject }
}

/// Changes the first `size` bytes of `data`, and gives their new size.
pub fn mutate(target: &Target, data: &mut [u8], size: usize, most: usize, seed: u32) -> usize {
    let mut chance = Chance::new(seed.into());
    // libFuzzer's own changes know the values that the code compares with.
    if chance.percent(target.bytewise_percent) {
        return libfuzzer_sys::fuzzer_mutate(data, size, most);
    }
    let changed = target.mutated(&data[..size], &mut chance);
    if changed.len() > most {
        return size;
    }
    data[..changed.len()].copy_from_slice(&changed);
    changed.len()
}

/// The entry points that libFuzzer calls, for the target of a module of the harness.
#[macro_export]
macro_rules! libfuzzer_target {
    ($module:ident) => {
        use $crate::harness::$module::TARGET;

        libfuzzer_sys::fuzz_target!(|input: &[u8]| -> libfuzzer_sys::Corpus { $crate::attempt(&TARGET, input) });
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
            $crate::mutate(&TARGET, data, size, most, seed)
        });
    };
}
