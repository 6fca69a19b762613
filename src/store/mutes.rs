//! The file of muted findings, maintenance windows and repaired links, which several people and instances may share.

mod layout;

use std::{
    borrow::Cow,
    collections::BTreeSet,
    fs::{self, File, Permissions, TryLockError},
    io::{self, Write},
    os::unix::fs::{MetadataExt, PermissionsExt, fchown},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::kept;
use crate::{
    fabric::{FindingId, Observation, PortId, Severity, Text, Topology, hostlist::Hostlist, location::Link},
    formats::{FileError, check_size},
    health::{FaultSite, Finding, FindingKind, Mute, Mutes, Repair, Snapshot, maintenance::Maintenance},
    units,
};

/// The id of `no-sm` in version 0.1, which named no subnet. A mute that is stored under it holds for each.
const NO_SM_ANYWHERE: &str = "no-sm:fabric";
const LOCK_PATIENCE: Duration = Duration::from_secs(5);
/// Beyond this many the oldest are dropped. They fill about a third of the size limit.
const MOST_REPAIRS: usize = 2000;

/// Windows that have ended are dropped, the oldest first, while all have more links than this. They fill a third of the size limit.
const MOST_WINDOW_LINKS: usize = 20_000;

/// A window that has ended less long ago is kept all the same, for the checks that have yet to compare with it.
const FRESH_WINDOW: Duration = Duration::from_hours(24);

/// What people have said of findings and links.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Marks {
    /// By [`FindingId::as_pasted`].
    pub mutes: Mutes,
    /// Oldest first.
    pub repairs: Vec<RepairRecord>,
    /// Oldest first, those that have ended too.
    pub windows: Vec<Maintenance>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RepairRecord {
    /// Both ends by name, for whoever reads the file.
    pub link: Text,
    pub repair: Repair,
}

#[derive(Clone, Debug)]
pub enum Change {
    Mute(FindingId, Mute),
    Unmute(FindingId),
    Repair(RepairRecord),
    OpenWindow(Maintenance),
    /// Ends the open windows that are for these nodes, or for some of them.
    EndWindow(Hostlist),
    /// Takes the cabling of these nodes as it has come back from their windows.
    Accept(Hostlist),
}

impl Change {
    /// A mute by the user who runs this, of a finding whose severity is `up_to` if it is open. With no `lasting`, it
    /// holds for good.
    pub fn mute(
        id: FindingId,
        up_to: Option<Severity>,
        reason: Text,
        lasting: Option<Duration>,
        now: Timestamp,
    ) -> Self {
        let until = lasting.and_then(|lasting| now.checked_add(lasting).ok());
        Self::Mute(id, Mute { reason, user: super::user_name(), since: now, until, up_to })
    }

    /// A maintenance window by the user who runs this, on the fabric as it is `observed`.
    pub fn window(
        nodes: Hostlist,
        reason: Text,
        lasting: Duration,
        now: Timestamp,
        observed: &Observation,
    ) -> Result<Self, String> {
        let until = now.checked_add(lasting).map_err(|_| "that time is too long")?;
        let mute = Mute { reason, user: super::user_name(), since: now, until: Some(until), up_to: None };
        Maintenance::new(nodes, mute, observed).map(Self::OpenWindow)
    }

    /// By the user who runs this, at the time of the snapshot.
    pub fn repair(snapshot: &Snapshot, id: PortId) -> Result<Self, String> {
        let topology = &snapshot.topology;
        let port = topology.port_index(id).filter(|&port| topology[port].listed);
        let port = port.ok_or("That port has no cable to repair")?;
        let repair = Repair::new(snapshot, port, super::user_name());
        Ok(Self::Repair(RepairRecord { link: Link::of(topology, port).to_string().into(), repair }))
    }

    /// What to tell the user once it is made.
    pub fn outcome(&self) -> String {
        match self {
            Self::Mute(_, Mute { until: None, .. }) => "Muted for good".into(),
            Self::Mute(_, Mute { since, until: Some(until), .. }) => {
                format!("Muted for {}", units::duration(until.duration_since(*since).unsigned_abs()))
            }
            Self::Unmute(_) => "No longer muted".into(),
            Self::OpenWindow(window) => {
                let lasting = units::duration(window.end().duration_since(window.mute.since).unsigned_abs());
                format!("A maintenance window is open for {} for {lasting}", window.nodes)
            }
            Self::EndWindow(nodes) => format!("The maintenance window for {nodes} has ended"),
            Self::Accept(nodes) => format!("The cabling of {nodes} is accepted as it is"),
            Self::Repair(record) => format!("{} is marked as repaired", record.link),
        }
    }
}

/// Whether a mute that is stored under `muted` applies to the finding `id`.
fn is_for(muted: &FindingId, id: &FindingId) -> bool {
    let id = FindingId::as_pasted(&id.0);
    *muted == id || *muted.0 == *NO_SM_ANYWHERE && id.0.starts_with("no-sm:")
}

impl Marks {
    pub fn has_mute_for(&self, id: &FindingId) -> bool {
        self.mutes.keys().any(|muted| is_for(muted, id))
    }

    /// Whether a change would undo anything that these marks hold.
    pub fn are_undone_by(&self, change: &Change, now: Timestamp) -> bool {
        let mut windows = self.windows.iter();
        match change {
            Change::Unmute(id) => self.has_mute_for(id),
            Change::EndWindow(nodes) => windows.any(|it| it.is_open(now) && nodes.includes(&it.nodes)),
            Change::Accept(nodes) => windows.any(|it| it.end() <= now && nodes.includes(&it.nodes)),
            Change::Mute(..) | Change::Repair(_) | Change::OpenWindow(_) => false,
        }
    }

    /// The mutes as they apply to the subnet of `topology`.
    pub fn mutes_on(&self, topology: &Topology) -> Cow<'_, Mutes> {
        let Some(mute) = self.mutes.get(&FindingId(NO_SM_ANYWHERE.into())) else { return Cow::Borrowed(&self.mutes) };
        let mut mutes = self.mutes.clone();
        mutes.entry(FaultSite::subnet(topology).id(FindingKind::NoSm)).or_insert_with(|| mute.clone());
        Cow::Owned(mutes)
    }

    /// The mutes in force that none of `findings` has.
    pub fn unmatched(&self, findings: &[Finding], now: Timestamp) -> Vec<FindingId> {
        let ids = findings.iter().flat_map(|finding| std::iter::once(&finding.id).chain(&finding.replaces));
        let open: BTreeSet<_> =
            if self.mutes.is_empty() { BTreeSet::new() } else { ids.map(|id| FindingId::as_pasted(&id.0)).collect() };
        let is_matched = |muted: &FindingId| {
            open.contains(muted) || *muted.0 == *NO_SM_ANYWHERE && open.iter().any(|id| is_for(muted, id))
        };
        let in_force = self.mutes.iter().filter(|(_, mute)| mute.is_in_force(now));
        in_force.filter(|(id, _)| !is_matched(id)).map(|(id, _)| id.clone()).collect()
    }

    /// Lifts the mutes of a repaired link that were made before `time`, since a relapse must be heard. Gives their ids.
    pub fn lift_mutes(&mut self, repair: &Repair, time: Timestamp) -> Vec<FindingId> {
        if self.mutes.is_empty() {
            return Vec::new();
        }
        let mut sites: Vec<_> = repair.ends.iter().map(|end| FaultSite::between(end.port, None).to_string()).collect();
        if let [near, far] = &repair.ends[..] {
            sites.push(FaultSite::between(near.port, Some(far.port)).to_string());
        }
        let is_of_link =
            |id: &FindingId| id.0.split_once(':').is_some_and(|(_, site)| sites.iter().any(|it| it == site));
        self.mutes.extract_if(.., |id, mute| mute.since < time && is_of_link(id)).map(|(id, _)| id).collect()
    }

    /// Makes a change, and drops the mutes that have run out.
    pub fn apply(&mut self, change: &Change, now: Timestamp) {
        self.mutes.retain(|_, mute| mute.is_in_force(now));
        match change {
            Change::Mute(id, mute) => _ = self.mutes.insert(FindingId::as_pasted(&id.0), mute.clone()),
            Change::Unmute(id) => self.mutes.retain(|muted, _| !is_for(muted, id)),
            Change::Repair(record) => {
                self.lift_mutes(&record.repair, Timestamp::MAX);
                self.repairs.push(record.clone());
                self.repairs.drain(..self.repairs.len().saturating_sub(MOST_REPAIRS));
            }
            Change::OpenWindow(new) => match self
                .windows
                .iter_mut()
                .find(|it| it.is_open(now) && it.nodes.includes(&new.nodes) && new.nodes.includes(&it.nodes))
            {
                // The work may have begun, so the links stay as they were first noted.
                Some(open) => open.mute = Mute { since: open.mute.since, ..new.mute.clone() },
                None => self.windows.push(new.clone()),
            },
            Change::EndWindow(nodes) => {
                for window in self.windows.iter_mut().filter(|it| it.is_open(now) && nodes.includes(&it.nodes)) {
                    window.mute.until = Some(now);
                }
            }
            Change::Accept(nodes) => {
                for window in self.windows.iter_mut().filter(|it| it.end() <= now && nodes.includes(&it.nodes)) {
                    window.links.clear();
                }
            }
        }
        self.drop_old_windows(now);
    }

    fn drop_old_windows(&mut self, now: Timestamp) {
        let mut links: usize = self.windows.iter().map(|window| window.links.len()).sum();
        self.windows.retain(|window| {
            let Ok(age) = Duration::try_from(now.duration_since(window.end())) else { return true };
            let is_kept = age < Maintenance::KEPT_FOR && (links <= MOST_WINDOW_LINKS || age < FRESH_WINDOW);
            if !is_kept {
                links -= window.links.len();
            }
            is_kept
        });
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct MuteFiles {
    /// Where changes go.
    pub main: PathBuf,
    /// The user's own file, where `main` is a shared one. What it holds still applies.
    pub own: Option<PathBuf>,
}

impl MuteFiles {
    pub fn only(path: PathBuf) -> Self {
        Self { main: path, own: None }
    }

    pub fn read(&self) -> Result<Marks, FileError> {
        let mut marks = self.read_own()?;
        let main = layout::read(&self.main)?;
        // A repair in the shared file could not lift the mutes in this user's own.
        for record in &main.repairs {
            marks.lift_mutes(&record.repair, record.repair.time);
        }
        marks.mutes.extend(main.mutes);
        marks.windows.extend(main.windows);
        marks.repairs.extend(main.repairs);
        marks.repairs.sort_by_key(|record| record.repair.time);
        Ok(marks)
    }

    /// A file that cannot be understood is left as it is.
    pub fn change(&self, change: &Change, now: Timestamp) -> Result<(), FileError> {
        if let Some(own) = &self.own
            && self.read_own().is_ok_and(|marks| marks.are_undone_by(change, now))
        {
            change_file(own, change, now)?;
        }
        change_file(&self.main, change, now)
    }

    fn read_own(&self) -> Result<Marks, FileError> {
        self.own.as_deref().filter(|own| own.exists()).map_or(Ok(Marks::default()), layout::read)
    }
}

fn change_file(path: &Path, change: &Change, now: Timestamp) -> Result<(), FileError> {
    // Replacing a link would part this user from the team's file.
    let path = &kept::resolve(path).map_err(|cause| FileError::unreadable(path, cause))?;
    if path.exists() && !path.is_file() {
        return Err(FileError::content(path, "not a plain file, so it is not replaced"));
    }
    let failed = |cause| FileError::unreadable(path, cause);
    let folder = &kept::create_folder(path.parent().unwrap_or(path)).map_err(failed)?;
    let _held = lock(&path.with_added_extension("lock"), folder).map_err(failed)?;
    let mut marks = layout::read(path)?;
    marks.apply(change, now);
    let text = layout::to_text(marks).map_err(failed)?;
    check_size(path, text.len() as u64, layout::SIZE_LIMIT)?;
    replace(path, folder, &text).map_err(failed)
}

/// A new file in a folder that a group may write belongs to that group, whatever its maker's umask.
fn share_with_group(file: &File, folder: &Path) -> io::Result<()> {
    let folder = fs::metadata(folder)?;
    if folder.mode() & 0o022 == 0o020 {
        _ = fchown(file, None, Some(folder.gid()));
        file.set_permissions(Permissions::from_mode(file.metadata()?.mode() | 0o660))?;
    }
    Ok(())
}

/// The kernel releases it when its holder ends, however that comes about.
fn lock(path: &Path, folder: &Path) -> io::Result<File> {
    let open = |options: &mut fs::OpenOptions| kept::open(path, options);
    let file = match open(File::options().append(true).create_new(true)) {
        Ok(file) => share_with_group(&file, folder).map(|()| file)?,
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
        // A colleague's lock file may be closed to our writes, and outside NFS reading is enough.
        Err(_) => open(File::options().append(true)).or_else(|_| open(File::options().read(true)))?,
    };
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
    if let Ok(existing) = fs::symlink_metadata(path)
        && existing.is_file()
    {
        // Most people come through sudo, and must not take the file from their team. Only root may set the owner.
        _ = fchown(draft.as_file(), None, Some(existing.gid()));
        _ = fchown(draft.as_file(), Some(existing.uid()), None);
        draft.as_file().set_permissions(existing.permissions())?;
    } else {
        share_with_group(draft.as_file(), folder)?;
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

    fn read(path: &Path) -> Result<Mutes, FileError> {
        Ok(layout::read(path)?.mutes)
    }

    fn set(path: &Path, id: &str, now: &str) -> Result<Mutes, FileError> {
        let change = Change::mute(FindingId(id.into()), None, "a \"quoted\" \\ reason".into(), None, at(now));
        MuteFiles::only(path.into()).change(&change, at(now)).and_then(|()| read(path))
    }

    fn file(text: impl AsRef<[u8]>) -> (tempfile::TempDir, std::path::PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("mutes.toml");
        fs::write(&path, text).unwrap();
        (folder, path)
    }

    #[test]
    fn version_1_is_read_however_it_was_saved() {
        let pasted = VERSION_1.replace("degraded:0x0002c903", " Id: DEGRADED:0X0002C903");
        for text in [VERSION_1.into(), pasted, format!("\u{feff}# ours\r\n{}", VERSION_1.replace('\n', "\r\n"))] {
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
    fn own_mutes_apply_beside_the_shared_ones_and_can_be_lifted() {
        let (folder, own) = file(VERSION_1);
        let shared = folder.path().join("shared");
        fs::create_dir(&shared).unwrap();
        fs::set_permissions(&shared, Permissions::from_mode(0o770)).unwrap();
        let files = MuteFiles { main: shared.join("mutes.toml"), own: Some(own.clone()) };
        let now = at("2026-12-25T11:00Z");
        files.change(&Change::mute(FindingId("no-sm:fabric".into()), None, "planned".into(), None, now), now).unwrap();
        assert_eq!((files.read().unwrap().mutes.len(), fs::read_to_string(&own).unwrap().as_str()), (2, VERSION_1));
        assert!(fs::read_to_string(&files.main).unwrap().starts_with("format = 4"));
        assert!(fs::read_dir(&shared).unwrap().all(|file| file.unwrap().metadata().unwrap().mode() & 0o060 == 0o060));
        for id in files.read().unwrap().mutes.into_keys() {
            files.change(&Change::Unmute(id), now).unwrap();
        }
        assert_eq!(files.read().unwrap(), Marks::default());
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
        let newer = VERSION_1.replace("format = 1", "format = 5\nmore = 1");
        for (text, fault) in [(newer, "format 5"), (VERSION_1.replace("until", "untill"), "line 8: unknown field")] {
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
