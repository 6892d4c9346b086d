//! The BHSD and BSHD layouts of multi-head tensors.

use crate::ops::layout::expect_rank;
use crate::ops::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub enum HeadLayout {
    /// `[batch, heads, sequence, head_size]`.
    Bhsd,
    /// `[batch, sequence, heads, head_size]`, as a projection produces it.
    Bshd,
}

impl HeadLayout {
    pub fn sequence_axis(self) -> usize {
        if self == HeadLayout::Bshd { 1 } else { 2 }
    }

    /// Reorders per-axis values, such as dims or strides, from this layout to [`HeadLayout::Bhsd`], or back.
    pub fn swap<T>(self, mut axes: [T; 4]) -> [T; 4] {
        if self == HeadLayout::Bshd {
            axes.swap(1, 2);
        }
        axes
    }
}

/// The sizes and strides that locate each head's rows in a tensor.
#[derive(Clone, Copy)]
pub struct HeadStrides {
    pub heads: usize,
    pub length: usize,
    pub head_size: usize,
    /// The stride between consecutive rows of one head.
    pub stride: usize,
    head_stride: usize,
}

impl HeadStrides {
    pub fn new(dims: &[usize], layout: HeadLayout) -> Self {
        let [_, heads, length, head_size] = layout.swap([dims[0], dims[1], dims[2], dims[3]]);
        let [_, head_stride, stride, _] = layout.swap([0, dims[2] * head_size, head_size, 1]);
        HeadStrides { heads, length, head_size, stride, head_stride }
    }

    pub fn start(&self, batch: usize, head: usize, row: usize) -> usize {
        batch * self.heads * self.length * self.head_size + head * self.head_stride + row * self.stride
    }
}

/// A variable that is split into heads.
#[derive(Clone, Copy)]
pub struct Heads<'a> {
    pub wire: Wire<'a>,
    pub layout: HeadLayout,
}

impl<'a> Heads<'a> {
    pub fn bhsd(wire: Wire<'a>, name: &str) -> Self {
        Heads { wire: expect_rank(wire, name, 4), layout: HeadLayout::Bhsd }
    }

    /// Splits `[batch, sequence, count * head_size]` into BSHD.
    pub fn split(wire: Wire<'a>, name: &str, count: usize) -> Self {
        Heads { wire: expect_rank(wire, name, 3).reshape([0, 0, count as i64, -1]), layout: HeadLayout::Bshd }
    }

    /// Undoes [`Heads::split`]. A BHSD tensor is returned unchanged.
    pub fn merged(self) -> Wire<'a> {
        if self.layout == HeadLayout::Bshd { self.wire.reshape([0, 0, -1]) } else { self.wire }
    }

    pub fn is_bshd(self) -> bool {
        self.layout == HeadLayout::Bshd
    }

    pub fn to(self, layout: HeadLayout) -> Self {
        Heads { wire: if layout == self.layout { self.wire } else { self.wire.transpose([0, 2, 1, 3]) }, layout }
    }

    /// The batch size, head count, sequence length and head size, each as a one-element list.
    pub fn dims(self) -> [Wire<'a>; 4] {
        self.layout.swap([0, 1, 2, 3]).map(|axis| self.wire.dim(axis))
    }

    pub fn length(self) -> Wire<'a> {
        self.dims()[2]
    }

    /// Appends these rows to a past KV cache, if there is one. The result is then in BHSD.
    pub fn with_past(self, past: Option<Wire<'a>>) -> Self {
        let Some(past) = past else { return self };
        Heads { wire: past.body.concat(&[past, self.to(HeadLayout::Bhsd).wire], 2), layout: HeadLayout::Bhsd }
    }
}

/// The integers from 0 up to `end`, which is a one-element list.
pub fn arange(end: Wire) -> Wire {
    call!(Range(end.body.scalar(0i64), call!(Squeeze(end)), 1))
}
