//! Hash functions whose results appear in Service names and in annotations that lbsteward stores.
//! Clusters hold these results, so the functions must never change.

use sha2::{Digest, Sha256};

/// Returns the first `digits` hexadecimal digits of the text's SHA-256. `digits` must be even.
pub fn hash(text: &str, digits: usize) -> String {
    let digest = Sha256::digest(text);
    digest[..digits / 2]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

pub fn short_hash(text: &str) -> String {
    hash(text, 8)
}
