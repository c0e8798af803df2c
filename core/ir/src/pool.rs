//! Interned constants, attributes and switch labels: equal handles are equal things.

use std::ops::Index;
use std::sync::Arc;

use cranelift_entity::entity_impl;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::types::{Scalar, Type, Types};

/// A constant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Const(u32);
entity_impl!(Const, "const");

/// What a [`Const`] is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ConstData {
    /// One component, zero-extended.
    Scalar(Scalar, u64),
    /// A vector, matrix, array or struct, part by part.
    Composite(Type, Box<[Const]>),
    /// A matrix, array or struct of zeros, or the null pointer. Never a scalar or vector.
    Zero(Type),
    /// Poison.
    Undef(Type),
}

/// A debug name, a source location and decorations. None of them changes what a program does.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Attrs(u32);
entity_impl!(Attrs, "attrs");

impl Attrs {
    /// No attributes.
    pub const NONE: Self = Self(0);
}

/// A place in the source that a front end's input was compiled from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// The file's name.
    pub file: Arc<str>,
    /// Counted from 1.
    pub line: u32,
    /// Counted from 1; 0 if unknown.
    pub column: u32,
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// What an [`Attrs`] holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct AttrsData {
    /// The name of a value or variable.
    pub name: Option<Arc<str>>,
    /// On a global or variable: the names of its struct's fields, then those of the structs nested in
    /// it, depth first. An empty name, or none, stands for a field without one.
    pub fields: Vec<Arc<str>>,
    /// Where an instruction came from.
    pub location: Option<Location>,
    /// SPIR-V decorations that the IR has no word for: the decoration's number, then its literals.
    pub decorations: Vec<Vec<u32>>,
}

/// The labels of a switch: a list of selector values for each arm but the last, the default.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Labels(u32);
entity_impl!(Labels, "labels");

/// Everything that a module interns.
#[derive(Clone, Debug)]
pub struct Pool {
    /// Arrays and structs.
    pub types: Types,
    consts: IndexSet<ConstData, FxBuildHasher>,
    attrs: IndexSet<AttrsData, FxBuildHasher>,
    labels: IndexSet<Vec<Vec<u64>>, FxBuildHasher>,
}

impl Default for Pool {
    fn default() -> Self {
        Self {
            types: Types::default(),
            consts: IndexSet::default(),
            attrs: IndexSet::from_iter([AttrsData::default()]),
            labels: IndexSet::default(),
        }
    }
}

impl Pool {
    fn intern(&mut self, data: ConstData) -> Const {
        Const(self.consts.insert_full(data).0 as u32)
    }

    /// A scalar with the low bits of `bits`.
    pub fn scalar(&mut self, scalar: Scalar, bits: u64) -> Const {
        self.intern(ConstData::Scalar(scalar, bits & scalar.mask()))
    }

    /// A scalar or vector with `bits` in every lane. Any other type gives its zero.
    pub fn splat(&mut self, ty: Type, bits: u64) -> Const {
        match ty.basic() {
            Some((scalar, 1)) => self.scalar(scalar, bits),
            Some((scalar, lanes)) => {
                let lane = self.scalar(scalar, bits);
                self.composite(ty, vec![lane; lanes.into()])
            }
            None => self.intern(ConstData::Zero(ty)),
        }
    }

    /// The zero, `false` or null of `ty`.
    pub fn zero(&mut self, ty: Type) -> Const {
        self.splat(ty, 0)
    }

    /// Poison of type `ty`.
    pub fn undef(&mut self, ty: Type) -> Const {
        self.intern(ConstData::Undef(ty))
    }

    /// A vector, matrix, array or struct of `parts`.
    pub fn composite(&mut self, ty: Type, parts: Vec<Const>) -> Const {
        self.intern(ConstData::Composite(ty, parts.into()))
    }

    /// Every constant, parts first.
    pub fn consts(&self) -> impl Iterator<Item = Const> + use<> {
        (0..self.consts.len() as u32).map(Const)
    }

    /// The type of `constant`.
    #[inline]
    pub fn const_type(&self, constant: Const) -> Type {
        match self[constant] {
            ConstData::Scalar(scalar, _) => Type::scalar(scalar),
            ConstData::Composite(ty, _) | ConstData::Zero(ty) | ConstData::Undef(ty) => ty,
        }
    }

    /// The bits of a scalar.
    #[inline]
    pub fn bits(&self, constant: Const) -> Option<u64> {
        if let ConstData::Scalar(_, bits) = self[constant] { Some(bits) } else { None }
    }

    /// The bits of a scalar, or of a vector whose lanes are all the same.
    #[inline]
    pub fn splat_bits(&self, constant: Const) -> Option<u64> {
        match &self[constant] {
            ConstData::Composite(ty, parts) if ty.basic().is_some() => {
                let first = *parts.first()?;
                self.bits(first).filter(|_| parts.iter().all(|&part| part == first))
            }
            _ => self.bits(constant),
        }
    }

    /// Part `index` of a composite, zero or poison constant.
    pub fn const_part(&mut self, constant: Const, index: u32) -> Option<Const> {
        let part = self.types.part(self.const_type(constant), Some(index.into()))?;
        match &self[constant] {
            ConstData::Scalar(..) => None,
            ConstData::Composite(_, parts) => parts.get(index as usize).copied(),
            ConstData::Zero(_) => Some(self.zero(part)),
            ConstData::Undef(_) => Some(self.undef(part)),
        }
    }

    /// Interns attributes.
    pub fn attrs(&mut self, data: AttrsData) -> Attrs {
        Attrs(self.attrs.insert_full(data).0 as u32)
    }

    /// `attrs` with another name.
    pub fn named(&mut self, attrs: Attrs, name: &str) -> Attrs {
        self.attrs(AttrsData { name: Some(name.into()), ..self[attrs].clone() })
    }

    /// Interns the labels of a switch, each zero-extended.
    pub fn labels(&mut self, arms: Vec<Vec<u64>>) -> Labels {
        Labels(self.labels.insert_full(arms).0 as u32)
    }
}

impl Index<Const> for Pool {
    type Output = ConstData;

    #[inline]
    fn index(&self, constant: Const) -> &ConstData {
        &self.consts[constant.0 as usize]
    }
}

impl Index<Attrs> for Pool {
    type Output = AttrsData;

    #[inline]
    fn index(&self, attrs: Attrs) -> &AttrsData {
        &self.attrs[attrs.0 as usize]
    }
}

impl Index<Labels> for Pool {
    type Output = [Vec<u64>];

    #[inline]
    fn index(&self, labels: Labels) -> &[Vec<u64>] {
        &self.labels[labels.0 as usize]
    }
}
