//! The laws of a verdict, held against generated stories: faults and harmless events over some days, and observers
//! who differ in their spacing, user, scope, command, form and clock.

mod generate;
mod laws;
mod play;
mod stale;
mod story;

use std::{env, fs, ops::Range, path::Path};

use story::{Deed, Story};

/// A run stops after so many, since each is shrunk.
const MOST_FAILURES: usize = 12;

/// Leaves out one act after another for as long as the story still breaks the same law.
fn shrink(mut story: Story, mut breach: String) -> (Story, String) {
    let law = |breach: &str| breach.split([',', ':', '.']).next().map(str::to_owned);
    for at in story.acts.iter().rev().map(|act| act.at).collect::<Vec<_>>() {
        let mut shorter = story.without(|act| act.at == at);
        while shorter.acts.last().is_some_and(|act| !matches!(act.deed, Deed::Look(_))) {
            shorter.acts.pop();
        }
        if let Err(other) = laws::judge(&shorter)
            && law(&other) == law(&breach)
        {
            (story, breach) = (shorter, other);
        }
    }
    (story, breach)
}

fn try_seeds(seeds: Range<u64>) {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stories");
    let mut failures = Vec::new();
    for seed in seeds {
        let story = generate::story(seed);
        let Err(breach) = laws::judge(&story) else { continue };
        let (story, breach) = shrink(story, breach);
        let path = folder.join(format!("{seed:05}.toml"));
        fs::create_dir_all(&folder).unwrap();
        fs::write(&path, story.to_toml()).unwrap();
        fs::write(path.with_extension("txt"), &breach).unwrap();
        failures.push(format!("{}: {}", path.display(), breach.lines().next().unwrap_or_default()));
        if failures.len() == MOST_FAILURES {
            break;
        }
    }
    assert!(failures.is_empty(), "each has its transcript beside it:\n{}", failures.join("\n"));
}

#[test]
fn the_laws_hold_in_a_quick_set_of_stories() {
    try_seeds(0..120);
}

/// `FABRICTOP_STORIES=0..20000` chooses other seeds.
#[test]
fn the_laws_hold_in_many_stories_long_running() {
    let seeds = env::var("FABRICTOP_STORIES").unwrap_or("120..2000".into());
    let (first, end) = seeds.split_once("..").unwrap();
    try_seeds(first.parse().unwrap()..end.parse().unwrap());
}

#[test]
fn the_laws_hold_in_each_story_that_once_broke_one() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stories/kept");
    let paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let story = toml::from_str(&fs::read_to_string(&path).unwrap()).unwrap();
        laws::judge(&story).unwrap_or_else(|breach| panic!("{}: {breach}", path.display()));
    }
}
