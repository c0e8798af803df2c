//! Shaders with `OpLine`s that point into their script, for messages about their instructions.

use spirv::Op;
use warpcheck_ir::spirv::Spirv;

use crate::source::{Format, Origin, Source};
use crate::tools::{self, Language};

/// `module` with its lines in the file `name`, if its origin has any.
pub(crate) fn annotated(module: &Spirv, origin: &Origin, name: &str) -> Option<Spirv> {
    match origin {
        Origin::Assembly { lines } => with_lines(module, lines, name),
        Origin::Glslang(source) => recompiled(module, source, name),
        Origin::Binary { .. } | Origin::Optimizer { .. } => None,
    }
}

/// `text` with lines after its `#version`, which are made from the number of the line that follows.
pub(crate) fn after_version(text: &str, added: impl FnOnce(usize) -> String) -> Option<String> {
    let mut lines: Vec<_> = text.lines().collect();
    let after = 1 + lines.iter().position(|line| line.trim_start().starts_with("#version"))?;
    let added = added(after + 1);
    lines.insert(after, &added);
    Some(lines.join("\n") + "\n")
}

fn recompiled(module: &Spirv, source: &Source, name: &str) -> Option<Spirv> {
    let (name, start) =
        source.file.as_deref().map_or((name, source.line as usize), |file| (file, 0));
    let name = name.replace(['"', '\\', '\n'], "_");
    let text = after_version(&source.text, |next| {
        format!(
            "#extension GL_GOOGLE_cpp_style_line_directive : enable\n#line {} \"{name}\"",
            start + next
        )
    });
    let text = text.filter(|_| source.format == Format::Compiled(Language::Glsl))?;
    tools::compile(&text, Language::GlslWithLines, module.version(), &source.flags).ok()
}

fn with_lines(module: &Spirv, lines: &[u32], name: &str) -> Option<Spirv> {
    let head = |op: Op, length: usize| (length as u32) << 16 | op as u32;
    let mut words = module.words()[..5].to_vec();
    let file = words[3];
    words[3] = file.checked_add(1)?;
    let mut text = name.as_bytes().to_vec();
    text.resize((text.len() + 1).next_multiple_of(4), 0);
    let mut string = Some(text.as_chunks().0.iter().map(|&chunk| u32::from_le_bytes(chunk)));

    let (mut in_block, mut after_merge) = (false, false);
    for (index, instruction) in module.instructions().enumerate() {
        let op = Op::from_u32(instruction[0] & 0xffff)?;
        let opening =
            [Op::Capability, Op::Extension, Op::ExtInstImport, Op::MemoryModel, Op::EntryPoint];
        let precedes_strings =
            opening.contains(&op) || matches!(op, Op::ExecutionMode | Op::ExecutionModeId);
        if let Some(string) = string.take_if(|_| !precedes_strings) {
            words.extend([head(Op::String, 2 + string.len()), file].into_iter().chain(string));
        }
        in_block &= !matches!(op, Op::Label | Op::FunctionEnd);
        if in_block && !after_merge {
            words.extend([head(Op::Line, 4), file, *lines.get(index)?, 0]);
        }
        words.extend(instruction);
        in_block |= op == Op::Label;
        after_merge = matches!(op, Op::SelectionMerge | Op::LoopMerge);
    }
    Spirv::from_words(words).ok()
}
