//! A client for vSphere's tagging API, which reads the tags on inventory objects. This is a REST
//! API, and needs a session separate from the SOAP API's.

use std::collections::{BTreeMap, BTreeSet};

use lbsteward_core::condition::ConditionValue;
use reqwest::{Method, RequestBuilder};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;

use super::{account::Account, soap::Reference};
use crate::nodes::http;

/// How many objects to ask about in one call. VMware advises at most 2,000.
const BATCH: usize = 1000;

/// The names of the attached tags, by object and then by category.
type AttachedTags = BTreeMap<Reference, BTreeMap<String, BTreeSet<String>>>;

/// A client for the tagging API, which logs in on first use.
#[derive(Default)]
pub struct TagService {
    session: Option<String>,
    /// The category ID for each tag ID. A tag never changes its category, so this cache stays valid
    /// between polls. If no label uses a tag's category, that tag is thus fetched only once.
    category_of: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Answer<T> {
    value: T,
}

#[derive(Deserialize)]
struct Association {
    object_id: Reference,
    tag_ids: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct TagOrCategory {
    name: String,
    category_id: Option<String>,
}

impl TagService {
    /// Returns the tags of the given categories that are attached to `objects`.
    pub async fn attached(
        &mut self,
        account: &Account,
        objects: Vec<&Reference>,
        categories: &BTreeSet<&str>,
    ) -> Result<AttachedTags, ConditionValue> {
        let mut attached = AttachedTags::new();
        if categories.is_empty() {
            return Ok(attached);
        }
        if self.session.is_none() {
            let request = self
                .request(account, Method::POST, "session")
                .basic_auth(&account.username, Some(&account.password));
            self.session = Some(value("logging in to vCenter's tagging API", request).await?);
        }
        let mut objects_by_tag = BTreeMap::<String, Vec<Reference>>::new();
        for batch in objects.chunks(BATCH) {
            let request = self.request(
                account,
                Method::POST,
                "tagging/tag-association?~action=list-attached-tags-on-objects",
            );
            let found: Option<Vec<Association>> = value(
                "listing vSphere tags",
                request.json(&json!({"object_ids": batch})),
            )
            .await?;
            for Association { object_id, tag_ids } in found.into_iter().flatten() {
                tag_ids.into_iter().flatten().for_each(|tag| {
                    objects_by_tag
                        .entry(tag)
                        .or_default()
                        .push(object_id.clone())
                });
            }
        }
        self.category_of
            .retain(|tag, _| objects_by_tag.contains_key(tag));

        // The listing gives only tag IDs. Look up the name of each tag's category, and then the
        // tag's own name if that category is wanted.
        let mut category_names = BTreeMap::<String, String>::new();
        for (id, objects) in objects_by_tag {
            let (mut tag, mut category) = (None, self.category_of.get(&id).cloned());
            if category.is_none() {
                let found = self.fetch(account, "tag", &id).await?;
                (category, tag) = (found.category_id, Some(found.name));
            }
            let category = category.unwrap_or_default();
            self.category_of.insert(id.clone(), category.clone());
            if !category_names.contains_key(&category) {
                category_names.insert(
                    category.clone(),
                    self.fetch(account, "category", &category).await?.name,
                );
            }
            let category = &category_names[&category];
            if !categories.contains(&**category) {
                continue;
            }
            let name = match tag {
                Some(name) => name,
                None => self.fetch(account, "tag", &id).await?.name,
            };
            for object in objects {
                attached
                    .entry(object)
                    .or_default()
                    .entry(category.clone())
                    .or_default()
                    .insert(name.clone());
            }
        }
        Ok(attached)
    }

    pub async fn log_out(&mut self, account: &Account) {
        if self.session.is_some() {
            let request = self.request(account, Method::DELETE, "session");
            self.session = None;
            let _ = request.send().await;
        }
    }

    /// Reads one tag or category. `kind` is `tag` or `category`.
    async fn fetch(
        &self,
        account: &Account,
        kind: &str,
        id: &str,
    ) -> Result<TagOrCategory, ConditionValue> {
        let request = self.request(account, Method::GET, &format!("tagging/{kind}/id:{id}"));
        value(&format!("reading a vSphere {kind}"), request).await
    }

    fn request(&self, account: &Account, method: Method, path: &str) -> RequestBuilder {
        let request = account.http.request(
            method,
            format!("{}/rest/com/vmware/cis/{path}", account.server),
        );
        match &self.session {
            Some(session) => request.header("vmware-api-session-id", session),
            None => request,
        }
    }
}

/// Sends a request, and returns the `value` field of the response. `call` describes the request in
/// error messages.
async fn value<T: DeserializeOwned>(
    call: &str,
    request: RequestBuilder,
) -> Result<T, ConditionValue> {
    let answer: Answer<T> = http::json(call, http::expect_success(call, request).await?).await?;
    Ok(answer.value)
}
