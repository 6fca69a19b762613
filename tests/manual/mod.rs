//! The manual says what the product does: its examples run, and its links lead somewhere.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use regex::Regex;

use crate::support::{fabrictop_in, run};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(Path::new(PROJECT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    docs.chain(["README.md", "CONTRIBUTING.md"].map(|name| Path::new(PROJECT).join(name))).collect()
}

/// Each command of the `console` blocks, with the lines that are shown below it.
fn examples(page: &str) -> Vec<(&str, &str)> {
    let blocks = page.split("```console").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    blocks.flat_map(|block| block.split("\n$ ").skip(1)).map(|example| example.split_once('\n').unwrap()).collect()
}

/// Counts, rates and times differ from run to run. The digits of a name or a port do not.
fn without_amounts(line: &str) -> String {
    let is_amount =
        |word: &str| word.starts_with(|it: char| "0123456789+-~<".contains(it)) && !word.contains(['/', 'x']);
    line.split_whitespace().map(|word| if is_amount(word) { "#" } else { word }).collect::<Vec<_>>().join(" ")
}

fn run_examples(page: &Path) -> usize {
    let (text, home) = (fs::read_to_string(page).unwrap(), tempfile::tempdir().unwrap());
    let binary = fabrictop_in(home.path());
    let search_path = format!("{}:{}", Path::new(binary.get_program()).parent().unwrap().display(), env!("PATH"));
    for (command, shown) in examples(&text) {
        let opens_no_adapter =
            ["fabrictop --demo ", "fabrictop incidents ", "fabrictop decode "].iter().any(|it| command.contains(it));
        assert!(opens_no_adapter, "{command}");
        let mut shell = Command::new("sh");
        shell.envs(binary.get_envs().filter_map(|(name, value)| Some((name, value?)))).env("PATH", &search_path);
        let output = run(shell.args(["-c", command]).current_dir(home.path()));
        let mut printed = output.stdout.lines().map(without_amounts);
        for line in shown.lines() {
            let start = without_amounts(line.split("...").next().unwrap());
            let is_printed = start.is_empty() || printed.any(|printed| printed.starts_with(&start));
            assert!(
                is_printed,
                "{}: `{command}` lacks\n{line}\nin\n{}{}",
                page.display(),
                output.stdout,
                output.stderr
            );
        }
    }
    examples(&text).len()
}

#[test]
fn the_examples_print_what_they_show() {
    let runs: Vec<_> = pages().into_iter().map(|page| thread::spawn(move || run_examples(&page))).collect();
    assert!(runs.into_iter().map(|run| run.join().unwrap()).sum::<usize>() >= 9);
}

/// As GitHub makes them.
fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter_map(|line| line.strip_prefix('#')?.split_once(' '));
    let anchor = |heading: &str| {
        heading.to_lowercase().replace(' ', "-").replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
    };
    headings.map(|(_, heading)| anchor(heading)).collect()
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let link = Regex::new(r"\]\(([^)#]*)(?:#([^)]*))?\)").unwrap();
    let mut broken = Vec::new();
    for page in pages() {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let file = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_heading = |text: String| found.get(2).is_none_or(|it| anchors(&text).contains(&it.as_str().into()));
            if !fs::read_to_string(file).is_ok_and(has_heading) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
