//! Parsing images, samplers and cooperative matrices: their declarations, their ops and their part of a launch.

use super::body::BodyParser;
use super::tokens::{Parsed, Tokens};
use super::{Meaning, error_at};
use crate::cooperative::{Accumulation, Major, MatrixOp};
use crate::func::{Value, Values};
use crate::image::{Format, Image, ImageDecl, ImageOp, ImageUse, Sampler, TexelOffset};
use crate::op::{Op, Prim, Root};
use crate::types::Type;

impl Tokens<'_> {
    /// `DIM FORMAT ACCESS SLOT`, if a kind of image comes next.
    pub(super) fn image_decl(&mut self) -> Parsed<Option<ImageDecl>> {
        let Ok(dim) = self.peek().text.parse() else { return Ok(None) };
        self.take()?;
        let format = self.peek().text.parse::<Format>().ok();
        let texel = match format {
            Some(format) => self.take().map(|_| format.texel())?,
            None => self.parse("a format such as `rgba8`, or `float`, `sint` or `uint`")?,
        };
        let access = match self.eat("sampled")? {
            true => None,
            false => Some(self.parse("`read`, `read_write`, `output` or `sampled`")?),
        };
        let slot = self.slot()?;
        let usage = match access {
            Some(access) => ImageUse::Storage(access),
            None => {
                ImageUse::Sampled(self.eat_on_line("sampler")?.then(|| self.slot()).transpose()?)
            }
        };
        Ok(Some(ImageDecl { slot, dim, texel, format, usage, coherent: self.eat("coherent")? }))
    }

    /// `DIM FORMAT size(..) layers N levels N`, if a kind of image comes next.
    pub(super) fn image(&mut self) -> Parsed<Option<Image>> {
        let Ok(dim) = self.peek().text.parse() else { return Ok(None) };
        self.take()?;
        let format = self.parse("a format such as `rgba8`")?;
        self.expect("size")?;
        let sides: Vec<u32> = self.list(Self::number)?;
        let mut image =
            Image::new(dim, format, std::array::from_fn(|at| sides.get(at).copied().unwrap_or(1)));
        if sides.len() != usize::from(dim.axes()) {
            return Err(self.error(format!("a {dim} has {} axes", dim.axes())));
        }
        image.layers = self.option("layers")?.unwrap_or(image.layers);
        image.levels = self.option("levels")?.unwrap_or(1);
        Ok(Some(image))
    }

    /// `filter(..) wrap(..) border COLOUR levels A..B unnormalized`, of which only the first must be there.
    pub(super) fn sampler(&mut self) -> Parsed<Sampler> {
        let mut sampler = Sampler::default();
        self.expect("filter")?;
        [sampler.magnify, sampler.minify, sampler.mip] = self.three("`nearest` or `linear`")?;
        if self.eat_on_line("wrap")? {
            sampler.wrap = self.three("a mode such as `repeat`")?;
        }
        if self.eat_on_line("border")? {
            sampler.border = self.parse("a colour such as `float_opaque_black`")?;
        }
        if let Some(least) = self.option("levels")? {
            sampler.levels = [least, self.expect("..").and_then(|()| self.number())?];
        }
        sampler.unnormalized = self.eat_on_line("unnormalized")?;
        Ok(sampler)
    }

    fn three<T: std::str::FromStr>(&mut self, what: &str) -> Parsed<[T; 3]> {
        self.list(|tokens| tokens.parse(what))?
            .try_into()
            .map_err(|_| self.error("expected three words"))
    }
}

impl BodyParser<'_, '_> {
    /// The values up to the closing bracket, each after a comma.
    fn further(&mut self, wanted: &[Type]) -> Parsed<Values> {
        let mut args = Values::new();
        while self.tokens.more(false, ")")? {
            args.push(self.value(wanted.get(args.len()).copied())?);
        }
        Ok(args)
    }

    /// `name<channel, offsets..>(image, operands..)`.
    pub(super) fn image(&mut self, name: &str) -> Parsed<Option<Value>> {
        let mut numbers: Vec<i8> = Vec::new();
        let op = if name == "image_atomic" {
            let (op, semantics) = self.tokens.with_semantics("an atomic op")?;
            ImageOp::Atomic(op, semantics)
        } else {
            if self.tokens.at("<") {
                numbers = self.tokens.angled(|tokens| tokens.several(Tokens::number))?;
            }
            let plain = [
                ImageOp::Read,
                ImageOp::Write,
                ImageOp::Fetch,
                ImageOp::Sample,
                ImageOp::Size,
                ImageOp::Levels,
            ];
            match plain.into_iter().find(|op| op.name() == name) {
                Some(op) => op,
                None if numbers.is_empty() => {
                    return Err(self.tokens.expected("`<` and a channel"));
                }
                None => ImageOp::Gather(numbers.remove(0) as u8),
            }
        };
        if numbers.len() > 3 {
            return Err(self.tokens.error("an offset has at most three numbers"));
        }
        let offset =
            TexelOffset(std::array::from_fn(|axis| numbers.get(axis).copied().unwrap_or(0)));
        self.tokens.expect("(")?;
        let name = self.tokens.name()?;
        let Meaning::Global(image) = self.meaning(name)? else {
            return Err(error_at(name, format!("`{}` is no image", name.content())));
        };
        let signature =
            self.builder.module().globals[image].image().and_then(|it| it.signature(op));
        let args = self.further(&signature.unwrap_or_default().0)?;
        Ok(self.builder.image(op, image, offset, &args))
    }

    pub(super) fn matrix(&mut self, name: &str) -> Parsed<Option<Value>> {
        if matches!(name, "matrix_load" | "matrix_store") {
            return self.transfer(name == "matrix_load");
        }
        let pool = self.builder.pool();
        let (op, stated) = match name {
            "matrix_fill" => (MatrixOp::Fill, Some(self.type_argument()?)),
            "matrix_scale" => (MatrixOp::Scale, None),
            "matrix_map" => self.tokens.angled(|tokens| {
                let prim = Prim::from_name(tokens.name()?.text)
                    .ok_or_else(|| tokens.error("there is no such op"))?;
                Ok((MatrixOp::Map(prim), tokens.eat(",")?.then(|| tokens.ty(pool)).transpose()?))
            })?,
            _ if !self.tokens.at("<") => (MatrixOp::MulAdd(Accumulation::default()), None),
            _ => self.tokens.angled(|tokens| {
                let signed = tokens.eat("signed")?;
                tokens.eat(",")?;
                Ok((
                    MatrixOp::MulAdd(Accumulation { signed, saturates: tokens.eat("saturates")? }),
                    None,
                ))
            })?,
        };
        let args = self.arguments(&[])?;
        let like = if matches!(op, MatrixOp::MulAdd(_)) { args.last() } else { args.first() };
        let ty = stated.or(like.map(|&like| self.builder.ty(like))).unwrap_or(Type::I32);
        Ok(Some(self.builder.value(Op::Matrix(op), &args, ty)))
    }

    /// `<MAJOR, type>(place, stride)` or `<MAJOR>(place, matrix, stride)`.
    fn transfer(&mut self, loads: bool) -> Parsed<Option<Value>> {
        let pool = self.builder.pool();
        let (major, ty): (Major, _) = self.tokens.angled(|tokens| {
            let major = tokens.parse("`rows` or `columns`")?;
            Ok((
                major,
                loads.then(|| tokens.expect(",").and_then(|()| tokens.ty(pool))).transpose()?,
            ))
        })?;
        self.tokens.expect("(")?;
        let place = self.place()?;
        let Root::Global(global) = place.root else {
            return Err(self.tokens.error("a matrix lies in a global array"));
        };
        let mut args = self.further(&[])?;
        args.extend(place.path);
        let op = if loads { Op::MatrixLoad(global, major) } else { Op::MatrixStore(global, major) };
        let inst = self.builder.push(op, &args, ty.as_slice(), &[]);
        Ok(self.builder.func()[inst].results.first().copied())
    }
}
