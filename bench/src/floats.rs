//! How much the oracle promises of programs of ordinary floats, and how tightly.

use std::collections::BTreeMap;

use anyhow::Result;
use arbitrary::Unstructured;
use warpcheck_generator::{Config, Profile, entropy, generate};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::launch::{Check, Element, Relation};
use warpcheck_ir::verify;
use warpcheck_oracle::{Execution, Options, run_ir};

use crate::table;

/// The place of a float among all of its type, in order.
fn rank(element: Element, bits: u64) -> i128 {
    let sign = 1 << (8 * element.size() - 1);
    if bits & sign == 0 { bits.into() } else { -i128::from(bits ^ sign) }
}

/// Adds the width in ULP of each interval to those of its type's size.
fn add_widths(execution: &Execution, widths: &mut BTreeMap<usize, Vec<i128>>) {
    let mut lows = Vec::new();
    for expectation in execution.expectations() {
        let Check::Values { element, relation, values, .. } = expectation.check else { continue };
        let ranks = values.into_iter().map(|bits| rank(element, bits));
        match relation {
            Relation::GreaterOrEqual => lows = ranks.collect(),
            Relation::LessOrEqual => {
                let own = ranks.zip(&lows).map(|(high, low)| high - low).filter(|&it| it > 0);
                widths.entry(element.size()).or_default().extend(own);
            }
            _ => {}
        }
    }
}

/// Prints the share of values that are compared in this many programs, and the widths of their intervals.
pub fn report(programs: u64) -> Result<()> {
    let mut config = Config::new(DeviceProfile::full());
    (config.profile, config.invocations) = (Some(Profile::FloatOrdinary), 64);
    let (mut finished, mut compared, mut written, mut widths) = (0, 0, 0, BTreeMap::new());
    for index in 0..programs {
        let case = generate(&mut Unstructured::new(&entropy(1, index)), &config).case;
        let outcome = run_ir(verify(&case.module)?, &case.launch, &Options::new(&config.device));
        let Ok(execution) = outcome.finished() else { continue };
        finished += 1;
        compared += execution.compared().values;
        written += execution.compared().written;
        add_widths(&execution, &mut widths);
    }
    let share = 100.0 * compared as f64 / written as f64;
    println!(
        "{finished} of {programs} programs finish, and {share:.1}% of what they write is compared.\n"
    );
    table(&["Type", "Intervals", "Median width, ULP", "Three in four", "Nine in ten"]);
    for (size, mut widths) in widths.into_iter().filter(|(_, widths)| !widths.is_empty()) {
        widths.sort_unstable();
        let [median, most, nearly_all] = [50, 75, 90].map(|part| widths[widths.len() * part / 100]);
        println!("| `f{}` | {} | {median} | {most} | {nearly_all} |", 8 * size, widths.len());
    }
    Ok(())
}
