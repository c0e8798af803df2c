//! What goes into and comes out of a stage: code in some form, with its launch.

use std::hash::{DefaultHasher, Hash, Hasher};

use warpcheck_compiler::source::Dialect;
use warpcheck_ir::launch::Launch;
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_ir::{Case, text};

/// A language that tools read or write as text. It shows as the extension of its files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Language {
    #[strum(serialize = "ll")]
    Air,
    Wgsl,
    Glsl,
    Hlsl,
    Slang,
}

impl From<Dialect> for Language {
    fn from(dialect: Dialect) -> Self {
        match dialect {
            Dialect::Wgsl => Self::Wgsl,
            Dialect::Glsl => Self::Glsl,
            Dialect::Hlsl => Self::Hlsl,
            Dialect::Slang => Self::Slang,
        }
    }
}

impl Language {
    /// Itself, if it is a shading language.
    pub fn dialect(self) -> Option<Dialect> {
        <Dialect as strum::VariantArray>::VARIANTS
            .iter()
            .copied()
            .find(|&it| Self::from(it) == self)
    }
}

/// A form of code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Our IR.
    Ir,
    /// SPIR-V.
    Spirv,
    /// Source text, which the oracle cannot run.
    Text(Language),
}

impl Form {
    /// Its language, if it is text.
    pub fn language(self) -> Option<Language> {
        if let Self::Text(language) = self { Some(language) } else { None }
    }

    /// The extension of its files.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Ir => "wir",
            Self::Spirv => "spv",
            Self::Text(language) => language.into(),
        }
    }
}

/// Source text.
#[derive(Clone, Debug)]
pub struct Text {
    /// What it is written in.
    pub language: Language,
    /// The file of each shader, as its writer left it.
    pub sources: Vec<Vec<u8>>,
    /// The buffers and dispatches.
    pub launch: Launch,
}

/// Code with its launch.
#[derive(Clone, Debug)]
pub enum Artifact {
    /// In our IR.
    Ir(Box<Case>),
    /// In SPIR-V.
    Spirv(SpirvCase),
    /// As text.
    Text(Text),
}

impl From<Case> for Artifact {
    fn from(case: Case) -> Self {
        Self::Ir(Box::new(case))
    }
}

impl From<SpirvCase> for Artifact {
    fn from(case: SpirvCase) -> Self {
        Self::Spirv(case)
    }
}

impl Artifact {
    /// The form of its code.
    pub fn form(&self) -> Form {
        match self {
            Self::Ir(_) => Form::Ir,
            Self::Spirv(_) => Form::Spirv,
            Self::Text(text) => Form::Text(text.language),
        }
    }

    /// Its buffers and dispatches.
    pub fn launch(&self) -> &Launch {
        match self {
            Self::Ir(case) => &case.launch,
            Self::Spirv(SpirvCase { launch, .. }) | Self::Text(Text { launch, .. }) => launch,
        }
    }

    /// The same without expectations, so that the oracle says what is right.
    #[must_use]
    pub fn without_expectations(mut self) -> Self {
        match &mut self {
            Self::Ir(case) => case.launch.expectations.clear(),
            Self::Spirv(SpirvCase { launch, .. }) | Self::Text(Text { launch, .. }) => {
                launch.expectations.clear();
            }
        }
        self
    }

    /// Itself, if it is IR.
    pub fn as_ir(&self) -> Option<&Case> {
        if let Self::Ir(case) = self { Some(case) } else { None }
    }

    /// Itself, if it is SPIR-V.
    pub fn as_spirv(&self) -> Option<&SpirvCase> {
        if let Self::Spirv(case) = self { Some(case) } else { None }
    }

    /// The content of a file for each of its modules.
    pub(crate) fn files(&self) -> Vec<Vec<u8>> {
        match self {
            Self::Ir(case) => vec![text::print_module(&case.module).into()],
            Self::Spirv(case) => case.shaders.values().map(|module| module.to_bytes()).collect(),
            Self::Text(text) => text.sources.clone(),
        }
    }

    /// Equal for artifacts that no stage can tell apart. IR must be valid.
    pub(crate) fn fingerprint(&self) -> u64 {
        let (mut hasher, launch) = (DefaultHasher::new(), self.launch());
        self.files().hash(&mut hasher);
        for buffer in launch.buffers.values() {
            (&buffer.bytes, format!("{:?}", buffer.image), &buffer.addresses).hash(&mut hasher);
        }
        format!("{:?}", (&launch.pipelines, &launch.steps, &launch.requires)).hash(&mut hasher);
        hasher.finish()
    }
}

/// A case and what the stages so far have made of it. A stage reads the latest of each form.
#[derive(Clone, Copy)]
pub(crate) struct Trail<'a>(pub &'a [Artifact]);

impl<'a> Trail<'a> {
    pub fn latest(self, form: Form) -> Option<&'a Artifact> {
        self.0.iter().rfind(|artifact| artifact.form() == form)
    }

    pub fn ir(self) -> Option<&'a Case> {
        self.latest(Form::Ir)?.as_ir()
    }

    pub fn spirv(self) -> Option<&'a SpirvCase> {
        self.latest(Form::Spirv)?.as_spirv()
    }
}

/// The instructions in all modules of `case`.
pub(crate) fn instructions(case: &SpirvCase) -> u64 {
    case.shaders.values().map(|module| module.instructions().count() as u64).sum()
}
