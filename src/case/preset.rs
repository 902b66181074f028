//! The embedded presets. Each is an ordinary `trytrace.toml`.

pub(super) const PRESETS: &[(&str, &str)] = &[
    ("color-eyre", include_str!("presets/color-eyre.toml")),
    ("flax", include_str!("presets/flax.toml")),
    ("jax", include_str!("presets/jax.toml")),
    ("keras", include_str!("presets/keras.toml")),
    ("mocha", include_str!("presets/mocha.toml")),
    ("node", include_str!("presets/node.toml")),
    ("pytest", include_str!("presets/pytest.toml")),
    ("python", include_str!("presets/python.toml")),
    ("rspec", include_str!("presets/rspec.toml")),
    ("rust", include_str!("presets/rust.toml")),
    ("tensorflow", include_str!("presets/tensorflow.toml")),
    ("unittest", include_str!("presets/unittest.toml")),
];
