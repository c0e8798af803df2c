//! Float code as shaders have it: undecorated, inexact, and compared within the oracle's bounds.
//!
//! Each shape keeps its floats to itself and stores its results as floats. It knows the range of each
//! real value, and guards an op as a programmer would where that leaves its domain.

mod flow;
mod formula;
mod geometry;
mod identities;
mod real;
mod terms;
mod transforms;

pub(super) use self::identities::{consume, produce};
pub(super) use self::real::{op, small_constant};
pub(super) use self::transforms::consume as transform;
use super::Shape;
use crate::plan::Theme;

pub(super) const SHAPES: &[Shape] = &[
    Shape::new("float-formula", Theme::OrdinaryFloat, 8, formula::shape),
    Shape::new("float-identity", Theme::OrdinaryFloat, 32, identities::shape),
    Shape::new("float-transform", Theme::Linear, 10, transforms::shape),
    Shape::new("float-geometry", Theme::Linear, 2, geometry::shape),
    Shape::new("float-accumulation", Theme::OrdinaryFloat, 4, flow::accumulation),
    Shape::new("float-branch", Theme::OrdinaryFloat, 3, flow::branch),
    Shape::new("float-lookup", Theme::OrdinaryFloat, 2, flow::lookup),
    Shape::new("float-call", Theme::OrdinaryFloat, 2, flow::call),
    Shape::new("float-exchange", Theme::OrdinaryFloat, 16, flow::exchange),
    Shape::new("float-reduction", Theme::OrdinaryFloat, 2, flow::reduction),
];
