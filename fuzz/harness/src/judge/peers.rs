//! What other compilers make of a text. The oracle cannot read it, so only they can tell whether the stage that
//! wrote it is at fault, or the one that read it.

use warpcheck_ir::spirv::SpirvCase;

use super::context::Context;
use super::signature;
use super::standard::Standard;
use super::symptom::Symptom;
use super::verdict::Stop;
use crate::error::Result;
use crate::route::{Artifact, Form, Language, Route, Step, Trail, front_ends};

/// Words by which a compiler says that it lacks something, and not that the program is wrong.
const ADMISSIONS: [&str; 6] =
    ["unsupported", "not supported", "not yet", "unimplemented", "not implemented", "extension"];

/// What a compiler may object to in code that never runs. Only WGSL says exactly when it must not.
const DEAD_FAULTS: [&str; 4] = ["by zero", "out of bound", "index out of range", "uninitialized"];

/// Whether a compiler is within its rights to refuse a valid text in `form` with these words.
pub(super) fn is_excused(said: &str, form: Form) -> bool {
    let refusal = signature::refusal(said).to_lowercase();
    let faults = DEAD_FAULTS.iter().filter(|_| form != Form::Text(Language::Wgsl));
    ADMISSIONS.iter().chain(faults).any(|words| refusal.contains(words))
}

/// A text, and who may be asked about it.
pub(super) struct Peers<'a> {
    pub text: &'a Artifact,
    pub route: &'a Route,
    /// The name of the tool that wrote it, unless we did. Nobody vouches for such a text.
    pub author: Option<String>,
}

/// The tool that made a module, by its number in the Khronos registry.
fn maker(case: &SpirvCase) -> Option<u32> {
    Some(case.shaders.values().next()?.words().get(2)? >> 16)
}

impl Peers<'_> {
    fn ways(&self) -> impl Iterator<Item = &'static [Step]> + use<> {
        self.text.form().language().into_iter().flat_map(front_ends::installed).map(|it| &it.1[..])
    }

    fn compiled(&self, steps: &[Step], cx: &mut Context) -> Result<Option<Artifact>> {
        // A peer's time is neither held to the target's deadline nor counted towards it.
        let (mut made, route, took) = (self.text.clone(), self.route.unhurried(), cx.took);
        for step in steps {
            let result = step.compile(Trail(std::slice::from_ref(&made)), &route, cx);
            cx.took = took;
            made = match result {
                Ok(made) => made,
                Err(Stop::Error(error)) => return Err(error),
                Err(Stop::Failed(_) | Stop::NoVerdict(_)) => return Ok(None),
            };
        }
        Ok(Some(made))
    }

    /// Whether any of them but its author takes the text.
    pub fn accept(&self, cx: &mut Context) -> Result<bool> {
        for steps in self.ways().filter(|it| Some(it[0].name()) != self.author) {
            if self.compiled(&steps[..1], cx)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether one that has no part in `made` shows the same `symptom`, before any gives the right values. For a
    /// tool's text, any wrong result will do.
    pub fn share(
        &self,
        (made, symptom): (&SpirvCase, &Symptom),
        standard: Standard<'_>,
        cx: &mut Context,
    ) -> Result<bool> {
        for steps in self.ways() {
            let Some(other) = self.compiled(steps, cx)? else { continue };
            let held = standard
                .run(&other, self.route.device(), cx)
                .and_then(|run| standard.hold(&run, cx));
            let is_alike = match (held, symptom) {
                (Ok(()), _) => return Ok(false),
                (Err(Stop::Failed(_)), _) if self.author.is_some() => true,
                (Err(Stop::Failed(Symptom::WrongValues(theirs))), Symptom::WrongValues(own)) => {
                    (theirs.count, &theirs.summary) == (own.count, &own.summary)
                }
                (Err(Stop::Failed(theirs)), own) => {
                    std::mem::discriminant(&theirs) == std::mem::discriminant(own)
                }
                (Err(_), _) => false,
            };
            if is_alike && other.as_spirv().and_then(maker) != maker(made) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use super::{Form, Language, is_excused};

    #[test]
    fn a_bad_index_may_stand_in_dead_code_but_a_bad_swizzle_may_not() {
        let excuses = |said| is_excused(said, Form::Text(Language::Glsl));
        assert!(excuses("ERROR: in.glsl:9: '[' :  array index out of range '5'"));
        assert!(!excuses("ERROR: in.glsl:9: 'xyz' : vector swizzle selection out of range"));
    }
}
