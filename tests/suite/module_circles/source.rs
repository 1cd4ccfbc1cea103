//! The modules of a crate and the paths that they name. They are read from tokens, so that paths in macros count.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::support::read;

/// From the root of the crate, which is empty.
pub type ModulePath = Vec<String>;

/// As the source has it, such as `super`, `slots`, `Slot`.
type WrittenPath = Vec<String>;

const ITEM_KEYWORDS: [&str; 7] = ["struct", "enum", "trait", "type", "fn", "const", "static"];

#[derive(Default)]
pub struct Module {
    /// Every path in it, down to single names.
    pub paths: BTreeSet<WrittenPath>,
    /// Its items. Any name that is passed to a macro may be one.
    defines: BTreeSet<String>,
    imports: BTreeMap<String, WrittenPath>,
    globs: Vec<WrittenPath>,
}

#[derive(Default)]
pub struct Crate {
    pub modules: BTreeMap<ModulePath, Module>,
}

enum Target {
    Module(ModulePath),
    ItemOf(ModulePath),
}

impl Crate {
    pub fn read(root_file: &Path) -> Crate {
        let mut code = Crate::default();
        code.add_module(Vec::new(), read(root_file).parse().unwrap(), root_file.parent().unwrap());
        code
    }

    /// The module that defines the item that a path names in `user`, if it is an item of this crate.
    pub fn definer(&self, user: &ModulePath, path: &[String]) -> Option<ModulePath> {
        match self.resolve(user, path, &mut Vec::new())? {
            Target::ItemOf(module) => Some(module),
            // A lone name that is also a module's is a variable.
            Target::Module(_) if path.len() == 1 => None,
            Target::Module(module) => Some(module),
        }
    }

    fn resolve(&self, user: &ModulePath, path: &[String], visiting: &mut Vec<(ModulePath, String)>) -> Option<Target> {
        let mut module = user.clone();
        for (position, name) in path.iter().enumerate() {
            match name.as_str() {
                "crate" => module.clear(),
                "self" => {}
                "super" => {
                    module.pop();
                }
                _ => match self.look_up(&module, name, visiting) {
                    Some(Target::Module(inner)) => module = inner,
                    None if position > 0 && !self.modules[&module].imports.contains_key(name) => {
                        return Some(Target::ItemOf(module));
                    }
                    item => return item,
                },
            }
        }
        Some(Target::Module(module))
    }

    /// `visiting` holds the look-ups under way, since globs may lead back to them.
    fn look_up(&self, path: &ModulePath, name: &str, visiting: &mut Vec<(ModulePath, String)>) -> Option<Target> {
        let (module, child) = (&self.modules[path], [path.clone(), vec![name.into()]].concat());
        if self.modules.contains_key(&child) {
            return Some(Target::Module(child));
        }
        let this = (path.clone(), name.to_string());
        if visiting.contains(&this) {
            return None;
        }
        visiting.push(this);
        let target = if let Some(import) = module.imports.get(name) {
            self.resolve(path, import, visiting)
        } else if module.defines.contains(name) {
            Some(Target::ItemOf(path.clone()))
        } else {
            module.globs.iter().find_map(|glob| match self.resolve(path, glob, visiting)? {
                Target::Module(source) => self.look_up(&source, name, visiting),
                Target::ItemOf(_) => None,
            })
        };
        visiting.pop();
        target
    }

    /// `folder` holds the files of the module's children.
    fn add_module(&mut self, path: ModulePath, tokens: TokenStream, folder: &Path) {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        let mut module = Module::default();
        let mut own_tokens = Vec::new();
        let mut rest = &tokens[..];
        while let [token, after @ ..] = rest {
            rest = after;
            match (token, after) {
                (TokenTree::Group(attribute), _) if attribute.stream().to_string().replace(' ', "") == "cfg(test)" => {
                    rest = &after[after.iter().position(ends_item).unwrap() + 1..];
                }
                (TokenTree::Ident(keyword), [TokenTree::Ident(name), body, after @ ..]) if keyword == "mod" => {
                    let (name, body) = (name.to_string(), module_body(body, &folder.join(name.to_string())));
                    self.add_module([path.clone(), vec![name.clone()]].concat(), body, &folder.join(name));
                    rest = after;
                }
                _ => own_tokens.push(token.clone()),
            }
        }
        module.add_definitions(&own_tokens);
        module.add_paths(&own_tokens);
        self.modules.insert(path, module);
    }
}

impl Module {
    fn add_definitions(&mut self, tokens: &[TokenTree]) {
        for pair in tokens.windows(2) {
            match pair {
                [TokenTree::Ident(keyword), TokenTree::Ident(name)] if ITEM_KEYWORDS.iter().any(|it| keyword == it) => {
                    self.defines.insert(name.to_string());
                }
                [bang, TokenTree::Group(arguments)] if is_punct(bang, '!') => {
                    let names = arguments.stream().into_iter().filter(|token| matches!(token, TokenTree::Ident(_)));
                    self.defines.extend(names.map(|name| name.to_string()));
                }
                _ => {}
            }
        }
    }

    fn add_paths(&mut self, mut tokens: &[TokenTree]) {
        while let [token, after @ ..] = tokens {
            tokens = after;
            match token {
                TokenTree::Group(group) => self.add_paths(&group.stream().into_iter().collect::<Vec<_>>()),
                TokenTree::Ident(keyword) if keyword == "use" && matches!(after, [TokenTree::Ident(_), ..]) => {
                    let length = after.iter().position(|token| is_punct(token, ';')).unwrap_or(after.len());
                    self.add_import(Vec::new(), &after[..length]);
                    tokens = &after[length..];
                }
                TokenTree::Ident(first) => {
                    let mut path = vec![first.to_string()];
                    while let [one, other, TokenTree::Ident(name), after @ ..] = tokens
                        && is_punct(one, ':')
                        && is_punct(other, ':')
                    {
                        path.push(name.to_string());
                        tokens = after;
                    }
                    self.paths.insert(path);
                }
                _ => {}
            }
        }
    }

    /// `tokens` are what follows `path` in a `use`.
    fn add_import(&mut self, mut path: WrittenPath, tokens: &[TokenTree]) {
        match tokens {
            [] => self.bind(path.last().unwrap().clone(), path),
            [TokenTree::Ident(word), alias] if word == "as" => self.bind(alias.to_string(), path),
            [star] if is_punct(star, '*') => {
                self.paths.insert(path.clone());
                self.globs.push(path);
            }
            [TokenTree::Group(list)] => {
                let list: Vec<TokenTree> = list.stream().into_iter().collect();
                for branch in list.split(|token| is_punct(token, ',')).filter(|branch| !branch.is_empty()) {
                    self.add_import(path.clone(), branch);
                }
            }
            [TokenTree::Ident(name), after @ ..] => {
                if name != "self" || path.is_empty() {
                    path.push(name.to_string());
                }
                self.add_import(path, after);
            }
            [_, after @ ..] => self.add_import(path, after),
        }
    }

    fn bind(&mut self, name: String, path: WrittenPath) {
        self.paths.insert(path.clone());
        self.imports.insert(name, path);
    }
}

/// `after_name` is the module's braces, or the semicolon that leaves its body to a file.
fn module_body(after_name: &TokenTree, folder: &Path) -> TokenStream {
    if let TokenTree::Group(body) = after_name {
        return body.stream();
    }
    let file = folder.with_extension("rs");
    read(if file.exists() { file } else { folder.join("mod.rs") }).parse().unwrap()
}

fn ends_item(token: &TokenTree) -> bool {
    is_punct(token, ';') || matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

fn is_punct(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}
