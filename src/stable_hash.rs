//! A hash that is the same in every release and on every machine, which the standard one is not.

/// FNV-1a, with a last mix because its low bits alone spread similar names badly.
pub(crate) fn stable_hash(text: &str) -> u64 {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    let hash = text.bytes().fold(0xcbf2_9ce4_8422_2325, step);
    hash ^ (hash >> 32)
}
