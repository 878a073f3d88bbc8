//! Stores a value as compressed JSON. This saves memory where thousands of similar values are kept
//! but seldom read.

use std::marker::PhantomData;

use serde::{Serialize, de::DeserializeOwned};

/// A `T`, held as LZ4-compressed JSON.
#[derive(Debug)]
pub struct CompressedJson<T> {
    bytes: Box<[u8]>,
    kind: PhantomData<fn() -> T>,
}

impl<T: Serialize + DeserializeOwned> CompressedJson<T> {
    pub fn of(value: &T) -> Self {
        let json = serde_json::to_vec(value).expect("an object has only string keys");
        Self {
            // Copy the bytes, because the compressor's buffer would keep its unused capacity.
            bytes: Box::from(&lz4_flex::compress_prepend_size(&json)[..]),
            kind: PhantomData,
        }
    }

    /// Decompresses and decodes the value. This fails for a few values that can be encoded but not
    /// decoded, such as an object with a timestamp before the year 0.
    pub fn read(&self) -> serde_json::Result<T> {
        let json =
            lz4_flex::decompress_size_prepended(&self.bytes).expect("it was compressed here");
        serde_json::from_slice(&json)
    }
}

impl<T> Clone for CompressedJson<T> {
    fn clone(&self) -> Self {
        Self {
            bytes: self.bytes.clone(),
            kind: PhantomData,
        }
    }
}

impl<T> PartialEq for CompressedJson<T> {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes
    }
}
