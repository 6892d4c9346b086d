//! Nothing: Cargo wants a target, and only the dependency is of use.
