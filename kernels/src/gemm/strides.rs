//! Regularly spaced offsets.

const MAX_AXES: usize = 4;

/// The offsets `Σ index × stride` over some `(count, stride)` axes, the last running fastest.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Strides([(usize, usize); MAX_AXES]);

impl Strides {
    #[inline]
    pub(crate) fn new(axes: &[(usize, usize)]) -> Self {
        let mut all = [(1usize, 0usize); MAX_AXES];
        let mut at = MAX_AXES;
        // Axes that continue one another are joined, which spares `fill` its divisions.
        for &(count, stride) in axes.iter().rev().filter(|axis| axis.0 != 1) {
            match all.get_mut(at) {
                Some(inner) if inner.0.checked_mul(inner.1) == Some(stride) => inner.0 = inner.0.saturating_mul(count),
                _ => {
                    at -= 1;
                    all[at] = (count, stride);
                }
            }
        }
        Strides(all)
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.0.iter().fold(1, |len, &(count, _)| len.saturating_mul(count))
    }

    /// One more than the largest offset.
    #[inline]
    pub(crate) fn extent(&self) -> usize {
        self.0
            .iter()
            .fold(1, |extent, &(count, stride)| extent.saturating_add(count.saturating_sub(1).saturating_mul(stride)))
    }

    /// The distance between offsets, if that is always the same.
    #[inline]
    pub(crate) fn step(&self) -> Option<usize> {
        (self.0[MAX_AXES - 2].0 == 1).then_some(self.0[MAX_AXES - 1].1)
    }

    /// Writes the offsets from number `first` on.
    pub(crate) fn fill(&self, first: usize, offsets: &mut [usize]) {
        let (count, stride) = self.0[MAX_AXES - 1];
        if self.step().is_some() {
            return offsets.iter_mut().zip(first..).for_each(|(offset, index)| *offset = index * stride);
        }
        let mut done = 0;
        while done < offsets.len() {
            let (start, mut outer) = ((first + done) % count, (first + done) / count);
            let mut base = 0;
            for &(count, stride) in self.0[..MAX_AXES - 1].iter().rev().filter(|axis| axis.0 > 1) {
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
