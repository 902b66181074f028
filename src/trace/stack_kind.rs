//! The kinds of stack that frameworks print inside an error's message.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum StackKind {
    /// AutoGraph's `in user code:` block, which lists the calls that led to the error.
    ConvertedCall,
    /// TensorFlow's `Detected at node ... defined at`, which says where an operation was made.
    GraphNode,
    /// An MLIR `loc(...)`, which says the same.
    MlirLocation,
    /// A whole Python traceback, as `concurrent.futures` and Dask quote one from another process.
    Traceback,
    /// Dynamo's `from user code:` block.
    Dynamo,
    /// JAX's lines of `file:line:column (function)`, which say where a value was made.
    Places,
}

impl StackKind {
    /// Each kind under its name in a case's `stacks`.
    pub(crate) const NAMED: [(&str, StackKind); 6] = [
        ("autograph", StackKind::ConvertedCall),
        ("graph-node", StackKind::GraphNode),
        ("mlir", StackKind::MlirLocation),
        ("traceback", StackKind::Traceback),
        ("dynamo", StackKind::Dynamo),
        ("jax-places", StackKind::Places),
    ];

    /// The kinds that `parse::embedded` reads, and that every snapshot in format 1 was made with.
    pub(crate) const OF_COMPILERS: [StackKind; 3] =
        [StackKind::ConvertedCall, StackKind::GraphNode, StackKind::MlirLocation];

    /// Whether the stack was recorded when an operation was made, before there was any error.
    pub(crate) fn is_of_operation(self) -> bool {
        matches!(self, StackKind::GraphNode | StackKind::MlirLocation | StackKind::Places)
    }
}
