//! Runs every small graph and 100,000 random ones before and after structurizing, with 8 lanes each.
//!
//! `cargo run --release -p warpcheck-harness --example graphs` takes a few minutes.

use std::process::ExitCode;

use arbitrary::Unstructured;
use warpcheck_generator::graph::SMALL_GRAPHS;
use warpcheck_generator::{Config, Profile, entropy, generate_nth};
use warpcheck_harness::property::graphs::structurize_keeps_behaviour;
use warpcheck_ir::device::DeviceProfile;

fn main() -> ExitCode {
    let mut config = Config::new(DeviceProfile::full().with_subgroup_size(8));
    config.invocations = 8;
    let runs = [
        (Profile::Graph, 35_000),
        (Profile::Irreducible, 45_000),
        (Profile::MarkedGraph, 20_000),
        (Profile::SmallGraph, SMALL_GRAPHS),
    ];
    for (seed, (profile, count)) in (0..).zip(runs) {
        config.profile = Some(profile);
        for index in 0..count {
            let case =
                generate_nth(index, &mut Unstructured::new(&entropy(seed, index)), &config).case;
            if let Err(why) = structurize_keeps_behaviour(&case, &config.device) {
                eprintln!("{profile} {index}: {why}");
                return ExitCode::FAILURE;
            }
        }
        println!("{profile}: {count} graphs agree");
    }
    ExitCode::SUCCESS
}
