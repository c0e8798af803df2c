//! Linking, of IR and of SPIR-V libraries.

use warpcheck_compiler::back::{EmitError, Style, emit};
use warpcheck_compiler::front::spirv::{Options, import};
use warpcheck_compiler::link::{LinkError, link};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::{Case, Module, verify};
use warpcheck_script::tools;

use crate::emit::kernel;
use crate::{check, parse};

const LIBRARY: &str = "wir 1\nglobal table: [i32; 2] private = const<[i32; 2]>(10, 20)\nglobal idle: i32 private\n\
    export func scale(x: i32) -> i32 {\nswitch x {\ncase 3 {\nreturn 0\n}\ndefault {\n}\n}\nreturn mul(x, table[and(x, 1)])\n}\n\
    export func spare() -> i32 {\nreturn idle\n}\n";

fn program() -> Case {
    kernel(
        "import func scale(x: i32) -> i32",
        "let y = call scale(x)",
        "1, 2, 3, 4",
        "20, 20, 0, 40",
    )
}

fn linked(modules: &[&Module]) -> Result<Module, LinkError> {
    link(&modules.iter().map(|module| verify(module).unwrap()).collect::<Vec<_>>())
}

#[test]
fn a_program_links_with_a_library_that_went_through_spirv() {
    let (case, device) = (program(), DeviceProfile::full());
    let library =
        emit(verify(&parse(LIBRARY).module).unwrap(), &Style::default(), &device).unwrap();
    let library = import(&library, &Options::default()).unwrap();
    let module = linked(&[&library, &case.module]).unwrap();
    assert_eq!(
        module.funcs.values().map(|func| &func.name[..]).collect::<Vec<_>>(),
        ["scale", "main"]
    );
    assert_eq!(
        module.globals.values().map(|global| &global.name[..]).collect::<Vec<_>>(),
        ["table", "data"]
    );
    check(&Case { module, ..case }, &device);
}

#[test]
fn what_does_not_link_is_named() {
    let (program, library) = (program().module, parse(LIBRARY).module);
    let other = parse("wir 1\nexport func scale(x: f32) -> f32 {\nreturn x\n}\n").module;
    assert_eq!(linked(&[&program]).err(), Some(LinkError::Unresolved("scale".into())));
    assert_eq!(linked(&[&program, &other]).err(), Some(LinkError::Mismatch("scale".into())));
    assert_eq!(linked(&[&library, &library]).err(), Some(LinkError::Duplicate("scale".into())));
    let calling = |own: &str, other: &str| {
        parse(&format!(
            "wir 1\nimport func {other}()\nexport func {own}() {{\ncall {other}()\n}}\n"
        ))
        .module
    };
    assert!(matches!(
        linked(&[&calling("a", "b"), &calling("b", "a")]),
        Err(LinkError::Recursion(_))
    ));
    let unlinked = emit(verify(&program).unwrap(), &Style::default(), &DeviceProfile::full());
    assert!(matches!(unlinked, Err(EmitError::Invalid(problem)) if problem.contains("`scale`")));
}

#[test]
fn variables_link_by_name() {
    let module = |function: &str, kind: &str, initial: &str| {
        let text = format!(
            "OpCapability Shader\nOpCapability Linkage\nOpMemoryModel Logical GLSL450\n\
             OpDecorate %v LinkageAttributes \"factor\" {kind}\nOpDecorate %f LinkageAttributes \"{function}\" Export\n\
             %u = OpTypeInt 32 0\n%p = OpTypePointer Private %u\n%five = OpConstant %u 5\n%v = OpVariable %p Private {initial}\n\
             %t = OpTypeFunction %u %u\n%f = OpFunction %u None %t\n%x = OpFunctionParameter %u\n%l = OpLabel\n\
             %k = OpLoad %u %v\n%y = OpIMul %u %x %k\nOpReturnValue %y\nOpFunctionEnd\n"
        );
        import(&tools::assemble_any(&text).unwrap(), &Options::default()).unwrap()
    };
    let case = kernel(
        "import func scale(x: i32) -> i32",
        "let y = call scale(x)",
        "1, 2, 3, 4",
        "5, 10, 15, 20",
    );
    let (user, owner) = (module("scale", "Import", ""), module("spare", "Export", "%five"));
    assert!(matches!(linked(&[&case.module, &user]), Err(LinkError::Unresolved(_))));
    let module = linked(&[&case.module, &user, &owner]).unwrap();
    check(&Case { module, ..case }, &DeviceProfile::full());
}
