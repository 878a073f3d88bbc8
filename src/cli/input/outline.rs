//! Parses a YAML or JSON file into a tree that records the line of each node. `check` uses the tree
//! to report the line that a finding refers to.

use std::{collections::HashMap, rc::Rc};

use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{Event, Parser};

/// A scalar, a list or a map, with the line on which it starts.
#[derive(Default)]
pub struct Node {
    pub line: usize,
    /// The value of a scalar. Empty for a list or a map.
    pub text: String,
    /// The items of a list.
    pub items: Vec<Rc<Node>>,
    /// The keys and values of a map.
    entries: Vec<(Rc<Node>, Rc<Node>)>,
}

/// One entry of a map. `line` is the line of the key.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub line: usize,
    pub key: &'a str,
    pub value: &'a Node,
}

impl Node {
    /// Returns a map's entries, including those that merge keys (`<<`) bring in. If a key appears
    /// twice, the entry that kubectl would use comes first.
    pub fn fields(&self) -> Vec<Field<'_>> {
        let mut fields = Vec::new();
        for (key, value) in self.entries.iter().rev() {
            if key.text == "<<" {
                let maps = [value].into_iter().chain(&value.items);
                fields.extend(maps.flat_map(|it| it.fields()));
            } else {
                fields.push(Field {
                    line: key.line,
                    key: &key.text,
                    value,
                });
            }
        }
        fields
    }

    /// Returns the field at a dotted path, such as `metadata.name`.
    pub fn field(&self, path: &str) -> Option<Field<'_>> {
        match path.rsplit_once('.') {
            Some((parent, key)) => self.field(parent)?.value.field(key),
            None => self.fields().into_iter().find(|it| it.key == path),
        }
    }

    /// Returns the scalar at a dotted path, or an empty string if there is no such field.
    pub fn text_at(&self, path: &str) -> &str {
        self.field(path).map_or("", |it| &it.value.text)
    }
}

/// Returns the file's documents, as far as they can be parsed.
pub fn documents(text: &str) -> Vec<Rc<Node>> {
    // At the start of a document, kubectl accepts a byte order mark, and a comment directly after
    // `---`. The parser accepts neither, so both are rewritten.
    let text = &text
        .replace("\n\u{feff}", "\n")
        .replace("\n---#", "\n--- #");
    let mut documents = Vec::new();
    // JSON objects may follow one another with no `---`, which YAML does not allow.
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut ends = Vec::new();
    while text.trim_start().starts_with('{') && matches!(values.next(), Some(Ok(_))) {
        ends.push(values.byte_offset());
    }
    let (mut start, mut lines_before) = (0, 0);
    for end in ends.into_iter().chain([text.len()]) {
        let part = &text[start..end];
        parse(part, lines_before, &mut documents);
        (start, lines_before) = (end, lines_before + part.matches('\n').count());
    }
    documents
}

/// Appends the documents in `text` to `documents`. `lines_before` is the number of lines of the
/// file that precede `text`.
fn parse(text: &str, lines_before: usize, documents: &mut Vec<Rc<Node>>) {
    // The stack of lists and maps that have begun and not yet ended, each with its anchor ID.
    // The parser uses the ID 0 for a node without an anchor.
    let mut open = Vec::<(Node, usize)>::new();
    let mut anchors = HashMap::<usize, Rc<Node>>::new();
    let mut options = serde_saphyr::granit_parser::Options::default();
    options.set_emit_comments(false);
    for (event, span) in Parser::new_from_str_with_options(text, options).map_while(Result::ok) {
        let mut node = Node {
            line: lines_before + span.start.line(),
            ..Node::default()
        };
        let (node, anchor) = match event {
            Event::SequenceStart(_, anchor, _) | Event::MappingStart(_, anchor, _) => {
                open.push((node, anchor));
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let (mut node, anchor) = open.pop().unwrap_or_default();
                if matches!(event, Event::MappingEnd) {
                    let items = std::mem::take(&mut node.items);
                    let pairs = items.chunks_exact(2);
                    node.entries = pairs.map(|it| (it[0].clone(), it[1].clone())).collect();
                }
                (Rc::new(node), anchor)
            }
            Event::Scalar(text, _, anchor, _) => {
                node.text = text.into_owned();
                (Rc::new(node), anchor)
            }
            Event::Alias(anchor) => (anchors.get(&anchor).cloned().unwrap_or_default(), 0),
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, node.clone());
        }
        match open.last_mut() {
            Some((parent, _)) => parent.items.push(node),
            None => documents.push(node),
        }
    }
}
