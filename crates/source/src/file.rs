use std::path::Path;
use std::sync::OnceLock;

use crate::capture::without_session;
use crate::line_ends::with_line_feeds;
use crate::marks::without_marks;
use crate::secrets::{NARROWEST_WRAP, continues_secret, could_be_within_key, lines_within_keys};
use crate::{Error, redact};

const BRIEF_QUOTE: usize = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(u32);

/// A half-open byte range of one file, with the line (from 1) on which it starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub file: FileId,
    pub line: u32,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// From the start of this span to the end of a later one in the same file.
    pub fn through(self, last: Span) -> Span {
        Span { end: last.end.max(self.end), ..self }
    }
}

/// One line, without the white space around it.
#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    pub text: &'a str,
    /// Bytes of white space before `text`.
    pub indent: usize,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct SourceFile {
    pub id: FileId,
    /// As the user named it.
    pub path: String,
    pub text: String,
    /// `text` lacks escape sequences, pagers' marks or the like that the file has.
    pub had_marks: bool,
    line_starts: OnceLock<Vec<u32>>,
    lines_within_keys: OnceLock<Vec<u32>>,
}

impl SourceFile {
    /// Every line, blank ones included.
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let mut offset = 0;
        self.text.split_inclusive('\n').zip(1..).map(move |(raw, line)| {
            let text = raw.trim();
            let indent = if text.is_empty() { 0 } else { raw.len() - raw.trim_start().len() };
            let start = offset + indent;
            offset += raw.len();
            let span = Span { file: self.id, line, start: start as u32, end: (start + text.len()) as u32 };
            Line { text, indent, span }
        })
    }

    pub fn line_count(&self) -> usize {
        let breaks = memchr::memchr_iter(b'\n', self.text.as_bytes()).count();
        breaks + usize::from(!self.text.is_empty() && !self.text.ends_with('\n'))
    }

    fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            let after_breaks = memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|at| at as u32 + 1);
            std::iter::once(0).chain(after_breaks).collect()
        })
    }

    /// The span of a byte range, for formats that are not read line by line.
    pub fn span(&self, start: usize, end: usize) -> Span {
        let line = self.line_starts().partition_point(|&at| at as usize <= start) as u32;
        Span { file: self.id, line, start: start as u32, end: end as u32 }
    }

    /// The file's first line that is no comment, for what belongs to the file as a whole.
    pub fn head(&self) -> Span {
        let first = self.lines().find(|line| !line.text.is_empty() && !line.text.starts_with(['!', '#']));
        first
            .or(self.lines().next())
            .map_or(Span { file: self.id, line: 1, start: 0, end: 0 }, |line| line.span)
    }

    /// The file's name without its folder and last extension.
    pub fn stem(&self) -> &str {
        Path::new(&self.path).file_stem().and_then(|stem| stem.to_str()).unwrap_or(&self.path)
    }

    pub fn extension(&self) -> &str {
        Path::new(&self.path).extension().and_then(|extension| extension.to_str()).unwrap_or("")
    }

    pub fn error(&self, span: Span, message: impl Into<String>) -> Error {
        Error::new(message).at(&self.path, Some(span.line))
    }

    /// An error that points at the word in a byte range.
    pub fn error_at(&self, start: usize, end: usize, message: impl Into<String>) -> Error {
        /// Characters shown on each side of the word's start.
        const REACH: usize = 80;
        let (before, rest) = self.text.split_at(self.text.floor_char_boundary(start));
        let before = before.rsplit('\n').next().unwrap_or("");
        let rest = rest.lines().next().unwrap_or("");
        let column = before.chars().count();
        let width = rest.char_indices().take_while(|(at, _)| start + at < end).count().clamp(1, REACH);
        let shown = before.chars().skip(column.saturating_sub(REACH)).chain(rest.chars().take(REACH));
        let shown: String = shown.map(|c| if c.is_whitespace() { ' ' } else { c }).collect();
        let has_secret = redact(&format!("{before}{rest}")).contains(crate::HIDDEN);
        let pointer = format!("{shown}\n{}{}", " ".repeat(column.min(REACH)), "^".repeat(width));
        Error {
            column: Some(column as u32 + 1),
            pointer: (!has_secret).then(|| pointer.into()),
            ..self.error(self.span(start, end), message)
        }
    }
}

/// A file's text as [`Sources`] holds it: line for line, without what a terminal or a message has added.
pub fn as_read(path: &str, text: String) -> String {
    cleaned(path, text).0
}

/// Also says whether anything was taken out.
pub(crate) fn cleaned(path: &str, text: String) -> (String, bool) {
    let seen = without_marks(path, &text);
    let (had_marks, shown) = (seen.is_some(), with_line_feeds(seen.unwrap_or(text)));
    without_session(&shown).map_or((shown, had_marks), |left| (left, true))
}

/// The files of one snapshot.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<SourceFile>,
}

impl Sources {
    pub fn add(&mut self, path: impl Into<String>, text: impl Into<String>) -> FileId {
        let path = path.into();
        let text = cleaned(&path, text.into());
        self.add_cleaned(path, text)
    }

    pub(crate) fn add_cleaned(&mut self, path: String, (text, had_marks): (String, bool)) -> FileId {
        let id = FileId(self.files.len() as u32);
        self.files.push(SourceFile {
            id,
            path,
            text,
            had_marks,
            line_starts: OnceLock::new(),
            lines_within_keys: OnceLock::new(),
        });
        id
    }

    /// Gives a file another text, and returns the old one. Spans into it are the caller's to correct.
    pub fn replace(&mut self, id: FileId, text: String) -> String {
        let file = &mut self.files[id.0 as usize];
        file.line_starts.take();
        file.lines_within_keys.take();
        std::mem::replace(&mut file.text, text)
    }

    pub fn files(&self) -> &[SourceFile] {
        &self.files
    }

    pub fn file(&self, id: FileId) -> &SourceFile {
        &self.files[id.0 as usize]
    }

    /// The first line of a span, safe to show.
    pub fn excerpt(&self, span: Span) -> String {
        self.quote(span, usize::MAX)
    }

    /// Only the start of a very long line, for what may quote it once for each of its words.
    pub fn brief_excerpt(&self, span: Span) -> String {
        self.quote(span, BRIEF_QUOTE)
    }

    fn quote(&self, span: Span, longest: usize) -> String {
        let text = self.file(span.file).text.get(span.start as usize..span.end as usize).unwrap_or("");
        let first = text[..text.floor_char_boundary(longest.saturating_mul(2))].lines().next().unwrap_or("");
        // Markup may have a whole file on one line, and is no part of a key.
        if !first.contains('<') && !first.contains('{') && self.is_within_key(span) {
            return crate::HIDDEN.to_owned();
        }
        let quoted = start_of(first, longest);
        redact(quoted) + if quoted.len() < first.len() { "…" } else { "" }
    }

    /// The text above a span's line, and that line.
    fn around(&self, span: Span) -> (&str, &str) {
        let file = self.file(span.file);
        let starts = file.line_starts();
        let next = starts.partition_point(|&at| at <= span.start);
        let end = starts.get(next).map_or(file.text.len(), |&at| at as usize);
        let (before, line) = file.text[..end].split_at(starts[next - 1] as usize);
        (before, line.trim_end_matches(['\r', '\n']))
    }

    pub(crate) fn is_within_key(&self, span: Span) -> bool {
        let (file, (before, line)) = (self.file(span.file), self.around(span));
        let starts = || file.lines_within_keys.get_or_init(|| lines_within_keys(&file.text));
        could_be_within_key(line) && starts().binary_search(&(before.len() as u32)).is_ok()
    }

    /// Whether a span's line, if it is no command, could be the rest of a wrapped line with a secret.
    pub fn may_continue_secret(&self, span: Span) -> bool {
        /// A longer secret is a key, which its shape gives away.
        const MAX_PIECES: usize = 8;
        if self.is_within_key(span) {
            return true;
        }
        let (before, line) = self.around(span);
        let (mut piece, mut pieces) = (line, Vec::new());
        for above in before.lines().rev().filter(|above| !above.trim().is_empty()).take(MAX_PIECES) {
            let is_full = above.len() >= NARROWEST_WRAP;
            if piece.starts_with(char::is_whitespace) && !is_full {
                break;
            }
            pieces.insert(0, above.trim());
            if !is_full && above.trim().contains(' ') {
                break;
            }
            piece = above;
        }
        continues_secret(&pieces, start_of(line.trim(), BRIEF_QUOTE))
    }

    /// What a span says, with the lines indented under it, for comparing two versions: white space,
    /// comments, sequence numbers and counters are left out. Never to be shown.
    pub fn gist(&self, span: Span) -> String {
        let text = &self.file(span.file).text;
        let (before, rest) = text.split_at_checked(span.start as usize).unwrap_or_default();
        let depth = before.len().saturating_sub(self.around(span).0.len());
        let starts_line = before[before.len() - depth..].trim_end().is_empty();
        let (own, after) = rest.split_at_checked((span.end - span.start) as usize).unwrap_or_default();
        let (own, after) = element_length(rest).map_or((own, after), |all| rest.split_at(all.max(own.len())));
        let mut after = after.lines().take(if starts_line { usize::MAX } else { 0 });
        let tail = after.next().filter(|tail| !tail.contains("</"));
        let under =
            after.take_while(|line| line.trim().is_empty() || line.len() - line.trim_start().len() > depth);
        let lines = own.lines().chain(tail).chain(under);
        let lines = lines.filter(|line| !line.trim_start().starts_with(['!', '#']));
        lines.flat_map(without_counters).collect::<Vec<_>>().join(" ")
    }

    pub fn error(&self, span: Span, message: impl Into<String>) -> Error {
        self.file(span.file).error(span, message)
    }
}

fn start_of(line: &str, longest: usize) -> &str {
    if line.len() <= longest {
        return line;
    }
    // A part of a word might not look like the secret that it is.
    line[..line.floor_char_boundary(longest)].trim_end_matches(|c: char| !c.is_whitespace())
}

/// How long the XML element at the start of a text is, if it ends on the same line.
fn element_length(text: &str) -> Option<usize> {
    let (mut depth, mut length) = (0usize, 0);
    for piece in text.starts_with('<').then(|| text.split_inclusive('>'))? {
        let tag = piece.rfind('<').filter(|_| !piece.contains('\n')).map(|at| &piece[at..])?;
        length += piece.len();
        if tag.starts_with("</") {
            depth = depth.checked_sub(1)?;
        } else if !tag.ends_with("/>") && !tag.starts_with("<!") {
            depth += 1;
        }
        if depth == 0 {
            return Some(length);
        }
    }
    None
}

/// A line's words, without the number that it starts with, its counters and its handle.
pub fn without_counters(line: &str) -> Vec<&str> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let is_kept = |&at: &usize| {
        let mut parts = words[at].trim_matches(['[', ']', '(']).split(':');
        let starts_command = |next: &&str| next.starts_with(|c: char| c.is_alphabetic() || c == '-');
        // `ct bytes 100` is a condition, and so is a number that starts a line of a set.
        let counts = match words[..at] {
            [] => words.get(1).is_some_and(starts_command),
            ["packets"] | [.., "counter" | "{", "packets"] | [.., "#", "handle"] => true,
            ["packets", _, "bytes"] | [.., "counter" | "{", "packets", _, "bytes"] => true,
            _ => words[at].starts_with('('),
        };
        !(counts && parts.all(|part| part.parse::<u64>().is_ok()))
    };
    (0..words.len()).filter(is_kept).map(|at| words[at]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_body_of_a_key_is_hidden_to_its_last_short_line() {
        let mut sources = Sources::default();
        let text = "-----BEGIN RSA PRIVATE KEY-----\nDEK-Info: s3cr3t\n\ns3cr3t=\n-----END X-----\nshutdown\n\
            crypto ca import T pkcs12 s3cr3t\ns3cr3t\nquit\nshutdown\n\
            30820122 300D0609 2A864886 F70D0101\n30820122 30\n";
        let id = sources.add("a.cfg", text);
        let shown: String = sources.file(id).lines().map(|line| sources.excerpt(line.span)).collect();
        assert!(!shown.contains("s3cr3t") && !shown.contains("3082"), "{shown}");
        assert_eq!(shown.matches("shutdown").count(), 2);
    }

    #[test]
    fn lines_keep_their_numbers_whatever_the_line_ends() {
        let mut sources = Sources::default();
        let id = sources.add("a.cfg", "one\r\n\r\n\t two  \nthree");
        let file = sources.file(id);
        let lines: Vec<_> = file.lines().map(|line| (line.span.line, line.indent, line.text)).collect();
        assert_eq!(lines, [(1, 0, "one"), (2, 0, ""), (3, 2, "two"), (4, 0, "three")]);
        assert_eq!(file.line_count(), 4);
        for line in file.lines() {
            assert_eq!(sources.excerpt(line.span), line.text);
            assert_eq!(file.span(line.span.start as usize, line.span.end as usize), line.span);
        }
    }
}
