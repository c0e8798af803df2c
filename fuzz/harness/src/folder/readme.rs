//! A finding's README.md, ready to paste into a bug tracker. It shows the reproducer itself, and names only
//! files that are beside it. What a tool printed stays text.

use rspirv::dr::Operand;
use warpcheck_ir::launch::{Groups, Step};
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_reports::{Change, Kind};
use warpcheck_script::AmberGaps;

use super::markdown::{escaped, fenced, table};
use super::{Files, Record};
use crate::route::TargetSpec;
use crate::triage::Values;

/// Longer listings stay in their files.
const MOST_LINES: usize = 250;

/// `input` is what the faulty stage got, as SPIR-V.
pub(super) fn write(record: &Record, input: Option<&SpirvCase>, files: &Files) -> String {
    let finding = &record.finding;
    let standing = match finding.change {
        Change::New => None,
        Change::Inherited => {
            Some("It is inherited: the other side of `--against` fails in this way too.")
        }
        Change::Fixed => Some("It is fixed: only the target of `--against` fails in this way."),
    };
    let mut parts = vec![format!("# {}", escaped(&finding.title))];
    parts.extend(standing.map(String::from));
    let mut sections = [
        ("To reproduce", reproduce(record, input, files)),
        ("Expected and actual", values(record)),
        ("What happened", happened(record)),
        (
            "Versions and features",
            vec![table(["", ""], facts(record, input.filter(|_| files.source.is_none())))],
        ),
        ("The chain", chain(record)),
        ("The program", program(record, files)),
        ("Its inputs", input.map(|case| inputs(record, case)).unwrap_or_default()),
        ("Why it is defined", vec![definedness(record, files)]),
    ];
    if files.source.is_some() {
        // A short file in their own language is what maintainers look at first.
        sections[..7].rotate_right(2);
    }
    for (heading, paragraphs) in sections.into_iter().filter(|it| !it.1.is_empty()) {
        parts.push(format!("## {heading}"));
        parts.extend(paragraphs);
    }
    parts.extend(files.missing.iter().map(|(name, why)| {
        let form = match name.rsplit('.').next() {
            Some("amber") => "AmberScript",
            Some("shader_test") => "VkScript",
            _ => "assembly",
        };
        format!(
            "The {} case has no form in {form}: {}",
            name.split('.').next().unwrap_or_default(),
            escaped(why)
        )
    }));
    parts.join("\n\n") + "\n"
}

fn reproduce(record: &Record, input: Option<&SpirvCase>, files: &Files) -> Vec<String> {
    let settings = record
        .environment
        .iter()
        .map(|(name, value)| format!("{name}={} ", shell_words::quote(value)));
    let settings: String = settings.collect();
    let (spec, finding) = (record.target.parse::<TargetSpec>().ok(), &record.finding);
    let is_harmless = spec.as_ref().is_some_and(TargetSpec::is_harmless);
    let replay =
        format!("{settings}warpcheck replay .{}", if is_harmless { "" } else { " --trust" });
    let module = input.and_then(|case| case.shaders.values().next());
    let env = module.map_or("vulkan1.1", |it| it.version().vulkan_env());
    let AmberGaps { lack, skips_checks } = files.gaps;
    let for_amber = files.text("repro.amber").filter(|_| lack.is_none());
    let mut parts = match &record.command {
        _ if finding.ours => vec!["The fault is in warpcheck's own compiler.".into()],
        Some(command) if finding.kind == Kind::InvalidOutput && command.contains("out.spv") => {
            vec![fenced("sh", &format!("{command} && spirv-val --target-env {env} out.spv"))]
        }
        Some(command) => vec![fenced("sh", command)],
        None if spec.as_ref().is_some_and(TargetSpec::dispatches) => {
            // The `amber` command reads no properties from the device, and so finds each one missing.
            let amber = for_amber.map(|script| match script.contains("\nDEVICE_PROPERTY") {
                true => format!("grep -v ^DEVICE_PROPERTY repro.amber >plain.amber\n{settings}amber -d -v 1.3 plain.amber"),
                false => format!("{settings}amber -d -v 1.3 repro.amber"),
            });
            let vkrunner = files
                .has("repro.shader_test")
                .then(|| format!("{settings}vkrunner repro.shader_test"));
            let lines: Vec<_> = amber.into_iter().chain(vkrunner).collect();
            Vec::from_iter((!lines.is_empty()).then(|| fenced("sh", &lines.join("\n"))))
        }
        None if files.has("repro.spv") => vec!["Compile `repro.spv`.".into()],
        None => Vec::new(),
    };
    parts.extend(
        lack.map(|lack| format!("Amber has no {lack}, so only warpcheck reads `repro.amber`.")),
    );
    if skips_checks && lack.is_none() {
        parts.push(
            "Amber may pass where the values are wrong: it skips the checks that stand in \
             `# warpcheck expects:` comments. `warpcheck run` makes them."
                .into(),
        );
    }
    if files.source.is_some() && finding.kind == Kind::WrongResult && files.has("output.amber") {
        parts.push("`output.amber` runs what the tool wrote on these inputs, and expects the right values.".into());
    } else if record.command.is_some()
        && finding.kind == Kind::WrongResult
        && files.has("repro.amber")
    {
        let output = if files.has("output.amber") {
            " `output.amber` is the same test on what the tool wrote."
        } else {
            ""
        };
        parts.push(format!("`repro.amber` runs `repro.spv` and expects the right values.{output}"));
    }
    if files.source.is_none() && files.has("repro.glsl") {
        let command = "glslangValidator --target-env vulkan1.1 -S comp repro.glsl";
        parts.push(format!("It also fails on what `{command}` writes."));
    }
    parts.extend(
        spec.map(|_| format!("With warpcheck, in this folder:\n\n{}", fenced("sh", &replay))),
    );
    parts.extend(record.campaign.as_ref().map(|command| {
        format!(
            "To make the case again as it was before reduction:\n\n{}",
            fenced("sh", &format!("{settings}{command}"))
        )
    }));
    parts
}

fn values(record: &Record) -> Vec<String> {
    let differences = &record.finding.differences;
    let rows = differences.iter().map(|it| {
        [it.buffer.clone(), it.offset.to_string(), it.expected.clone(), it.actual.clone()]
    });
    let listed =
        (!differences.is_empty()).then(|| table(["Buffer", "Byte", "Expected", "Actual"], rows));
    let more = Some(record.more_differences).filter(|&more| more > 0);
    listed.into_iter().chain(more.map(|more| format!("{more} more values differ."))).collect()
}

fn happened(record: &Record) -> Vec<String> {
    let (message, stack) = (&record.finding.message, &record.finding.stack);
    let said = (!message.is_empty()).then(|| fenced("text", message));
    let stack = (!stack.is_empty())
        .then(|| format!("The stack:\n\n{}", fenced("text", &stack.to_string())));
    said.into_iter().chain(stack).collect()
}

fn facts(record: &Record, input: Option<&SpirvCase>) -> Vec<[String; 2]> {
    let finding = &record.finding;
    let faulty = finding.stages.iter().find(|stage| stage.faulty);
    let mut rows = vec![
        ("Target", record.target.clone()),
        ("Version", faulty.map_or(&record.version, |stage| &stage.version).clone()),
        ("Blame", finding.blame.clone()),
    ];
    rows.extend(
        record.environment.iter().map(|(name, value)| ("Variable", format!("{name}={value}"))),
    );
    for module in input.iter().flat_map(|case| case.shaders.values()) {
        let parsed = warpcheck_script::reflect::load(module).unwrap_or_default();
        let declared =
            parsed.capabilities.iter().chain(&parsed.extensions).flat_map(|inst| &inst.operands);
        let names = declared.map(|operand| match operand {
            Operand::LiteralString(name) => name.clone(),
            other => other.to_string(),
        });
        let size = module.instructions().count();
        rows.push(("SPIR-V", format!("{}, {size} instructions", module.version())));
        rows.push(("Capabilities", names.collect::<Vec<_>>().join(", ")));
    }
    let required = input.iter().flat_map(|case| &case.launch.requires).map(ToString::to_string);
    rows.push(("Also requires", required.collect::<Vec<_>>().join(", ")));
    rows.extend(record.subgroup_size.map(|lanes| ("Subgroup size", lanes.to_string())));
    let syntax = record.recipe.iter().filter_map(|it| it.syntax.as_ref());
    rows.extend(syntax.map(|it| ("Syntax that it needs", it.to_string())));
    if let Some(recipe) = record.recipe.as_ref().filter(|_| finding.ours) {
        rows.extend([("Passes", recipe.passes.clone()), ("Style", recipe.style.to_string())]);
    }
    rows.push(("Repeats", format!("{} of {} runs", finding.repeats.failed, finding.repeats.runs)));
    rows.extend(
        finding
            .witnesses
            .iter()
            .map(|it| ("Second opinion", format!("{}: {}", it.target, it.verdict))),
    );
    rows.extend(
        finding
            .seed
            .zip(finding.first_case)
            .map(|(seed, case)| ("Seed", format!("{seed}, case {case}"))),
    );
    rows.extend(
        record.warpcheck.iter().map(|version| ("Found by", format!("warpcheck {version}"))),
    );
    rows.into_iter()
        .filter(|row| !row.1.is_empty())
        .map(|(name, value)| [name.into(), value])
        .collect()
}

fn chain(record: &Record) -> Vec<String> {
    let finding = &record.finding;
    if finding.stages.len() < 2 {
        return Vec::new();
    }
    let rows = (1..).zip(&finding.stages).map(|(number, it)| {
        let fault = if it.faulty { "at fault" } else { "" }.into();
        [
            format!("{number}"),
            it.name.clone(),
            it.version.clone(),
            it.output.clone().unwrap_or_default(),
            fault,
        ]
    });
    vec![
        format!(
            "It was found with {}. The files of stage 0 are what the first stage got.",
            escaped(&finding.target)
        ),
        table(["Stage", "Name", "Version", "Wrote", ""], rows),
    ]
}

/// `repro.wir` is shown only where it is the reproducer, and not a step on the way to it.
fn program(record: &Record, files: &Files) -> Vec<String> {
    let is_shown = |name: &&String| match name.strip_prefix("repro.") {
        _ if files.source.is_some() => files.source.as_ref() == Some(name),
        Some("wir") => record.recipe.is_some(),
        Some("amber" | "shader_test" | "spv") | None => false,
        Some(_) => true,
    };
    let mut names: Vec<_> = files.made.iter().map(|file| &file.0).filter(is_shown).collect();
    names.sort_by_key(|name| (name.ends_with(".spvasm"), name.ends_with(".wir")));
    let listing =
        |name: &String| match files.text(name).filter(|text| text.lines().count() <= MOST_LINES) {
            Some(text) => format!("`{name}`:\n\n{}", fenced(syntax_of(name), text)),
            None => format!("It is in `{name}`."),
        };
    names.into_iter().map(listing).collect()
}

/// How a tracker should highlight the file `name`.
fn syntax_of(name: &str) -> &str {
    name.rsplit('.')
        .next()
        .filter(|it| ["wgsl", "glsl", "hlsl", "slang"].contains(it))
        .unwrap_or("text")
}

fn inputs(record: &Record, case: &SpirvCase) -> Vec<String> {
    let mut rows = Values::of(case, record.is_from_ir).inputs();
    let constants = case.launch.pipelines.values().flat_map(|pipeline| &pipeline.specialization);
    rows.extend(constants.map(|(id, it)| [format!("SpecId {}", id.0), it.element.show(it.bits)]));
    rows.extend(case.launch.steps.iter().filter_map(|step| match step {
        Step::Dispatch { groups: Groups::Direct([x, y, z]), .. } => {
            Some(["Dispatch".into(), format!("{x} x {y} x {z} workgroups")])
        }
        Step::Dispatch { .. } => Some(["Dispatch".into(), "indirect".into()]),
        Step::Write { .. } | Step::Copy { .. } => None,
    }));
    vec![table(["", "At the start"], rows)]
}

fn definedness(record: &Record, files: &Files) -> String {
    let valid = record
        .validator
        .as_ref()
        .filter(|_| files.source.is_none())
        .map(|it| format!("The module passes `spirv-val` ({}). ", escaped(it)));
    format!(
        "{}warpcheck's reference interpreter ran the program to its end on these inputs and met no undefined \
         behaviour: no division by zero, access out of bounds, data race or divergent barrier, and no branch \
         or address that depends on an undefined value. Only values that Vulkan promises are expected.",
        valid.unwrap_or_default()
    )
}
