//! The file of muted findings, which several people and instances may share.

use std::{
    collections::BTreeMap,
    fs::{self, File, Permissions, TryLockError},
    io::{self, Write},
    os::unix::fs::{MetadataExt, PermissionsExt, fchown},
    path::Path,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    fabric::{FindingId, Mute, Text},
    formats::{FileError, LineError, check_size, read_text},
};

pub type Mutes = BTreeMap<FindingId, Mute>;

const FORMAT: i64 = 1;
const SIZE_LIMIT: u64 = 4 << 20;
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    format: i64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    mute: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    id: Text,
    reason: Text,
    user: Text,
    since: Timestamp,
    until: Option<Timestamp>,
}

/// A file that is not there, or is empty, holds no mutes.
pub fn read(path: &Path) -> Result<Mutes, FileError> {
    let text = match read_text(path, SIZE_LIMIT) {
        Err(FileError::Unreadable { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => return Ok(Mutes::new()),
        text => text?,
    };
    let faulty = |error| LineError::in_toml(&text, &error).in_file(path);
    let table: toml::Table = text.parse().map_err(faulty)?;
    if table.is_empty() {
        return Ok(Mutes::new());
    }
    if let Some(format) = table.get("format").and_then(toml::Value::as_integer).filter(|&format| format != FORMAT) {
        let fault = format!("these mutes are in format {format}, and this fabrictop reads format {FORMAT}");
        return Err(FileError::content(path, fault));
    }
    let entries = toml::from_str::<Stored>(&text).map_err(faulty)?.mute.into_iter();
    let mute =
        |Entry { id, reason, user, since, until }| (FindingId(id.trim().into()), Mute { reason, user, since, until });
    Ok(entries.map(mute).collect())
}

/// Sets or lifts one mute, drops those that have run out, and gives what the file then holds.
/// A file that cannot be understood is left as it is.
pub fn change(path: &Path, id: FindingId, mute: Option<Mute>, now: Timestamp) -> Result<Mutes, FileError> {
    // Replacing a link would part this user from the team's file.
    let path = &fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    if path.exists() && !path.is_file() {
        return Err(FileError::content(path, "not a plain file, so it is not replaced"));
    }
    let failed = |cause| FileError::unreadable(path, cause);
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder).map_err(failed)?;
    let _held = lock(&path.with_added_extension("lock")).map_err(failed)?;
    let mut mutes = read(path)?;
    mutes.retain(|other, mute| *other != id && mute.until.is_none_or(|until| now < until));
    mutes.extend(mute.map(|mute| (id, mute)));
    let entry = |(FindingId(id), Mute { reason, user, since, until })| Entry { id, reason, user, since, until };
    let stored = Stored { format: FORMAT, mute: mutes.clone().into_iter().map(entry).collect() };
    let text = toml::to_string(&stored).map_err(io::Error::other).map_err(failed)?;
    check_size(path, text.len() as u64, SIZE_LIMIT)?;
    replace(path, folder, &text).map_err(failed)?;
    Ok(mutes)
}

/// The kernel releases it when its holder ends, however that comes about.
fn lock(path: &Path) -> io::Result<File> {
    // A colleague's lock file may be closed to our writes, and outside NFS reading is enough.
    let file = File::options().append(true).create(true).open(path).or_else(|error| File::open(path).or(Err(error)))?;
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if started.elapsed() > LOCK_PATIENCE => {
                return Err(io::Error::other("another fabrictop holds its lock; try again"));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
        }
    }
}

fn replace(path: &Path, folder: &Path, text: &str) -> io::Result<()> {
    let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    if let Ok(existing) = fs::metadata(path) {
        // Most people come through sudo, and must not take the file from their team. Only root may set the owner.
        _ = fchown(draft.as_file(), None, Some(existing.gid()));
        _ = fchown(draft.as_file(), Some(existing.uid()), None);
        draft.as_file().set_permissions(existing.permissions())?;
    }
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &str = r#"format = 1

[[mute]]
id = "degraded:0x0002c90300100000/2-0x0002c90300300010/1"
reason = "cable on order"
user = "ops"
since = "2026-12-25T10:00:00Z"
until = "2026-12-26T10:00:00Z"
"#;

    fn at(text: &str) -> Timestamp {
        text.parse().unwrap()
    }

    fn set(path: &Path, id: &str, now: &str) -> Result<Mutes, FileError> {
        let mute = Mute { reason: "a \"quoted\" \\ reason".into(), user: "ops".into(), since: at(now), until: None };
        change(path, FindingId(id.into()), Some(mute), at(now))
    }

    fn file(text: impl AsRef<[u8]>) -> (tempfile::TempDir, std::path::PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("mutes.toml");
        fs::write(&path, text).unwrap();
        (folder, path)
    }

    #[test]
    fn version_1_is_read_however_it_was_saved() {
        for text in [VERSION_1.into(), format!("\u{feff}# ours\r\n{}", VERSION_1.replace('\n', "\r\n"))] {
            let mutes = read(&file(text).1).unwrap();
            let mute = &mutes[&FindingId("degraded:0x0002c90300100000/2-0x0002c90300300010/1".into())];
            assert_eq!(
                (&*mute.reason, &*mute.user, mute.until),
                ("cable on order", "ops", Some(at("2026-12-26T10:00Z")))
            );
        }
    }

    #[test]
    fn a_change_keeps_the_others_until_they_run_out() {
        let (_folder, path) = file(VERSION_1);
        assert_eq!(set(&path, "a", "2026-12-25T11:00Z").unwrap().len(), 2);
        let later = set(&path, "b", "2026-12-27T11:00Z").unwrap();
        assert_eq!(later.keys().map(|id| id.0.as_str()).collect::<Vec<_>>(), ["a", "b"]);
        assert_eq!(read(&path).unwrap(), later);
    }

    #[test]
    fn what_is_no_plain_file_is_never_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let pipe = folder.path().join("pipe");
        nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
        assert!(set(&pipe, "a", "2026-12-25T11:00Z").unwrap_err().to_string().contains("not a plain file"));
        assert!(!pipe.is_file() && fs::read_dir(folder.path()).unwrap().count() == 1);
    }

    #[test]
    fn writers_at_once_lose_nothing() {
        let (_folder, path) = file("");
        std::thread::scope(|scope| {
            for writer in 0..4 {
                let path = &path;
                scope.spawn(move || {
                    for n in 0..5 {
                        // On a slow disk one writer can wait longer than its patience for all the others.
                        while let Err(refusal) = set(path, &format!("{writer}-{n}"), "2026-12-25T11:00Z") {
                            assert!(refusal.to_string().ends_with("try again"), "{refusal}");
                        }
                    }
                });
            }
        });
        assert_eq!(read(&path).unwrap().len(), 20);
    }

    #[test]
    fn a_shared_file_keeps_its_link_its_group_and_its_mode() {
        let (folder, path) = file(VERSION_1);
        fs::set_permissions(&path, Permissions::from_mode(0o664)).unwrap();
        // Root may give it any group, and anyone else one of their own.
        let mut groups = nix::unistd::getgroups().unwrap().into_iter().map(|group| group.as_raw()).chain([4321]).rev();
        groups.find(|&group| std::os::unix::fs::chown(&path, None, Some(group)).is_ok());
        let group = fs::metadata(&path).unwrap().gid();
        let link = folder.path().join("mine.toml");
        std::os::unix::fs::symlink(&path, &link).unwrap();
        set(&link, "a", "2026-12-25T11:00Z").unwrap();
        let saved = fs::metadata(&path).unwrap();
        assert_eq!((read(&path).unwrap().len(), saved.gid(), saved.mode() & 0o777), (2, group, 0o664));
    }

    #[test]
    fn a_file_that_is_not_understood_is_named_and_left_alone() {
        let newer = VERSION_1.replace("format = 1", "format = 2\nmore = 1");
        for (text, fault) in [(newer, "format 2"), (VERSION_1.replace("until", "untill"), "line 8: unknown field")] {
            let (_folder, path) = file(&text);
            let message = set(&path, "a", "2026-12-25T11:00Z").unwrap_err().to_string();
            assert!(message.contains(fault), "{message}");
            assert_eq!(fs::read_to_string(&path).unwrap(), text);
        }
    }

    #[test]
    fn damage_gives_an_error_or_at_most_the_mutes_that_were_there() {
        let (mut random, (_folder, path)) = (fastrand::Rng::with_seed(7), file(""));
        for _ in 0..300 {
            let mut bytes = VERSION_1.as_bytes().to_vec();
            bytes[random.usize(..VERSION_1.len())] = random.u8(..);
            bytes.truncate(random.usize(..2 * VERSION_1.len()));
            fs::write(&path, bytes).unwrap();
            assert!(read(&path).ok().is_none_or(|mutes| mutes.len() <= 1));
        }
    }
}
