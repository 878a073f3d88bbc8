//! Turns the bytes of a file into its YAML or JSON documents, as kubectl does, and within limits.

use std::{borrow::Cow, fs::File, io::Read, path::Path, sync::LazyLock};

use regex::Regex;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, MergeKeyPolicy, NonFiniteFloatPolicy};

use super::merges::MergedInOrder;

const MAX_FILE_MIB: usize = 16;
const MAX_DEPTH: usize = 64;
const MAX_DOCUMENTS: usize = 50_000;
/// A map takes two nodes at the least, and some 650 bytes however short its text.
const MAX_NODES: usize = 1_000_000;
/// Of what anchors hold, and again of what aliases expand to.
const MAX_ANCHORED_NODES: usize = 50_000;
/// Of all text once the aliases are expanded, and again of the text that anchors hold.
const MAX_EXPANDED_MIB: usize = 64;

/// The spaces that word processors and web pages leave in text, and that YAML takes for letters.
const ODD_SPACE: &str = r"[\p{Zs}\u{200b}\u{feff}--\u{20}]";

/// Such a space in a line's indentation, in its key, or right after that key's colon.
static MISPLACED_SPACE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = format!(r#"(?m)^[ \t-]*(?:[\w./"'-]+:?)?({ODD_SPACE})"#);
    Regex::new(&pattern).expect("a valid pattern")
});

/// What such a space turns into where the file still parses: a part of a key, or a value that holds a key.
static ODD_KEY: LazyLock<Regex> = LazyLock::new(|| Regex::new(ODD_SPACE).expect("a valid pattern"));
static ODD_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"\A(?:[^\n]*:|-){ODD_SPACE}[^\n]*\z")).expect("a valid pattern")
});

pub struct Document {
    pub value: Value,
    /// Why the document may not mean what `value` says. That matters only if lbsteward reads its kind.
    pub flaw: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Unreadable {
    pub message: String,
    /// The line at which the parser gave up, counted from 1.
    pub line: Option<usize>,
}

/// The content of a file, up to the limit.
pub struct Text {
    pub content: String,
    is_too_large: bool,
    is_malformed: bool,
}

impl Text {
    /// `-` stands for stdin.
    pub fn read(path: &Path) -> std::io::Result<Self> {
        match path == "-" {
            true => Self::from_reader(std::io::stdin()),
            false => Self::from_reader(File::open(path)?),
        }
    }

    pub fn from_reader(reader: impl Read) -> std::io::Result<Self> {
        let (mut bytes, limit) = (Vec::new(), MAX_FILE_MIB << 20);
        reader.take(limit as u64 + 1).read_to_end(&mut bytes)?;
        let (content, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        Ok(Self {
            content: content.into_owned(),
            is_too_large: bytes.len() > limit,
            is_malformed,
        })
    }

    pub fn documents(&self) -> Result<Vec<Document>, Unreadable> {
        if self.is_too_large {
            let message = format!("it is larger than the limit of {MAX_FILE_MIB} MiB; split it");
            return Err(Unreadable {
                message,
                line: None,
            });
        }
        let (yaml, json_error) = self.as_yaml()?;
        let explain = |error| self.explain(&error, json_error.as_ref());
        let values: Vec<Value> = parse(&yaml, MergeKeyPolicy::Merge).map_err(explain)?;
        let in_order: Vec<MergedInOrder> = match yaml.contains("<<") {
            true => parse(&yaml, MergeKeyPolicy::AsOrdinary).map_err(explain)?,
            false => Vec::new(),
        };
        let (space, encoding) = (self.misplaced_space(), self.wrong_encoding());
        let document = |(index, value): (usize, Value)| {
            let is_odd = |text: &str, is_key| match is_key {
                true => ODD_KEY.is_match(text),
                false => ODD_VALUE.is_match(text),
            };
            let is_garbled = |text: &str, _| text.contains(char::REPLACEMENT_CHARACTER);
            let flaw = (space.as_ref().filter(|_| has_text(&value, &is_odd)))
                .or_else(|| encoding.as_ref().filter(|_| has_text(&value, &is_garbled)))
                .cloned()
                .or_else(|| in_order.get(index)?.disagreement_with(&value));
            Document { value, flaw }
        };
        Ok(values.into_iter().enumerate().map(document).collect())
    }

    /// Returns a YAML stream that means what the text means to kubectl. Text that only starts like JSON comes
    /// with the error of the JSON parser, which is the better one if it is no YAML either.
    fn as_yaml(&self) -> Result<(String, Option<serde_json::Error>), Unreadable> {
        let (mut yaml, mut rest, mut json_error) = (String::new(), self.content.as_str(), None);
        // JSON objects may follow each other with nothing between them.
        let mut objects = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        while rest.trim_start().starts_with('{') {
            let start = objects.byte_offset();
            if let Some(Err(error)) = objects.next() {
                json_error = Some(error);
                break;
            }
            yaml += if start == 0 { "" } else { "\n---\n" };
            yaml += &self.content[start..objects.byte_offset()];
            rest = &self.content[objects.byte_offset()..];
        }
        // YAML would read a comment as a part of the next key, and that field would be lost.
        if let Some(error) = &json_error {
            let line = self.content.lines().nth(error.line().saturating_sub(1));
            let from_there = line.and_then(|it| it.get(error.column().saturating_sub(1)..));
            if from_there.is_some_and(|it| it.starts_with("//") || it.starts_with("/*")) {
                return Err(comment_at(error.line()));
            }
        }
        // kubectl parses each document by itself, so each may start with a byte order mark.
        let mut rest = Cow::Borrowed(rest);
        for (written, meant) in [
            ("\n\u{feff}", "\n"),
            ("\n---#", "\n--- #"),
            // In kubectl's YAML 1.1 these end a line, and so also a comment.
            ("\u{85}", "\n"),
            ("\u{2028}", "\u{2028}\n"),
            ("\u{2029}", "\u{2029}\n"),
        ] {
            if rest.contains(written) {
                rest = Cow::Owned(rest.replace(written, meant));
            }
        }
        Ok((yaml + &rest, json_error))
    }

    fn explain(&self, error: &serde_saphyr::Error, json: Option<&serde_json::Error>) -> Unreadable {
        let start = self.content.trim_start();
        if start.starts_with("//") || start.starts_with("/*") {
            return comment_at(self.line_at(self.content.len() - start.len()));
        }
        let problem = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let line = error.location().map(|it| it.line() as usize);
        let message = if problem.contains("too complex") || problem.contains("limit") {
            format!(
                "{problem}; the limits are a depth of {MAX_DEPTH}, {MAX_DOCUMENTS} documents, \
                 {MAX_NODES} nodes, {MAX_ANCHORED_NODES} nodes in anchors or from aliases, \
                 and {MAX_EXPANDED_MIB} MiB of text with aliases expanded"
            )
        } else if let Some(cause) = self.misplaced_space().or_else(|| self.wrong_encoding()) {
            format!("{cause} ({problem})")
        } else if self.content.contains('\0') {
            "it is not UTF-8 text, because it has NUL bytes; save it as UTF-8".to_owned()
        } else if let Some(error) = json.filter(|_| start.contains("\":")) {
            format!("it is no valid JSON: {error}")
        } else {
            problem
        };
        Unreadable { message, line }
    }

    fn misplaced_space(&self) -> Option<String> {
        if self.content.is_ascii() {
            return None;
        }
        let space = MISPLACED_SPACE.captures(&self.content)?.get(1)?;
        let (line, code) = (self.line_at(space.start()), space.as_str().chars().next()?);
        let what = match code {
            '\u{a0}' | '\u{202f}' => "a no-break space",
            _ => "an unusual space",
        };
        Some(format!(
            "line {line} has {what} (U+{:04X}), which YAML does not take for a space; type a plain one",
            u32::from(code)
        ))
    }

    fn wrong_encoding(&self) -> Option<String> {
        let content = self.is_malformed.then_some(&self.content)?;
        let line = self.line_at(content.find(char::REPLACEMENT_CHARACTER)?);
        Some(format!(
            "line {line} is not UTF-8 text; save the file as UTF-8"
        ))
    }

    fn line_at(&self, offset: usize) -> usize {
        self.content[..offset].matches('\n').count() + 1
    }
}

fn comment_at(line: usize) -> Unreadable {
    Unreadable {
        message: format!("line {line} has a comment, and JSON allows none; remove it"),
        line: Some(line),
    }
}

/// Whether `is_wanted` holds for a key or a string in `value`. Its second argument is true for a key.
fn has_text(value: &Value, is_wanted: &impl Fn(&str, bool) -> bool) -> bool {
    match value {
        Value::String(text) => is_wanted(text, false),
        Value::Array(items) => items.iter().any(|it| has_text(it, is_wanted)),
        Value::Object(fields) => {
            (fields.iter()).any(|(key, it)| is_wanted(key, true) || has_text(it, is_wanted))
        }
        _ => false,
    }
}

/// The library's other limits are set so that one of those in the manual is always reached first.
fn parse<T: DeserializeOwned>(
    yaml: &str,
    merge_keys: MergeKeyPolicy,
) -> Result<Vec<T>, serde_saphyr::Error> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        emit_comments: false,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        merge_keys: merge_keys,
        // As kubectl reads them: 0123 is a number, and a commit such as 12e45678 is text.
        legacy_octal_numbers: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ANCHORED_NODES },
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_documents: MAX_DOCUMENTS,
            max_nodes: MAX_NODES,
            max_recorded_anchor_events: MAX_ANCHORED_NODES,
            max_total_scalar_bytes: MAX_EXPANDED_MIB << 20,
            max_recorded_anchor_bytes: MAX_EXPANDED_MIB << 20,
            max_events: 4 * MAX_NODES,
            max_aliases: MAX_NODES,
            max_anchors: MAX_NODES,
            max_merge_keys: MAX_NODES,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_str_multiple_with_options(yaml, options)
}

/// Returns the documents of a file, and fails if any of them has a flaw.
pub fn read_documents(path: &Path) -> anyhow::Result<Vec<Value>> {
    let value = |it: Document| match it.flaw {
        Some(flaw) => Err(anyhow::Error::msg(flaw)),
        None => Ok(it.value),
    };
    let documents = Text::read(path)?.documents()?;
    documents.into_iter().map(value).collect()
}
