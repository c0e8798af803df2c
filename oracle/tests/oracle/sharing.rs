//! What carries a write to another invocation, under each memory model.

use std::path::Path;

use warpcheck_oracle::{FaultKind, Mode, Outcome, run_spirv};

use crate::options;

/// Whether `code` races in a workgroup of two subgroups, and with what message. It sees `i` and `other`,
/// which are in different subgroups, and `near`, which is in that of `i`.
#[track_caller]
fn race(declarations: &str, code: &str) -> Option<String> {
    let text = format!(
        "#!amber\nSHADER compute shader GLSL TARGET_ENV spv1.5\n#version 450
         #extension GL_KHR_memory_scope_semantics : require\n{declarations}
         layout(local_size_x = 64) in;
         void main() {{ uint i = gl_LocalInvocationIndex, other = 63 - i, near = i ^ 1;\n{code}\n}}
         END\nBUFFER b DATA_TYPE uint32 SIZE 256 FILL 0
         PIPELINE compute main\nATTACH shader
         BIND BUFFER b AS storage DESCRIPTOR_SET 0 BINDING 0\nEND\nRUN main 1 1 1\n"
    );
    let script = warpcheck_script::parse(&text, Path::new("."));
    let case = script.unwrap_or_else(|error| panic!("{error}\n{code}")).case;
    match run_spirv(&case, &options(Mode::Conforming)) {
        Outcome::Finished(_) => None,
        Outcome::Undefined(fault) if fault.kind() == FaultKind::DataRace => Some(fault.to_string()),
        other => panic!("{other}\n{code}"),
    }
}

fn vulkan(qualifier: &str) -> String {
    format!(
        "#pragma use_vulkan_memory_model
         layout(binding = 0) buffer B {{ {qualifier} uint a[64]; uint b[64]; uint flag; }};
         #define WG gl_ScopeWorkgroup
         #define SG gl_ScopeSubgroup
         #define BUFFERS gl_StorageSemanticsBuffer
         #define REL gl_SemanticsRelease
         #define ACQ gl_SemanticsAcquire
         #define BOTH gl_SemanticsAcquireRelease
         #define AV gl_SemanticsMakeAvailable
         #define VIS gl_SemanticsMakeVisible
         #define meet(scope, semantics) controlBarrier(WG, scope, BUFFERS, semantics)
         #define fence(semantics) memoryBarrier(WG, BUFFERS, semantics)
         #define wait controlBarrier(WG, WG, 0, 0)"
    )
}

#[test]
fn a_write_must_be_made_available_and_visible_in_a_shared_scope() {
    for (qualifier, between, reader, lacks) in [
        ("workgroupcoherent", "meet(WG, BOTH)", "other", None),
        ("workgroupcoherent", "fence(REL); wait; fence(ACQ)", "other", None),
        ("workgroupcoherent", "meet(WG, BOTH); meet(WG, REL)", "other", None),
        ("workgroupcoherent", "meet(WG, REL)", "other", Some("no barrier")),
        ("workgroupcoherent", "meet(WG, ACQ)", "other", Some("no barrier")),
        ("workgroupcoherent", "fence(BOTH); wait", "other", Some("no barrier")),
        ("workgroupcoherent", "meet(SG, BOTH)", "other", Some("no barrier")),
        ("subgroupcoherent", "meet(WG, BOTH)", "near", None),
        ("subgroupcoherent", "meet(WG, BOTH)", "other", Some("available")),
        ("subgroupcoherent", "meet(WG, BOTH | AV | VIS)", "other", None),
        ("nonprivate", "meet(WG, BOTH | AV | VIS)", "other", None),
        ("nonprivate", "fence(REL | AV); wait; fence(ACQ | VIS)", "other", None),
        ("nonprivate", "meet(WG, BOTH | VIS)", "other", Some("available")),
        ("nonprivate", "meet(WG, BOTH | AV)", "other", Some("visible")),
        ("", "meet(WG, BOTH | AV | VIS)", "other", Some("private")),
    ] {
        let found = race(&vulkan(qualifier), &format!("a[i] = 7; {between}; b[i] = a[{reader}];"));
        let fits = found.as_ref().zip(lacks).map(|(message, word)| message.contains(word));
        assert!(
            fits.unwrap_or(found.is_none() && lacks.is_none()),
            "{qualifier} {between}: {found:?}"
        );
    }
}

#[test]
fn a_read_needs_only_order_before_a_write() {
    let code = |between| format!("b[i] = a[other]; {between}; a[i] = 7;");
    assert_eq!(race(&vulkan("nonprivate"), &code("meet(WG, BOTH)")), None);
    assert!(race(&vulkan("nonprivate"), &code("meet(WG, REL)")).is_some());
}

#[test]
fn a_message_through_an_atomic_must_be_made_available_and_visible() {
    let races = |release: &str, acquire: &str| {
        let code = format!(
            "if (i == 0) {{ a[0] = 7; atomicStore(flag, 1u, WG, BUFFERS, {release}); }}
             if (i == 63 && atomicLoad(flag, WG, BUFFERS, {acquire}) == 1) b[0] = a[0];"
        );
        race(&vulkan("nonprivate"), &code).is_some()
    };
    assert!(!races("REL | AV", "ACQ | VIS"));
    assert!(races("REL", "ACQ | VIS") && races("REL | AV", "ACQ"));
}

#[test]
fn one_coherent_member_leaves_the_others_as_they_are() {
    let block = "layout(binding = 0) buffer B { coherent uint a[64]; uint b[64]; uint c[64]; };";
    let through = |member: &str| {
        let code =
            format!("{member}[i] = 7; memoryBarrierBuffer(); barrier(); c[i] = {member}[other];");
        race(block, &code).is_some()
    };
    assert_eq!([through("a"), through("b")], [false, true]);
}
