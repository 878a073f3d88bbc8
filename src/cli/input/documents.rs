//! Parses a file into its YAML or JSON documents in the same way as kubectl. It limits the size of
//! the input, and explains common mistakes such as no-break spaces and comments in JSON.

use std::{borrow::Cow, fs::File, io::Read, path::Path, sync::LazyLock};

use regex::Regex;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, MergeKeyPolicy, NonFiniteFloatPolicy};

use super::merges::MergedInOrder;

const MAX_FILE_MIB: usize = 16;
const MAX_DEPTH: usize = 64;
const MAX_DOCUMENTS: usize = 50_000;
/// The limit on YAML nodes. The size of a file alone does not bound memory use well, because even a
/// tiny map, which counts as only two nodes, takes about 650 bytes.
const MAX_NODES: usize = 1_000_000;
/// The limit on two separate counts: the nodes inside YAML anchors, and the nodes that aliases
/// expand to.
const MAX_ANCHORED_NODES: usize = 50_000;
/// The limit on two separate sizes: all text after aliases are expanded, and the text inside
/// anchors.
const MAX_EXPANDED_MIB: usize = 64;

/// Matches the unusual spaces that word processors and web pages leave in text, such as a no-break
/// space. YAML treats them as ordinary characters, not as whitespace.
const ODD_SPACE: &str = r"[\p{Zs}\u{200b}\u{feff}--\u{20}]";

/// Matches an unusual space in a line's indentation, in its key, or right after the key's colon.
static MISPLACED_SPACE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = format!(r#"(?m)^[ \t-]*(?:[\w./"'-]+:?)?({ODD_SPACE})"#);
    Regex::new(&pattern).expect("a valid pattern")
});

/// Matches a parsed key that contains an unusual space. A file can parse despite a misplaced space.
/// The space then ends up in a key, which this pattern finds, or in a value, which `ODD_VALUE`
/// finds.
static ODD_KEY: LazyLock<Regex> = LazyLock::new(|| Regex::new(ODD_SPACE).expect("a valid pattern"));
/// Matches a parsed string that was meant as `key: value` or `- item`, but has an unusual space
/// after the colon or the dash.
static ODD_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"\A(?:[^\n]*:|-){ODD_SPACE}[^\n]*\z")).expect("a valid pattern")
});

/// One parsed YAML or JSON document.
pub struct Document {
    pub value: Value,
    /// Why `value` may not be what the author meant, such as an ambiguous merge key. The caller
    /// decides whether a flaw is an error. For example, `check` ignores a flaw in an object that it
    /// does not use.
    pub flaw: Option<String>,
}

/// The reason why a file could not be parsed.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ParseError {
    pub message: String,
    /// The line at which the parser gave up, counted from 1.
    pub line: Option<usize>,
}

/// The text of a file. Reading stops one byte after `MAX_FILE_MIB`, which is enough to detect a
/// file that is too large.
pub struct Text {
    pub content: String,
    is_too_large: bool,
    /// True if the file has bytes that are not valid in its encoding. `content` has U+FFFD in their
    /// place.
    is_malformed: bool,
}

impl Text {
    /// Reads a file, or stdin if the path is `-`.
    pub fn read(path: &Path) -> std::io::Result<Self> {
        match path == "-" {
            true => Self::from_reader(std::io::stdin()),
            false => Self::from_reader(File::open(path)?),
        }
    }

    pub fn from_reader(reader: impl Read) -> std::io::Result<Self> {
        let (mut bytes, limit) = (Vec::new(), MAX_FILE_MIB << 20);
        reader.take(limit as u64 + 1).read_to_end(&mut bytes)?;
        // Despite the name, this also decodes UTF-16 text that starts with a byte order mark.
        let (content, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        Ok(Self {
            content: content.into_owned(),
            is_too_large: bytes.len() > limit,
            is_malformed,
        })
    }

    pub fn documents(&self) -> Result<Vec<Document>, ParseError> {
        if self.is_too_large {
            let message = format!("it is larger than the limit of {MAX_FILE_MIB} MiB; split it");
            return Err(ParseError {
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
        // These two mistakes are found in the whole text. They are a flaw only of the documents
        // whose parsed content they have damaged.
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

    /// Rewrites the text as a YAML stream that the parser reads as kubectl would read the original.
    /// If the text starts like JSON but is not valid JSON, the JSON parser's error is returned too.
    /// That error is the more helpful one if the text is not valid YAML either.
    fn as_yaml(&self) -> Result<(String, Option<serde_json::Error>), ParseError> {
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
        // Reject comments in JSON. The YAML parser would read a comment as the start of the next
        // key, and that field would be lost.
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
            // In YAML 1.1, which kubectl uses, these characters end a line, and so also end a
            // comment.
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

    /// Turns a parser error into a message that gives the most likely cause.
    fn explain(&self, error: &serde_saphyr::Error, json: Option<&serde_json::Error>) -> ParseError {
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
            format!("it is not valid JSON: {error}")
        } else {
            problem
        };
        ParseError { message, line }
    }

    /// Returns a message about the first match of `MISPLACED_SPACE`, if there is one.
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
            "line {line} has {what} (U+{:04X}), which YAML does not treat as whitespace; type a plain space",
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

fn comment_at(line: usize) -> ParseError {
    ParseError {
        message: format!("line {line} has a comment, and JSON allows none; remove it"),
        line: Some(line),
    }
}

/// Whether `is_wanted(text, is_key)` is true for any key or string in `value`, at any depth.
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

/// Parses all documents, within the `MAX_` limits above. The manual lists those limits. The
/// library's other limits are set so high that one of the listed limits is always reached first.
fn parse<T: DeserializeOwned>(
    yaml: &str,
    merge_keys: MergeKeyPolicy,
) -> Result<Vec<T>, serde_saphyr::Error> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        emit_comments: false,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        merge_keys: merge_keys,
        // Match kubectl: 0123 is a number, and a commit hash such as 12e45678 is a string.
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
