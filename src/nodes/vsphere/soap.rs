//! A minimal client for vSphere's SOAP API, with only the calls that read the inventory. Generated
//! bindings for the whole API are not used, because they take longer to compile than the rest of
//! lbsteward.

use std::collections::BTreeMap;

use lbsteward_core::condition::ConditionValue;
use reqwest::header::{CONTENT_TYPE, COOKIE, SET_COOKIE};
use roxmltree::{Document, Node};
use serde::{Deserialize, Serialize};

use super::account::Account;
use crate::nodes::http;

/// The number of objects to request in each page of the inventory.
const PAGE_SIZE: u32 = 1000;
/// The SOAP faults that mean that authentication or authorization failed. The first is the fault
/// for an expired session.
const DENIALS: [&str; 3] = ["NotAuthenticated", "InvalidLogin", "NoPermission"];
const XSI: &str = "http://www.w3.org/2001/XMLSchema-instance";

/// A reference to a vSphere managed object. It serializes in the format that the tagging API uses.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Reference {
    #[serde(rename = "type")]
    kind: String,
    id: String,
}

/// An object in the inventory, such as a VM, host, cluster or folder.
#[derive(Debug, Default)]
pub struct Entity {
    pub name: String,
    pub parent: Option<Reference>,
    /// Whether vCenter failed to return one of the requested properties.
    pub is_partial: bool,
    /// The UUID, for a VM.
    pub uuid: Option<String>,
    /// The host, for a VM.
    pub host: Option<Reference>,
    /// The resource pool, for a VM.
    pub pool: Option<Reference>,
    /// The datastore that holds the configuration file, for a VM.
    pub datastore: Option<String>,
    /// The hosts in each host group, for a cluster.
    pub host_groups: BTreeMap<String, Vec<Reference>>,
}

/// A client for the SOAP API, which logs in on first use.
#[derive(Default)]
pub struct Soap {
    session: Option<Session>,
}

/// A login cookie, with references to the vCenter objects that later calls need.
#[derive(Clone, Default)]
struct Session {
    cookie: String,
    /// The root folder of the inventory.
    root: Reference,
    /// The PropertyCollector.
    collector: Reference,
    /// The ViewManager.
    views: Reference,
    /// The SessionManager.
    manager: Reference,
}

impl Reference {
    pub fn is(&self, kind: &str) -> bool {
        self.kind == kind
    }

    fn of(node: Node) -> Option<Self> {
        // Find the `type` attribute that has no namespace. The element may also have `xsi:type`.
        let kind = node
            .attributes()
            .find(|it| it.name() == "type" && it.namespace().is_none())?;
        Some(Self {
            kind: kind.value().to_owned(),
            id: node.text()?.to_owned(),
        })
    }

    /// Formats the reference as an XML element called `name`.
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

    /// Reads all VMs and the objects that can contain them. With `with_host_groups`, also reads
    /// each cluster's host groups.
    pub async fn inventory(
        &mut self,
        account: &Account,
        with_host_groups: bool,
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
                if with_host_groups {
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
    let (session, initial_cookie) = call(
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
    let initial_cookie = initial_cookie.unwrap_or_default();
    let ((), login_cookie) = call(
        account,
        &initial_cookie,
        &session.manager,
        "Login",
        &arguments,
        |_| Some(()),
    )
    .await?;
    Ok(Session {
        cookie: login_cookie.unwrap_or(initial_cookie),
        ..session
    })
}

/// Reads all objects in the ContainerView `view`, page by page. `properties` lists, for each type
/// of object, the properties to read besides `name` and `parent`.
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
             </objectSet></specSet><options><maxObjects>{PAGE_SIZE}</maxObjects></options>",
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

/// Parses one object from a page of the inventory. Returns `None` if it has no valid reference.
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
        // vSphere percent-encodes `/`, `\` and `%` in names.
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
        // The path has the form `[DATASTORE] folder/vm.vmx`.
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

/// Calls a SOAP method on the object `this`, and parses the response element with `read`. Returns
/// the parsed value, and the session cookie if the response set one. The call fails if `read`
/// returns `None`.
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
        &format!("HTTP {}, but not a vSphere API response", response.status()),
    );
    let xml = crate::http::body(response)
        .await
        .map_err(|_| unexpected.clone())?;
    let xml = String::from_utf8_lossy(&xml);
    let document = Document::parse(&xml).map_err(|_| unexpected.clone())?;
    let answer = child(document.root_element(), "Body")
        .and_then(|body| body.first_element_child())
        .ok_or(unexpected.clone())?;

    // Collect the fault names from both places where they can appear. A failed call has its fault
    // under `detail`. A successful call can have a `fault` on each property, which is one way in
    // which vCenter reports an expired session.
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

/// The objects of the inventory, by reference.
pub type Entities = BTreeMap<Reference, Entity>;
