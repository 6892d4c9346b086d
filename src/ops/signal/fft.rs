//! Cancellable forward FFTs of any length, in float64.
//!
//! rustfft cannot be cancelled while it plans or transforms, so it is used only for short lengths. Longer transforms
//! are built from short ones by Stockham's algorithm, or by Bluestein's if the length has a large prime factor.

use std::f64::consts::TAU;
use std::sync::Arc;

use cameo_kernels::threads::ParallelContext;
use ndarray::{ArrayView2, ArrayViewMut3, Axis};
use num_complex::Complex64;
use rustfft::FftPlannerScalar;

use crate::error::Result;
use crate::tensor::{Budget, Charge, Counted};

/// The longest transform passed to rustfft. It takes a few milliseconds, even for a prime length.
const MAX_SHORT_LEN: usize = 1 << 14;
/// The cost per point of a short transform, in simple element operations.
pub const POINT_COST: usize = 16;

pub struct Fft {
    len: usize,
    method: Method,
}

enum Method {
    Short(Short),
    Stockham(Stockham),
    Bluestein(Bluestein),
}

impl Fft {
    pub fn new(len: usize, budget: &Budget) -> Result<Fft> {
        let method = if len <= MAX_SHORT_LEN {
            Method::Short(Short::new(len, budget)?)
        } else if let Some(stockham) = Stockham::new(len, budget)? {
            Method::Stockham(stockham)
        } else {
            Method::Bluestein(Bluestein::new(len, budget)?)
        };
        Ok(Fft { len, method })
    }

    pub fn points(&self) -> usize {
        self.len
    }

    pub fn scratch_len(&self) -> usize {
        match &self.method {
            Method::Short(short) => short.fft.get_inplace_scratch_len(),
            Method::Stockham(stockham) => stockham.scratch_len(),
            Method::Bluestein(bluestein) => bluestein.scratch_len(),
        }
    }

    /// Transforms `signal` in place, unless the run is cancelled.
    pub fn apply(&self, signal: &mut [Complex64], scratch: &mut [Complex64], parallel: ParallelContext) {
        match &self.method {
            Method::Short(short) => short.fft.process_with_scratch(signal, scratch),
            Method::Stockham(stockham) => stockham.apply(signal, scratch, parallel),
            Method::Bluestein(bluestein) => bluestein.apply(signal, scratch, parallel),
        }
    }
}

/// Sets each point to a function of its index and old value, stopping early if the run is cancelled.
pub fn fill(points: &mut [Complex64], parallel: ParallelContext, mut value: impl FnMut(usize, Complex64) -> Complex64) {
    parallel.cancellable_ranges(points.len()).flatten().for_each(|index| points[index] = value(index, points[index]));
}

struct Short {
    fft: Arc<dyn rustfft::Fft<f64>>,
    _charge: Charge,
}

impl Short {
    fn new(len: usize, budget: &Budget) -> Result<Short> {
        // rustfft's largest plan, that of Bluestein's method, has up to four tables of three times the length.
        let _charge = budget.reserve((12 * len + 256) * size_of::<Complex64>())?;
        // The scalar planner gives the same bits on every processor, and keeps the library small.
        Ok(Short { fft: FftPlannerScalar::new().plan_fft_forward(len), _charge })
    }
}

/// The powers of exp(-2πi / order). Each is the product of entries from two tables of about √order entries.
struct Twiddles {
    coarse: Counted<Complex64>,
    fine: Counted<Complex64>,
    fine_bits: u32,
}

impl Twiddles {
    fn new(order: usize, budget: &Budget) -> Result<Twiddles> {
        let table = |len: usize, step: usize| -> Result<_> {
            let mut table = budget.vector(len, Complex64::ZERO)?;
            for (index, twiddle) in table.iter_mut().enumerate() {
                *twiddle = Complex64::cis(-TAU * ((index * step) as f64 / order as f64));
            }
            Ok(table)
        };
        let fine_bits = order.ilog2() / 2;
        let step = 1 << fine_bits;
        Ok(Twiddles { coarse: table(order.div_ceil(step), step)?, fine: table(step, 1)?, fine_bits })
    }

    /// `exponent` must be less than the order.
    fn power(&self, exponent: usize) -> Complex64 {
        self.coarse[exponent >> self.fine_bits] * self.fine[exponent & (self.fine.len() - 1)]
    }
}

/// A mixed-radix FFT whose butterflies are short transforms.
struct Stockham {
    len: usize,
    radices: Vec<Short>,
    twiddles: Twiddles,
}

impl Stockham {
    /// Returns `None` if `len` has a prime factor greater than [`MAX_SHORT_LEN`].
    fn new(len: usize, budget: &Budget) -> Result<Option<Stockham>> {
        let (mut radices, mut rest) = (Vec::new(), len);
        while rest > 1 {
            let Some(radix) = (2..=MAX_SHORT_LEN).rfind(|&radix| rest.is_multiple_of(radix)) else { return Ok(None) };
            radices.push(Short::new(radix, budget)?);
            rest /= radix;
        }
        Ok(Some(Stockham { len, radices, twiddles: Twiddles::new(len, budget)? }))
    }

    fn scratch_len(&self) -> usize {
        let pass_lens = self.radices.iter().map(|Short { fft, .. }| fft.len() + fft.get_inplace_scratch_len());
        self.len + pass_lens.max().unwrap_or(0)
    }

    fn apply(&self, signal: &mut [Complex64], scratch: &mut [Complex64], parallel: ParallelContext) {
        let (spare, scratch) = scratch.split_at_mut(self.len);
        let (mut from, mut to, mut done) = (signal, spare, 1);
        for Short { fft, .. } in &self.radices {
            self.pass(&**fft, done, from, to, scratch, parallel);
            (from, to, done) = (to, from, done * fft.len());
        }
        if self.radices.len() % 2 == 1 {
            fill(to, parallel, |index, _| from[index]);
        }
    }

    /// Combines transforms of length `done` into transforms of length `done * butterfly.len()`.
    fn pass(
        &self,
        butterfly: &dyn rustfft::Fft<f64>,
        done: usize,
        from: &[Complex64],
        to: &mut [Complex64],
        scratch: &mut [Complex64],
        parallel: ParallelContext,
    ) {
        let (radix, groups) = (butterfly.len(), self.len / (done * butterfly.len()));
        let from = ArrayView2::from_shape((radix, groups * done), from).expect("the radices divide the length");
        let mut to = ArrayViewMut3::from_shape((groups, radix, done), to).expect("the radices divide the length");
        let (points, scratch) = scratch.split_at_mut(radix);
        let columns = from.columns().into_iter().zip(to.lanes_mut(Axis(1))).enumerate();
        for (column, (from, to)) in parallel.until_cancelled(columns, POINT_COST * radix) {
            let step = column % done * groups;
            for (index, (point, &value)) in points.iter_mut().zip(from).enumerate() {
                *point = value * self.twiddles.power(index * step);
            }
            butterfly.process_with_scratch(points, scratch);
            to.into_iter().zip(&*points).for_each(|(to, &point)| *to = point);
        }
    }
}

/// The transform as a convolution with a chirp, by FFTs whose length is a power of two.
struct Bluestein {
    len: usize,
    padded: Stockham,
    /// Twiddles of order `2 * len`.
    twiddles: Twiddles,
}

impl Bluestein {
    fn new(len: usize, budget: &Budget) -> Result<Bluestein> {
        let padded = Stockham::new((2 * len).next_power_of_two(), budget)?.expect("its only prime factor is 2");
        Ok(Bluestein { len, padded, twiddles: Twiddles::new(2 * len, budget)? })
    }

    fn scratch_len(&self) -> usize {
        2 * self.padded.len + self.padded.scratch_len()
    }

    /// exp(-πi index² / len).
    fn chirp(&self, index: usize) -> Complex64 {
        self.twiddles.power(((index as u128).pow(2) % (2 * self.len as u128)) as usize)
    }

    fn apply(&self, signal: &mut [Complex64], scratch: &mut [Complex64], parallel: ParallelContext) {
        let (len, padded) = (self.len, self.padded.len);
        let (product, scratch) = scratch.split_at_mut(padded);
        let (filter, scratch) = scratch.split_at_mut(padded);
        fill(
            product,
            parallel,
            |index, _| if index < len { signal[index] * self.chirp(index) } else { Complex64::ZERO },
        );
        fill(filter, parallel, |index, _| match index.min(padded - index) {
            lag if lag < len => self.chirp(lag).conj() / padded as f64,
            _ => Complex64::ZERO,
        });
        self.padded.apply(product, scratch, parallel);
        self.padded.apply(filter, scratch, parallel);
        // The inverse transform is the forward one between two conjugations.
        fill(product, parallel, |index, point| (point * filter[index]).conj());
        self.padded.apply(product, scratch, parallel);
        fill(signal, parallel, |index, _| product[index].conj() * self.chirp(index));
    }
}
