//! A finding's README.md, ready to paste into a bug tracker. What a tool printed stays text in it.

use rspirv::dr::Operand;
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_reports::Kind;

use super::Files;
use crate::route::{Executor, Form};
use crate::triage::Dossier;

/// Longer listings stay in their files.
const MOST_LINES: usize = 250;

fn longest_backticks(text: &str) -> usize {
    text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0)
}

fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_backticks(text).max(2) + 1);
    let text: String = text
        .trim_end()
        .chars()
        .filter(|&it| !it.is_control() || it == '\n' || it == '\t')
        .collect();
    format!("{fence}{language}\n{text}\n{fence}")
}

/// `text` on one line, with no character that Markdown would act on.
fn escaped(text: &str) -> String {
    let mut out = String::new();
    for letter in text.chars() {
        out.extend("\\`*_[]<>|&#!~".contains(letter).then_some('\\'));
        out.push(if letter.is_control() { ' ' } else { letter });
    }
    out
}

fn table<const N: usize>(head: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let line = |cells: [String; N]| format!("| {} |", cells.join(" | "));
    let top = [line(head.map(String::from)), line(head.map(|_| "---".into()))];
    top.into_iter()
        .chain(rows.into_iter().map(|row| line(row.map(|cell| escaped(&cell)))))
        .collect::<Vec<_>>()
        .join("\n")
}

pub(super) fn write(dossier: &Dossier, input: Option<&SpirvCase>, files: &Files) -> String {
    let finding = &dossier.finding;
    let mut parts = vec![format!("# {}", escaped(&finding.title)), "## To reproduce".into()];
    parts.extend(reproduce(dossier, input, files));
    parts.extend(input.and_then(beyond_amber));
    if !finding.differences.is_empty() {
        let rows = finding.differences.iter().map(|it| {
            [it.buffer.clone(), it.offset.to_string(), it.expected.clone(), it.actual.clone()]
        });
        parts.extend([
            "## Expected and actual".into(),
            table(["Buffer", "Byte", "Expected", "Actual"], rows),
        ]);
        let more = dossier
            .shown
            .failure
            .symptom
            .mismatch()
            .map_or(0, |it| it.count - finding.differences.len());
        parts.extend((more > 0).then(|| format!("{more} more values differ.")));
    }
    if !finding.message.is_empty() {
        let expected =
            "A valid module that computes the values in `repro.amber` was expected. Instead:";
        parts.extend([
            "## What happened".into(),
            expected.into(),
            fenced("text", &finding.message),
        ]);
    }
    parts.extend(["## Versions and features".into(), table(["", ""], facts(dossier, input))]);
    if dossier.is_chain() {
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
        parts.extend([
            "## The chain".into(),
            format!(
                "It was found with {}. `stage0` is what the first stage got.",
                escaped(&finding.target)
            ),
            table(["Stage", "Name", "Version", "Wrote", ""], rows),
        ]);
    }
    parts.push("## The program".into());
    if let Some(Form::Text(language)) = dossier.shown.given().0.last().map(|it| it.form()) {
        let name = format!("repro.{}", <&str>::from(language));
        let source = files.text(&name).filter(|text| text.lines().count() <= MOST_LINES);
        parts.extend(source.map(|text| {
            format!("What the faulty stage read (`{name}`):\n\n{}", fenced("text", text))
        }));
    }
    let listing = |name: &str| files.text(name).filter(|text| text.lines().count() <= MOST_LINES);
    if dossier.earlier.in_ir.is_some() && finding.program.lines().count() <= MOST_LINES {
        let is_source = dossier.shown.program().as_ir().is_some();
        let relation =
            if is_source { "In warpcheck's IR" } else { "The SPIR-V below was reduced from this" };
        parts.extend([format!("{relation} (`repro.wir`):"), fenced("text", &finding.program)]);
    }
    parts.push(
        listing("repro.spvasm")
            .map_or("See the files beside this one.".into(), |text| fenced("text", text)),
    );
    parts.extend(["## Why it is defined".into(), definedness(dossier)]);
    let missing =
        files.missing.iter().map(|(name, why)| format!("There is no `{name}`: {}", escaped(why)));
    parts.extend(missing);
    parts.join("\n\n") + "\n"
}

fn reproduce(dossier: &Dossier, input: Option<&SpirvCase>, files: &Files) -> Vec<String> {
    let shown = &dossier.shown;
    if shown.failure.stage.is_ours() {
        return vec![
            fenced("sh", "warpcheck replay ."),
            "The fault is in warpcheck's own compiler.".into(),
        ];
    }
    let env = input
        .and_then(|case| case.shaders.values().next())
        .map_or("vulkan1.1", |it| it.version().vulkan_env());
    let template = match (shown.route.compilers.get(shown.failure.index), &shown.route.executor) {
        (Some(tool), _) => tool.template(),
        (None, Executor::Test(test)) => Some(test.template.clone()),
        (None, _) => None,
    };
    let Some(command) = template.map(|it| shell_words::join(it.fill("repro", "out", env))) else {
        if shown.failure.index < shown.route.compilers.len() {
            return vec!["Compile `repro.spv`. `repro.amber` holds it with its inputs and the right results.".into()];
        }
        let also = files.text("repro.shader_test");
        let also = also.map(|_| "`vkrunner repro.shader_test` does the same.".into());
        return [fenced("sh", "amber -d -v 1.3 repro.amber")].into_iter().chain(also).collect();
    };
    let (command, then) = match dossier.finding.kind {
        Kind::InvalidOutput if command.contains("out.spv") => {
            (format!("{command} && spirv-val --target-env {env} out.spv"), None)
        }
        Kind::WrongResult if files.text("output.amber").is_some() => (
            command,
            Some(
                "`repro.amber` runs `repro.spv` and expects the right values. `output.amber` is the same test with `out.spv` in it.",
            ),
        ),
        _ => (command, None),
    };
    [fenced("sh", &command)].into_iter().chain(then.map(String::from)).collect()
}

/// A warning, if Amber cannot make every check of `case`.
fn beyond_amber(case: &SpirvCase) -> Option<String> {
    warpcheck_script::require_amber_checks(case).is_err().then(|| {
        "Amber may pass where the values are wrong: it skips the checks that stand in `# warpcheck expects:` \
         comments. `warpcheck run` makes them, and so does VkRunner with `repro.shader_test`."
            .into()
    })
}

fn facts(dossier: &Dossier, input: Option<&SpirvCase>) -> Vec<[String; 2]> {
    let (finding, shown) = (&dossier.finding, &dossier.shown);
    let mut rows = vec![
        ("Target", super::Record::of(dossier).target),
        ("Version", shown.route.identity(shown.failure.index).1),
    ];
    rows.push(("Blame", finding.blame.clone()));
    for module in input.iter().flat_map(|case| case.shaders.values()) {
        let parsed = crate::words::load(module).unwrap_or_default();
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
    let required: Vec<String> =
        shown.program().launch().requires.iter().map(ToString::to_string).collect();
    rows.extend((!required.is_empty()).then(|| ("Also requires", required.join(", "))));
    if finding.ours {
        let program = shown.route.lowering();
        rows.extend([("Passes", program.passes.to_string()), ("Style", program.style.to_string())]);
    }
    rows.push(("Repeats", format!("{} of {} runs", finding.repeats.failed, finding.repeats.runs)));
    rows.extend(
        finding
            .witnesses
            .iter()
            .map(|it| ("Second opinion", format!("{}: {}", it.target, it.verdict))),
    );
    rows.push(("Found by", format!("warpcheck {}", env!("CARGO_PKG_VERSION"))));
    rows.into_iter()
        .filter(|row| !row.1.is_empty())
        .map(|(name, value)| [name.into(), value])
        .collect()
}

fn definedness(dossier: &Dossier) -> String {
    let validator = crate::route::validate::version().ok().filter(|_| !dossier.finding.ours);
    let valid =
        validator.map(|version| format!("The module passes `spirv-val` ({}). ", escaped(version)));
    format!(
        "{}warpcheck's reference interpreter ran the program to its end on these inputs and met no undefined \
         behaviour: no division by zero, access out of bounds, data race or divergent barrier, and no branch \
         or address that depends on an undefined value. Only values that Vulkan promises are expected.",
        valid.unwrap_or_default()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tools_words_stay_text() {
        assert_eq!(fenced("text", "a\n```\n\u{1b}b"), "````text\na\n```\nb\n````");
        assert_eq!(escaped("<b>|\n[x]"), "\\<b\\>\\| \\[x\\]");
    }
}
