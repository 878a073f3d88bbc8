//! The connection settings that the clients for vCenter's SOAP and tagging APIs share.

/// A vCenter's address, with the HTTP client and the credentials for it.
pub struct Account {
    pub http: reqwest::Client,
    pub server: String,
    pub username: String,
    pub password: String,
}
