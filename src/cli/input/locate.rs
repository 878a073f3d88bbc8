//! Finds the line in a manifest that a finding of `lbsteward check` refers to, so that CI can
//! annotate that line. Decoded objects have no line numbers, so each file with findings is read and
//! parsed a second time.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
};

use lbsteward_core::{
    api::Scope,
    audit::CheckResult,
    condition::Reason,
    frontend::{CLASS_ANNOTATION, alb, service::SOURCE_RANGES},
    platform::Profile,
    policy::{Finding, Outcome},
};

use super::{
    documents::Text,
    outline::{self, Field, Node},
};

const ANNOTATION_MAPS: [&str; 3] = [
    "spec.service.annotations",
    "spec.infrastructure.annotations",
    "metadata.annotations",
];
const RANGE_FIELDS: [&str; 2] = [
    "spec.loadBalancerSourceRanges",
    "spec.endpointPublishingStrategy.loadBalancer.allowedSourceRanges",
];
const RANGE_ANNOTATIONS: [&str; 7] = [
    SOURCE_RANGES,
    "service.beta.kubernetes.io/azure-allowed-ip-ranges",
    "service.beta.kubernetes.io/azure-allowed-service-tags",
    "alb.ingress.kubernetes.io/inbound-cidrs",
    "alb.ingress.kubernetes.io/security-groups",
    "service.beta.kubernetes.io/aws-load-balancer-security-groups",
    "service.beta.kubernetes.io/aws-load-balancer-security-group-prefix-lists",
];
const TLS_ANNOTATIONS: [&str; 2] = [
    "service.beta.kubernetes.io/aws-load-balancer-ssl-negotiation-policy",
    "alb.ingress.kubernetes.io/ssl-policy",
];
const LISTEN_PORTS: &str = "alb.ingress.kubernetes.io/listen-ports";
const SCOPE_FIELD: &str = "spec.endpointPublishingStrategy.loadBalancer.scope";
/// The fields that request a load balancer. A scope finding points at one of them if no field or
/// annotation specifies the scope.
const REQUEST_FIELDS: [&str; 3] = [
    "spec.type",
    "spec.ingressClassName",
    "spec.gatewayClassName",
];

/// Sets the line number of each violation. Each result gets the line of its first violation, or
/// else the line of the object's name. Results get no lines if their file has no findings at all.
pub fn add_lines(results: &mut [CheckResult], profile: &Profile) {
    let mut by_file = BTreeMap::<String, Vec<&mut CheckResult>>::new();
    for result in results {
        if let Some(file) = result.file.clone() {
            by_file.entry(file).or_default().push(result);
        }
    }
    for (file, results) in by_file {
        // A pipe cannot be read a second time.
        if results.iter().any(|it| !it.findings.is_empty())
            && Path::new(&file).is_file()
            && let Ok(text) = Text::read(Path::new(&file))
        {
            add_lines_in_file(&text.content, results, profile);
        }
    }
}

fn add_lines_in_file(text: &str, results: Vec<&mut CheckResult>, profile: &Profile) {
    let documents = outline::documents(text);
    let mut by_name = HashMap::<&str, Vec<&Node>>::new();
    for node in documents.iter().flat_map(|it| objects(it)) {
        let name = node.text_at("metadata.name");
        by_name.entry(name).or_default().push(node);
    }
    let mut seen = BTreeMap::<_, usize>::new();
    for result in results {
        let title = &result.object;
        let mut copies = by_name
            .get(title.name.as_str())
            .cloned()
            .unwrap_or_default();
        // The items of a ServiceList may omit their kind.
        copies.retain(|it| [title.kind.as_str(), ""].contains(&it.text_at("kind")));
        // An object without a namespace was checked in the default namespace, so it is the second
        // choice.
        prefer(&mut copies, |it| {
            it.text_at("metadata.namespace") == title.namespace
        });
        prefer(&mut copies, |it| {
            it.text_at("metadata.namespace").is_empty()
        });
        prefer(&mut copies, |it| it.text_at("spec.type") == "LoadBalancer");
        // If a file defines an object twice, there is one result for each copy, in the same order.
        let earlier = seen.entry(title.clone()).or_default();
        let Some(node) = copies.get(*earlier).or(copies.last()) else {
            continue;
        };
        *earlier += 1;
        let object = Object { node, profile };
        let name = object.field_line(&["metadata.name"]);
        // `violations` has one entry for each finding that is not exempt, in the same order.
        let findings = (result.findings.iter()).filter(|it| it.outcome != Outcome::Exempt);
        for (problem, finding) in result.violations.iter_mut().zip(findings) {
            problem.line = object.line_of(finding).or(name);
        }
        result.line = result.violations.first().map_or(name, |it| it.line);
    }
}

/// Returns the items of a List, or else the document itself.
fn objects(document: &Node) -> Vec<&Node> {
    let items = document.field("items").map_or(document, |it| it.value);
    match items.items.is_empty() {
        true => vec![document],
        false => items.items.iter().flat_map(|it| objects(it)).collect(),
    }
}

/// Keeps only the YAML nodes that pass `test`. If none passes, keeps them all.
fn prefer(nodes: &mut Vec<&Node>, test: impl Fn(&Node) -> bool) {
    if nodes.iter().any(|it| test(it)) {
        nodes.retain(|it| test(it));
    }
}

/// One object in a parsed file. `profile` supplies the platform's annotation keys.
struct Object<'a> {
    node: &'a Node,
    profile: &'a Profile,
}

impl Object<'_> {
    /// Returns the line that best shows the cause of a finding.
    fn line_of(&self, finding: &Finding) -> Option<usize> {
        let of_reason = || match finding.reason {
            Reason::ScopeNotAllowed | Reason::ScopeMismatch | Reason::ScopeUnsupported => {
                self.scope_line()
            }
            Reason::SourceNotAllowed => self
                .field_line(&RANGE_FIELDS)
                .or_else(|| self.annotation_line(&RANGE_ANNOTATIONS)),
            Reason::WeakTLS => self.annotation_line(&TLS_ANNOTATIONS),
            Reason::InvalidTag | Reason::TooManyTags => self.tags_line(),
            _ => None,
        };
        self.line_of_key(finding)
            .or_else(of_reason)
            .or_else(|| self.port_line(finding))
    }

    /// Returns the line of the first of these fields that the object has.
    fn field_line(&self, paths: &[&str]) -> Option<usize> {
        paths.iter().find_map(|it| Some(self.node.field(it)?.line))
    }

    /// Returns the entry `key` of the map at the dotted path `map`. The key may contain dots.
    fn entry(&self, map: &str, key: &str) -> Option<Field<'_>> {
        let fields = self.node.field(map)?.value.fields();
        fields.into_iter().find(|it| it.key == key)
    }

    fn annotation(&self, key: &str) -> Option<Field<'_>> {
        ANNOTATION_MAPS.iter().find_map(|map| self.entry(map, key))
    }

    /// Returns the line of the first of these annotations that the object has.
    fn annotation_line(&self, keys: &[&str]) -> Option<usize> {
        keys.iter().find_map(|it| Some(self.annotation(it)?.line))
    }

    /// Returns the object's annotations that hold a list of tags.
    fn tag_lists(&self) -> impl Iterator<Item = Field<'_>> {
        let of_platform = self.profile.tagging.map(|it| it.annotation);
        let keys = of_platform
            .into_iter()
            .chain([alb::TAGS, alb::FRONTEND_NLB_TAGS]);
        keys.filter_map(|it| self.annotation(it))
    }

    /// Returns the line of the field or annotation where a new tag would be added.
    fn tags_line(&self) -> Option<usize> {
        self.field_line(&["spec.tags"])
            .or_else(|| Some(self.tag_lists().next()?.line))
    }

    /// Returns the line of the tag or annotation that the finding's key refers to.
    fn line_of_key(&self, finding: &Finding) -> Option<usize> {
        let key = finding.key.as_deref()?;
        let has_key = |list: &Field| {
            let mut names = list
                .value
                .text
                .split(',')
                .filter_map(|it| it.split('=').next());
            names.any(|it| it.trim() == key)
        };
        let tag = (self.entry("spec.tags", key)).or_else(|| self.tag_lists().find(has_key));
        let tag = tag.map(|it| it.line);
        // A finding has a `gap` if it is about a tag's value.
        if finding.gap.is_some() {
            return tag.or_else(|| self.tags_line());
        }
        // A key for one attribute of a list-valued annotation has the form `ANNOTATION#ATTRIBUTE`.
        self.annotation_line(&[key.split('#').next()?]).or(tag)
    }

    /// Returns the line that declares one of the finding's ports, or else the line of the ALB's
    /// `listen-ports` annotation. Returns `None` for a finding without ports.
    fn port_line(&self, finding: &Finding) -> Option<usize> {
        let lists = ["spec.ports", "spec.listeners"].into_iter();
        let entries = lists.filter_map(|it| self.node.field(it));
        let mut ports = entries
            .flat_map(|it| &it.value.items)
            .filter_map(|it| it.field("port"));
        let is_at_fault = |it: &Field| {
            it.value
                .text
                .parse()
                .is_ok_and(|it: i32| finding.ports.contains(&it))
        };
        match ports.find(is_at_fault) {
            Some(port) => Some(port.line),
            None => self
                .annotation_line(&[LISTEN_PORTS])
                .filter(|_| !finding.ports.is_empty()),
        }
    }

    /// Returns the line that decides whether the load balancer is internal or public. If there are
    /// several scope annotations, one that asks for a public load balancer is preferred.
    fn scope_line(&self) -> Option<usize> {
        let of_services = self
            .profile
            .scope_annotations
            .iter()
            .filter_map(|scope_annotation| {
                let found = self.annotation(scope_annotation.key)?;
                Some((
                    (scope_annotation.read)(&found.value.text) == Scope::Internal,
                    found.line,
                ))
            });
        let of_ingresses = [alb::SCHEME, alb::FRONTEND_NLB_SCHEME].into_iter();
        let of_ingresses = (of_ingresses.filter_map(|it| self.annotation(it)))
            .map(|it| (it.value.text == "internal", it.line));
        let scope_annotation_line = of_services.chain(of_ingresses).min().map(|(_, line)| line);
        (self.field_line(&[SCOPE_FIELD]).or(scope_annotation_line))
            .or_else(|| {
                self.annotation_line(&[
                    "appgw.ingress.kubernetes.io/use-private-ip",
                    CLASS_ANNOTATION,
                ])
            })
            .or_else(|| self.field_line(&REQUEST_FIELDS))
    }
}
