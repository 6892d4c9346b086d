//! What is tried on the library, and what counts as a finding. libFuzzer and the property tests share it.

pub mod calls;
mod chance;
pub mod files;
pub mod folders;
pub mod graphs;
mod json;
mod memory;
mod running;
pub mod tokenizers;
mod watch;
mod wire;

use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

pub use chance::Chance;

/// Holds `seeds/` and `findings/`.
static FOLDER: LazyLock<PathBuf> =
    LazyLock::new(|| std::env::var_os("CAMEO_FUZZ_FOLDER").map_or("build/fuzz".into(), PathBuf::from));

/// A kind of input.
pub struct Target {
    /// Also that of its folder of seeds.
    pub name: &'static str,
    /// How many of the changes under libFuzzer are its own, which know nothing of the format.
    #[allow(dead_code, reason = "the property tests have no libFuzzer")]
    pub bytewise_percent: usize,
    /// Panics where the library breaks a promise.
    check: fn(&[u8]),
    /// One change, which mostly keeps the input well formed.
    mutate: fn(&[u8], &mut Chance) -> Vec<u8>,
    seeds: OnceLock<Vec<Vec<u8>>>,
}

impl Target {
    /// The valid inputs that changes start from, and borrow from.
    pub fn seeds(&self) -> &[Vec<u8>] {
        self.seeds.get_or_init(|| {
            let entries = std::fs::read_dir(FOLDER.join("seeds").join(self.name)).expect("run fuzz/seeds first");
            let mut paths: Vec<_> = entries.map(|entry| entry.expect("the folder is readable").path()).collect();
            paths.sort();
            paths.iter().map(read).collect()
        })
    }

    /// The input after a few changes.
    pub fn mutated(&self, input: &[u8], chance: &mut Chance) -> Vec<u8> {
        (0..chance.pick(&[1, 1, 1, 2, 2, 3, 5])).fold(input.to_vec(), |input, _| (self.mutate)(&input, chance))
    }

    /// Tries an input, and tells whether it passed. One that does not is reported, and kept in `findings/`.
    pub fn attempt(&self, input: &[u8]) -> bool {
        watch::attempt(self.name, input, self.check)
    }
}

/// The bytes of a file that must be there.
pub fn read(path: impl AsRef<Path>) -> Vec<u8> {
    std::fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()))
}

/// A file that inputs may name, such as external weights. No name leads out of their folder.
fn asset(name: &str) -> PathBuf {
    FOLDER.join("seeds/assets").join(Path::new(name).file_name().unwrap_or_default())
}
