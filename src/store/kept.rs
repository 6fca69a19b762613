//! The one way to reach a file that we keep. In a folder that others can write, a link could lead root's writes
//! anywhere and a FIFO could hold every run for ever, so only plain files are opened there.

use std::{
    fs::{self, File, OpenOptions},
    io,
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{self, Component, Path, PathBuf},
};

use nix::{errno::Errno, fcntl::OFlag, unistd::geteuid};

use crate::formats::{FileError, read_opened};

/// The kernel's own limit.
const MOST_LINKS: usize = 40;
const LINK: &str = "a link in a folder that others can write is not followed";
const NOT_PLAIN: &str = "not a plain file, in a folder that others can write";

pub fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let place = resolve(path)?;
    if !place.parent().is_some_and(others_can_write) {
        return options.open(path);
    }
    // It may have been exchanged since `resolve` looked.
    let file = options.custom_flags((OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_NOCTTY).bits()).open(place)?;
    match file.metadata()? {
        found if found.is_file() => Ok(file),
        found if found.is_dir() => Err(Errno::EISDIR.into()),
        _ => Err(io::Error::other(NOT_PLAIN)),
    }
}

pub fn read_text(path: &Path, limit: u64) -> Result<String, FileError> {
    let file = open(path, File::options().read(true)).map_err(|cause| FileError::unreadable(path, cause))?;
    read_opened(path, file, limit)
}

/// Gives the folder's path without links.
pub fn create_folder(folder: &Path) -> io::Result<PathBuf> {
    let folder = follow(folder, Last::Folder)?;
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// The path of a file without links, for renaming onto it or for SQLite. It need not exist.
pub fn resolve(file: &Path) -> io::Result<PathBuf> {
    let place = follow(file, Last::File)?;
    let is_odd = place.symlink_metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
    if is_odd && place.parent().is_some_and(others_can_write) {
        return Err(io::Error::other(NOT_PLAIN));
    }
    Ok(place)
}

/// What the last part of a path is to be.
#[derive(Clone, Copy, PartialEq)]
enum Last {
    File,
    Folder,
}

fn follow(path: &Path, last: Last) -> io::Result<PathBuf> {
    let mut rest = path::absolute(path)?;
    let mut reached = PathBuf::new();
    let mut links = 0;
    loop {
        let mut parts = rest.components();
        let Some(part) = parts.next() else { return Ok(reached) };
        let after = parts.as_path().to_owned();
        if part == Component::ParentDir {
            reached.pop();
            rest = after;
            continue;
        }
        let next = reached.join(part);
        let Some(link) = next.symlink_metadata().ok().filter(fs::Metadata::is_symlink) else {
            reached = next;
            rest = after;
            continue;
        };
        // Sites lead to home and project folders by links that they made themselves.
        let leads_to_folder = last == Last::Folder || !after.as_os_str().is_empty();
        if others_can_write(&reached) && !(leads_to_folder && is_trusted(link.uid())) {
            return Err(io::Error::other(LINK));
        }
        links += 1;
        if links > MOST_LINKS {
            return Err(Errno::ELOOP.into());
        }
        rest = next.read_link()?.components().chain(after.components()).collect();
    }
}

fn others_can_write(folder: &Path) -> bool {
    folder.metadata().is_ok_and(|folder| folder.mode() & 0o022 != 0 || !is_trusted(folder.uid()))
}

fn is_trusted(owner: u32) -> bool {
    owner == 0 || owner == geteuid().as_raw()
}
