//! The Mersenne Twister, MT19937. Samples are drawn as NumPy's `RandomState` draws them, so a seed gives the same
//! values as in ONNX's reference evaluator.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use cameo_kernels::host::fork;

const WORDS: usize = 624;

pub struct Generator {
    words: [u32; WORDS],
    next: usize,
    /// Normal deviates come in pairs.
    spare_normal: Option<f64>,
    /// For an unseeded generator, the [`fork::generation`] of the process that created it.
    process: Option<usize>,
}

impl Generator {
    pub fn new(seed: Option<u32>) -> Self {
        seed.map_or_else(Generator::unseeded, Generator::seeded)
    }

    fn seeded(seed: u32) -> Self {
        let mut words = [seed; WORDS];
        for i in 1..WORDS {
            words[i] = (words[i - 1] ^ words[i - 1] >> 30).wrapping_mul(1_812_433_253).wrapping_add(i as u32);
        }
        Generator { words, next: 0, spare_normal: None, process: None }
    }

    /// Each call gives a different stream. The hasher's random keys alone are not enough, since forked children inherit
    /// them.
    fn unseeded() -> Self {
        let (hasher, origin) = (RandomState::new(), (std::process::id(), SystemTime::now()));
        let words = std::array::from_fn(|i| hasher.hash_one((origin, i)) as u32);
        Generator { words, next: 0, spare_normal: None, process: Some(fork::generation()) }
    }

    /// Reseeds an unseeded generator in a forked child, so that it does not repeat the parent's stream.
    pub fn reseed_after_fork(&mut self) {
        if self.process.is_some_and(|process| process != fork::generation()) {
            *self = Generator::unseeded();
        }
    }

    fn next_u32(&mut self) -> u32 {
        let i = self.next;
        self.next = (i + 1) % WORDS;
        let joined = self.words[i] & 0x8000_0000 | self.words[self.next] & 0x7fff_ffff;
        let mut word = self.words[(i + 397) % WORDS] ^ joined >> 1 ^ ((joined & 1) * 0x9908_b0df);
        self.words[i] = word;
        word ^= word >> 11;
        word ^= word << 7 & 0x9d2c_5680;
        word ^= word << 15 & 0xefc6_0000;
        word ^ word >> 18
    }

    /// A uniform sample in `[0, 1)`.
    pub fn uniform(&mut self) -> f64 {
        let bits = u64::from(self.next_u32() >> 5) << 26 | u64::from(self.next_u32() >> 6);
        bits as f64 / (1u64 << 53) as f64
    }

    /// A standard normal sample, by Marsaglia's polar method.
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
