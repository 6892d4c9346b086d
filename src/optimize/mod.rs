//! Graph-to-graph passes, a file each.
pub fn optimize(_graph: &mut crate::infer::TypedGraph) -> crate::Result<()> {
    Ok(())
}
