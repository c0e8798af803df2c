//! The programs behind the bytes that the fuzz targets of single stages are given.

use arbitrary::Unstructured;

use super::{backend, graphs, passes};
use crate::error::Result;
use crate::judge::{Context, Verdict, judge};
use crate::route::{Artifact, Form, Lowering, Route, Target, Trail, import_one};

/// A fuzz target that checks one stage of our compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Stage {
    /// One pass, after a few others.
    Passes,
    /// The structurizer.
    Structurizer,
    /// The lowering of pointers.
    Pointers,
    /// The back end, the SPIR-V reader, and the back end again.
    RoundTrip,
}

impl Stage {
    /// The program that this fuzz target makes of `bytes`, with its route. For a round trip, that is the program as it
    /// was read back, unless `target` fails on it before.
    pub fn case(self, bytes: &[u8], target: &Target) -> Result<(Route, Artifact)> {
        let entropy = &mut Unstructured::new(bytes);
        let on_target = |lowering: Lowering| target.route(Form::Ir, Some(&lowering));
        let styled = |style| on_target(Lowering { style, ..Lowering::default() });
        Ok(match self {
            Self::Passes => {
                let (case, passes) = passes::draw(passes::draw_pass(entropy), entropy);
                (on_target(Lowering::with(passes)), case.into())
            }
            Self::Structurizer => (on_target(Lowering::default()), graphs::draw(entropy).into()),
            Self::Pointers => {
                let (_, style, case) = backend::draw_pointers(entropy);
                (styled(style), case.into())
            }
            Self::RoundTrip => {
                let (_, [first, second], case) = backend::draw_round_trip(entropy);
                let route = styled(first);
                let trial = judge(&route, case.clone(), &mut Context::default())?;
                let ours = trial.artifacts.get(..=route.first_of_target()).unwrap_or_default();
                match (&trial.verdict, Trail(ours).spirv()) {
                    (Verdict::Agreed(_), Some(emitted)) => {
                        (styled(second), import_one(emitted)?.0.into())
                    }
                    _ => (route, case.into()),
                }
            }
        })
    }
}
