//! Where a line came from.
