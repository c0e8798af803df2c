//! The kinds of code that programs are made of. Each aims at something that compilers do.

mod addresses;
mod algebra;
mod atomics;
mod bounded;
mod branches;
mod calls;
mod composites;
mod conditions;
mod cooperative;
mod dots;
mod extents;
mod float_atomics;
mod floats;
mod idioms;
mod images;
mod integers;
mod loops;
mod memory;
mod ordinary;
mod passes;
mod records;
mod rounds;
mod subgroups;
mod trips;
mod workgroups;

pub(crate) use self::bounded::{domain as float_domain, ops as bounded_ops};
pub(crate) use self::integers::{INT_OPS, fallback};
use crate::plan::Theme;
use crate::program::Gen;

/// A way to extend a program at the current point.
#[derive(Debug)]
pub(crate) struct Shape {
    /// Its name in reports and in [`crate::Config::avoid`].
    pub name: &'static str,
    pub theme: Theme,
    /// How often it is drawn, beside the other shapes of its theme.
    pub weight: u32,
    /// Appends it, or gives `None` where it does not fit. The code must stay valid either way.
    pub build: fn(&mut Gen<'_, '_>) -> Option<()>,
}

impl Shape {
    pub const fn new(
        name: &'static str,
        theme: Theme,
        weight: u32,
        build: fn(&mut Gen<'_, '_>) -> Option<()>,
    ) -> Self {
        Self { name, theme, weight, build }
    }
}

pub(crate) fn all() -> impl Iterator<Item = &'static Shape> {
    let tables = [
        integers::SHAPES,
        algebra::SHAPES,
        idioms::SHAPES,
        branches::SHAPES,
        conditions::SHAPES,
        extents::SHAPES,
        loops::SHAPES,
        rounds::SHAPES,
        calls::SHAPES,
        composites::SHAPES,
        memory::SHAPES,
        records::SHAPES,
        floats::SHAPES,
        bounded::SHAPES,
        ordinary::SHAPES,
        workgroups::SHAPES,
        atomics::SHAPES,
        subgroups::SHAPES,
        passes::SHAPES,
        dots::SHAPES,
        float_atomics::SHAPES,
        images::SHAPES,
        addresses::SHAPES,
        cooperative::SHAPES,
    ];
    tables.into_iter().flatten()
}

/// The name of every shape.
pub fn shape_names() -> impl Iterator<Item = &'static str> {
    all().map(|shape| shape.name).chain(["dispatches"])
}
