//! The files in `corpus/passes`. `docs/passes.md` describes the comments that head them.

use std::path::{Path, PathBuf};

use warpcheck_compiler::back::Style;
use warpcheck_compiler::passes::{Pass, Pipeline};
use warpcheck_harness::property::backend::Reference;
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::text;

fn folder(pass: Pass) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus/passes").join(pass.name())
}

/// Checks one file, and says whether the pass fired in it.
fn check(pass: Pass, source: &str) -> Result<bool, String> {
    let commands: Vec<(&str, &str)> =
        (source.lines().skip(2).map_while(|line| line.strip_prefix("; ")))
            .map(|line| line.split_once(": ").unwrap_or((line, "")))
            .collect();
    let [("passes", list), (_, _), ..] = commands[..] else {
        return Err("it has no commands".into());
    };
    let (case, device) =
        (text::parse(source).map_err(|error| error.to_string())?, DeviceProfile::full());
    let mut module = case.module.clone();
    let pipeline = list.parse::<Pipeline>().map_err(|error| error.to_string())?;
    let report = pipeline.run(&mut module).map_err(|error| error.to_string())?;
    let (_, tally) =
        report.tallies().find(|(ran, _)| *ran == pass).ok_or("it does not run its pass")?;
    let code = text::print_module(&module);
    for &(command, argument) in &commands[1..] {
        let holds = match (command, argument.split_once(' '), argument.split_once(" < ")) {
            ("fires", ..) => tally.fired > 0,
            ("unchanged", ..) => tally.fired == 0,
            ("declines", ..) => {
                tally.fired == 0 && tally.declined.keys().any(|why| why.to_string() == argument)
            }
            ("count", Some((count, text)), _) => code.matches(text).count().to_string() == count,
            ("before", _, Some((a, b))) => {
                code.find(a).zip(code.find(b)).is_some_and(|(a, b)| a < b)
            }
            _ => false,
        };
        if !holds {
            return Err(format!("`{command}: {argument}` does not hold\n{report}{code}"));
        }
    }
    for version in [&case.module, &module] {
        if case.launch.expectations.is_empty()
            || !case.launch.unmet(&crate::run(version, &case.launch)?).is_empty()
        {
            return Err(format!(
                "this does not give the expected values:\n{}",
                text::print_module(version)
            ));
        }
    }
    let reference = Reference::new(&case, &device)?.map_err(|reason| reason.to_string())?;
    reference.check_emitted(&module, &Style::default())?;
    Ok(tally.fired > 0)
}

#[test]
fn every_pass_fires_and_declines_where_its_files_say() {
    let mut failures = Vec::new();
    for &pass in Pass::ALL {
        let mut sides = [false; 2];
        for entry in
            std::fs::read_dir(folder(pass)).unwrap_or_else(|_| panic!("`{pass}` has no files"))
        {
            let path = entry.unwrap().path();
            match check(pass, &std::fs::read_to_string(&path).unwrap()) {
                Ok(fired) => sides[usize::from(fired)] = true,
                Err(problem) => failures.push(format!("{}: {problem}", path.display())),
            }
        }
        if sides != [true; 2] {
            failures
                .push(format!("`{pass}` needs a file where it fires and one where it does not"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn a_wrong_shape_or_value_fails_a_file() {
    let source = std::fs::read_to_string(folder(Pass::Unroll).join("wrapping-index.wir")).unwrap();
    assert_eq!(check(Pass::Unroll, &source), Ok(true));
    for (right, wrong) in
        [("count: 0", "count: 1"), ("; fires", "; unchanged"), ("mul(a, 3)", "mul(a, 5)")]
    {
        assert!(check(Pass::Unroll, &source.replace(right, wrong)).is_err(), "{wrong}");
    }
}
