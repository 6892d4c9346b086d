//! Passes that replace several nodes by one.

pub mod activation;
pub mod attention;
pub mod conv_chain;
pub mod elementwise;
pub mod epilogue;
pub mod normalization;
pub mod padding;
pub mod prologue;
pub mod rotary;
pub mod transposes;
