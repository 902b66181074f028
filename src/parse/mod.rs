//! Text to traces.
