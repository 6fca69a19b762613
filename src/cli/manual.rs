//! Man pages and shell completions, from the definitions that parse the command line.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use clap_complete::Shell;

use super::{Failure, Outcome, Status, definition};

/// Where each shell looks, below a `share` folder.
const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions"),
    (Shell::Fish, "fish/vendor_completions.d"),
    (Shell::Zsh, "zsh/vendor-completions"),
];

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The `share` folder to write below, such as /usr/local/share
    folder: PathBuf,
}

pub fn run(args: Args) -> Outcome {
    write_below(&args.folder)
        .map_err(|error| Failure::refused(format_args!("cannot write below {}: {error}", args.folder.display())))?;
    Ok(Status::Done)
}

fn write_below(share: &Path) -> io::Result<()> {
    let created = |name| fs::create_dir_all(share.join(name)).map(|()| share.join(name));
    clap_mangen::generate_to(definition(), created("man/man1")?)?;
    for (shell, folder) in COMPLETIONS {
        clap_complete::generate_to(shell, &mut definition(), "fabrictop", created(folder)?)?;
    }
    Ok(())
}
