//! Shapes on both sides of the conditions under which our own passes fire.

use super::Shape;

pub(super) const SHAPES: &[Shape] = &[];
