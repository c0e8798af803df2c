//! What is done with images. Each language has its own functions, and its own order of their arguments.

use warpcheck_ir::image::{Dim, ImageDecl, ImageOp, ImageUse, Texel, TexelOffset};
use warpcheck_ir::{Global, InstData, Prim, Scalar, Type};

use super::threads::Cell;
use super::{Body, cells};
use crate::source::Dialect::{Glsl, Hlsl, Slang, Wgsl};
use crate::source::text::expr::{Binding, Expr, Facts, Sign};
use crate::source::text::globals::Declared;
use crate::source::text::images::glsl_type;
use crate::source::text::stmt::Stmt;
use crate::source::{Result, lacks};

/// One op on an image.
struct Use {
    op: ImageOp,
    image: ImageDecl,
    declared: Declared,
    /// Positions and levels are signed, and a texel has the image's sign.
    args: Vec<Expr>,
    offset: Option<Expr>,
    result: Type,
}

impl Use {
    /// The offset as a last argument.
    fn moved(&self) -> String {
        self.offset.as_ref().map(|it| format!(", {}", it.text)).unwrap_or_default()
    }

    fn sampler(&self) -> &str {
        self.declared.sampler.as_deref().unwrap_or_default()
    }
}

impl Body<'_, '_> {
    pub(super) fn image(
        &mut self,
        op: ImageOp,
        global: Global,
        offset: TexelOffset,
        data: &InstData,
    ) -> Result<Option<Expr>> {
        let image = self.w.module.globals[global].image().expect("the op is verified");
        let declared = self.w.globals[&global].clone();
        let (own, mut args) = (declared.flavour.sign, Vec::new());
        for (index, arg) in self.take_all(&data.args).into_iter().enumerate() {
            let is_texel = index > 0 && matches!(op, ImageOp::Write | ImageOp::Atomic(..));
            let arg = if arg.facts.acts { self.plain(arg) } else { arg };
            args.push(self.w.signed(arg, if is_texel { own } else { Sign::Signed }));
        }
        let axes = &offset.0[..image.offset_axes(op)];
        let offset = (offset != TexelOffset::default()).then(|| {
            let mut lanes = Vec::from_iter(
                axes.iter()
                    .map(|&it| self.w.number(Scalar::I32, u64::from(it as u32), Sign::Signed)),
            );
            let ty = Type::vector(Scalar::I32, lanes.len() as u8);
            if lanes.len() == 1 {
                lanes.remove(0)
            } else {
                self.w.construct(ty, Sign::Signed, lanes)
            }
        });
        let facts = Facts { reads: cells(global.into()), faults: true, ..Facts::VARIES }
            .with(Facts::of(&args));
        if let ImageOp::Atomic(op, semantics) = op {
            let (name, position) = (&declared.text, args.remove(0).text);
            let cell = |text| {
                Expr::new(text, Binding::Postfix, Type::scalar(image.texel.scalar()), own, facts)
            };
            let cell = match self.dialect() {
                Wgsl => return lacks("an atomic on an image"),
                Glsl => Cell::Texel(cell(format!("{name}, {position}"))),
                Hlsl | Slang => Cell::Place(cell(format!("{name}[{position}]"))),
            };
            return self.atomic_on(cell, (op, semantics), args, data);
        } else if op == ImageOp::Sample && image.texel != Texel::Float && self.dialect() != Glsl {
            return lacks("sampling an image of integers");
        }
        self.flush(if op == ImageOp::Write { cells(global.into()) } else { 0 });
        let result = data.results.first().map_or(Type::BOOL, |&it| self.func.ty(it));
        let is_query = matches!(op, ImageOp::Size | ImageOp::Levels);
        let it = Use { op, image, declared, args, offset, result };
        let (text, size_sign) = match self.dialect() {
            Wgsl if op == ImageOp::Write => return self.wgsl_write(it).map(|()| None),
            Wgsl => (self.wgsl_image(it)?, Sign::Unsigned),
            Glsl => (self.glsl_image(&it), Sign::Signed),
            Hlsl | Slang => (self.hlsl_image(it), Sign::Unsigned),
        };
        if op == ImageOp::Write {
            self.out.push(Stmt::Act(text));
            return Ok(None);
        }
        Ok(Some(Expr::new(
            text,
            Binding::Postfix,
            result,
            if is_query { size_sign } else { own },
            facts,
        )))
    }

    fn glsl_image(&mut self, it: &Use) -> String {
        let name = match &it.declared.sampler {
            Some(sampler) => {
                format!("{}({}, {sampler})", glsl_type(it.image, "sampler"), it.declared.text)
            }
            None => it.declared.text.clone(),
        };
        if it.image.usage == ImageUse::Sampled(None) {
            self.w.extensions.insert("GL_EXT_samplerless_texture_functions");
        }
        let args = String::from_iter(it.args.iter().map(|it| format!(", {}", it.text)));
        let (variant, moved) = (if it.offset.is_some() { "Offset" } else { "" }, it.moved());
        match it.op {
            ImageOp::Read | ImageOp::Atomic(..) => format!("imageLoad({name}{args})"),
            ImageOp::Write => format!("imageStore({name}{args})"),
            ImageOp::Fetch => format!("texelFetch{variant}({name}{args}{moved})"),
            ImageOp::Sample => format!("textureLod{variant}({name}{args}{moved})"),
            ImageOp::Gather(channel) => {
                format!("textureGather{variant}({name}{args}{moved}, {channel})")
            }
            ImageOp::Size if matches!(it.image.usage, ImageUse::Storage(_)) => {
                format!("imageSize({name})")
            }
            ImageOp::Size => format!("textureSize({name}{args})"),
            ImageOp::Levels => format!("textureQueryLevels({name})"),
        }
    }

    fn hlsl_image(&mut self, mut it: Use) -> String {
        let (name, dim, sign) = (it.declared.text.clone(), it.image.dim, it.declared.flavour.sign);
        let (is_narrow, moved) = (it.declared.has_atomics, it.moved());
        match it.op {
            ImageOp::Read if is_narrow => {
                format!(
                    "{}({name}[{}], 0, 0, 1)",
                    self.w.type_name(it.result, sign),
                    it.args[0].text
                )
            }
            ImageOp::Read | ImageOp::Atomic(..) => format!("{name}[{}]", it.args[0].text),
            ImageOp::Write => {
                let texel = if is_narrow { self.part(&it.args[1], 0) } else { it.args.remove(1) };
                format!("{name}[{}] = {}", it.args[0].text, texel.text)
            }
            ImageOp::Fetch if dim == Dim::Buffer => format!("{name}.Load({})", it.args[0].text),
            ImageOp::Fetch => {
                format!(
                    "{name}.Load(int{}({}, {}){moved})",
                    dim.texel_lanes() + 1,
                    it.args[0].text,
                    it.args[1].text
                )
            }
            ImageOp::Sample => format!(
                "{name}.SampleLevel({}, {}, {}{moved})",
                it.sampler(),
                it.args[0].text,
                it.args[1].text
            ),
            ImageOp::Gather(channel) => {
                let colour = ["Red", "Green", "Blue", "Alpha"][usize::from(channel)];
                format!("{name}.Gather{colour}({}, {}{moved})", it.sampler(), it.args[0].text)
            }
            ImageOp::Size | ImageOp::Levels => {
                let has_levels =
                    matches!(it.image.usage, ImageUse::Sampled(_)) && dim != Dim::Buffer;
                let sides = ["x", "y", "z"][..dim.size_lanes().into()].join(", ");
                let ty = self.w.type_name(it.result, Sign::Unsigned);
                let (param, query) = if has_levels {
                    ("uint level", format!("level, {sides}, levels"))
                } else {
                    ("", sides.clone())
                };
                let value =
                    if it.op == ImageOp::Size { format!("{ty}({sides})") } else { "levels".into() };
                let text = format!(
                    "{ty} $({param}) {{\n  uint {sides}, levels;\n  {name}.GetDimensions({query});\n  return {value};\n}}"
                );
                let level = it.args.pop().map(|level| self.w.signed(level, Sign::Unsigned).text);
                format!(
                    "{}({})",
                    self.w.helper(it.op.name(), &text),
                    level.unwrap_or(if has_levels { "0u" } else { "" }.into())
                )
            }
        }
    }

    /// A position or a point as WGSL takes it: the layer is an integer of its own.
    fn layered(&mut self, at: Expr, dim: Dim) -> [Option<Expr>; 2] {
        if !dim.is_arrayed() {
            return [Some(at), None];
        }
        let (at, last) = (self.plain(at.clone()), at.ty.lanes() - 1);
        let scalar = at.ty.component().expect("it is a vector");
        let mut layer = self.part(&at, last.into());
        if scalar.is_float() {
            layer.text = format!("i32(round({}))", layer.text);
        }
        [Some(at.then(&self.swizzle(0..last), Type::vector(scalar, last))), Some(layer)]
    }

    fn wgsl_image(&mut self, mut it: Use) -> Result<String> {
        let (name, dim) = (it.declared.text.clone(), it.image.dim);
        let mut args = std::mem::take(&mut it.args);
        let text = |all: &[Expr]| String::from_iter(all.iter().map(|it| format!(", {}", it.text)));
        if !matches!(it.op, ImageOp::Size | ImageOp::Levels) {
            let first = self.hidden(args.remove(0));
            args.splice(..0, self.layered(first, dim).into_iter().flatten());
        }
        if let Some(offset) = it.offset.take_if(|_| it.op == ImageOp::Fetch) {
            args[0] = self.prim(Prim::Add, vec![args[0].clone(), offset], args[0].ty)?;
        }
        Ok(match it.op {
            ImageOp::Sample if dim == Dim::Line => return lacks("sampling a level of an image1d"),
            ImageOp::Sample => {
                format!("textureSampleLevel({name}, {}{}{})", it.sampler(), text(&args), it.moved())
            }
            ImageOp::Gather(channel) => format!(
                "textureGather({channel}, {name}, {}{}{})",
                it.sampler(),
                text(&args),
                it.moved()
            ),
            ImageOp::Size if dim.is_arrayed() => {
                format!("vec3(textureDimensions({name}{}), textureNumLayers({name}))", text(&args))
            }
            ImageOp::Size => format!("textureDimensions({name}{})", text(&args)),
            ImageOp::Levels => format!("textureNumLevels({name})"),
            _ => format!("textureLoad({name}{})", text(&args)),
        })
    }

    /// A write outside the image does nothing in the IR, and in WGSL may land on any texel.
    fn wgsl_write(&mut self, mut it: Use) -> Result<()> {
        let (texel, position) = (it.args.remove(1), it.args.remove(0));
        let position = self.w.signed(position, Sign::Unsigned);
        let (position, name, dim) = (self.plain(position), it.declared.text.clone(), it.image.dim);
        let size = self.wgsl_image(Use { op: ImageOp::Size, ..it })?;
        let inside = format!("all({} < {size})", position.text);
        let parts = self.layered(position, dim).into_iter().flatten();
        let call = format!(
            "textureStore({name}, {}{})",
            String::from_iter(parts.map(|it| it.text + ", ")),
            texel.text
        );
        let inside = Expr::new(inside, Binding::Postfix, Type::BOOL, Sign::Unsigned, Facts::VARIES);
        self.out.push(Stmt::when(inside, vec![Stmt::Act(call)]));
        Ok(())
    }
}
