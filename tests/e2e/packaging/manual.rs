//! Tests of the manual: its examples apply, its links resolve, and the limits that it states hold.
//!
//! The label of a code block decides how it is checked. `yaml` has whole objects, and `yaml KIND`
//! starts at the `spec:` of that kind. `yaml foreign` is another tool's YAML, and is only parsed.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use regex::Regex;
use serde_json::{Value, json};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::harness::{
    Outcome, World, assert_mentions, in_repo, lbsteward, manifest, numbered_tags, render, with,
};

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn files_in(folder: &str) -> Vec<PathBuf> {
    let entries = WalkDir::new(in_repo(folder))
        .into_iter()
        .map(Result::unwrap);
    let files: Vec<_> = entries
        .filter(|it| it.file_type().is_file())
        .map(|it| it.into_path())
        .collect();
    assert!(!files.is_empty(), "{folder} is empty");
    files
}

fn pages() -> Vec<PathBuf> {
    let mut pages = files_in("docs");
    pages.extend(["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(in_repo));
    pages
}

/// A Markdown page, split into its prose and its code blocks.
#[derive(Default)]
struct Page {
    prose: String,
    /// The label and the content of each code block.
    blocks: Vec<(String, String)>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let (mut page, text) = (Self::default(), read(path));
        let mut lines = text.split_inclusive('\n');
        while let Some(line) = lines.next() {
            if let Some(label) = line.trim().strip_prefix("```") {
                let content = lines.by_ref().take_while(|line| line.trim() != "```");
                page.blocks.push((label.into(), content.collect()));
            } else {
                page.prose += line;
            }
        }
        page
    }

    fn links(&self) -> Vec<String> {
        let link = Regex::new(r"`[^`]*`|\]\(([^)]+)\)").unwrap();
        let found = link.captures_iter(&self.prose);
        found
            .filter_map(|it| Some(it.get(1)?.as_str().into()))
            .collect()
    }

    /// The anchors that GitHub derives from the page's headings.
    fn anchors(&self) -> Vec<String> {
        let headings = self.prose.lines().filter(|line| line.starts_with('#'));
        let is_dropped = |c: char| !c.is_alphanumeric() && !" -_".contains(c);
        headings
            .map(|line| line.replace(is_dropped, ""))
            .map(|words| words.trim().to_lowercase().replace(' ', "-"))
            .collect()
    }
}

fn parse(yaml: &str) -> Vec<Value> {
    let documents: Vec<Value> =
        serde_saphyr::from_str_multiple(yaml).unwrap_or_else(|error| panic!("{error}\n{yaml}"));
    assert!(
        !documents.is_empty() && documents.iter().all(Value::is_object),
        "not YAML maps:\n{yaml}"
    );
    documents
}

/// Returns the Kubernetes objects in a code block.
fn objects(label: &str, content: &str) -> Vec<Value> {
    match label.split(' ').collect::<Vec<_>>()[..] {
        ["sh" | "text" | "console"] => vec![],
        ["yaml"] => parse(content),
        ["yaml", "foreign"] => {
            parse(content);
            assert!(!content.contains("apiVersion: lbsteward.io"), "{content}");
            vec![]
        }
        ["yaml", kind] => {
            let mut whole = manifest("default", "fragment", json!({}));
            if kind != "IngressController" {
                whole = with(whole, json!({"kind": kind, "spec": null}));
            }
            let fragments = parse(content).into_iter();
            fragments.map(|it| with(whole.clone(), it)).collect()
        }
        _ => panic!("no rule says how to check a block fenced as {label:?}:\n{content}"),
    }
}

/// Applies the objects as a dry run in the test's namespace, because the sandbox is shared.
fn assert_apply(world: &World, source: &Path, objects: Vec<Value>) {
    // The test runner shows what a failed test has printed.
    println!("applying {}", source.display());
    let moved = json!({"metadata": {"namespace": world.namespace}});
    let objects = objects.into_iter().map(|it| with(it, moved.clone()));
    let stream: String = objects.map(|it| format!("---\n{it}\n")).collect();
    let apply = "apply --server-side --dry-run=server --validate=strict -f -";
    world.kubectl(apply, &stream).success();
}

#[test]
fn every_yaml_block_applies() {
    let (world, mut applied) = (World::without_operator(), 0);
    for path in pages() {
        let blocks = Page::read(&path).blocks;
        let found = blocks.iter().flat_map(|(label, it)| objects(label, it));
        let found: Vec<_> = found.collect();
        if !found.is_empty() {
            applied += found.len();
            assert_apply(&world, &path, found);
        }
    }
    assert_ne!(applied, 0);
}

#[test]
fn every_example_file_applies() {
    let world = World::without_operator();
    for path in files_in("manifests/examples") {
        assert_apply(&world, &path, parse(&read(&path)));
    }
}

/// Returns the file and the anchor that a relative link on `page` leads to.
fn resolve<'a>(page: &Path, link: &'a str) -> (PathBuf, &'a str) {
    match link.split_once('#').unwrap_or((link, "")) {
        ("", anchor) => (page.into(), anchor),
        (file, anchor) => (page.parent().unwrap().join(file), anchor),
    }
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let mut broken = Vec::new();
    for path in pages() {
        let links = Page::read(&path).links();
        for link in links.iter().filter(|link| !link.contains("://")) {
            let (target, anchor) = resolve(&path, link);
            let has_anchor = || Page::read(&target).anchors().iter().any(|it| it == anchor);
            if !(target.exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_readmes_table_lists_every_page() {
    let readme = read(&in_repo("README.md"));
    let rows = readme.lines().filter(|line| line.starts_with("| "));
    let table = rows.collect::<Vec<_>>().join("\n");
    for page in files_in("docs") {
        let link = format!("]({})", page.strip_prefix(in_repo("")).unwrap().display());
        assert_mentions(&table, &[&link]);
    }
}

/// mdBook derives anchors and file names by its own rules, so the site's links need their own test.
#[test]
fn the_site_has_every_page_in_its_search_index_and_no_broken_link() {
    let site = TempDir::new().unwrap();
    let mut build = Command::new(in_repo("tools/run"));
    Outcome::of(build.args(["python", "-m", "manual"]).arg(site.path()), "").success();

    let mut files = fs::read_dir(site.path()).unwrap().map(|it| it.unwrap());
    let index = files.find(|it| it.file_name().to_string_lossy().starts_with("searchindex"));
    let index = read(&index.expect("a search index").path());
    let link = Regex::new(r#"(?:href|src)="([^":]+)""#).unwrap();
    let mut broken = Vec::new();
    for source in pages() {
        let page = source.strip_prefix(in_repo("")).unwrap();
        let page = page.with_extension("html");
        assert!(index.contains(page.to_str().unwrap()), "{page:?}");
        let page = site.path().join(page);
        for found in link.captures_iter(&read(&page)) {
            let (target, anchor) = resolve(&page, &found[1]);
            let has_anchor = || read(&target).contains(&format!(r#"id="{anchor}""#));
            if !(target.exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{}: {}", source.display(), &found[1]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

/// Runs `render` on an IngressController and a ConfigMap that has this YAML added.
fn render_config_map(more: &str) -> Outcome {
    let input = manifest("ingress", "public", json!({}));
    let input = format!("{input}\n---\napiVersion: v1\nkind: ConfigMap\n{more}\n");
    lbsteward(&["render", "-f", "-", "--platform", "aws"], &input)
}

/// Asserts that the command fails with a message that mentions `what` and `limit`, and that
/// docs/reference/limits.md states the same limit.
#[track_caller]
fn assert_over_limit(outcome: Outcome, what: &str, limit: &str) {
    assert_mentions(&outcome.refusal(), &[what, limit]);
    assert_stated(limit);
}

#[track_caller]
fn assert_stated(limit: &str) {
    let page = read(&in_repo("docs/reference/limits.md")).replace(',', "");
    assert_mentions(&page, &[&format!("| {limit} |")]);
}

#[test]
fn render_refuses_a_file_past_its_size_limit() {
    let outcome = render_config_map(&"#".repeat(16 << 20));
    assert_over_limit(outcome, "stdin", "16 MiB");
}

#[test]
fn render_refuses_more_nodes_than_it_can_hold() {
    let nested = format!("- {}1{}\n", "{a: ".repeat(50), "}".repeat(50));
    let outcome = render_config_map(&format!("data:\n{}", nested.repeat(10_000)));
    assert_over_limit(outcome, "nodes", "1000000");
}

#[test]
fn render_refuses_nesting_past_its_limit() {
    let levels = |count: usize| {
        let lists = count - 1;
        render_config_map(&format!("data: {}{}", "[".repeat(lists), "]".repeat(lists)))
    };
    levels(64).success();
    assert_mentions(&levels(65).refusal(), &["stdin", "a depth of 64"]);
    assert_stated("64");
}

#[test]
fn render_refuses_aliases_that_expand_past_its_limit() {
    let copies = |count: usize| {
        let (items, aliases) = ("x,".repeat(1000), "*a,".repeat(count));
        render_config_map(&format!("a: &a [{items}]\nb: [{aliases}]"))
    };
    copies(49).success();
    assert_over_limit(copies(51), "stdin", "50000");
}

#[test]
fn render_refuses_too_many_ports() {
    let ports = |count: u16| {
        let ports = (1..=count).map(|n| json!({"name": format!("p{n}"), "port": n}));
        render("aws", json!({"ports": ports.collect::<Value>()}))
    };
    ports(50).success();
    assert_over_limit(ports(51), "spec.ports", "50");
}

#[test]
fn render_refuses_too_many_or_too_large_annotations() {
    let annotated = |pairs: Value| render("aws", json!({"service": {"annotations": pairs}}));
    let field = "spec.service.annotations";
    annotated(numbered_tags("a", 256)).success();
    assert_over_limit(annotated(numbered_tags("a", 257)), field, "256");

    let bytes = |count: usize| annotated(json!({"a": "x".repeat(count - 1)}));
    bytes(131_072).success();
    assert_over_limit(bytes(131_073), field, "131072");
}
