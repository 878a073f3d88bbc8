//! Warnings about addresses that get a password or a token with no TLS.

use std::collections::BTreeSet;

use reqwest::Url;

/// The origins that one source has warned of.
#[derive(Default)]
pub struct ClearText(BTreeSet<String>);

impl ClearText {
    /// Names only the origin, as the rest of an address may hold a secret.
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
        let mut seen = ClearText::default();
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
