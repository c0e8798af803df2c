//! Reads AmberScript: here its top level and its commands.

mod buffer;
mod checks;
mod image;
mod pipeline;
mod record;
mod types;
mod write;

use std::collections::BTreeMap;
use std::path::Path;

use warpcheck_ir::PrimaryMap;
use warpcheck_ir::image::{Format as TexelFormat, Sampler};
use warpcheck_ir::launch::{
    BufferId, Check, Element, Groups, PipelineId, Position, Relation, Step, Tolerance,
};
use warpcheck_ir::spirv::SpirvVersion;

pub(crate) use self::checks::COMMENT as CHECK_COMMENT;
use self::types::Structs;
pub use self::write::{AmberGaps, Lack, require_amber_checks, write_amber, write_amber_with_gaps};
use crate::draft::{Comparison, Draft};
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::number::{self, Hex};
use crate::source::{Format, Source};
use crate::tokens::{Tokens, unexpected};
use crate::tools::Language;
use crate::{Limits, requirement};

/// The slack that Amber's `EQ` gives floats. It is less than one step of any narrower type.
const DOUBLE_SLACK: Tolerance = Tolerance::Percent(1e-6);

const COMPARATORS: [(&str, Relation); 6] = [
    ("EQ", Relation::Equal),
    ("NE", Relation::NotEqual),
    ("LT", Relation::Less),
    ("LE", Relation::LessOrEqual),
    ("GT", Relation::Greater),
    ("GE", Relation::GreaterOrEqual),
];

pub(crate) fn is_amber(text: &str) -> bool {
    let first = Tokens::new(text, 1).next_anywhere().unwrap_or_default();
    [
        "SHADER",
        "BUFFER",
        "DEVICE_",
        "INSTANCE_",
        "STRUCT",
        "VIRTUAL_FILE",
        "IMAGE",
        "SAMPLER",
        "SET",
    ]
    .iter()
    .any(|keyword| first.starts_with(keyword))
}

/// Things of one kind, by name.
struct Names<'a, T> {
    kind: &'static str,
    items: BTreeMap<&'a str, T>,
}

impl<'a, T> Names<'a, T> {
    fn new(kind: &'static str) -> Self {
        Self { kind, items: BTreeMap::new() }
    }

    fn declare(&mut self, name: &'a str, item: T) -> Result {
        match self.items.insert(name, item) {
            Some(_) => Err(Error::invalid(format!("there is already a {} `{name}`", self.kind))),
            None => Ok(()),
        }
    }

    fn get(&self, name: &str) -> Result<&T> {
        self.items
            .get(name)
            .ok_or_else(|| Error::invalid(format!("there is no {} `{name}`", self.kind)))
    }

    /// The item that the next word names.
    fn named(&self, tokens: &mut Tokens<'_>) -> Result<&T> {
        self.get(tokens.word(&format!("the name of a {}", self.kind))?)
    }
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    base: &'a Path,
    draft: Draft,
    shaders: Names<'a, Source>,
    files: Names<'a, (u32, &'a str)>,
    structs: Structs<'a>,
    buffers: Names<'a, BufferId>,
    layouts: PrimaryMap<BufferId, Layout>,
    /// The format of each buffer whose items can be texels.
    formats: BTreeMap<BufferId, TexelFormat>,
    samplers: Names<'a, Sampler>,
    pipelines: Names<'a, PipelineId>,
    /// Buffers that were bound as push constants.
    pushed: Vec<BufferId>,
}

pub(crate) fn parse(text: &str, base: &Path, limits: &Limits) -> Result<Draft> {
    let mut parser = Parser {
        tokens: Tokens::new(text, 1),
        base,
        draft: Draft::new(text, limits),
        shaders: Names::new("shader"),
        files: Names::new("virtual file"),
        structs: Names::new("data type"),
        buffers: Names::new("buffer"),
        layouts: PrimaryMap::new(),
        formats: BTreeMap::new(),
        samplers: Names::new("sampler"),
        pipelines: Names::new("pipeline"),
        pushed: Vec::new(),
    };
    while let Some(keyword) = parser.tokens.next_anywhere() {
        let result = parser.statement(keyword).and_then(|()| parser.tokens.end());
        result.map_err(|error| error.at(parser.tokens.line()))?;
    }
    parser.draft.last_line = parser.tokens.line();
    for (line, comment) in (1..).zip(text.lines()) {
        if let Some(words) = comment.strip_prefix(CHECK_COMMENT) {
            parser.tokens = Tokens::new(words, line);
            parser.typed_check().map_err(|error| error.at(line))?;
        }
    }
    parser.draft.launch.drop_unused(|buffer| parser.pushed.contains(&buffer));
    Ok(parser.draft)
}

impl<'a> Parser<'a> {
    fn statement(&mut self, keyword: &'a str) -> Result {
        match keyword {
            "DEVICE_FEATURE" | "DEVICE_PROPERTY" | "DEVICE_EXTENSION" => {
                let name = self.tokens.word("a name")?;
                self.draft.launch.requires.insert(requirement::parse(name));
            }
            // Every instance extension that a compute test can use is part of Vulkan 1.1.
            "INSTANCE_EXTENSION" => drop(self.tokens.word("a name")?),
            "SET" => {
                self.tokens.expect("ENGINE_DATA")?;
                self.tokens.keyed("fence_timeout_ms")?;
            }
            "VIRTUAL_FILE" => {
                let (line, name) = (self.tokens.line(), self.tokens.path()?);
                self.files.declare(name, (line, self.tokens.raw_block(keyword)?))?;
            }
            "SHADER" => self.shader()?,
            "STRUCT" => self.structure()?,
            "BUFFER" => self.buffer()?,
            "PIPELINE" | "DERIVE_PIPELINE" => self.pipeline(keyword)?,
            "REPEAT" => self.repeat()?,
            "IMAGE" => self.image()?,
            "SAMPLER" => self.sampler()?,
            "ADDRESS" => self.address()?,
            "ACCELERATION_STRUCTURE" | "DEBUG" => return Err(Error::unsupported(keyword)),
            _ => self.command(keyword)?,
        }
        Ok(())
    }

    fn shader(&mut self) -> Result {
        let line = self.tokens.line();
        match self.tokens.word("a shader stage")? {
            "compute" | "multi" => {}
            stage @ ("vertex"
            | "fragment"
            | "geometry"
            | "tessellation_control"
            | "tessellation_evaluation"
            | "task"
            | "mesh"
            | "ray_generation"
            | "any_hit"
            | "closest_hit"
            | "miss"
            | "intersection"
            | "callable") => {
                return Err(Error::unsupported(format!("{stage} shaders; only compute is run")));
            }
            word => return Err(unexpected(word, "a shader stage")),
        }
        let name = self.tokens.word("the shader's name")?;
        let format = match self.tokens.word("a shader format")? {
            "GLSL" => Format::Compiled(Language::Glsl),
            "HLSL" => Format::Compiled(Language::Hlsl),
            "SPIRV-ASM" => Format::Assembly,
            "SPIRV-HEX" => Format::HexBytes,
            "SPIRV-BIN" => Format::HexWords,
            "OPENCL-C" => return Err(Error::unsupported("OPENCL-C shaders")),
            word => return Err(unexpected(word, "GLSL, HLSL, SPIRV-ASM or SPIRV-HEX")),
        };
        let version = self.tokens.eat("TARGET_ENV").then(|| self.target_env()).transpose()?;
        let source = if self.tokens.eat("VIRTUAL_FILE") {
            let &(line, text) = self.files.get(self.tokens.path()?)?;
            Source::new(format, text, line)
        } else if self.tokens.eat("FILE") {
            let (file, bytes) = self.file()?;
            let text = match format {
                Format::HexWords => (number::elements(Element::U32, &bytes))
                    .map(|word| format!("{word:x} "))
                    .collect(),
                _ => warpcheck_ir::text::decode(&bytes).into_owned(),
            };
            Source { file: Some(file.into()), ..Source::new(format, &text, line) }
        } else {
            Source::new(format, self.tokens.raw_block("SHADER")?, line)
        };
        self.shaders.declare(name, Source { version, ..source })
    }

    fn target_env(&mut self) -> Result<SpirvVersion> {
        let word = self.tokens.word("a target environment")?;
        let minor = match word {
            "vulkan1.0" => Some(0),
            "vulkan1.1" => Some(3),
            "vulkan1.1spv1.4" => Some(4),
            "vulkan1.2" => Some(5),
            "vulkan1.3" | "vulkan1.4" => Some(6),
            _ => word.strip_prefix("spv1.").and_then(|minor| minor.parse().ok()),
        };
        let wanted = "a target environment such as spv1.3 or vulkan1.2";
        minor.and_then(SpirvVersion::from_minor).ok_or_else(|| unexpected(word, wanted))
    }

    /// The name and content of the file that the next word names.
    fn file(&mut self) -> Result<(&'a str, Vec<u8>)> {
        let name = self.tokens.path()?;
        let path = self.base.join(name);
        // Reading a FIFO or a device may never end.
        if path.metadata().is_ok_and(|it| !it.is_file()) {
            return Err(Error::invalid(format!("{} is not a plain file", path.display())));
        }
        let bytes = crate::read_bytes(&path, &self.draft.limits)?;
        self.draft.files.push(path);
        self.draft.spend(bytes.len())?;
        Ok((name, bytes))
    }

    fn repeat(&mut self) -> Result {
        let (line, count) = (self.tokens.line(), self.tokens.u32("a count")?);
        if count == 0 {
            return Err(Error::invalid("REPEAT needs a count above 0"));
        }
        if count as usize > self.draft.limits.steps {
            let limit = self.draft.limits.steps;
            return Err(Error::limit(format!("REPEAT is over the limit of {limit} commands")));
        }
        let start = self.tokens.clone();
        for _ in 0..count {
            self.tokens = start.clone();
            while let Some(keyword) = self.tokens.next_in("REPEAT", line)? {
                self.command(keyword)?;
                self.tokens.end()?;
            }
        }
        Ok(())
    }

    fn command(&mut self, keyword: &str) -> Result {
        match keyword {
            "RUN" => {
                self.tokens.eat("TIMED_EXECUTION");
                let pipeline = *self.pipelines.named(&mut self.tokens)?;
                let groups = if self.tokens.eat("INDIRECT") {
                    let buffer = *self.buffers.named(&mut self.tokens)?;
                    Groups::Indirect(Position { buffer, offset: self.tokens.keyed("OFFSET")? })
                } else {
                    Groups::Direct(self.tokens.groups()?)
                };
                self.draft.step(Step::Dispatch { pipeline, groups })
            }
            "COPY" => {
                let from = *self.buffers.named(&mut self.tokens)?;
                self.tokens.expect("TO")?;
                let to = *self.buffers.named(&mut self.tokens)?;
                if self.draft.launch.buffers[to].bytes.is_empty() {
                    let length = self.draft.launch.buffers[from].bytes.len();
                    self.draft.spend(length)?;
                    self.draft.launch.buffers[to].bytes = vec![0; length];
                }
                self.same_length(from, to)?;
                self.draft.step(Step::Copy { from, to })
            }
            "EXPECT" => self.expect(),
            "CLEAR" | "CLEAR_COLOR" | "CLEAR_DEPTH" | "CLEAR_STENCIL" => {
                Err(Error::unsupported(format!("{keyword}, a graphics command")))
            }
            _ => Err(unexpected(keyword, "an AmberScript command")),
        }
    }

    fn same_length(&self, a: BufferId, b: BufferId) -> Result {
        let [a, b] = [a, b].map(|buffer| &self.draft.launch.buffers[buffer]);
        match (a.bytes.len(), b.bytes.len()) {
            (first, second) if first == second => Ok(()),
            (first, second) => Err(Error::invalid(format!(
                "`{}` has {first} bytes but `{}` has {second}",
                a.name, b.name
            ))),
        }
    }

    fn expect(&mut self) -> Result {
        let (line, actual) = (self.tokens.line(), *self.buffers.named(&mut self.tokens)?);
        match self.tokens.word("IDX or EQ_BUFFER")? {
            "IDX" => self.expect_values(actual),
            keyword @ ("EQ_BUFFER" | "RMSE_BUFFER") => {
                let expected = *self.buffers.named(&mut self.tokens)?;
                self.same_length(actual, expected)?;
                if keyword == "EQ_BUFFER" {
                    return self.draft.expect(Check::Same { actual, expected }, line);
                }
                self.tokens.expect("TOLERANCE")?;
                let word = self.tokens.word("a tolerance")?;
                let limit = number::float(word).ok_or_else(|| unexpected(word, "a tolerance"))?;
                self.draft.expect(Check::Close { actual, expected, limit }, line)
            }
            "EQ_HISTOGRAM_EMD_BUFFER" => Err(Error::unsupported("image histograms")),
            word => Err(unexpected(word, "IDX, EQ_BUFFER or RMSE_BUFFER")),
        }
    }

    fn expect_values(&mut self, buffer: BufferId) -> Result {
        let start = Position { buffer, offset: self.tokens.u32("a byte offset")? };
        let mut tolerances = Vec::new();
        if self.tokens.eat("TOLERANCE") {
            while let Some(tolerance) = self.tokens.peek().and_then(number::tolerance) {
                self.tokens.next();
                let percent = self.tokens.eat("%");
                tolerances.push(match tolerance {
                    Tolerance::Absolute(amount) if percent => Tolerance::Percent(amount),
                    tolerance => tolerance,
                });
            }
            if !(1..=4).contains(&tolerances.len()) {
                return Err(Error::invalid("TOLERANCE takes one to four numbers"));
            }
        }
        let word = self.tokens.word("a comparator")?;
        if number::unsigned(word).is_some() {
            return Err(Error::unsupported("expectations on pixels"));
        }
        let known = COMPARATORS.iter().find(|(name, _)| *name == word);
        let &(_, relation) = known.ok_or_else(|| unexpected(word, "EQ, NE, LT, LE, GT or GE"))?;
        let layout = &self.layouts[buffer];
        if relation != Relation::Equal && !tolerances.is_empty() {
            return Err(Error::invalid("TOLERANCE goes only with EQ"));
        }
        let doubles = layout.fields.iter().all(|field| field.1 == Element::F64);
        if relation == Relation::Equal && tolerances.is_empty() && doubles {
            tolerances.push(DOUBLE_SLACK);
        }
        let comparison = Comparison { relation, tolerances: &tolerances, hex: Hex::Value };
        self.draft.expect_values(&mut self.tokens, start, layout, &comparison)
    }
}
