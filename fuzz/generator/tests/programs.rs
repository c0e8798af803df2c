//! Generated programs are valid, fit their device, and between them use the whole language.

use std::collections::BTreeSet;

use arbitrary::Unstructured;
use strum::{IntoEnumIterator, VariantArray};
use warpcheck_generator::{Config, Generated, Profile, entropy, generate, shape_names};
use warpcheck_ir::device::{DeviceProfile, Feature};
use warpcheck_ir::launch::{Groups, Requirement, Step};
use warpcheck_ir::{
    AtomicOp, Builtin, Case, Combine, Flag, MatrixLayout, Op, Prim, Scalar, Space, TypeData, text,
    verify,
};

/// Few invocations, since filling their inputs is most of the work.
fn quick(device: DeviceProfile) -> Config {
    let mut config = Config::new(device);
    config.invocations = 1;
    config
}

fn checked(bytes: &[u8], config: &Config) -> Generated {
    let generated = generate(&mut Unstructured::new(bytes), config);
    let module = &generated.case.module;
    if let Err(errors) = verify(module) {
        panic!("{errors}\n{}", text::print_module(module));
    }
    generated.case.launch.check().unwrap();
    let missing: Vec<_> =
        module.features().into_iter().filter(|&feature| !config.device.has(feature)).collect();
    assert_eq!(missing, []);
    generated
}

fn ops(generated: &Generated) -> impl Iterator<Item = Op> {
    generated.case.module.funcs.values().flat_map(|func| func.all_insts().map(|inst| func[inst].op))
}

#[test]
fn every_op_and_shape_is_generated() {
    let mut config = quick(DeviceProfile::full());
    let (mut seen, mut shapes) = (BTreeSet::new(), BTreeSet::new());
    for (index, profile) in (0..3300).zip(Profile::iter().cycle()) {
        config.profile = Some(profile);
        let generated = checked(&entropy(1, index), &config);
        seen.extend(ops(&generated).flat_map(|op| match op {
            Op::Atomic(atomic, ..) => [op.name().to_owned(), format!("atomic {atomic}")],
            Op::Group(combine, _) => [op.name().to_owned(), format!("group {combine}")],
            _ => [op.name().to_owned(), String::new()],
        }));
        shapes.extend(generated.shapes);
    }
    let others = "spec construct extract insert shuffle reduce inclusive exclusive clustered load store len barrier \
                  fence async_copy async_wait call if switch loop for resume break continue return trap unreachable \
                  image_read image_write image_atomic image_fetch image_sample image_gather image_size image_levels \
                  matrix_load matrix_store matrix_fill matrix_map matrix_scale matrix_mul_add";
    let wanted =
        (Prim::ALL.iter().map(|prim| prim.name()).filter(|name| !name.starts_with("ptr_")))
            .chain(Builtin::VARIANTS.iter().map(Into::into))
            .chain(others.split_whitespace())
            .map(str::to_owned)
            .chain(AtomicOp::VARIANTS.iter().map(|atomic| format!("atomic {atomic}")))
            .chain(Combine::VARIANTS.iter().map(|combine| format!("group {combine}")));
    assert_eq!(wanted.filter(|name| !seen.contains(name)).collect::<Vec<_>>(), [""; 0]);
    assert_eq!(shape_names().filter(|name| !shapes.contains(name)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn programs_fit_a_device_with_nothing_optional() {
    let config = quick(DeviceProfile::minimal());
    for index in 0..300 {
        let module = checked(&entropy(2, index), &config).case.module;
        let storage =
            module.globals.values().filter(|global| global.space() == warpcheck_ir::Space::Storage);
        assert!(storage.count() <= 4);
    }
}

#[test]
fn any_bytes_give_a_valid_program() {
    let config = quick(DeviceProfile::full());
    for length in 0..200 {
        checked(&entropy(3, length)[..length as usize * 3], &config);
    }
    for byte in 0..=255 {
        checked(&[byte; 3000], &config);
    }
}

#[test]
fn programs_survive_the_text_form() {
    let config = quick(DeviceProfile::full());
    for index in 0..200 {
        let generated = checked(&entropy(4, index), &config);
        let printed = text::print(&generated.case);
        let read = text::parse(&printed).unwrap_or_else(|error| panic!("{error}\n{printed}"));
        verify(&read.module).unwrap();
        assert_eq!(read.module.size(), generated.case.module.size());
        assert_eq!(read.launch.buffers, generated.case.launch.buffers);
        assert!(text::print(&read) == printed, "{printed}");
    }
}

#[test]
fn a_default_case_has_a_thousand_invocations_and_depends_only_on_its_bytes() {
    let config = Config::new(DeviceProfile::full());
    for index in 0..20 {
        let case = checked(&entropy(5, index), &config).case;
        let Step::Dispatch { groups: Groups::Direct(groups), .. } = case.launch.steps[0] else {
            panic!("no dispatch")
        };
        assert!(
            groups.iter().chain(&case.module.entry_points[0].workgroup_size).product::<u32>()
                >= 1024
        );
        let again = checked(&entropy(5, index), &config).case;
        assert!(
            text::print_module(&case.module) == text::print_module(&again.module)
                && case.launch == again.launch
        );
    }
}

#[test]
fn avoided_ops_and_types_stay_out() {
    let mut config = quick(DeviceProfile::full());
    let uses_them = |config: &Config, index| {
        let generated = checked(&entropy(6, index), config);
        let narrow = generated.case.module.features().contains(&Scalar::I16.feature().unwrap());
        narrow || ops(&generated).any(|op| op == Op::Prim(Prim::SDiv))
    };
    assert!((0..100).any(|index| uses_them(&config, index)));
    config.avoid = ["sdiv", "i16"].map(str::to_owned).into();
    assert!(!(0..100).any(|index| uses_them(&config, index)));
}

#[test]
fn avoided_workgroup_memory_stays_out_of_every_profile() {
    let mut config = quick(DeviceProfile::full());
    let has_some = |config: &Config, index| {
        let module = checked(&entropy(6, index), config).case.module;
        module.globals.values().any(|global| global.space() == warpcheck_ir::Space::Workgroup)
    };
    assert!((0..100).any(|index| has_some(&config, index)));
    config.avoid.insert("workgroup-memory".into());
    assert!(!(0..200).any(|index| has_some(&config, index)));
}

#[test]
fn default_programs_have_every_matrix_layout_and_volatile_accesses_and_negative_remainders() {
    let mut config = quick(DeviceProfile::full());
    config.device.features.insert(Feature::Maintenance8);
    let (mut layouts, mut volatile, mut negative) = (BTreeSet::new(), 0, 0);
    for index in 0..2000 {
        let Case { module, launch } = checked(&entropy(7, index), &config).case;
        for global in module.globals.values().filter(|it| it.is_laid_out()) {
            let mut open = vec![(global.ty, None::<MatrixLayout>)];
            while let Some((ty, layout)) = open.pop() {
                match module.pool.types.get(ty) {
                    TypeData::Struct(members) => {
                        open.extend(members.iter().map(|it| (it.ty, it.matrix)))
                    }
                    TypeData::Array(array) => open.push((array.element, layout)),
                    TypeData::Matrix(it)
                        if matches!(global.space(), Space::Uniform | Space::Storage) =>
                    {
                        layouts.insert((
                            global.space(),
                            it.columns,
                            it.rows,
                            layout.is_some_and(|it| it.row_major),
                        ));
                    }
                    _ => {}
                }
            }
        }
        let mut insts = module.funcs.values().flat_map(|func| func.insts.values());
        volatile += u32::from(insts.any(|it| it.flags.has(Flag::Volatile)));
        negative +=
            u32::from(launch.requires.contains(&Requirement::Feature(Feature::Maintenance8)));
    }
    assert_eq!(layouts.len(), 2 * 9 * 2, "{layouts:?}");
    assert!(volatile > 20 && negative > 20, "{volatile}, {negative}");
}
