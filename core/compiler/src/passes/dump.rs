//! The IR after each pass that changed it, as text and as one page with the versions side by side.

use rustc_hash::FxHashSet;
use warpcheck_ir::{Module, text};

const STYLE: &str = ":root{color-scheme:light dark;font-family:system-ui,sans-serif}\
    body{margin:1rem}main{display:flex;gap:.5rem;align-items:flex-start}\
    details{flex:none;border:1px solid #8886;border-radius:4px}\
    summary{cursor:pointer;padding:.4rem;font-weight:600;background:#8882}\
    details:not([open]) summary{writing-mode:vertical-lr}pre{margin:0;padding:.5rem}\
    ins{text-decoration:none;background:#2a43}.gone{text-decoration:line-through #d33a}";

/// The versions of a module, from the input on.
#[derive(Clone, Debug, Default)]
pub struct Dump(Vec<(&'static str, String)>);

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// A line without its indentation and the numbers of its unnamed values, which any edit shifts.
fn gist(line: &str) -> String {
    let unnamed = |word: &str| word.strip_prefix('v').is_some_and(|n| n.parse::<u32>().is_ok());
    let boundary = |c: char| !c.is_alphanumeric();
    let words = line.trim().split_inclusive(boundary);
    words.filter(|word| !unnamed(word.trim_end_matches(boundary))).collect()
}

impl Dump {
    pub(super) fn push(&mut self, title: &'static str, module: &Module) {
        self.0.push((title, text::print_module(module)));
    }

    /// Every version, each under a comment that names the pass which made it.
    pub fn text(&self) -> String {
        self.0.iter().map(|(title, code)| format!("; ---- {title} ----\n{code}\n")).collect()
    }

    /// A page that needs no other file, with a column for each version.
    pub fn html(&self) -> String {
        let mut page = format!(
            "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\"><title>IR after each pass</title>\
             <style>{STYLE}</style><h1>IR after each pass</h1><p>A pass added the <ins>green</ins> \
             lines, and the next one removes those <span class=\"gone\">struck out</span>. Select a \
             heading to fold its column.</p><main>\n"
        );
        let gists: Vec<FxHashSet<String>> =
            self.0.iter().map(|(_, code)| code.lines().map(gist).collect()).collect();
        for (at, (title, code)) in self.0.iter().enumerate() {
            page += &format!("<details open><summary>{at}. {title}</summary><pre>");
            for line in code.lines() {
                let lacks =
                    |other: usize| gists.get(other).is_some_and(|all| !all.contains(&gist(line)));
                let tag = if at.checked_sub(1).is_some_and(lacks) { "ins" } else { "span" };
                let class = if lacks(at + 1) { " class=\"gone\"" } else { "" };
                page += &format!("<{tag}{class}>{}</{tag}>\n", escape(line));
            }
            page += "</pre></details>\n";
        }
        page + "</main></html>\n"
    }
}
