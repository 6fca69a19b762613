//! The archive for a bug report.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use flate2::{Compression, GzBuilder};
use tempfile::TempDir;

use crate::{
    cli::Failure,
    diagnostics::{self, Capture, Diagnostics},
    health::Snapshot,
    store::document,
    units,
};

const FOLDER: &str = "fabrictop-doctor";
/// A gzip header with no time, whose name field says that the archive is ours and may be replaced.
const SIGNATURE: &[u8] = b"\x1f\x8b\x08\x08\0\0\0\0\0\xfffabrictop-doctor.tar\0";
const REPORT: &str = "doctor.txt";
const SNAPSHOT: &str = "snapshot.json";
const LOG: &str = "fabrictop.log";
const CAPTURE: &str = "mads.pcap";
const CONTENTS: [(&str, &str); 4] = [
    (REPORT, "the text above"),
    (SNAPSHOT, "every node, link and counter"),
    (LOG, "what was asked, and what went unanswered"),
    (CAPTURE, "the first MADs of each attribute, for Wireshark"),
];

pub struct Bundle {
    path: PathBuf,
    archive: File,
    parts: TempDir,
}

impl Bundle {
    /// Switches the log and the capture on.
    pub fn start(path: PathBuf, diagnostics: &mut Diagnostics) -> Result<Self, Failure> {
        if diagnostics.files().next().is_some() {
            return Err(Failure::refused(
                "--bundle makes a log and a capture of its own; leave out --log and --capture",
            ));
        }
        let mut start = || {
            let parts = TempDir::new()?;
            diagnostics.log = Some(diagnostics::log_to_file(&parts.path().join(LOG))?);
            diagnostics.capture = Some(Capture::short(&parts.path().join(CAPTURE))?);
            Ok(Self { archive: diagnostics::create_or_replace(&path, SIGNATURE)?, path: path.clone(), parts })
        };
        start().map_err(|error| cannot_write(&path, &error))
    }

    /// Gives the text that says what it holds.
    pub fn write(
        self,
        report: &str,
        snapshot: Option<&Snapshot>,
        diagnostics: &Diagnostics,
    ) -> Result<String, Failure> {
        let troubles = diagnostics.flush();
        let listing = self.pack(report, snapshot).map_err(|error| cannot_write(&self.path, &error))?;
        let troubles: String = troubles.iter().map(|trouble| format!("  {trouble}\n")).collect();
        let path = self.path.display();
        Ok(format!("{path} holds:\n{listing}{troubles}It holds no key, but it does name your hosts and switches.\n"))
    }

    fn pack(&self, report: &str, snapshot: Option<&Snapshot>) -> io::Result<String> {
        fs::write(self.parts.path().join(REPORT), report)?;
        if let Some(snapshot) = snapshot {
            let mut out = BufWriter::new(File::create(self.parts.path().join(SNAPSHOT))?);
            document::write(&mut out, snapshot, snapshot.sweep.as_slice())?;
            out.flush()?;
        }
        let gzip = GzBuilder::new().filename(format!("{FOLDER}.tar")).write(&self.archive, Compression::default());
        let mut tar = tar::Builder::new(gzip);
        let mut listing = String::new();
        for (name, meaning) in CONTENTS {
            let Ok(mut part) = File::open(self.parts.path().join(name)) else { continue };
            tar.append_file(Path::new(FOLDER).join(name), &mut part)?;
            listing += &format!("  {name:13} {:>8}  {meaning}\n", units::bytes(part.metadata()?.len() as f64));
        }
        tar.into_inner()?.finish()?;
        Ok(listing)
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> Failure {
    Failure::refused(format_args!("cannot write {}: {error}", path.display()))
}
