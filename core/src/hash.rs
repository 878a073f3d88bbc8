//! Hashes that stand in names and ledgers, and so never change.

use sha2::{Digest, Sha256};

/// The first `digits` of the text's SHA-256, in hexadecimal.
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
