use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;
use std::str::FromStr;

use netproof_sets::{Address, Family};
use netproof_source::Span;

/// A file beside its lower-case copy. Devices ignore the case of keywords and keep that of names,
/// so a parser matches words of the copy, and asks for the [`original`](Folded::original) of a name.
pub struct Folded<'a> {
    original: &'a str,
    /// The lines that were spelt out, one after the other.
    respelt: String,
    /// Of `original`, and then of `respelt`.
    lower: String,
    /// Those lines in order, each with its place in `lower`.
    places: Vec<(Span, Range<usize>)>,
}

impl<'a> Folded<'a> {
    pub fn new(original: &'a str) -> Folded<'a> {
        Folded { original, respelt: String::new(), lower: original.to_ascii_lowercase(), places: Vec::new() }
    }

    /// Gives another text to a line below all that have one.
    pub(super) fn respell(&mut self, span: Span, text: &str) {
        self.places.push((span, self.lower.len()..self.lower.len() + text.len()));
        self.respelt.push_str(text);
        self.lower.push_str(&text.to_ascii_lowercase());
    }

    pub(super) fn respelt_count(&self) -> usize {
        self.places.len()
    }

    /// The span's text in lower case, and spelt out.
    pub fn lower(&self, span: Span) -> &str {
        let respelt = self.places.binary_search_by_key(&span, |(own, _)| *own);
        let place = respelt.map_or(span.start as usize..span.end as usize, |at| self.places[at].1.clone());
        self.lower.get(place).unwrap_or("")
    }

    /// A part of the lower-case copy as it was written. Any other text is returned as it is.
    pub fn original<'w>(&'w self, word: &'w str) -> &'w str {
        let start = word.as_ptr().addr().wrapping_sub(self.lower.as_ptr().addr());
        let rest = match start.checked_sub(self.original.len()) {
            Some(start) => self.respelt.get(start..),
            None => self.original.get(start..),
        };
        rest.and_then(|rest| rest.get(..word.len())).unwrap_or(word)
    }
}

/// A cursor over the lower-case words of a line. A method that fails consumes nothing.
#[derive(Clone, Copy, Debug)]
pub struct Words<'w, 'a>(pub &'w [&'a str]);

impl<'w, 'a> Words<'w, 'a> {
    /// What `read` makes of the words, if it leaves none but a comment.
    pub fn whole<T>(words: &'w [&'a str], read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut words = Words(words);
        read(&mut words).filter(|_| words.peek().is_none_or(|next| next.starts_with('!')))
    }

    pub fn peek(&self) -> Option<&'a str> {
        self.0.first().copied()
    }

    pub fn word(&mut self) -> Option<&'a str> {
        self.read(Some)
    }

    /// Consumes the next word if `read` accepts it.
    pub fn read<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let (first, rest) = self.0.split_first()?;
        let value = read(first)?;
        self.0 = rest;
        Some(value)
    }

    pub fn accept(&mut self, keyword: &str) -> bool {
        self.read(|word| (word == keyword).then_some(())).is_some()
    }

    pub fn parse<T: FromStr>(&mut self) -> Option<T> {
        self.read(|word| word.parse().ok())
    }

    pub fn address(&mut self, family: Family) -> Option<Address> {
        let bits = match family {
            Family::V4 => self.parse::<Ipv4Addr>()?.to_bits().into(),
            Family::V6 => self.parse::<Ipv6Addr>()?.to_bits(),
        };
        Some(Address { family, bits })
    }

    /// The word after `keyword`, if that comes next.
    pub fn value_of(&mut self, keyword: &str) -> Option<&'a str> {
        let [first, value, rest @ ..] = self.0 else { return None };
        (*first == keyword).then(|| {
            self.0 = rest;
            *value
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Reads `10,20-29`.
pub fn vlan_list(text: &str) -> Option<Vec<std::ops::RangeInclusive<u16>>> {
    let range = |part: &str| {
        let (low, high) = part.split_once('-').unwrap_or((part, part));
        Some(low.parse().ok()?..=high.parse().ok()?)
    };
    if text == "none" { Some(Vec::new()) } else { text.split(',').map(range).collect() }
}
