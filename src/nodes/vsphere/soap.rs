//! The few calls of vSphere's SOAP API that read the inventory. The generated bindings for all of it
//! take longer to compile than the rest of lbsteward.

use std::collections::BTreeMap;

use lbsteward_core::condition::ConditionValue;
use reqwest::header::{CONTENT_TYPE, COOKIE, SET_COOKIE};
use roxmltree::{Document, Node};
use serde::{Deserialize, Serialize};

use super::account::Account;
use crate::nodes::http;

const PAGE: u32 = 1000;
const DENIALS: [&str; 3] = ["NotAuthenticated", "InvalidLogin", "NoPermission"];
const XSI: &str = "http://www.w3.org/2001/XMLSchema-instance";

/// A managed object, spelled as the tagging API spells it.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Reference {
    #[serde(rename = "type")]
    kind: String,
    id: String,
}

#[derive(Debug, Default)]
pub struct Entity {
    pub name: String,
    pub parent: Option<Reference>,
    /// vCenter withheld a property.
    pub is_partial: bool,
    /// This and the next three are a VM's.
    pub uuid: Option<String>,
    pub host: Option<Reference>,
    pub pool: Option<Reference>,
    /// The one that holds its configuration.
    pub datastore: Option<String>,
    /// A cluster's.
    pub host_groups: BTreeMap<String, Vec<Reference>>,
}

#[derive(Default)]
pub struct Soap {
    session: Option<Session>,
}

#[derive(Clone, Default)]
struct Session {
    cookie: String,
    root: Reference,
    collector: Reference,
    views: Reference,
    manager: Reference,
}

impl Reference {
    pub fn is(&self, kind: &str) -> bool {
        self.kind == kind
    }

    fn of(node: Node) -> Option<Self> {
        // The element may have `xsi:type` too.
        let kind = node
            .attributes()
            .find(|it| it.name() == "type" && it.namespace().is_none())?;
        Some(Self {
            kind: kind.value().to_owned(),
            id: node.text()?.to_owned(),
        })
    }

    fn element(&self, name: &str) -> String {
        format!(
            r#"<{name} type="{}">{}</{name}>"#,
            escaped(&self.kind),
            escaped(&self.id)
        )
    }
}

impl Soap {
    pub fn is_logged_in(&self) -> bool {
        self.session.is_some()
    }

    pub async fn log_out(&mut self, account: &Account) {
        if let Some(session) = self.session.take() {
            let _ = call(
                account,
                &session.cookie,
                &session.manager,
                "Logout",
                "",
                |_| Some(()),
            )
            .await;
        }
    }

    pub async fn inventory(
        &mut self,
        account: &Account,
        with_groups: bool,
    ) -> Result<Entities, ConditionValue> {
        let session = match self.session.take() {
            Some(session) => session,
            None => log_in(account).await?,
        };
        let Session {
            cookie,
            root,
            views,
            ..
        } = &*self.session.insert(session.clone());
        let vm = [
            "config.uuid",
            "config.files.vmPathName",
            "runtime.host",
            "resourcePool",
        ];
        let properties: [(&str, &[&str]); 7] = [
            ("VirtualMachine", &vm),
            ("HostSystem", &[]),
            ("ComputeResource", &[]),
            (
                "ClusterComputeResource",
                if with_groups {
                    &["configurationEx"]
                } else {
                    &[]
                },
            ),
            ("ResourcePool", &[]),
            ("Folder", &[]),
            ("Datacenter", &[]),
        ];
        let kinds: String = properties
            .iter()
            .map(|(kind, _)| format!("<type>{kind}</type>"))
            .collect();
        let arguments = format!(
            "{}{kinds}<recursive>true</recursive>",
            root.element("container")
        );
        let view = call(
            account,
            cookie,
            views,
            "CreateContainerView",
            &arguments,
            |it| Reference::of(child(it, "returnval")?),
        )
        .await?
        .0;
        let entities = retrieve(account, &session, &view, &properties).await;
        let _ = call(account, cookie, &view, "DestroyView", "", |_| Some(())).await;
        entities
    }
}

async fn log_in(account: &Account) -> Result<Session, ConditionValue> {
    let instance = Reference {
        kind: "ServiceInstance".to_owned(),
        id: "ServiceInstance".to_owned(),
    };
    let content = |answer: Node| {
        let part = |name| Reference::of(child(child(answer, "returnval")?, name)?);
        Some(Session {
            cookie: String::new(),
            root: part("rootFolder")?,
            collector: part("propertyCollector")?,
            views: part("viewManager")?,
            manager: part("sessionManager")?,
        })
    };
    let (session, first) = call(
        account,
        "",
        &instance,
        "RetrieveServiceContent",
        "",
        content,
    )
    .await?;
    let arguments = format!(
        "<userName>{}</userName><password>{}</password>",
        escaped(&account.username),
        escaped(&account.password)
    );
    let first = first.unwrap_or_default();
    let ((), second) = call(
        account,
        &first,
        &session.manager,
        "Login",
        &arguments,
        |_| Some(()),
    )
    .await?;
    Ok(Session {
        cookie: second.unwrap_or(first),
        ..session
    })
}

async fn retrieve(
    account: &Account,
    session: &Session,
    view: &Reference,
    properties: &[(&str, &[&str])],
) -> Result<Entities, ConditionValue> {
    let wanted = properties.iter().map(|(kind, paths)| {
        let paths: String = ["name", "parent"]
            .iter()
            .chain(*paths)
            .map(|path| format!("<pathSet>{path}</pathSet>"))
            .collect();
        format!("<propSet><type>{kind}</type>{paths}</propSet>")
    });
    let mut request = (
        "RetrievePropertiesEx",
        format!(
            "<specSet>{}<objectSet>{}<skip>true</skip>\
             <selectSet xsi:type=\"TraversalSpec\"><type>ContainerView</type><path>view</path><skip>false</skip></selectSet>\
             </objectSet></specSet><options><maxObjects>{PAGE}</maxObjects></options>",
            wanted.collect::<String>(),
            view.element("obj"),
        ),
    );
    let mut entities = Entities::new();
    loop {
        let page = |answer: Node| {
            let result = child(answer, "returnval");
            let objects: Vec<_> = result
                .iter()
                .flat_map(|it| children(*it, "objects"))
                .filter_map(entity)
                .collect();
            Some((
                objects,
                result.and_then(|it| text(it, "token")).map(escaped),
            ))
        };
        let ((objects, token), _) = call(
            account,
            &session.cookie,
            &session.collector,
            request.0,
            &request.1,
            page,
        )
        .await?;
        entities.extend(objects);
        match token {
            Some(token) => {
                request = (
                    "ContinueRetrievePropertiesEx",
                    format!("<token>{token}</token>"),
                )
            }
            None => return Ok(entities),
        }
    }
}

fn entity(object: Node) -> Option<(Reference, Entity)> {
    let value = |name: &str| {
        children(object, "propSet")
            .find(|it| text(*it, "name") == Some(name))
            .and_then(|it| child(it, "val"))
    };
    let string = |name| value(name).and_then(|it| it.text());
    let reference = |name| value(name).and_then(Reference::of);
    let groups = value("configurationEx")
        .into_iter()
        .flat_map(|it| children(it, "group"));
    let host_groups =
        groups.filter(|group| group.attribute((XSI, "type")) == Some("ClusterHostGroup"));
    let entity = Entity {
        name: string("name")
            .unwrap_or_default()
            .replace("%2f", "/")
            .replace("%5c", "\\")
            .replace("%25", "%"),
        parent: reference("parent"),
        is_partial: child(object, "missingSet").is_some(),
        uuid: string("config.uuid").map(str::to_ascii_lowercase),
        host: reference("runtime.host"),
        pool: reference("resourcePool"),
        // The path reads `[DATASTORE] folder/vm.vmx`.
        datastore: string("config.files.vmPathName")
            .and_then(|path| Some(path.strip_prefix('[')?.split_once(']')?.0.to_owned())),
        host_groups: host_groups
            .filter_map(|group| {
                Some((
                    text(group, "name")?.to_owned(),
                    children(group, "host").filter_map(Reference::of).collect(),
                ))
            })
            .collect(),
    };
    Some((Reference::of(child(object, "obj")?)?, entity))
}

/// Returns what `read` makes of the response element, and the cookie if one was set.
async fn call<T>(
    account: &Account,
    cookie: &str,
    this: &Reference,
    method: &str,
    arguments: &str,
    read: impl FnOnce(Node) -> Option<T>,
) -> Result<(T, Option<String>), ConditionValue> {
    let name = format!("vCenter's {method}");
    let body = format!(
        r#"<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/" xmlns:xsi="{XSI}"><Body><{method} xmlns="urn:vim25">{}{arguments}</{method}></Body></Envelope>"#,
        this.element("_this")
    );
    let request = account
        .http
        .post(format!("{}/sdk", account.server))
        .body(body);
    let request = request
        .header(CONTENT_TYPE, "text/xml; charset=utf-8")
        .header("SOAPAction", "urn:vim25/6.5");
    let response = http::send(
        &name,
        if cookie.is_empty() {
            request
        } else {
            request.header(COOKIE, cookie)
        },
    )
    .await?;
    let set_cookie = response
        .headers()
        .get(SET_COOKIE)
        .and_then(|value| value.to_str().ok()?.split(';').next())
        .map(str::to_owned);
    let unexpected = http::unreachable(
        &name,
        &format!(
            "HTTP {}, with no answer of the vSphere API",
            response.status()
        ),
    );
    let xml = crate::http::body(response)
        .await
        .map_err(|_| unexpected.clone())?;
    let xml = String::from_utf8_lossy(&xml);
    let document = Document::parse(&xml).map_err(|_| unexpected.clone())?;
    let answer = child(document.root_element(), "Body")
        .and_then(|body| body.first_element_child())
        .ok_or(unexpected.clone())?;

    // A lapsed session can also show as a fault on each property of a successful answer.
    let faults = answer.descendants().filter(|it| {
        it.has_tag_name("fault") || it.parent().is_some_and(|up| up.has_tag_name("detail"))
    });
    let mut faults = faults.filter(Node::is_element).map(|it| {
        it.attribute((XSI, "type"))
            .unwrap_or(it.tag_name().name())
            .trim_end_matches("Fault")
    });
    if answer.tag_name().name() == "Fault" {
        return Err(match faults.next().unwrap_or("a SOAP fault") {
            fault if DENIALS.contains(&fault) => http::denied(&name, fault),
            fault => http::unreachable(&name, fault),
        });
    }
    if faults.any(|fault| fault == DENIALS[0]) {
        return Err(http::denied(&name, DENIALS[0]));
    }
    Ok((read(answer).ok_or(unexpected)?, set_cookie))
}

fn children<'a, 'input>(
    parent: Node<'a, 'input>,
    name: &'static str,
) -> impl Iterator<Item = Node<'a, 'input>> {
    parent
        .children()
        .filter(move |node| node.tag_name().name() == name)
}

fn child<'a, 'input>(parent: Node<'a, 'input>, name: &'static str) -> Option<Node<'a, 'input>> {
    children(parent, name).next()
}

fn text<'a>(parent: Node<'a, '_>, name: &'static str) -> Option<&'a str> {
    child(parent, name)?.text()
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

pub type Entities = BTreeMap<Reference, Entity>;
