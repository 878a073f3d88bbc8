//! A serde helper that omits default values from the JSON records that lbsteward stores in
//! annotations, where space is limited.

/// Returns true if `value` equals its type's default. Use it with `skip_serializing_if`.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
