//! Finds the files that `include` names among those of the snapshot.

use std::path::{Component, Path};

use netproof_source::{Error, SourceFile, Sources};
use rustc_hash::FxHashSet;
use wildmatch::WildMatch;

use crate::dialect::Dialect;
use crate::linux::dialect::{INCLUDED, NFTABLES};

/// Marks each file that a ruleset includes as a part of that one, and so no host of its own.
pub fn mark_included<'a>(
    sources: &'a Sources,
    files: &mut [(&'a SourceFile, Option<&'static Dialect>)],
) -> Result<(), Error> {
    let rulesets = || files.iter().filter(|(_, dialect)| *dialect == Some(&NFTABLES)).map(|(file, _)| *file);
    let reach = |mut pending: Vec<&'a SourceFile>| {
        let mut included = FxHashSet::default();
        while let Some(file) = pending.pop() {
            let found = patterns(file).flat_map(|pattern| find(sources, file, pattern));
            pending.extend(found.filter(|found| included.insert(found.id)));
        }
        included
    };
    let included = reach(rulesets().collect());
    let from_hosts = reach(rulesets().filter(|file| !included.contains(&file.id)).collect());
    if let Some(file) = rulesets().find(|file| included.contains(&file.id) && !from_hosts.contains(&file.id))
    {
        return Err(file.error(file.head(), "this file is part of a loop of `include`s"));
    }
    for (_, dialect) in files.iter_mut().filter(|(file, _)| included.contains(&file.id)) {
        *dialect = Some(&INCLUDED);
    }
    Ok(())
}

fn patterns(file: &SourceFile) -> impl Iterator<Item = &str> {
    file.text.lines().flat_map(|line| {
        let code = &line[..line.find('#').unwrap_or(line.len())];
        code.match_indices("include").filter_map(|(at, word)| {
            let quoted = line[at + word.len()..].trim_start_matches([' ', '\t']).strip_prefix('"')?;
            quoted.split_once('"').map(|(pattern, _)| pattern)
        })
    })
}

fn components(path: &Path) -> Vec<&str> {
    let mut names = Vec::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => names.extend(name.to_str()),
            Component::ParentDir => _ = names.pop(),
            _ => {}
        }
    }
    names
}

/// A snapshot is seldom laid out from the host's root. So the longest end of the path counts that leads to a
/// file from the including file's folder, or else from a folder above.
pub fn find<'a>(sources: &'a Sources, from: &SourceFile, pattern: &str) -> Vec<&'a SourceFile> {
    let wanted: Vec<_> = components(Path::new(pattern)).into_iter().map(WildMatch::new).collect();
    let own = components(Path::new(&from.path));
    // A bare `*.nft` would take in the other hosts.
    let shortest = if pattern.contains(['*', '?']) { wanted.len().min(2) } else { 1 };
    let mut found = Vec::new();
    for file in sources.files().iter().filter(|file| file.id != from.id) {
        let path = components(Path::new(&file.path));
        let common =
            path.iter().rev().zip(wanted.iter().rev()).take_while(|(name, glob)| glob.matches(name)).count();
        let fits =
            |&length: &usize| own[..own.len().saturating_sub(1)].starts_with(&path[..path.len() - length]);
        found.extend((shortest.max(1)..=common).rev().find(fits).map(|length| ((length, path.len()), file)));
    }
    let best = found.iter().map(|(rank, _)| *rank).max();
    let mut files: Vec<_> =
        found.into_iter().filter(|(rank, _)| Some(*rank) == best).map(|(_, file)| file).collect();
    files.sort_by_key(|file| &file.path);
    files
}
