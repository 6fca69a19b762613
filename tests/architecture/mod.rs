//! The arrows between the modules of `src/`, as docs/architecture.md draws them.

mod imports;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fs,
    path::Path,
};

use self::imports::{Import, imports};

const FOR_ALL: [&str; 2] = ["wire", "units"];

/// What each top-level module may use beside [`FOR_ALL`]. A path allows all that lies below it.
const ARROWS: &[(&str, &[&str])] = &[
    ("wire", &[]),
    ("units", &[]),
    ("fabric", &[]),
    ("engine", &["fabric"]),
    ("health", &["fabric"]),
    ("host", &["fabric"]),
    ("transport", &["fabric"]),
    ("formats", &["fabric"]),
    ("sim", &["transport", "fabric"]),
    ("diagnostics", &["background", "transport", "fabric"]),
    ("background", &["transport", "fabric"]),
    ("store", &["health", "formats", "fabric"]),
    (
        "workers",
        &["background", "engine", "health", "host", "transport", "sim", "formats", "store", "diagnostics", "fabric"],
    ),
    ("report", &["health", "fabric"]),
    ("ui", &["background", "report", "health", "fabric", "workers::source"]),
    (
        "cli",
        &[
            "ui",
            "report",
            "workers",
            "background",
            "engine",
            "health",
            "host",
            "transport",
            "sim",
            "formats",
            "store",
            "diagnostics",
            "fabric",
        ],
    ),
];

/// Unit tests may also build a simulated fabric, and give it a clock.
const FOR_TESTS: [&str; 2] = ["sim", "transport::clock"];

fn faults(folder: &Path) -> Vec<String> {
    let imports = imports(folder);
    let mut faults = Vec::new();
    for import in &imports {
        if !is_allowed(import) {
            faults.push(format!("forbidden: {}", describe(import)));
        }
    }
    faults.extend(circles(&imports));
    faults
}

fn describe(import: &Import) -> String {
    format!("{} uses {}::{}", import.by.join("::"), import.from.join("::"), import.item)
}

fn is_allowed(import: &Import) -> bool {
    let (Some(user), Some(used)) = (import.by.first(), import.from.first()) else { return true };
    let Some((_, arrows)) = ARROWS.iter().find(|(module, _)| module == user) else { return false };
    let covers = |allowed: &&str| format!("{}::", import.from.join("::")).starts_with(&format!("{allowed}::"));
    user == used || FOR_ALL.iter().chain(*arrows).any(covers) || import.is_in_test && FOR_TESTS.iter().any(covers)
}

/// For each module, the siblings that it uses, with one import that shows it.
type Graph<'a> = BTreeMap<&'a [String], BTreeMap<&'a [String], &'a Import>>;

/// A module and its own submodules may use each other. Siblings, each with all that lies below it, may not.
fn circles(imports: &BTreeSet<Import>) -> Vec<String> {
    let mut graph = Graph::new();
    for import in imports.iter().filter(|import| !import.is_in_test) {
        if let Some(fork) = import.by.iter().zip(&import.from).position(|(by, from)| by != from) {
            graph.entry(&import.by[..=fork]).or_default().entry(&import.from[..=fork]).or_insert(import);
        }
    }
    let mut circles = BTreeSet::new();
    for start in graph.keys() {
        let Some(way) = shortest_way_back(&graph, start) else { continue };
        let mut steps: Vec<_> = way.into_iter().map(describe).collect();
        steps.sort();
        circles.insert(format!("circle: {}", steps.join(", ")));
    }
    circles.into_iter().collect()
}

fn shortest_way_back<'a>(graph: &Graph<'a>, start: &'a [String]) -> Option<Vec<&'a Import>> {
    let mut seen = BTreeSet::new();
    let mut ways = VecDeque::from([(start, Vec::new())]);
    while let Some((module, way)) = ways.pop_front() {
        for (&next, &import) in graph.get(module).into_iter().flatten() {
            let way = [way.as_slice(), &[import]].concat();
            if next == start {
                return Some(way);
            }
            if seen.insert(next) {
                ways.push_back((next, way));
            }
        }
    }
    None
}

#[test]
fn imports_follow_the_arrows_and_form_no_circle() {
    let faults = faults(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn a_fault_is_found_behind_a_re_export_and_inside_a_macro() {
    let folder = tempfile::TempDir::new().unwrap();
    let source = r#"
        mod fabric {
            pub use node::Node as Device;
            mod node { use super::{Shared, port::{self}}; pub struct Node(port::Port); }
            mod port { pub struct Port; fn show() { println!("{}", crate::fabric::Device::NAME); } }
            pub struct Shared;
            fn judge() { use crate::health; health::rules::judge(); }
            #[cfg(test)]
            mod tests { use crate::sim::Simulator; }
        }
        mod health { pub mod rules { pub fn judge() {} } }
        mod sim { pub struct Simulator(crate::fabric::Shared); }
    "#;
    fs::write(folder.path().join("lib.rs"), source).unwrap();
    assert_eq!(
        faults(folder.path()),
        [
            "forbidden: fabric uses health::",
            "forbidden: fabric uses health::rules::judge",
            "circle: fabric::node uses fabric::port::, fabric::port uses fabric::node::Node",
        ]
    );
}
