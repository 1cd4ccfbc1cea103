//! No two modules with the same parent import each other, directly or through others, in any crate.
//!
//! A module imports all that it or any module inside it names. A name counts for the module that defines it, however
//! it is re-exported on the way. Unit tests are left out. Calls of methods name no path, so they are not seen.

mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;
use source::{Crate, ModulePath};

use crate::support::{Desk, repository};

/// For each module and a sibling that it imports: where it does so, and what it names there.
type Imports = BTreeMap<(ModulePath, ModulePath), BTreeSet<String>>;

fn imports_among_siblings(code: &Crate) -> Imports {
    let mut imports = Imports::new();
    for (user, module) in &code.modules {
        for path in &module.paths {
            let Some(definer) = code.definer(user, path) else { continue };
            let shared = user.iter().zip(&definer).take_while(|(one, other)| one == other).count();
            if shared < user.len() && shared < definer.len() {
                let siblings = (user[..=shared].to_vec(), definer[..=shared].to_vec());
                imports.entry(siblings).or_default().insert(format!("{} uses {}", user.join("::"), path.join("::")));
            }
        }
    }
    imports
}

/// Each circle as its modules, with a line for each import among them.
fn circles(root_file: &Path) -> BTreeMap<String, String> {
    let imports = imports_among_siblings(&Crate::read(root_file));
    let mut graph = DiGraph::<&ModulePath, ()>::new();
    let mut nodes = BTreeMap::new();
    for (from, to) in imports.keys() {
        let [from, to] = [from, to].map(|module| *nodes.entry(module).or_insert_with(|| graph.add_node(module)));
        graph.add_edge(from, to, ());
    }

    let mut circles = BTreeMap::new();
    for component in tarjan_scc(&graph).into_iter().filter(|component| component.len() > 1) {
        let members: BTreeSet<&ModulePath> = component.into_iter().map(|node| graph[node]).collect();
        let mut lines = String::new();
        for ((from, to), uses) in &imports {
            if members.contains(from) && members.contains(to) {
                let examples: Vec<&str> = uses.iter().take(3).map(String::as_str).collect();
                let (from, to) = (from.join("::"), to.join("::"));
                lines += &format!("  {from} -> {to} ({}): {}\n", uses.len(), examples.join("; "));
            }
        }
        circles.insert(members.iter().map(|module| module.join("::")).collect::<Vec<_>>().join(", "), lines);
    }
    circles
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let manifest: toml::Value = toml::from_str(&crate::support::read(repository("Cargo.toml"))).unwrap();
    let members = manifest["workspace"]["members"].as_array().unwrap().iter().map(|member| member.as_str().unwrap());
    let mut report = String::new();
    for folder in members.chain(["."]) {
        for (modules, imports) in circles(&repository(folder).join("src/lib.rs")) {
            report += &format!("In {folder}/src: {modules}\n{imports}");
        }
    }
    assert!(report.is_empty(), "these modules import each other in a circle:\n{report}");
}

fn circles_in(code: &str) -> Vec<String> {
    let desk = Desk::new();
    desk.write("lib.rs", code).write("in_file.rs", "mod inner;").write("in_file/inner/mod.rs", "use crate::b::B;");
    circles(&desk.path("lib.rs")).into_keys().collect()
}

#[test]
fn a_circle_is_found_however_it_is_written() {
    for (in_root, in_b) in [
        ("", "use crate::a::A;"),
        ("", "use super::{a::{self, A as Other}};"),
        ("", "use crate::a::*;"),
        ("", "fn f() { println!(\"{:?}\", crate::a::A); }"),
        ("", "mod inner { fn f(_: super::super::a::A) {} }"),
        ("pub use a::A;", "use super::A;"),
        ("use self::a::A as Other;", "fn f(_: crate::Other) {}"),
        ("pub use a::*;", "use crate::A;"),
        ("pub use a::*;", "use crate::Made;"),
        ("use a::A;", "use super::*; fn f(_: A) {}"),
        ("", "use crate as root; fn f(_: root::a::A) {}"),
    ] {
        let code = format!("{in_root} mod a {{ use crate::b::B; pub struct A; make!(Made); }} mod b {{ {in_b} }}");
        assert_eq!(circles_in(&code), ["a, b"], "{code}");
    }
    assert_eq!(
        circles_in("mod in_file; mod b { use crate::c::C; } mod c { use crate::in_file::X; }"),
        ["b, c, in_file"]
    );
    assert_eq!(circles_in("mod p { mod a { use super::b::B; } mod b { use crate::p::a::A; } }"), ["p::a, p::b"]);
}

#[test]
fn imports_in_one_direction_are_no_circle() {
    for in_b in [
        "use std::a::A;",
        "use crate::Root;",
        "use super::*; fn f(a: u8) {}",
        "#[cfg(test)] mod t { use crate::a::A; }",
    ] {
        let code = format!("struct Root; pub use a::A; mod a {{ use crate::b::B; pub struct A; }} mod b {{ {in_b} }}");
        assert_eq!(circles_in(&code), Vec::<String>::new(), "{code}");
    }
}
