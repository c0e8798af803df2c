//! The declarations of images and samplers.

use warpcheck_ir::Access;
use warpcheck_ir::image::{Dim, Format, ImageDecl, ImageUse, Numeric, Texel};
use warpcheck_ir::{Scalar, Type};

use super::Writer;
use super::expr::Sign;
use super::globals::{Declared, qualifiers};
use crate::source::Dialect::{Glsl, Hlsl, Slang, Wgsl};
use crate::source::{Result, lacks};

/// How a shape ends the name of a type in GLSL and HLSL.
fn suffix(dim: Dim) -> &'static str {
    match dim {
        Dim::Line => "1D",
        Dim::Lines => "1DArray",
        Dim::Plane => "2D",
        Dim::Planes => "2DArray",
        Dim::Volume => "3D",
        Dim::Cube => "Cube",
        Dim::Cubes => "CubeArray",
        Dim::Buffer => "Buffer",
    }
}

/// The GLSL type of `image` as an `image`, a `texture` or a `sampler`.
pub fn glsl_type(image: ImageDecl, kind: &str) -> String {
    let prefix = match image.texel {
        Texel::Float => "",
        Texel::Sint => "i",
        Texel::Uint => "u",
    };
    format!("{prefix}{kind}{}", suffix(image.dim))
}

fn wgsl_format(format: Format) -> String {
    let numeric = match format.numeric() {
        Numeric::Unorm => "unorm",
        Numeric::Snorm => "snorm",
        Numeric::Uint => "uint",
        Numeric::Sint => "sint",
        Numeric::Float => "float",
    };
    format!("{}{}{numeric}", &"rgba"[..format.widths().len()], format.widths()[0])
}

impl Writer<'_> {
    pub(super) fn image_declaration(
        &mut self,
        image: ImageDecl,
        declared: &mut Declared,
    ) -> Result<String> {
        let sign = if image.texel == Texel::Sint { Sign::Signed } else { Sign::Unsigned };
        declared.flavour = sign.into();
        let (name, dim) = (declared.text.clone(), image.dim);
        let sampler = if let ImageUse::Sampled(slot) = image.usage { slot } else { None };
        let is_combined = sampler == Some(image.slot);
        let access = if let ImageUse::Storage(access) = image.usage { Some(access) } else { None };
        if self.dialect != Glsl && access.is_some() && (dim.is_cube() || image.format.is_none()) {
            return lacks("a storage image that is a cube, or has no format");
        }
        let place = self.binding(
            image.slot,
            &image
                .format
                .filter(|_| access.is_some())
                .map(|it| format!(", {it}"))
                .unwrap_or_default(),
        );
        let mut text = match (self.dialect, access) {
            (Glsl, Some(access)) => {
                format!(
                    "{place} uniform {}{} {name};",
                    qualifiers(access, image.coherent),
                    glsl_type(image, "image")
                )
            }
            (Glsl, None) => format!(
                "{place} uniform {} {name};",
                glsl_type(image, if is_combined { "sampler" } else { "texture" })
            ),
            (Wgsl, _) if is_combined => return lacks("a combined image and sampler"),
            (Wgsl, _) => format!("{place} var {name}: {};", self.wgsl_type(image, sign)?),
            (Hlsl | Slang, _) => {
                // Atomics need an image of scalars.
                let lanes = if declared.has_atomics { 1 } else { 4 };
                let texel = self.type_name(Type::vector(image.texel.scalar(), lanes), sign);
                let kind = if dim == Dim::Buffer {
                    "Buffer".into()
                } else {
                    format!("Texture{}", suffix(dim))
                };
                let marks = match image.format.filter(|_| access.is_some()) {
                    None => String::new(),
                    Some(format) => {
                        let shared = if image.coherent { "globallycoherent " } else { "" };
                        format!("{} {shared}RW", self.format_marks(format))
                    }
                };
                format!("{place} {marks}{kind}<{texel}> {name};")
            }
        };
        if let Some(slot) = sampler.filter(|_| !is_combined || self.dialect != Glsl) {
            let (place, name) = (self.binding(slot, ""), self.named("sampler"));
            text += &match self.dialect {
                Wgsl => format!("\n{place} var {name}: sampler;"),
                Glsl => format!("\n{place} uniform sampler {name};"),
                Hlsl | Slang => format!("\n{place} SamplerState {name};"),
            };
            declared.sampler = Some(name);
        }
        Ok(text)
    }

    /// DXC and Slang read the first attribute, and glslang the second.
    fn format_marks(&self, format: Format) -> String {
        let name = format.to_string().replace('_', "");
        match self.dialect {
            Hlsl => format!("[[vk::image_format(\"{name}\")]] [[spv::format_{name}]]"),
            _ => format!("[[vk::image_format(\"{format}\")]]"),
        }
    }

    fn wgsl_type(&mut self, image: ImageDecl, sign: Sign) -> Result<String> {
        let shape = match image.dim {
            Dim::Line => "1d",
            Dim::Plane => "2d",
            Dim::Planes => "2d_array",
            Dim::Volume => "3d",
            Dim::Cube => "cube",
            Dim::Cubes => "cube_array",
            Dim::Lines | Dim::Buffer => return lacks(format!("the shape {}", image.dim)),
        };
        let (ImageUse::Storage(access), Some(format)) = (image.usage, image.format) else {
            let scalar: Scalar = image.texel.scalar();
            return Ok(format!("texture_{shape}<{}>", self.type_name(Type::scalar(scalar), sign)));
        };
        if format.is_extended() {
            return lacks(format!("a storage image of {format}"));
        }
        let access = match access {
            Access::Output => "write",
            Access::ReadWrite => "read_write",
            Access::Read | Access::Uniform => "read",
        };
        Ok(format!("texture_storage_{shape}<{}, {access}>", wgsl_format(format)))
    }
}
