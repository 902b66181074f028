//! The embedded presets. Each is an ordinary `trytrace.toml`.

pub(super) const PRESETS: &[(&str, &str)] = &[
    ("jax", include_str!("presets/jax.toml")),
    ("keras", include_str!("presets/keras.toml")),
    ("node", include_str!("presets/node.toml")),
    ("python", include_str!("presets/python.toml")),
    ("rust", include_str!("presets/rust.toml")),
    ("tensorflow", include_str!("presets/tensorflow.toml")),
];
