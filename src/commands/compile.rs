//! `warpcheck compile`. What it writes checks no less than what it read, and replaces no input.

use std::path::{Path, PathBuf};

use warpcheck_compiler::passes::{Pipeline, Report};
use warpcheck_compiler::{air, autodiff, source};
use warpcheck_ir::device::{DeviceProfile, Feature};
use warpcheck_ir::launch::{Launch, Requirement, SubgroupSize};
use warpcheck_ir::spirv::{SpirvCase, SpirvVersion};
use warpcheck_ir::{Case, Module, text, verify};
use warpcheck_oracle::{Options, Outcome, run_ir, run_spirv};
use warpcheck_reports::write_through;
use warpcheck_script::{ErrorKind, tools};

use crate::exit::{Problem, Status};
use crate::files::{Form, Loaded, Reader, is_same, spare};
use crate::launch::invent;
use crate::lower::{self, Unit};

/// Translate a file to another form, through our passes if you name any
#[derive(Debug, clap::Args)]
#[command(after_help = "SPIR-V stays as it is unless --passes, --grad or --spirv is given.

Examples:
  warpcheck compile kernel.air.ll --workgroup-size 128,1,1 -o kernel.spv
  warpcheck compile shader.spv --passes default -o shader.wir
  warpcheck compile case.wir --passes unroll,fold --dump-ir steps.html -o case.amber
  warpcheck compile loss.wir --grad=x -o gradient.wir")]
pub struct Args {
    /// AmberScript, VkScript, a .wir file, SPIR-V, GLSL, or LLVM text
    file: PathBuf,
    /// The file to write: .wir, .spv, .spvasm, .ll, .amber, .shader_test, .wgsl, .glsl, .comp, .hlsl or .slang
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The passes to run: names with commas, default, random or none
    #[arg(long, value_name = "LIST")]
    passes: Option<Pipeline>,
    /// What `random` in --passes stands for
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The SPIR-V version to aim for, from 1.0 to 1.6
    #[arg(long, value_name = "VERSION", value_parser = spirv_version)]
    spirv: Option<SpirvVersion>,
    /// Expect the values that the oracle promises, instead of the file's own expectations
    #[arg(long)]
    expect: bool,
    /// Do not run the SPIR-V validator on the input or the output
    #[arg(long)]
    no_validate: bool,
    /// Make the kernel that computes gradients by these buffers [default: all float inputs]
    #[arg(long, value_name = "BUFFERS", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    grad: Option<Vec<String>>,
    /// Write the IR after each pass, as text or, for a .html name, side by side
    #[arg(long, value_name = "FILE", requires = "passes")]
    dump_ir: Option<PathBuf>,
    /// Print how often each pass fired, and why it declined
    #[arg(long, requires = "passes")]
    pass_stats: bool,
    #[command(flatten)]
    reader: Reader,
}

fn spirv_version(text: &str) -> Result<SpirvVersion, &'static str> {
    let minor = text.strip_prefix("1.").and_then(|minor| minor.parse().ok());
    minor.and_then(SpirvVersion::from_minor).ok_or("expected 1.0 to 1.6")
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let form = Form::of_output(&args.output)?;
    let loaded = args.reader.load(&args.file).map_err(|problem| problem.in_file(&args.file))?;
    let named = if let Loaded::Spirv(script) = &loaded { script.files() } else { &[] };
    for output in [&args.output].into_iter().chain(&args.dump_ir) {
        spare(output, named.iter().chain([&args.file]).map(PathBuf::as_path))?;
    }
    let twice = args.dump_ir.as_ref().is_some_and(|dump| is_same(dump, &args.output));
    anyhow::ensure!(!twice, "--dump-ir and --output name the same file");
    let bytes = args.compile(loaded, form).map_err(|problem| problem.in_file(&args.file))?;
    write_through(&args.output, bytes)?;
    Ok(Status::Agreed)
}

impl Args {
    fn compile(&self, loaded: Loaded, form: Form) -> Result<Vec<u8>, Problem> {
        let device = DeviceProfile::full();
        let strict = !self.expect;
        let from_ir = matches!(loaded, Loaded::Ir(_));
        let (mut units, mut launch) = match loaded {
            Loaded::Ir(Case { module, launch }) => (vec![Unit::new(module)], launch),
            Loaded::Spirv(mut script) => {
                if !self.no_validate {
                    script.validate(&device)?;
                }
                if self.expect && self.grad.is_none() {
                    give_launch(&mut script.case)?;
                    let outcome = run_spirv(&script.case, &Options::new(&device));
                    let subgroups =
                        script.case.needs().contains(&Requirement::Feature(Feature::SubgroupBasic));
                    expect(&mut script.case.launch, outcome, subgroups, &device)?;
                }
                let untouched =
                    self.passes.is_none() && self.grad.is_none() && self.spirv.is_none();
                if untouched && !matches!(form, Form::Wir | Form::Llvm | Form::Source(_)) {
                    return encode_spirv(script.case, form, "", strict);
                }
                lower::import(&script.case)?
            }
        };
        if let Some(inputs) = &self.grad {
            let unit = only(&mut units)?;
            let gradient = autodiff::differentiate(
                &unit.module,
                &autodiff::Options::by(inputs.iter().map(String::as_str)),
            )?;
            for it in &gradient.adjoints {
                eprintln!(
                    "{}: {} buffer at {}, for the buffer at {}",
                    it.name,
                    format!("{:?}", it.role).to_lowercase(),
                    it.slot,
                    it.original
                );
            }
            (launch, unit.module) = (gradient.launch(&launch), gradient.module);
        }
        if self.expect && (from_ir || self.grad.is_some()) {
            let unit = only(&mut units)?;
            if launch.pipelines.is_empty() {
                launch = invent(&unit.emit(&device)?, &device, 0)?.best();
            }
            expect_of(&unit.module, &mut launch, &device)?;
        }
        self.optimize(&mut units)?;
        units
            .iter_mut()
            .for_each(|unit| unit.style.version = self.spirv.unwrap_or(unit.style.version));
        Output { form, device: &device, validate: !self.no_validate, strict, comment: "" }
            .encode(units, launch)
    }

    fn optimize(&self, units: &mut [Unit]) -> Result<(), Problem> {
        let Some(passes) = self.passes.as_ref().map(|it| it.with_seed(self.seed)) else {
            return Ok(());
        };
        let mut total = Report::default();
        match &self.dump_ir {
            Some(path) => {
                let (report, dump) = passes.run_dumped(&mut only(units)?.module)?;
                let is_page = Path::extension(path).is_some_and(|extension| extension == "html");
                write_through(path, if is_page { dump.html() } else { dump.text() })
                    .map_err(Problem::invalid)?;
                total = report;
            }
            None => {
                for unit in units {
                    total.merge(&passes.run_unverified(&mut unit.module)?);
                }
            }
        }
        if self.pass_stats {
            eprintln!("{total}");
        }
        Ok(())
    }
}

/// Makes `launch` expect what the oracle promises of `module` on `device`.
pub fn expect_of(
    module: &Module,
    launch: &mut Launch,
    device: &DeviceProfile,
) -> Result<(), Problem> {
    let outcome = run_ir(verify(module).map_err(Problem::invalid)?, launch, &Options::new(device));
    expect(launch, outcome, module.features().contains(&Feature::SubgroupBasic), device)
}

fn expect(
    launch: &mut Launch,
    outcome: Outcome,
    subgroups: bool,
    device: &DeviceProfile,
) -> Result<(), Problem> {
    let execution = outcome.finished().map_err(|why| Problem::new(Status::NoVerdict, why))?;
    let compared = execution.compared();
    let expectations: Vec<_> = match compared.written {
        0 => launch.buffers.keys().flat_map(|buffer| execution.expectations_of(buffer)).collect(),
        _ => execution.expectations(),
    };
    // If it wrote, the values that it left alone would make a test that checks nothing of it.
    if expectations.is_empty() || (compared.values == 0 && compared.written > 0) {
        let cause = execution.causes().next().map(|it| format!(": {it}")).unwrap_or_default();
        let (values, written) = (compared.values, compared.written);
        let why =
            format!("nothing to expect; compared {values} of {written} written values{cause}");
        return Err(Problem::new(Status::NoVerdict, why));
    }
    launch.expectations = expectations;
    // The values hold for one subgroup size, so a device with another must skip the test.
    if subgroups && device.has(Feature::SubgroupSizeControl) {
        for pipeline in launch.pipelines.values_mut() {
            pipeline.subgroup.size.get_or_insert(SubgroupSize::Exactly(device.subgroup_size));
        }
    }
    Ok(())
}

fn only(units: &mut [Unit]) -> Result<&mut Unit, Problem> {
    match units {
        [unit] => Ok(unit),
        _ => Err(crate::files::not_one_shader(units.len())),
    }
}

/// How code in the IR is written to a file.
pub struct Output<'a> {
    pub form: Form,
    pub device: &'a DeviceProfile,
    pub validate: bool,
    /// The expectations are the user's, and the format's own tool must be able to check each.
    pub strict: bool,
    /// The heading of a script.
    pub comment: &'a str,
}

impl Output<'_> {
    pub fn encode(&self, mut units: Vec<Unit>, launch: Launch) -> Result<Vec<u8>, Problem> {
        match self.form {
            Form::Wir => {
                let module = std::mem::take(&mut only(&mut units)?.module);
                verify(&module).map_err(Problem::invalid)?;
                Ok(text::print(&Case { module, launch }).into())
            }
            Form::Llvm => {
                let module = verify(&only(&mut units)?.module).map_err(Problem::invalid)?;
                Ok(air::write(module)
                    .map_err(|error| Problem::new(Status::NoVerdict, error))?
                    .into())
            }
            Form::Source(dialect) => {
                let Unit { module, syntax, .. } = &*only(&mut units)?;
                let text = source::write(
                    verify(module).map_err(Problem::invalid)?,
                    &launch,
                    dialect,
                    syntax,
                );
                Ok(text.map_err(|error| Problem::new(Status::NoVerdict, error))?.into())
            }
            Form::Binary | Form::Assembly | Form::Amber | Form::VkScript => {
                let case = lower::emit(&units, launch, self.device)?;
                for module in case.shaders.values().filter(|_| self.validate) {
                    match tools::validate(module, self.device) {
                        Err(error) if error.kind == ErrorKind::Invalid => {
                            return Err(Problem::new(
                                Status::Failed,
                                format!("warpcheck's own compiler made {error}"),
                            ));
                        }
                        Err(error) if error.kind == ErrorKind::Unsupported => {
                            eprintln!("note: not validated: {error}")
                        }
                        result => result?,
                    }
                }
                encode_spirv(case, self.form, self.comment, self.strict)
            }
        }
    }
}

/// A script needs a launch, so a lone module gets one for its user to edit.
fn give_launch(case: &mut SpirvCase) -> Result<(), Problem> {
    if let Some(module) = case.shaders.values().next().filter(|_| case.launch.pipelines.is_empty())
    {
        case.launch = invent(module, &DeviceProfile::full(), 0)?.best();
    }
    Ok(())
}

fn encode_spirv(
    mut case: SpirvCase,
    form: Form,
    comment: &str,
    strict: bool,
) -> Result<Vec<u8>, Problem> {
    if matches!(form, Form::Amber | Form::VkScript) {
        give_launch(&mut case)?;
    }
    let bytes = form.encode(&case, comment)?;
    if form == Form::Amber {
        match warpcheck_script::require_amber_checks(&case) {
            Err(error) if !strict => eprintln!("note: only warpcheck makes every check: {error}"),
            result => result?,
        }
    }
    Ok(bytes)
}
