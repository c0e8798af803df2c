//! Names for the addresses in one program or library, from its debug information or its symbols.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use object::{Object, ObjectSymbol, ReadCache, SymbolKind};

use super::Frame;

const LONGEST_NAME: usize = 200;

pub(super) struct Symbols {
    module: String,
    debug: Option<Loader>,
    functions: Vec<(Range<u64>, String)>,
}

/// Where distributions install the debug information that they have taken out of a file.
fn debug_file(path: &Path) -> Option<PathBuf> {
    let cache = ReadCache::new(File::open(path).ok()?);
    let (first, rest) = object::File::parse(&cache).ok()?.build_id().ok()??.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    Some(format!("/usr/lib/debug/.build-id/{first:02x}/{rest}.debug").into())
}

/// Each with its extent, since in a stripped file the nearest symbol is seldom the right one.
fn functions(path: &Path) -> Option<Vec<(Range<u64>, String)>> {
    let cache = ReadCache::new(File::open(path).ok()?);
    let file = object::File::parse(&cache).ok()?;
    let all =
        file.symbols().chain(file.dynamic_symbols()).filter(|it| it.kind() == SymbolKind::Text);
    let named =
        all.filter_map(|it| Some((it.address()..it.address() + it.size(), it.name().ok()?.into())));
    Some(named.collect())
}

/// A C++ name without any list of parameters. The wrapper of a lambda goes by the lambda's name.
fn shortened(name: &str) -> String {
    let mut depth = 0_u32;
    let outside = |letter: &char| {
        let was_outside = depth == 0;
        depth = (depth + u32::from(*letter == '(')).saturating_sub(u32::from(*letter == ')'));
        was_outside && depth == 0
    };
    let plain: String =
        name.replace("(anonymous namespace)::", "").chars().filter(outside).collect();
    let plain = plain.replace(" const", "");
    let lambda = plain.split(['<', '>', ' ']).find(|part| part.contains("::{lambda"));
    lambda.filter(|_| plain.starts_with("std::")).unwrap_or(&plain).into()
}

/// Without parameters, and without what an optimiser appends to a copy, since builds differ in those.
fn readable(symbol: &str) -> String {
    let whole = symbol.split('.').next().unwrap_or(symbol);
    let cpp = || {
        let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
        cpp_demangle::Symbol::new(whole)
            .ok()?
            .demangle_with_options(&options)
            .ok()
            .map(|it| shortened(&it))
    };
    let rust = rustc_demangle::try_demangle(symbol).ok().map(|name| format!("{name:#}"));
    format!("{:.LONGEST_NAME$}", rust.or_else(cpp).unwrap_or_else(|| whole.into()))
}

impl Symbols {
    pub fn of(path: &Path) -> Self {
        let module = path.file_name().unwrap_or_default().to_string_lossy().into();
        let separate = debug_file(path).filter(|file| file.is_file());
        let path = separate.as_deref().unwrap_or(path);
        Self {
            module,
            debug: Loader::new(path).ok(),
            functions: functions(path).unwrap_or_default(),
        }
    }

    /// The calls at `offset`, with those that were inlined first.
    pub fn at(&self, offset: u64) -> Vec<Frame> {
        let symbol = self.functions.iter().find(|(extent, _)| extent.contains(&offset));
        let function = symbol.map(|(_, name)| readable(name));
        let plain = Frame { function, module: Some(self.module.clone()), offset, source: None };
        let mut calls = self.debug.as_ref().and_then(|debug| debug.find_frames(offset).ok());
        let described = std::iter::from_fn(|| calls.as_mut()?.next().ok()?).map(|call| Frame {
            function: (call.function.and_then(|it| Some(readable(&it.raw_name().ok()?))))
                .or(plain.function.clone()),
            source: call.location.and_then(|it| Some(format!("{}:{}", it.file?, it.line?))),
            ..plain.clone()
        });
        let frames: Vec<_> = described.collect();
        if frames.is_empty() { vec![plain] } else { frames }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_parameters_wrappers_and_the_marks_of_copies() {
        assert_eq!(readable("_ZN3opt4Loop4foldEi.isra.0"), "opt::Loop::fold");
        assert_eq!(readable("fold.part.3"), "fold");
        let wrapper =
            "std::_Function_handler<bool (I*), Loop::IsLCSSA() const::{lambda(I*)#1}>::_M_invoke";
        assert_eq!(shortened(wrapper), "Loop::IsLCSSA::{lambda#1}");
    }
}
