//! Which module of `src/` uses which, with every name followed through re-exports to where it is defined.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, ItemUse, UseTree, visit::Visit};

/// The segments of a path. That of a module starts below the crate.
pub type Segments = Vec<String>;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Import {
    pub by: Segments,
    /// The module that defines what is imported.
    pub from: Segments,
    /// Empty if the module itself is imported.
    pub item: String,
    pub is_in_test: bool,
}

#[derive(Default)]
struct Module {
    /// What each name of a `use` stands for.
    uses: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    /// Every path as it is written, in a `use` or in code, and whether only tests compile it.
    paths: BTreeSet<(Segments, bool)>,
}

#[derive(Default)]
struct Crate {
    modules: BTreeMap<Segments, Module>,
}

/// `folder` holds `lib.rs`.
pub fn imports(folder: &Path) -> BTreeSet<Import> {
    let mut krate = Crate::default();
    krate.read(folder, Vec::new(), &parse(&folder.join("lib.rs")), false);
    let mut imports = BTreeSet::new();
    for (by, module) in &krate.modules {
        for (path, is_in_test) in &module.paths {
            if let Some((from, item)) = krate.resolve(by, path) {
                imports.insert(Import { by: by.clone(), from, item, is_in_test: *is_in_test });
            }
        }
    }
    imports
}

fn parse(file: &Path) -> Vec<Item> {
    syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap().items
}

impl Crate {
    /// `folder` holds the files of the module's submodules.
    fn read(&mut self, folder: &Path, name: Segments, items: &[Item], is_in_test: bool) {
        let mut module = Module::default();
        for item in items {
            let Item::Mod(child) = item else {
                let tokens = item.to_token_stream();
                let is_in_test = is_in_test || is_for_tests(&tokens);
                UseFinder { module: &mut module, is_in_test }.visit_item(item);
                module.add_paths(tokens, is_in_test);
                continue;
            };
            let is_in_test = is_in_test || child.attrs.iter().any(|it| is_for_tests(&it.to_token_stream()));
            let folder = folder.join(child.ident.to_string());
            let items = match &child.content {
                Some((_, items)) => items.clone(),
                None if folder.join("mod.rs").exists() => parse(&folder.join("mod.rs")),
                None => parse(&folder.with_extension("rs")),
            };
            self.read(&folder, [name.clone(), vec![child.ident.to_string()]].concat(), &items, is_in_test);
        }
        self.modules.insert(name, module);
    }

    /// The defining module and the item's name. `None` for a path that leads out of the crate, or not out of `start`.
    fn resolve(&self, start: &Segments, path: &[String]) -> Option<(Segments, String)> {
        let mut at = start.clone();
        for (position, segment) in path.iter().enumerate() {
            let child = [at.clone(), vec![segment.clone()]].concat();
            match segment.as_str() {
                "crate" => at.clear(),
                "self" => {}
                "super" => _ = at.pop(),
                _ if self.modules.contains_key(&child) => at = child,
                _ => match self.follow_use(&at, segment) {
                    Some((module, item)) if item.is_empty() => at = module,
                    Some(definition) => return Some(definition),
                    None if position == 0 => return None,
                    None => return Some((at, segment.clone())),
                },
            }
        }
        Some((at, String::new()))
    }

    fn follow_use(&self, module: &Segments, name: &str) -> Option<(Segments, String)> {
        let Module { uses, globs, .. } = &self.modules[module];
        if let Some(path) = uses.get(name) {
            // In `use toml::toml`, the first segment is another crate.
            return if path[0] == name { None } else { self.resolve(module, path) };
        }
        // Only tests import a module whole, and that is their parent.
        if globs.iter().any(|glob| glob == &["super"]) {
            return self.follow_use(&module[..module.len() - 1].to_vec(), name);
        }
        None
    }
}

impl Module {
    /// Works on tokens, so that it also finds the paths in the arguments of macros.
    fn add_paths(&mut self, tokens: TokenStream, is_in_test: bool) {
        let mut path = Segments::new();
        let mut colons = 0;
        let mut is_in_use = false;
        for token in tokens {
            match token {
                TokenTree::Ident(word) if word == "use" => is_in_use = true,
                TokenTree::Punct(mark) if is_in_use => is_in_use = !matches!(mark.as_char(), ';' | '<'),
                _ if is_in_use => {}
                TokenTree::Punct(mark) if mark.as_char() == ':' => colons += 1,
                TokenTree::Ident(word) if colons == 2 => {
                    path.push(word.to_string());
                    colons = 0;
                }
                token => {
                    self.add_path(std::mem::take(&mut path), is_in_test);
                    colons = 0;
                    match token {
                        TokenTree::Ident(word) => path.push(word.to_string()),
                        TokenTree::Group(group) => self.add_paths(group.stream(), is_in_test),
                        _ => {}
                    }
                }
            }
        }
        self.add_path(path, is_in_test);
    }

    fn add_path(&mut self, path: Segments, is_in_test: bool) {
        if path.len() > 1 {
            self.paths.insert((path, is_in_test));
        }
    }

    fn add_use(&mut self, mut path: Segments, tree: &UseTree, is_in_test: bool) {
        let (last, name) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(path, &step.tree, is_in_test);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_use(path.clone(), tree, is_in_test);
                }
                return;
            }
            UseTree::Glob(_) => {
                self.globs.push(path.clone());
                return self.add_path(path, is_in_test);
            }
            UseTree::Name(leaf) => (&leaf.ident, &leaf.ident),
            UseTree::Rename(leaf) => (&leaf.ident, &leaf.rename),
        };
        if last != "self" {
            path.push(last.to_string());
        }
        let name = if name == "self" { path[path.len() - 1].clone() } else { name.to_string() };
        self.uses.insert(name, path.clone());
        self.add_path(path, is_in_test);
    }
}

/// Finds each `use` of an item, also inside its functions.
struct UseFinder<'a> {
    module: &'a mut Module,
    is_in_test: bool,
}

impl Visit<'_> for UseFinder<'_> {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.module.add_use(Vec::new(), &item.tree, self.is_in_test);
    }
}

/// Whether `#[cfg(test)]` is among the attributes of an item.
fn is_for_tests(item: &TokenStream) -> bool {
    item.clone().into_iter().any(|token| match token {
        TokenTree::Group(group) if group.delimiter() == proc_macro2::Delimiter::Bracket => {
            group.stream().to_string() == "cfg (test)"
        }
        _ => false,
    })
}
