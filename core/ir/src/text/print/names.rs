//! Names that are unique in their namespace and that read back as they were.

use rustc_hash::FxHashMap;

use crate::text::lexer::quoted;
use crate::text::{KEYWORDS, is_anonymous};

/// `name` as a word if it can be one, else in backticks.
pub(super) fn spell(name: &str) -> String {
    let plain = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.chars().all(|next| next.is_ascii_alphanumeric() || next == '_')
        && !KEYWORDS.contains(&name)
        && !is_anonymous(name);
    if plain { name.to_owned() } else { quoted(name, '`') }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Namespace {
    uses: FxHashMap<String, u32>,
}

impl Namespace {
    /// The spelling of `name`, with a suffix such as `'2` from its second use on.
    pub fn fresh(&mut self, name: &str) -> String {
        let uses = self.uses.entry(name.to_owned()).or_default();
        *uses += 1;
        if *uses == 1 { spell(name) } else { format!("{}'{uses}", spell(name)) }
    }
}
