//! Reads any input by its content, and writes any output by its extension.

use std::path::{Path, PathBuf};

use warpcheck_compiler::front::llvm;
use warpcheck_compiler::source::Dialect;
use warpcheck_ir::launch::Launch;
use warpcheck_ir::spirv::{MAGIC, Spirv, SpirvCase};
use warpcheck_ir::{Case, text, verify};
use warpcheck_script::{Limits, Preprocessor, Script, tools};

use crate::exit::{Problem, Status};

/// What a file holds.
#[expect(clippy::large_enum_variant, reason = "each is taken apart at once")]
pub enum Loaded {
    /// Valid IR, from a `.wir` file or from LLVM.
    Ir(Case),
    /// A script or a lone module. It has not been validated.
    Spirv(Script),
}

/// How files are read.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Reading files")]
pub struct Reader {
    /// Define a macro for GLSL files; may be repeated
    #[arg(short = 'D', long, value_name = "NAME[=TEXT]")]
    define: Vec<String>,
    /// Look here for the files that a GLSL file includes, after its own folder; may be repeated
    #[arg(short = 'I', long, value_name = "DIR")]
    include: Vec<PathBuf>,
    /// The workgroup size of an LLVM kernel [default: the kernel's own, or 64,1,1]
    #[arg(long, value_name = "X,Y,Z", value_parser = triple)]
    workgroup_size: Option<[u32; 3]>,
    /// The kernel to take from an LLVM module that has several
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The memory behind each workgroup pointer argument of an LLVM kernel
    #[arg(long, value_name = "BYTES")]
    local_bytes: Option<u32>,
    /// Let the floats of an LLVM kernel round and treat NaN as the device likes
    #[arg(long)]
    no_float_modes: bool,
    /// The largest file to read [default: 64]
    #[arg(long, value_name = "MIB")]
    max_file_size: Option<u32>,
    /// The most that a script's buffers may hold together [default: 256]
    #[arg(long, value_name = "MIB")]
    max_buffer_size: Option<u32>,
}

/// Parses `X`, `X,Y` or `X,Y,Z`.
pub fn triple(text: &str) -> Result<[u32; 3], String> {
    let numbers = text.split(',').map(|it| it.trim().parse().ok().filter(|&it| it > 0));
    match numbers.collect::<Option<Vec<u32>>>().as_deref() {
        Some(&[x]) => Ok([x, 1, 1]),
        Some(&[x, y]) => Ok([x, y, 1]),
        Some(&[x, y, z]) => Ok([x, y, z]),
        _ => Err("expected up to three numbers above 0, such as 8,8,1".into()),
    }
}

/// Reads `path` with the default options.
pub fn load(path: &Path) -> Result<Loaded, Problem> {
    let reader = Reader::default();
    reader.load(path).map_err(|problem| problem.in_file(path))
}

/// Whether the test in `path` may hold more than a few megabytes of text or data. Finding that out
/// takes no more than that, and no tool.
pub fn is_large(path: &Path) -> bool {
    const SMALL: usize = 4 << 20;
    let mut limits = Limits::default();
    (limits.file_bytes, limits.buffer_bytes) = (SMALL as u64, SMALL as u64);
    let Ok(bytes) = warpcheck_script::read_bytes(path, &limits) else { return true };
    match &*text::decode(&bytes) {
        wir if text::is_wir(wir) => text::parse_within(wir, SMALL).is_err(),
        script => warpcheck_script::exceeds(script, path, &limits),
    }
}

impl Reader {
    pub fn for_glsl(define: Vec<String>, include: Vec<PathBuf>) -> Self {
        Self { define, include, ..Self::default() }
    }

    pub fn load(&self, path: &Path) -> Result<Loaded, Problem> {
        let mut limits = Limits::default();
        limits.file_bytes = self.max_file_size.map_or(limits.file_bytes, |it| u64::from(it) << 20);
        limits.buffer_bytes =
            self.max_buffer_size.map_or(limits.buffer_bytes, |it| u64::from(it) << 20);
        let bytes = warpcheck_script::read_bytes(path, &limits)?;
        let text = &*text::decode(&bytes);
        // A damaged file is read as what its name says, for the sake of the message.
        let form = Form::of_content(&bytes, text)?.or_else(|| Form::of_extension(path));
        Ok(match form.ok_or_else(|| Problem::invalid(format!("line 1: {UNKNOWN}")))? {
            Form::Binary => Loaded::Spirv(Script::from_module(
                Spirv::from_bytes(&bytes).map_err(Problem::invalid)?,
            )),
            Form::Source(dialect @ (Dialect::Wgsl | Dialect::Hlsl | Dialect::Slang)) => {
                let advice =
                    format!("unsupported: {dialect} is only written; compile it to SPIR-V first");
                return Err(Problem::new(Status::NoVerdict, advice));
            }
            Form::Source(Dialect::Glsl) => {
                if let Some(stage) = other_stage(path) {
                    return Err(Problem::new(
                        Status::NoVerdict,
                        format!("unsupported: a .{stage} file is no compute shader"),
                    ));
                }
                let preprocessor =
                    Preprocessor { defines: self.define.clone(), folders: self.include.clone() };
                Loaded::Spirv(Script::from_glsl(text, path, &preprocessor)?)
            }
            Form::Assembly => Loaded::Spirv(Script::from_assembly(text)?),
            Form::Amber | Form::VkScript => {
                Loaded::Spirv(warpcheck_script::parse_file(text, path, &limits)?)
            }
            Form::Llvm => Loaded::Ir(Case {
                module: llvm::import(text, &self.llvm_options())?,
                launch: Launch::default(),
            }),
            Form::Wir => {
                let case = text::parse(text)?;
                verify(&case.module).map_err(Problem::invalid)?;
                case.launch.check().map_err(Problem::invalid)?;
                Loaded::Ir(case)
            }
        })
    }

    fn llvm_options(&self) -> llvm::Options {
        let mut options = llvm::Options::default();
        options.workgroup_size = self.workgroup_size;
        options.kernel = self.kernel.clone();
        options.local_bytes = self.local_bytes;
        options.float_modes = !self.no_float_modes;
        options
    }
}

const UNKNOWN: &str =
    "this is not AmberScript, VkScript, SPIR-V, GLSL, LLVM text or warpcheck's IR";

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Wir,
    Binary,
    Assembly,
    Llvm,
    Source(Dialect),
    Amber,
    VkScript,
}

/// The extension that marks `path` as GLSL for a stage other than compute, as in `a.frag` or `a.frag.glsl`.
fn other_stage(path: &Path) -> Option<&'static str> {
    let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
    let extension = name.trim_end_matches(".glsl").rsplit_once('.')?.1;
    let stages = [
        "vert", "frag", "geom", "tesc", "tese", "mesh", "task", "rgen", "rint", "rahit", "rchit",
        "rmiss", "rcall",
    ];
    stages.into_iter().find(|&stage| stage == extension)
}

impl Form {
    fn of_content(bytes: &[u8], text: &str) -> Result<Option<Self>, Problem> {
        let statement =
            text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with(';'));
        Ok(match bytes {
            _ if bytes.starts_with(&MAGIC.to_le_bytes())
                || bytes.starts_with(&MAGIC.to_be_bytes()) =>
            {
                Some(Self::Binary)
            }
            [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => {
                let advice = "unsupported: LLVM bitcode; turn it into text with llvm-dis";
                return Err(Problem::new(Status::NoVerdict, advice));
            }
            _ if warpcheck_script::is_script(text) => Some(Self::Amber),
            _ if text::is_wir(text) => Some(Self::Wir),
            _ if statement.is_some_and(|line| line.starts_with("Op")) => Some(Self::Assembly),
            _ if text.lines().any(|line| line.trim_start().starts_with("#version")) => {
                Some(Self::Source(Dialect::Glsl))
            }
            _ if llvm::is_llvm(text) => Some(Self::Llvm),
            _ => None,
        })
    }

    pub fn of_extension(path: &Path) -> Option<Self> {
        Some(match &*path.extension()?.to_str()?.to_ascii_lowercase() {
            "wir" => Self::Wir,
            "spv" => Self::Binary,
            "spvasm" => Self::Assembly,
            "ll" => Self::Llvm,
            "amber" => Self::Amber,
            "shader_test" | "vk_shader_test" | "vkscript" => Self::VkScript,
            "wgsl" => Self::Source(Dialect::Wgsl),
            "hlsl" => Self::Source(Dialect::Hlsl),
            "slang" => Self::Source(Dialect::Slang),
            "comp" | "glsl" => Self::Source(Dialect::Glsl),
            _ if other_stage(path).is_some() => Self::Source(Dialect::Glsl),
            _ => return None,
        })
    }

    /// The form in which to write `path`.
    pub fn of_output(path: &Path) -> Result<Self, Problem> {
        let advice = "the name must end in .wir, .spv, .spvasm, .ll, .amber, .shader_test, .wgsl, .glsl, \
                      .comp, .hlsl or .slang";
        Self::of_extension(path)
            .filter(|&form| form != Self::Source(Dialect::Glsl) || other_stage(path).is_none())
            .ok_or_else(|| Problem::invalid(advice).in_file(path))
    }

    /// `case` in this form, which is one of SPIR-V's.
    pub fn encode(self, case: &SpirvCase, comment: &str) -> Result<Vec<u8>, Problem> {
        let mut modules = case.shaders.values();
        Ok(match (self, modules.next().filter(|_| modules.next().is_none())) {
            (Self::Amber, _) => warpcheck_script::write_amber(case, comment)?.into(),
            (Self::VkScript, _) => warpcheck_script::write_vkscript(case, comment)?.into(),
            (Self::Binary, Some(module)) => module.to_bytes(),
            (Self::Assembly, Some(module)) => tools::disassemble(module)?.into(),
            _ => return Err(not_one_shader(case.shaders.len())),
        })
    }
}

/// Whether both name one file, through whatever links, or would once it is written.
pub fn is_same(one: &Path, other: &Path) -> bool {
    match one.is_file() && other.is_file() {
        true => same_file::is_same_file(one, other).unwrap_or(false),
        false => std::path::absolute(one).ok() == std::path::absolute(other).ok(),
    }
}

/// Fails if writing `output` would replace one of `inputs`.
pub fn spare<'a>(output: &Path, mut inputs: impl Iterator<Item = &'a Path>) -> Result<(), Problem> {
    inputs.find(|input| is_same(input, output)).map_or(Ok(()), |input| {
        let why = format!("this would replace the input {}; give another name", input.display());
        Err(Problem::invalid(why).in_file(output))
    })
}

pub fn not_one_shader(count: usize) -> Problem {
    Problem::new(
        Status::NoVerdict,
        format!("unsupported: {count} shaders in a format that holds one"),
    )
}
