//! The `choice!` macro, which declares an enum for a field of a custom resource.

/// Declares an enum with the derives that every enum in a CRD needs.
///
/// Describe the variants in the doc comment of the field that holds the enum, because a CRD has no
/// place for the description of a variant.
macro_rules! choice {
    ($(#[$attribute:meta])* $name:ident { $($variants:tt)* }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        $(#[$attribute])*
        pub enum $name { $($variants)* }
    };
}
