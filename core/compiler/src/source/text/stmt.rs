//! Statements, and their lines.

use super::expr::{Expr, words};
use crate::source::{Dialect, Habit, Syntax};

#[derive(Clone, Debug)]
pub enum Stmt {
    /// Brings `name` into scope.
    Declare {
        name: String,
        text: String,
    },
    /// An assignment or a call, which may also stand in the head of a `for`.
    Act(String),
    If {
        condition: Box<Expr>,
        yes: Vec<Stmt>,
        no: Vec<Stmt>,
    },
    /// Lines around a body: a loop, a `switch` or one of its clauses. `foot` starts with the closing brace.
    Nest {
        head: String,
        body: Vec<Stmt>,
        foot: String,
    },
    /// A line that is no statement, such as a label.
    Label(String),
    Break,
    Continue,
    Return(Option<String>),
}

impl Stmt {
    pub fn nest(head: impl Into<String>, body: Vec<Self>) -> Self {
        Self::Nest { head: head.into(), body, foot: "}".into() }
    }

    pub fn when(condition: Expr, yes: Vec<Self>) -> Self {
        Self::If { condition: Box::new(condition), yes, no: Vec::new() }
    }
}

/// Whether the end of `body` is never reached.
pub fn leaves(body: &[Stmt]) -> bool {
    match body.last() {
        Some(Stmt::If { yes, no, .. }) => leaves(yes) && leaves(no),
        last => matches!(last, Some(Stmt::Break | Stmt::Continue | Stmt::Return(_))),
    }
}

/// Whether `text` uses a name that `body` declares.
pub fn uses_local(text: &str, body: &[Stmt]) -> bool {
    let declares =
        |word| body.iter().any(|it| matches!(it, Stmt::Declare { name, .. } if name == word));
    words(text).any(|(_, word)| declares(word))
}

struct Line {
    depth: usize,
    text: String,
    declares: Option<String>,
}

struct Printer<'a> {
    dialect: Dialect,
    syntax: &'a Syntax,
    lines: Vec<Line>,
}

/// The lines of a function's `body`.
pub fn print(body: Vec<Stmt>, dialect: Dialect, syntax: &Syntax, out: &mut String) {
    let mut printer = Printer { dialect, syntax, lines: Vec::new() };
    printer.block(body, 1);
    if syntax.habits.contains(&Habit::Shadowing) {
        printer.shadow();
    }
    for Line { depth, text, .. } in printer.lines {
        out.extend(std::iter::repeat_n("  ", depth).chain([&text[..], "\n"]));
    }
}

impl Printer<'_> {
    fn line(&mut self, depth: usize, text: impl Into<String>) {
        self.lines.push(Line { depth, text: text.into(), declares: None });
    }

    fn block(&mut self, body: Vec<Stmt>, depth: usize) {
        let joins = self.dialect != Dialect::Wgsl && self.syntax.shows(Habit::Comma, "statements");
        let mut body = body.into_iter().peekable();
        while let Some(stmt) = body.next() {
            match stmt {
                Stmt::Declare { name, text } => {
                    self.lines.push(Line { depth, text: text + ";", declares: Some(name) })
                }
                Stmt::Act(mut text) => {
                    let is_short = |it: &str| joins && it.len() < 40 && it.contains("= ");
                    if is_short(&text)
                        && let Some(Stmt::Act(next)) =
                            body.next_if(|it| matches!(it, Stmt::Act(it) if is_short(it)))
                    {
                        text = format!("{text}, {next}");
                    }
                    self.line(depth, text + ";");
                }
                Stmt::If { condition, yes, no } => self.branch("", &condition, [yes, no], depth),
                Stmt::Nest { head, body, foot } => {
                    self.line(depth, head + " {");
                    self.block(body, depth + 1);
                    self.line(depth, foot);
                }
                Stmt::Label(text) => self.line(depth, text),
                Stmt::Break => self.line(depth, "break;"),
                Stmt::Continue => self.line(depth, "continue;"),
                Stmt::Return(None) => self.line(depth, "return;"),
                Stmt::Return(Some(value)) => self.line(depth, format!("return {value};")),
            }
        }
    }

    fn branch(
        &mut self,
        before: &str,
        condition: &Expr,
        [yes, mut no]: [Vec<Stmt>; 2],
        depth: usize,
    ) {
        if yes.is_empty() && !no.is_empty() {
            return self.branch(before, &condition.negated(), [no, yes], depth);
        }
        self.line(
            depth,
            match self.dialect {
                Dialect::Wgsl => format!("{before}if {} {{", condition.text),
                _ => format!("{before}if ({}) {{", condition.text),
            },
        );
        self.block(yes, depth + 1);
        if let [Stmt::If { condition, yes, no }] = &mut no[..] {
            return self.branch("} else ", condition, [yes, no].map(std::mem::take), depth);
        } else if !no.is_empty() {
            self.line(depth, "} else {");
            self.block(no, depth + 1);
        }
        self.line(depth, "}");
    }

    /// Gives declarations the names of outer ones that the rest of their scope has no use for.
    fn shadow(&mut self) {
        // Enough to meet every kind of scope, and few enough that time stays linear.
        const MOST: usize = 48;
        let (mut scope, mut left) = (Vec::<(usize, String)>::new(), MOST);
        for at in 0..self.lines.len() {
            let depth = self.lines[at].depth;
            scope.retain(|it| it.0 <= depth);
            let Some(mut name) = self.lines[at].declares.clone() else { continue };
            if depth > 1 && left > 0 {
                left -= 1;
                let length = self.lines[at..].iter().take_while(|it| it.depth >= depth).count();
                let lines = &mut self.lines[at..at + length];
                // In GLSL and WGSL a name's scope starts after its initialiser.
                let rest = &lines[usize::from(!self.dialect.is_like_hlsl())..];
                let is_free = |outer: &&(usize, String)| {
                    !scope.iter().any(|it| it.0 == depth && it.1 == outer.1)
                        && !rest.iter().any(|line| words(&line.text).any(|it| it.1 == outer.1))
                };
                if let Some((_, outer)) =
                    scope.iter().rev().filter(|it| it.0 < depth).take(4).find(is_free)
                {
                    lines.iter_mut().for_each(|line| line.text = renamed(&line.text, &name, outer));
                    name.clone_from(outer);
                }
            }
            scope.push((depth, name));
        }
    }
}

fn renamed(text: &str, old: &str, new: &str) -> String {
    let (mut result, mut done) = (String::new(), 0);
    for (at, _) in words(text).filter(|it| it.1 == old) {
        result.extend([&text[done..at], new]);
        done = at + old.len();
    }
    result + &text[done..]
}
