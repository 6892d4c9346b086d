//! Regularly spaced offsets.

const MOST_AXES: usize = 4;

/// The offsets `Σ index × stride` over some `(count, stride)` axes, the last running fastest.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lattice([(usize, usize); MOST_AXES]);

impl Lattice {
    pub(crate) fn new(axes: &[(usize, usize)]) -> Self {
        let mut all = [(1, 0); MOST_AXES];
        all[MOST_AXES - axes.len()..].copy_from_slice(axes);
        Lattice(all)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.iter().fold(1, |len, &(count, _)| len.saturating_mul(count))
    }

    /// One more than the largest offset.
    pub(crate) fn extent(&self) -> usize {
        self.0
            .iter()
            .fold(1, |extent, &(count, stride)| extent.saturating_add(count.saturating_sub(1).saturating_mul(stride)))
    }

    /// Writes the offsets from number `first` on.
    pub(crate) fn fill(&self, first: usize, offsets: &mut [usize]) {
        let (count, stride) = self.0[MOST_AXES - 1];
        let mut done = 0;
        while done < offsets.len() {
            let (start, mut outer) = ((first + done) % count, (first + done) / count);
            let mut base = 0;
            for &(count, stride) in self.0[..MOST_AXES - 1].iter().rev().filter(|axis| axis.0 > 1) {
                base += outer % count * stride;
                outer /= count;
            }
            for (offset, index) in offsets[done..].iter_mut().zip(start..count) {
                *offset = base + index * stride;
            }
            done += count - start;
        }
    }
}
