//! The Mersenne Twister, MT19937. With its numbers drawn as NumPy's `RandomState` draws them, a seed
//! gives the noise that the standard's reference evaluator gives.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use cameo_kernels::host::fork;

const WORDS: usize = 624;

pub struct Generator {
    words: [u32; WORDS],
    next: usize,
    /// Normal deviates come in pairs.
    spare_normal: Option<f64>,
    /// Without a seed, the process in which it was made, by [`fork::generation`].
    process: Option<usize>,
}

impl Generator {
    pub fn new(seed: Option<u32>) -> Self {
        seed.map_or_else(Generator::unseeded, Generator::seeded)
    }

    fn seeded(seed: u32) -> Self {
        let mut words = [seed; WORDS];
        for at in 1..WORDS {
            words[at] = (words[at - 1] ^ words[at - 1] >> 30).wrapping_mul(1_812_433_253).wrapping_add(at as u32);
        }
        Generator { words, next: 0, spare_normal: None, process: None }
    }

    /// No two are alike. The hasher's keys alone would not do, since the children of a fork inherit them.
    fn unseeded() -> Self {
        let (hasher, origin) = (RandomState::new(), (std::process::id(), SystemTime::now()));
        let words = std::array::from_fn(|at| hasher.hash_one((origin, at)) as u32);
        Generator { words, next: 0, spare_normal: None, process: Some(fork::generation()) }
    }

    /// Leaves an unseeded stream that a fork has copied to the parent.
    pub fn renew_after_fork(&mut self) {
        if self.process.is_some_and(|process| process != fork::generation()) {
            *self = Generator::unseeded();
        }
    }

    fn word(&mut self) -> u32 {
        let at = self.next;
        self.next = (at + 1) % WORDS;
        let joined = self.words[at] & 0x8000_0000 | self.words[self.next] & 0x7fff_ffff;
        let mut word = self.words[(at + 397) % WORDS] ^ joined >> 1 ^ ((joined & 1) * 0x9908_b0df);
        self.words[at] = word;
        word ^= word >> 11;
        word ^= word << 7 & 0x9d2c_5680;
        word ^= word << 15 & 0xefc6_0000;
        word ^ word >> 18
    }

    /// From 0 to under 1.
    pub fn uniform(&mut self) -> f64 {
        let bits = u64::from(self.word() >> 5) << 26 | u64::from(self.word() >> 6);
        bits as f64 / (1u64 << 53) as f64
    }

    /// Of mean 0 and deviation 1, by Marsaglia's polar method.
    pub fn normal(&mut self) -> f64 {
        if let Some(spare) = self.spare_normal.take() {
            return spare;
        }
        loop {
            let (x, y) = (2.0 * self.uniform() - 1.0, 2.0 * self.uniform() - 1.0);
            let square = x * x + y * y;
            if square > 0.0 && square < 1.0 {
                let factor = (-2.0 * square.ln() / square).sqrt();
                self.spare_normal = Some(x * factor);
                return y * factor;
            }
        }
    }
}
