use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;
use walkdir::WalkDir;

use crate::file::cleaned;
use crate::{Error, Sources};

/// Far above any real configuration, and low enough for 32-bit offsets.
pub const MAX_FILE_BYTES: u64 = 512 << 20;

/// What a path given by the user holds.
#[derive(Debug, Default)]
pub struct Folder {
    pub sources: Sources,
    /// Files that are not text.
    pub binary: Vec<String>,
}

impl Folder {
    /// The same files again.
    pub fn copy_of(sources: &Sources) -> Folder {
        let mut folder = Folder::default();
        for file in sources.files() {
            folder.sources.add(&file.path, &file.text);
        }
        folder
    }
}

/// What answers call standard input, and so the device that it describes if that has no name.
const STANDARD_INPUT: &str = "stdin";

/// `-` stands for standard input wherever a file is read.
pub fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Reads one file, or every file below a folder except hidden ones, in name order.
pub fn read_path(path: &Path) -> Result<Folder, Error> {
    read_path_except(path, None)
}

/// As [`read_path`], without the files of a folder that may lie within.
pub fn read_path_except(path: &Path, except: Option<&Path>) -> Result<Folder, Error> {
    let mut folder = Folder::default();
    if is_standard_input(path) {
        folder.sources.add(STANDARD_INPUT, read_text(path)?);
        return Ok(folder);
    }
    if !path.is_dir() {
        folder.sources.add(path.to_string_lossy(), read_text(path)?);
        return Ok(folder);
    }
    let mut paths = files_below(path)?;
    if let Some(except) = except.and_then(|except| except.canonicalize().ok()) {
        paths.retain(|file| {
            !file.parent().and_then(|own| own.canonicalize().ok()).is_some_and(|own| own.starts_with(&except))
        });
    }
    let read = |path: &PathBuf| {
        read_bytes(path).map(|bytes| decode(&bytes).map(|text| cleaned(&path.to_string_lossy(), text)))
    };
    let texts: Vec<_> = paths.par_iter().map(read).collect();
    for (path, text) in paths.iter().zip(texts) {
        let name = path.to_string_lossy();
        match text? {
            Some(text) => drop(folder.sources.add_cleaned(name.into_owned(), text)),
            None if is_named_as_text(path) => return Err(no_text(path)),
            None => folder.binary.push(name.into_owned()),
        }
    }
    Ok(folder)
}

pub fn read_text(path: &Path) -> Result<String, Error> {
    decode(&read_bytes(path)?).ok_or_else(|| no_text(path))
}

/// To skip such a file could leave out a device.
fn is_named_as_text(path: &Path) -> bool {
    const EXTENSIONS: &str =
        "acl cfg conf config fib ip ipset json log nft parts rules rules6 set tsv txt v4 v6 xml yaml yml";
    let is_listed = |own: &OsStr| EXTENSIONS.split(' ').any(|listed| own.eq_ignore_ascii_case(listed));
    path.extension().is_some_and(is_listed) || path.parent().is_some_and(|folder| folder.ends_with("configs"))
}

fn no_text(path: &Path) -> Error {
    failure(path, "this is a binary file, or text in an encoding that netproof does not read").help(
        "save it as UTF-8, or as UTF-16 with a byte-order mark; if it is no configuration, move it away",
    )
}

/// Makes a file. One that exists is an error, and stays as it is.
pub fn write_new(path: &Path, text: &str) -> Result<(), Error> {
    let unwritable = |error: io::Error| match error.kind() {
        io::ErrorKind::AlreadyExists => failure(path, "the file exists, and is left as it is"),
        kind => failure(path, format!("cannot be written: {kind}")),
    };
    let written = File::create_new(path).map_err(unwritable)?.write_all(text.as_bytes());
    // Half a file would pass for a whole one.
    written.inspect_err(|_| drop(std::fs::remove_file(path))).map_err(unwritable)
}

/// The plain files in the folder of `path`, in name order. A link that leads out of the folder is left out.
pub fn files_beside(path: &Path) -> Result<Vec<PathBuf>, Error> {
    let named = path.parent().unwrap_or(Path::new(""));
    let folder = Path::new(".").join(named).canonicalize().map_err(|error| unreadable(named, &error))?;
    let mut paths = Vec::new();
    for entry in folder.read_dir().map_err(|error| unreadable(named, &error))? {
        let entry = entry.map_err(|error| unreadable(named, &error))?;
        if entry.path().canonicalize().is_ok_and(|real| real.starts_with(&folder) && real.is_file()) {
            paths.push(named.join(entry.file_name()));
        }
    }
    paths.sort_unstable();
    Ok(paths)
}

/// The text of a file, following its byte-order mark; `None` for a binary file.
pub fn decode(bytes: &[u8]) -> Option<String> {
    // A serial line leaves a stray NUL here and there, and a transfer may pad the end with them.
    let head = encoding_rs::UTF_8.decode(&bytes[..bytes.len().min(1024)]).0;
    let lines = if head.contains('\n') { head.trim_end_matches('\0') } else { &head };
    let odd = lines.matches(['\0', char::REPLACEMENT_CHARACTER]).count();
    let is_text = !head.contains('\0') || (head.contains('\n') && odd * 16 <= lines.len());
    is_text.then(|| encoding_rs::UTF_8.decode(bytes).0.into_owned())
}

pub(crate) fn files_below(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut paths = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).into_iter().filter_entry(visible) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => paths.push(entry.into_path()),
            Ok(_) => {}
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(error) => {
                let path = error.path().unwrap_or(folder).to_owned();
                return Err(unreadable(&path, &error.into()));
            }
        }
    }
    paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(paths)
}

pub(crate) fn read_bytes(path: &Path) -> Result<Vec<u8>, Error> {
    let too_large = || failure(path, format!("the file is over the limit of {} MB", MAX_FILE_BYTES >> 20));
    let (file, size): (Box<dyn Read>, u64) = if is_standard_input(path) {
        static IS_READ: AtomicBool = AtomicBool::new(false);
        if IS_READ.swap(true, Ordering::Relaxed) {
            return Err(failure(path, "standard input can be read only once"));
        }
        (Box::new(io::stdin()), 0)
    } else {
        let file = File::open(path).map_err(|error| unreadable(path, &error))?;
        let size = file.metadata().map_err(|error| unreadable(path, &error))?.len();
        (Box::new(file), size)
    };
    if size > MAX_FILE_BYTES {
        return Err(too_large());
    }
    // A pipe reports no size, so the limit applies while reading too.
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| unreadable(path, &error))?;
    if bytes.len() as u64 > MAX_FILE_BYTES { Err(too_large()) } else { Ok(bytes) }
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::NotFound => failure(path, "no such file or folder"),
        kind => failure(path, format!("cannot be read: {kind}")),
    }
}

fn failure(path: &Path, message: impl Into<String>) -> Error {
    Error::new(message).at(&path.to_string_lossy(), None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn byte_order_marks_are_followed() {
        assert_eq!(decode(b"\xef\xbb\xbfhi").as_deref(), Some("hi"));
        assert_eq!(decode(b"\xff\xfeh\0i\0").as_deref(), Some("hi"));
        assert_eq!(decode(b"\x7fELF\0\0"), None);
        assert_eq!(decode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"), None);
        assert!(decode(b"hostname edge\r\0\ninterface Ethernet0\n\0\0\0\0").is_some());
    }

    #[test]
    fn a_folder_gives_its_visible_text_files_in_order() {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir(root.path().join(".git")).unwrap();
        for (name, bytes) in [("b.cfg", "b"), ("a.cfg", "a"), (".git/config", "x"), ("logo.png", "\0")] {
            std::fs::write(root.path().join(name), bytes).unwrap();
        }
        let folder = read_path(root.path()).unwrap();
        let texts: Vec<_> = folder.sources.files().iter().map(|file| file.text.as_str()).collect();
        assert_eq!(texts, ["a", "b"]);
        assert_eq!(folder.binary.len(), 1);
        std::fs::write(root.path().join("c.CFG"), "h\0i\0\n\0").unwrap();
        assert!(read_path(root.path()).unwrap_err().to_string().contains("c.CFG"));
    }
}
