//! The two orders in which a tensor holds its heads.

use crate::ops::layout::expect_rank;
use crate::ops::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub enum HeadLayout {
    /// `[batch, heads, length, width]`.
    Bhsd,
    /// `[batch, length, heads, width]`, as a projection gives it.
    Bshd,
}

impl HeadLayout {
    pub fn sequence_axis(self) -> usize {
        if self == HeadLayout::Bshd { 1 } else { 2 }
    }

    /// Takes what is said of each axis from this order to [`HeadLayout::Bhsd`], or back.
    pub fn swap<T>(self, mut axes: [T; 4]) -> [T; 4] {
        if self == HeadLayout::Bshd {
            axes.swap(1, 2);
        }
        axes
    }
}

/// Where the rows of each head lie in a tensor.
#[derive(Clone, Copy)]
pub struct Rows {
    pub heads: usize,
    pub length: usize,
    pub width: usize,
    /// From one row of a head to its next.
    pub stride: usize,
    head_stride: usize,
}

impl Rows {
    pub fn new(dims: &[usize], order: HeadLayout) -> Self {
        let [_, heads, length, width] = order.swap([dims[0], dims[1], dims[2], dims[3]]);
        let [_, head_stride, stride, _] = order.swap([0, dims[2] * width, width, 1]);
        Rows { heads, length, width, stride, head_stride }
    }

    pub fn start(&self, batch: usize, head: usize, row: usize) -> usize {
        batch * self.heads * self.length * self.width + head * self.head_stride + row * self.stride
    }
}

/// A variable that is split into heads.
#[derive(Clone, Copy)]
pub struct Heads<'a> {
    pub wire: Wire<'a>,
    pub order: HeadLayout,
}

impl<'a> Heads<'a> {
    pub fn bhsd(wire: Wire<'a>, name: &str) -> Self {
        Heads { wire: expect_rank(wire, name, 4), order: HeadLayout::Bhsd }
    }

    /// Of `[batch, length, count * width]`.
    pub fn split(wire: Wire<'a>, name: &str, count: usize) -> Self {
        Heads { wire: expect_rank(wire, name, 3).reshape([0, 0, count as i64, -1]), order: HeadLayout::Bshd }
    }

    /// The reverse of the way it was made.
    pub fn joined(self) -> Wire<'a> {
        if self.order == HeadLayout::Bshd { self.wire.reshape([0, 0, -1]) } else { self.wire }
    }

    pub fn is_bshd(self) -> bool {
        self.order == HeadLayout::Bshd
    }

    pub fn to(self, order: HeadLayout) -> Self {
        Heads { wire: if order == self.order { self.wire } else { self.wire.transpose([0, 2, 1, 3]) }, order }
    }

    /// Its batch, heads, length and width, each as a list of one.
    pub fn dims(self) -> [Wire<'a>; 4] {
        self.order.swap([0, 1, 2, 3]).map(|axis| self.wire.dim(axis))
    }

    pub fn length(self) -> Wire<'a> {
        self.dims()[2]
    }

    /// By head, after the rows of a cache.
    pub fn after(self, past: Option<Wire<'a>>) -> Self {
        let Some(past) = past else { return self };
        Heads { wire: past.body.concat(&[past, self.to(HeadLayout::Bhsd).wire], 2), order: HeadLayout::Bhsd }
    }
}

/// The numbers from 0 up to a list of one.
pub fn count_to(end: Wire) -> Wire {
    call!(Range(end.body.scalar(0i64), call!(Squeeze(end)), 1))
}
