//! What `--help` shows: the commands by job, and for each only the common flags that apply to it.

use clap::{Arg, Command};

use super::usage::Usage;

const JOBS: [(&str, &[&str]); 6] = [
    ("Find the fault", &["check", "job", "path", "cables", "errors"]),
    ("Repair it", &["ticket", "verify", "repaired", "mute", "reset"]),
    ("Look back", &["incidents", "replay"]),
    ("Keep watch", &["watch", "serve"]),
    ("Take stock", &["links", "snapshot"]),
    ("Explain", &["doctor", "decode", "acks"]),
];

const EXAMPLES: &str = "\
Examples:
  fabrictop                               the dashboard; ? lists keys
  fabrictop --demo                        the same, with no hardware
  fabrictop check --nodes 'gpu[01-64]'    is it these hosts' links?
  fabrictop job 4711                      did the fabric fail this job?
  fabrictop path gpu01 gpu40              what lies between these two?
  fabrictop verify leaf12/10 --for 30m    is the new cable good?
  fabrictop incidents --from 22:00        what happened last night?
  fabrictop replay fabric.rec --at 02:40  how did it look then?
  fabrictop check --help                  what does this command take?

Exit status:
  0  done; for check, job, path and errors, all was read and nothing is wrong
  1  something is wrong on the fabric
  2  wrong usage, a bad file, or a refused reset
  3  the fabric, or a part of it, could not be read";

/// Hides from each command's help the common flags that do not apply to it.
pub fn with_flags_that_apply(mut program: Command) -> Command {
    program.build();
    program.after_help(EXAMPLES).mut_subcommands(|command| match command.get_name().parse() {
        Ok(usage) => showing_only(command, usage),
        Err(_) => command,
    })
}

fn showing_only(command: Command, usage: Usage) -> Command {
    let is_noise = |flag: &Arg| flag.is_global_set() && !usage.takes(flag.get_id().as_str());
    let command = command.mut_args(|flag| if is_noise(&flag) { flag.hide(true) } else { flag });
    command.mut_subcommands(|inner| showing_only(inner, usage))
}

/// clap has one heading for all commands, so its list gives way to ours. Not for man pages or completions.
pub fn by_job(program: Command) -> Command {
    let (heading, literal) = (program.get_styles().get_header(), program.get_styles().get_literal());
    let mut template = String::from("{about}\n\n{usage-heading} fabrictop [OPTIONS] [COMMAND]\n\n");
    template += "With no command it opens the dashboard, which takes the options below.\n\n";
    for (job, names) in JOBS {
        template += &format!("{heading}{job}:{heading:#}\n");
        for command in names.iter().filter_map(|name| program.find_subcommand(name)) {
            let about = command.get_about().cloned().unwrap_or_default();
            template += &format!("  {literal}{:<11}{literal:#}{about}\n", command.get_name());
        }
        template += "\n";
    }
    program.help_template(template + "{all-args}{after-help}").mut_subcommands(|command| command.hide(true))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::definition;

    fn help(command: &str) -> String {
        by_job(definition())
            .try_get_matches_from(format!("fabrictop {command} --help").split_whitespace())
            .unwrap_err()
            .to_string()
    }

    #[test]
    fn every_command_is_listed_once_and_heeds_only_flags_that_exist() {
        let (program, help) = (definition(), help(""));
        for command in program.get_subcommands().filter(|command| !command.is_hide_set()) {
            let name = command.get_name();
            assert_eq!(help.matches(&format!("\n  {name} ")).count(), 1, "{name}");
            for id in name.parse::<Usage>().unwrap().flags() {
                assert!(program.get_arguments().any(|flag| flag.get_id() == id), "{id}");
            }
        }
        assert!(help.contains("Find the fault:\n  check ") && help.contains("--record <FILE>"), "{help}");
    }

    #[test]
    fn a_command_lists_the_flags_that_it_takes() {
        for (command, heeded, other) in [
            ("check", "--interval", "--record"),
            ("reset", "--read-only", "--interval"),
            ("replay", "--nodes", "--demo"),
            ("acks", "--list", "--config"),
            ("decode trap", "--help", "--config"),
        ] {
            assert!(help(command).contains(heeded) && !help(command).contains(other), "{command}");
        }
    }
}
