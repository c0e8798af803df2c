//! Steering the back end's styles away from choices that a target refuses or is known to get wrong.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use arbitrary::Unstructured;
use warpcheck_compiler::back::{Integers, Style};
use warpcheck_compiler::source::Habit;
use warpcheck_generator::entropy;
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::spirv::SpirvVersion;

/// The choices in `style` that can be done without, each as `field=value`: those that differ from the
/// default, and signless integers.
pub(crate) fn choices(style: &Style) -> BTreeSet<String> {
    let all = |style: &Style| -> BTreeSet<String> {
        let serde_json::Value::Object(fields) = serde_json::json!(style) else {
            return BTreeSet::new();
        };
        let chosen = fields
            .into_iter()
            .filter(|(name, _)| !["seed", "version", "keep_graphs"].contains(&name.as_str()));
        chosen.map(|(name, value)| format!("{name}={value}").replace('"', "")).collect()
    };
    let mut choices = &all(style) - &all(&Style::default());
    choices.extend((style.integers == Integers::Signless).then(|| "integers=signless".into()));
    choices
}

/// The name by which a habit of text is avoided.
pub(crate) fn of_habit(habit: Habit) -> String {
    format!("syntax={habit}")
}

/// Every choice that a campaign's styles can make.
pub(crate) fn all_choices() -> BTreeSet<String> {
    let device = DeviceProfile::full();
    let drawn = |index| Style::arbitrary_for(&mut Unstructured::new(&entropy(0, index)), &device);
    // No choice is so rare that this many styles would miss it.
    static ALL: OnceLock<BTreeSet<String>> = OnceLock::new();
    let habits = <Habit as strum::VariantArray>::VARIANTS.iter().copied().map(of_habit);
    ALL.get_or_init(|| (0..400).flat_map(|index| choices(&drawn(index))).chain(habits).collect())
        .clone()
}

/// The nearest style to `style` that makes none of the choices in `avoided`.
pub(crate) fn without(mut style: Style, avoided: &BTreeSet<String>) -> Style {
    while avoided.iter().any(|name| name.contains('=')) {
        let refused = |style: &Style| choices(style).intersection(avoided).count();
        let (now, mut signed) = (refused(&style), style.clone());
        signed.integers = Integers::Signed;
        let mut others = style.simplifications().into_iter().chain([signed]);
        let Some(plainer) = others.find(|other| refused(other) < now) else { break };
        style = plainer;
    }
    style
}

/// The style that compilers are likeliest to take, for a program that was refused in `style`.
pub(crate) fn conventional(style: &Style) -> Style {
    let mut plain = Style::default();
    (plain.integers, plain.copy_logical) = (Integers::Signed, false);
    (plain.version, plain.keep_graphs) = (style.version.min(SpirvVersion::V1_3), style.keep_graphs);
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_avoided_choices_change() {
        let mut style = Style::glslang(SpirvVersion::V1_0);
        style.integers = Integers::Mixed;
        let avoided = ["integers=mixed", "integers=signless", "spec_ops=true", "udiv"];
        let mut wanted = Style::glslang(SpirvVersion::V1_0);
        wanted.spec_ops = false;
        assert_eq!(without(style, &avoided.map(String::from).into()), wanted);
    }
}
