//! The enums of the API.

/// An enum of the API. The field that holds it describes its values: a CRD has no place for
/// descriptions of variants.
macro_rules! choice {
    ($(#[$attribute:meta])* $name:ident { $($variants:tt)* }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        $(#[$attribute])*
        pub enum $name { $($variants)* }
    };
}
