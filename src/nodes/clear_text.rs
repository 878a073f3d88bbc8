//! Warns when a password or token is sent to OpenStack or vCenter over plain HTTP.

use std::collections::BTreeSet;

use reqwest::Url;

/// The HTTP origins that have already been warned about for one OpenStack or vSphere source.
#[derive(Default)]
pub struct ClearTextWarnings(BTreeSet<String>);

impl ClearTextWarnings {
    /// Returns a warning the first time that an `http://` origin is seen. The warning includes only
    /// the origin, because the rest of the address may hold a secret.
    pub fn warning(&mut self, service: &str, address: &str) -> Option<String> {
        let url = Url::parse(address)
            .ok()
            .filter(|it| it.scheme() == "http")?;
        let origin = url.origin().ascii_serialization();
        self.0.insert(origin.clone()).then(|| {
            format!("{service} is at {origin}, so credentials travel in the clear; use https://")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_plain_origin_is_named_once_and_nothing_else_of_an_address() {
        let mut seen = ClearTextWarnings::default();
        for (address, named) in [
            ("https://a.example", None),
            (
                "HTTP://me:secret@a.example:5000/secret?secret",
                Some(" http://a.example:5000, "),
            ),
            ("http://a.example:5000/v3", None),
            ("http://a.example:8774", Some(" http://a.example:8774, ")),
            ("not an address", None),
        ] {
            let warning = seen.warning("Keystone", address);
            assert_eq!(warning.is_some(), named.is_some(), "{address}");
            if let Some((warning, named)) = warning.zip(named) {
                assert!(
                    warning.contains(named) && !warning.contains("secret"),
                    "{warning}"
                );
            }
        }
    }
}
