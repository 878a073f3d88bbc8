//! Warns when a password or token is sent to OpenStack or vCenter over plain HTTP.

use std::collections::BTreeSet;

use reqwest::Url;

/// The HTTP origins that have already been warned about for one OpenStack or vSphere source.
#[derive(Default)]
pub struct ClearTextWarnings(BTreeSet<String>);

impl ClearTextWarnings {
    /// Returns a warning the first time that an `http://` origin is seen. The warning includes only
    /// the origin, because the rest of the address may hold a secret. `service` is the name to
    /// show, such as `Keystone`.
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
    fn each_http_origin_gets_one_warning_without_the_rest_of_the_url() {
        let mut seen = ClearTextWarnings::default();
        for (address, expected) in [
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
            assert_eq!(
                warning.is_some(),
                expected.is_some(),
                "wrong decision on whether to warn about {address}"
            );
            if let Some((warning, expected)) = warning.zip(expected) {
                assert!(
                    warning.contains(expected) && !warning.contains("secret"),
                    "the warning must give the origin and no secret: {warning}"
                );
            }
        }
    }
}
