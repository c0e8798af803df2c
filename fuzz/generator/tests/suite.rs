//! `corpus/ops` is what the generator writes. Set `WARPCHECK_BLESS=1` to write it anew.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use warpcheck_generator::suite;
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::{Op, Prim, text, verify};
use warpcheck_oracle::{Options, run_ir};

#[test]
fn the_suite_has_every_op_and_matches_the_corpus() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpus/ops");
    let mut missing: BTreeSet<Prim> =
        Prim::ALL.iter().copied().filter(|prim| !prim.name().starts_with("ptr_")).collect();
    for (name, case) in suite::cases() {
        let (path, printed) = (root.join(format!("{name}.wir")), text::print(&case));
        verify(&case.module).unwrap_or_else(|errors| panic!("{name}: {errors}"));
        if std::env::var_os("WARPCHECK_BLESS").is_some() {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, &printed).unwrap();
        }
        assert!(
            fs::read_to_string(&path).is_ok_and(|stored| stored == printed),
            "{name} is out of date"
        );
        for func in case.module.funcs.values() {
            missing.retain(|&prim| func.all_insts().all(|inst| func[inst].op != Op::Prim(prim)));
        }
    }
    assert_eq!(missing, BTreeSet::new());
}

/// Vulkan promises no accuracy of an inverse, so those cases can show only a crash.
#[test]
fn every_other_case_has_values_to_compare() {
    let device = DeviceProfile::full();
    let blind = suite::cases().into_iter().filter(|(_, case)| {
        let outcome = run_ir(verify(&case.module).unwrap(), &case.launch, &Options::new(&device));
        outcome.finished().unwrap().compared().values == 0
    });
    let names: Vec<String> = blind.map(|(name, _)| name).collect();
    assert_eq!(names, ["f16/inverse", "f32/inverse", "f64/inverse"]);
}
