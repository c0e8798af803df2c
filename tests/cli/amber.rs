//! Scripts keep to what the `amber` command reads, or say that they do not.

use crate::common::{Folder, assert_has, corpus};

fn written(folder: &Folder, source: &str) -> String {
    folder.run(0, &format!("compile {source} --expect -o out.amber"));
    folder.run(0, "run out.amber --target self");
    folder.text("out.amber")
}

#[test]
fn a_struct_has_only_scalars_of_one_width() {
    let folder = Folder::new();
    let script = |scale: &str| {
        let source = format!(
            "#version 450\nlayout(binding = 0) uniform U {{ uvec3 side; {scale} scale; }};
            layout(binding = 1) writeonly buffer B {{ uint answer; }};
            void main() {{ answer = side.z + uint(scale > 0); }}\n"
        );
        folder.write("a.comp", source);
        written(&folder, "a.comp")
    };
    assert_has(&script("float"), &["\n  uint32 side[2] OFFSET 8\n  float scale OFFSET 12\nEND"]);
    assert!(!script("double").contains("\nSTRUCT"));
}

#[test]
fn a_check_of_an_image_starts_at_a_whole_texel() {
    let folder = Folder::new();
    folder.write("a.wir", std::fs::read(corpus("ops/image/storage-rgba8.wir")).unwrap());
    let script = written(&folder, "a.wir");
    let offsets = |start: &str| -> Vec<u32> {
        let rests = script.lines().filter_map(|line| line.strip_prefix(start));
        rests.map(|rest| rest.split(' ').next().unwrap().parse().unwrap()).collect()
    };
    let (ambers, ours) = (offsets("EXPECT copy IDX "), offsets("# warpcheck expects: copy "));
    assert!(!ambers.is_empty() && ambers.iter().all(|it| it % 4 == 0), "{ambers:?}");
    assert!(!ours.is_empty() && ours.iter().all(|it| it % 4 != 0), "{ours:?}");
}
