//! A name that programs can be told to do without.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{VariantArray, VariantNames};
use warpcheck_generator::{Profile, TRAITS, shape_names};
use warpcheck_ir::device::Feature;
use warpcheck_ir::image::Dim;
use warpcheck_ir::{Builtin, Op, Prim, Scalar};

use super::styles;

/// An op, scalar type, feature, trait, shape or profile, or a style as `field=value`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Avoid(String);

/// A name that the generator would ignore.
#[derive(Clone, Debug, thiserror::Error)]
#[error("there is no op, type, shape or style `{name}` to avoid; the nearest name is `{nearest}`")]
pub struct UnknownName {
    name: String,
    nearest: String,
}

fn names() -> impl Iterator<Item = String> {
    let prims = Prim::ALL.iter().map(|prim| prim.name());
    let builtins = Builtin::VARIANTS.iter().map(<&str>::from);
    let features = Feature::VARIANTS.iter().map(<&str>::from);
    let listed = [&Op::OWN_NAMES[..], TRAITS, <Profile as VariantNames>::VARIANTS].concat();
    let unlisted = ["bf16", "dispatches"];
    let words = prims.chain(builtins).chain(features).chain(listed).chain(unlisted);
    let scalars = Scalar::VARIANTS.iter().map(Scalar::to_string);
    let dims = Dim::VARIANTS.iter().map(Dim::to_string);
    words
        .chain(shape_names())
        .map(String::from)
        .chain(scalars)
        .chain(dims)
        .chain(styles::all_choices())
}

impl FromStr for Avoid {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        let nearest = names().min_by_key(|known| strsim::damerau_levenshtein(known, name));
        match nearest.unwrap_or_default() {
            nearest if nearest == name => Ok(Self(nearest)),
            nearest => Err(UnknownName { name: name.into(), nearest }),
        }
    }
}

impl TryFrom<String> for Avoid {
    type Error = UnknownName;

    fn try_from(name: String) -> Result<Self, UnknownName> {
        name.parse()
    }
}

impl fmt::Display for Avoid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_name_is_taken_and_a_slip_is_not() {
        for name in ["smod", "switch", "f16", "kept-bool", "graph", "hints=expand", "spec_ops=true"]
        {
            assert_eq!(name.parse::<Avoid>().unwrap().to_string(), name);
        }
        for (slip, meant) in [("smodd", "smod"), ("hints=expanded", "hints=expand")] {
            assert_eq!(slip.parse::<Avoid>().unwrap_err().nearest, meant);
        }
    }
}
