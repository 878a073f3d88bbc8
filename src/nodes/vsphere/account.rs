//! The account on vCenter.

/// Where vCenter is, and who we are there.
pub struct Account {
    pub http: reqwest::Client,
    pub server: String,
    pub username: String,
    pub password: String,
}
