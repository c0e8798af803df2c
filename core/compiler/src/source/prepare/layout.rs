//! Gives each buffer a type whose bytes lie right when a language lays it out by its own rules.
//!
//! Gaps become fields, an element with a wide stride gets a struct around it, and a matrix or vector that
//! no rule would place so becomes an array. What has changed type is then loaded and stored part by part.

use rustc_hash::FxHashMap;
use strum::VariantArray;
use warpcheck_ir::{
    Array, Builder, Global, InstData, Matrix, MatrixLayout, Member, Module, Op, Root, Scalar,
    Space, Type, TypeData, Types, Value,
};

use super::words;
use crate::rewrite::expand;
use crate::source::{Dialect, Result, lacks};

/// The most fields that stand for one gap.
const MOST_PADDING: usize = 256;
/// The most components that are copied one by one.
pub(super) const MOST_PARTS: u32 = 4096;

/// A type as it is declared, and the way to its parts.
struct Laid {
    ty: Type,
    shape: Shape,
}

enum Shape {
    /// It is the type that it was.
    Same,
    Array {
        element: Box<Laid>,
        is_wrapped: bool,
    },
    /// The index that each field now has.
    Struct(Vec<(u32, Laid)>),
    /// A matrix, as an array of its rows.
    Rows(Box<Laid>),
    /// A struct's only field, in its place.
    Field(Box<Laid>),
    /// A buffer of words, which stands for this type.
    Words(Type),
}

struct Placer<'a> {
    types: &'a mut Types,
    dialect: Dialect,
    /// The smallest scalar in the buffer, which fills gaps that a word does not.
    filler: Scalar,
    is_uniform: bool,
    /// Every matrix in the buffer is one that `row_major` describes.
    keeps_rows: bool,
}

/// The alignment that is left of `align` after a step of so many bytes.
fn aligned(align: u32, step: u32) -> u32 {
    1 << (align | step).trailing_zeros()
}

fn is_plainly_row_major(matrix: Matrix, layout: MatrixLayout) -> bool {
    layout == MatrixLayout { row_major: true, ..matrix.natural_layout() }
        && matrix.rows.next_power_of_two() == matrix.columns.next_power_of_two()
}

fn is_all_row_major(types: &Types, ty: Type, layout: Option<MatrixLayout>) -> bool {
    match types.get(ty) {
        TypeData::Matrix(matrix) => layout.is_some_and(|it| is_plainly_row_major(matrix, it)),
        TypeData::Array(array) => is_all_row_major(types, array.element, None),
        TypeData::Struct(members) => {
            members.iter().all(|it| is_all_row_major(types, it.ty, it.matrix))
        }
        _ => true,
    }
}

impl Placer<'_> {
    /// `ty` at an address that `align` divides.
    fn place(
        &mut self,
        ty: Type,
        layout: Option<MatrixLayout>,
        align: u32,
        is_field: bool,
    ) -> Result<Laid> {
        let (same, fits) = (Laid { ty, shape: Shape::Same }, self.types.facts(ty).align <= align);
        let row =
            |element, length: u8, stride| Array { element, length: Some(length.into()), stride };
        match self.types.get(ty) {
            TypeData::Vector(scalar, lanes) if !fits => {
                self.array(row(Type::scalar(scalar), lanes, scalar.bytes()), None, align)
            }
            TypeData::Matrix(matrix) => {
                let layout = layout.unwrap_or(matrix.natural_layout());
                let is_short = (if layout.row_major { matrix.columns } else { matrix.rows }) == 3;
                // HLSL says how a matrix lies only on a field.
                let is_native = (layout == matrix.natural_layout() || self.keeps_rows)
                    && (is_field || !self.dialect.is_like_hlsl())
                    && (!self.is_uniform || layout.stride.is_multiple_of(16))
                    && !(self.is_uniform && self.dialect == Dialect::Hlsl && is_short);
                if is_native && fits {
                    Ok(same)
                } else if layout.row_major {
                    let rows = row(
                        Type::vector(matrix.scalar, matrix.columns),
                        matrix.rows,
                        layout.stride,
                    );
                    let rows = self.array(rows, None, align)?;
                    Ok(Laid { ty: rows.ty, shape: Shape::Rows(Box::new(rows)) })
                } else {
                    self.array(row(matrix.column(), matrix.columns, layout.stride), None, align)
                }
            }
            TypeData::Array(array) => Ok(self.array(array, layout, align)?.or_same(ty)),
            TypeData::Struct(members) => {
                Ok(self.structure(&Vec::from(members), align)?.or_same(ty))
            }
            _ => Ok(same),
        }
    }

    fn array(&mut self, array: Array, layout: Option<MatrixLayout>, align: u32) -> Result<Laid> {
        let align = aligned(align, array.stride);
        let element = self.place(array.element, layout, align, false)?;
        let natural = self.types.natural_stride(element.ty);
        if natural > array.stride || self.is_uniform && !array.stride.is_multiple_of(16) {
            return lacks(format!("an array with a stride of {} in this buffer", array.stride));
        }
        let mut inner = element.ty;
        // The elements of an HLSL buffer cannot be arrays.
        let is_bare = matches!(self.types.get(inner), TypeData::Array(_)) && array.length.is_none();
        // Compilers of HLSL differ in whether a field may follow within an array's last stride.
        let is_short = self.is_uniform && self.types.facts(inner).size < array.stride;
        if natural < array.stride || self.dialect == Dialect::Hlsl && (is_bare || is_short) {
            let mut members = vec![Member { ty: inner, offset: 0, matrix: None }];
            self.pad(&mut members, array.stride, align)?;
            inner = self.types.structure_with(members);
        }
        Ok(Laid {
            ty: self.types.array_with(Array { element: inner, ..array }),
            shape: Shape::Array { is_wrapped: inner != element.ty, element: Box::new(element) },
        })
    }

    fn structure(&mut self, old: &[Member], align: u32) -> Result<Laid> {
        let mut order = Vec::from_iter(0..old.len());
        order.sort_by_key(|&index| old[index].offset);
        let (mut members, mut fields) = (Vec::<Member>::new(), Vec::new());
        for index in order {
            let Member { ty, offset, matrix } = old[index];
            let laid = self.place(ty, matrix, aligned(align, offset), true)?;
            let natural = self.types.natural_offset(members.last(), laid.ty);
            let after = members.last().filter(|it| it.ty.is_aggregate());
            let after =
                after.map_or(0, |it| (it.offset + self.types.member_size(it)).next_multiple_of(16));
            let breaks_rows =
                offset < after || laid.ty.is_aggregate() && !offset.is_multiple_of(16);
            if natural > offset || self.is_uniform && breaks_rows {
                return lacks(format!("a field at offset {offset} in this buffer"));
            }
            let needs_fields = match self.dialect {
                Dialect::Wgsl => members.is_empty(),
                // Compilers of HLSL differ in how they align vectors.
                Dialect::Hlsl | Dialect::Slang if laid.ty.lanes() > 1 => true,
                _ => natural < offset,
            };
            if needs_fields {
                self.pad(&mut members, offset, align)?;
            }
            members.push(Member { ty: laid.ty, offset, matrix: matrix.filter(|_| laid.ty == ty) });
            fields.push((index, (members.len() as u32 - 1, laid)));
        }
        // Only GLSL is sure to round a uniform struct's size up.
        if let Some(last) =
            members.last().filter(|_| self.is_uniform && self.dialect != Dialect::Glsl)
        {
            let end = (last.offset + self.types.member_size(last)).next_multiple_of(16);
            self.pad(&mut members, end, align)?;
        }
        fields.sort_by_key(|field| field.0);
        let fields = fields.into_iter().map(|field| field.1).collect();
        Ok(Laid { ty: self.types.structure_with(members), shape: Shape::Struct(fields) })
    }

    /// Adds fields to `members` until they end at `end`.
    fn pad(&mut self, members: &mut Vec<Member>, end: u32, align: u32) -> Result<()> {
        for _ in 0..MOST_PADDING {
            let mut offset = self.types.natural_offset(members.last(), Type::scalar(self.filler));
            if self.is_uniform && members.last().is_some_and(|it| it.ty.is_aggregate()) {
                offset = offset.next_multiple_of(16);
            }
            if offset >= end {
                return Ok(());
            }
            let takes_word = aligned(align, offset) >= 4 && end - offset >= 4;
            let ty = if takes_word { Type::I32 } else { Type::scalar(self.filler) };
            members.push(Member { ty, offset, matrix: None });
        }
        lacks("so wide a gap in a buffer")
    }

    fn buffer(&mut self, ty: Type) -> Result<Laid> {
        const ANY: u32 = 1 << 16;
        match self.types.get(ty) {
            TypeData::Struct(&[Member { ty, offset: 0, matrix }])
                if self.types.facts(ty).runtime =>
            {
                let field = self.place(ty, matrix, ANY, false)?;
                Ok(Laid { ty: field.ty, shape: Shape::Field(Box::new(field)) })
            }
            TypeData::Struct(_) if self.types.facts(ty).runtime && self.dialect.is_like_hlsl() => {
                words::check(self.types, ty)?;
                Ok(Laid { ty: self.types.array(Type::I32, None), shape: Shape::Words(ty) })
            }
            _ => self.place(ty, None, ANY, false),
        }
    }
}

impl Laid {
    fn or_same(self, old: Type) -> Self {
        if self.ty == old { Self { ty: old, shape: Shape::Same } } else { self }
    }

    /// What `steps` become, unless they end at a part of another type and that `matters`.
    fn path(&self, b: &mut Builder<'_>, steps: &[Value], matters: bool) -> Option<Vec<Value>> {
        let (mut first, part, rest) = match (&self.shape, steps) {
            (Shape::Same, _) => return Some(steps.to_vec()),
            (_, []) => return (!matters).then(Vec::new),
            (Shape::Rows(rows), &[column, row]) => return rows.path(b, &[row, column], matters),
            (Shape::Rows(_) | Shape::Words(_), _) => return None,
            (Shape::Field(field), [_, rest @ ..]) => (Vec::new(), &**field, rest),
            (Shape::Array { element, is_wrapped }, [index, rest @ ..]) => (
                [*index].into_iter().chain(is_wrapped.then(|| b.word(0))).collect(),
                &**element,
                rest,
            ),
            (Shape::Struct(fields), [index, rest @ ..]) => {
                let (index, field) =
                    &fields[b.func().const_bits(&b.module().pool, *index)? as usize];
                (vec![b.word(*index)], field, rest)
            }
        };
        first.extend(part.path(b, rest, matters)?);
        Some(first)
    }
}

/// The accesses to one global.
struct Accessed {
    global: Global,
    laid: Laid,
    /// Its declared type is not that of values, since it holds atomics.
    is_apart: bool,
}

impl Accessed {
    /// The path to a `ty` that can be accessed at once. A whole block cannot.
    fn direct(&self, b: &mut Builder<'_>, steps: &[Value], ty: Type) -> Option<Vec<Value>> {
        let is_block = steps.is_empty() && b.module().globals[self.global].is_laid_out();
        (!ty.is_aggregate() || !self.is_apart && !is_block).then_some(())?;
        self.laid.path(b, steps, true)
    }

    /// The path and type of each part of a `ty` at `steps`.
    fn parts(b: &mut Builder<'_>, steps: &[Value], ty: Type) -> Vec<(Vec<Value>, Type)> {
        let count = b.pool().types.part_count(ty).expect("what is copied has a size");
        let part = |index: u32| {
            let part = b.pool().types.part(ty, Some(index.into())).expect("the part exists");
            ([steps, &[b.word(index)]].concat(), part)
        };
        (0..count).map(part).collect()
    }

    fn load(&self, b: &mut Builder<'_>, steps: &[Value], ty: Type) -> Value {
        if let (Shape::Words(whole), Some(scalar)) = (&self.laid.shape, ty.as_scalar()) {
            return words::load(b, self.global, *whole, steps, scalar);
        } else if let Some(path) = self.direct(b, steps, ty) {
            return b.value(Op::Load(self.global.into()), &path, ty);
        }
        let parts = Self::parts(b, steps, ty).into_iter();
        let parts: Vec<_> = parts.map(|(steps, ty)| self.load(b, &steps, ty)).collect();
        b.construct(ty, &parts)
    }

    fn store(&self, b: &mut Builder<'_>, steps: &[Value], value: Value) {
        let ty = b.ty(value);
        if let (Shape::Words(whole), Some(_)) = (&self.laid.shape, ty.as_scalar()) {
            return words::store(b, self.global, *whole, steps, value);
        } else if let Some(path) = self.direct(b, steps, ty) {
            b.push(Op::Store(self.global.into()), &[&[value], &path[..]].concat(), &[], &[]);
            return;
        }
        for (index, (steps, _)) in (0..).zip(Self::parts(b, steps, ty)) {
            let part = b.extract(value, index);
            self.store(b, &steps, part);
        }
    }

    fn rewrite(&self, b: &mut Builder<'_>, data: &InstData) -> Option<Value> {
        let (_, steps) = data.place()?;
        let operands = &data.args[..data.args.len() - steps.len()];
        let path = match (data.op, &self.laid.shape) {
            (Op::Load(_), _) => return Some(self.load(b, steps, b.ty(data.results[0]))),
            (Op::Store(_), _) => {
                self.store(b, steps, operands[0]);
                return None;
            }
            (Op::Length(_), Shape::Words(whole)) => {
                return Some(words::length(b, self.global, *whole));
            }
            (_, Shape::Words(whole)) => vec![words::index(b, *whole, steps)],
            _ => self.laid.path(b, steps, false).expect("a scalar or an array has a place"),
        };
        let results = b.func().types(&data.results);
        let inst = b.push(data.op, &[operands, &path].concat(), &results, &[]);
        b.func()[inst].results.first().copied()
    }
}

pub(super) fn rewrite(module: &mut Module, dialect: Dialect) -> Result<()> {
    let mut atomic = Vec::new();
    for func in module.funcs.values() {
        for data in func.all_insts().map(|inst| &func[inst]) {
            let moved = match data.op {
                Op::Atomic(_, root, _) => {
                    atomic.push(root);
                    continue;
                }
                Op::Load(_) => data.results[0],
                Op::Store(_) => data.args[0],
                _ => continue,
            };
            if module.pool.types.facts(func.ty(moved)).leaves > MOST_PARTS {
                return lacks(format!("a copy of over {MOST_PARTS} components"));
            }
        }
    }
    let mut all = FxHashMap::default();
    for (global, data) in module.globals.iter_mut() {
        let (types, is_apart) = (&mut module.pool.types, atomic.contains(&global.into()));
        let mut laid = Laid { ty: data.ty, shape: Shape::Same };
        if data.is_laid_out() {
            let held =
                Scalar::VARIANTS.iter().copied().filter(|&it| types.facts(data.ty).holds(it));
            let filler =
                held.chain([Scalar::I32]).min_by_key(|it| it.bytes()).unwrap_or(Scalar::I32);
            let keeps_rows = dialect != Dialect::Wgsl && is_all_row_major(types, data.ty, None);
            let is_uniform = data.space() == Space::Uniform;
            laid = Placer { types, dialect, filler, is_uniform, keeps_rows }.buffer(data.ty)?;
            data.ty = laid.ty;
        }
        if is_apart || data.is_laid_out() {
            all.insert(Root::Global(global), Accessed { global, laid, is_apart });
        }
    }
    let needs_work = |data: &InstData| {
        let Some((root, steps)) = data.place() else { return false };
        all.get(&root).is_some_and(|it| {
            it.is_apart || steps.is_empty() || !matches!(it.laid.shape, Shape::Same)
        })
    };
    for func in module.funcs.keys() {
        expand(module, func, needs_work, |b, _, data| all[&data.place()?.0].rewrite(b, data));
    }
    Ok(())
}
