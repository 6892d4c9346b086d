//! Reductions along rows or columns, and the normalizations that are built on them.

pub mod normalization;
pub mod reduction;
