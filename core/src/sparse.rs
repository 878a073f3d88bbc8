//! Keeps stored records short.

/// A stored record leaves out each field that has its default value, as annotations have little room.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
