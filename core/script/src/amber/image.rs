//! `IMAGE` and `SAMPLER`, in and out. Cubes, layers, raw data and filtering between levels are warpcheck's own.

use warpcheck_ir::image::{Dim, Filter, Image, Sampler};
use warpcheck_ir::launch::BufferId;

use super::Parser;
use super::types::texel_format;
use crate::error::{Error, Result};
use crate::layout::Packing;
use crate::number;
use crate::tokens::unexpected;

/// Each word, with what it means alone and with `LAYERS`.
const DIMS: [(&str, Dim, Option<Dim>); 5] = [
    ("DIM_BUFFER", Dim::Buffer, None),
    ("DIM_1D", Dim::Line, Some(Dim::Lines)),
    ("DIM_2D", Dim::Plane, Some(Dim::Planes)),
    ("DIM_3D", Dim::Volume, None),
    ("DIM_CUBE", Dim::Cube, Some(Dim::Cubes)),
];
const SIDES: [&str; 3] = ["WIDTH", "HEIGHT", "DEPTH"];
const WRAPS: [&str; 3] = ["ADDRESS_MODE_U", "ADDRESS_MODE_V", "ADDRESS_MODE_W"];

impl Parser<'_> {
    pub(super) fn image(&mut self) -> Result {
        let name = self.tokens.word("the image's name")?;
        let (mut type_name, mut dims, mut size, mut layers, mut levels) =
            (None, DIMS[2], [1; 3], None, 1);
        let mut raw = None;
        while let Some(keyword) =
            self.tokens.peek().filter(|it| !matches!(*it, "DATA" | "FILL" | "SERIES_FROM" | "FILE"))
        {
            self.tokens.next();
            match keyword {
                "FORMAT" | "DATA_TYPE" => type_name = Some(self.tokens.word("a format")?),
                "RAW" => raw = Some(self.tokens.word("a scalar type")?),
                "MIP_LEVELS" => levels = self.tokens.u32("a number of levels")?,
                "LAYERS" => layers = Some(self.tokens.u32("a number of layers")?),
                "SAMPLES" if self.tokens.u32("a number of samples")? != 1 => {
                    return Err(Error::unsupported("multisampled images"));
                }
                "SAMPLES" => {}
                _ if let Some(axis) = SIDES.iter().position(|it| *it == keyword) => {
                    size[axis] = self.tokens.u32("a size")?
                }
                _ => {
                    dims = *DIMS
                        .iter()
                        .find(|it| it.0 == keyword)
                        .ok_or_else(|| unexpected(keyword, "FORMAT, DIM_2D, WIDTH or DATA"))?
                }
            }
        }
        let type_name = type_name.ok_or_else(|| Error::invalid("the image has no FORMAT"))?;
        let layout = self.data_type(raw.unwrap_or(type_name), Packing::Std430)?;
        let format = texel_format(type_name)
            .ok_or_else(|| Error::unsupported(format!("images of {type_name}")))?;
        let mut image = Image::new(layers.and(dims.2).unwrap_or(dims.1), format, size);
        (image.layers, image.levels) = (layers.unwrap_or(image.layers), levels);
        image.check().map_err(Error::invalid)?;
        let length = usize::try_from(image.bytes()).unwrap_or(usize::MAX);
        let mut bytes = match self.tokens.peek() {
            Some("DATA") => self.tokens.expect("DATA").and_then(|()| self.data(&layout))?,
            Some(_) => self.sized(&layout, length / layout.stride())?,
            None => Vec::new(),
        };
        if ![0, image.offset(1), image.bytes()].contains(&(bytes.len() as u64)) {
            let texels = |bytes: u64| bytes / u64::from(format.bytes());
            return Err(Error::invalid(format!(
                "the image has {} texels, and {} are given",
                texels(image.offset(1)),
                texels(bytes.len() as u64)
            )));
        }
        self.draft.spend(length - bytes.len())?;
        bytes.resize(length, 0);
        let id = self.declare_buffer(name, type_name, layout, bytes)?;
        self.draft.launch.buffers[id].image = Some(image);
        self.formats.insert(id, format);
        Ok(())
    }

    /// Makes `id` a texel buffer, unless it is one.
    pub(super) fn make_texel_buffer(&mut self, id: BufferId) -> Result {
        let buffer = &mut self.draft.launch.buffers[id];
        let format = *self.formats.get(&id).ok_or_else(|| {
            Error::unsupported(format!("texels of the type of `{}`", buffer.name))
        })?;
        let texels =
            Image::new(Dim::Buffer, format, [buffer.bytes.len() as u32 / format.bytes(), 1, 1]);
        match *buffer.image.get_or_insert(texels) == texels {
            true => texels.check().map_err(Error::invalid),
            false => {
                Err(Error::invalid(format!("`{}` is an image, and no texel buffer", buffer.name)))
            }
        }
    }

    pub(super) fn sampler(&mut self) -> Result {
        let (name, mut sampler) = (self.tokens.word("the sampler's name")?, Sampler::default());
        sampler.levels = [0, 1];
        while let Some(keyword) = self.tokens.next() {
            if matches!(keyword, "NORMALIZED_COORDS" | "UNNORMALIZED_COORDS") {
                sampler.unnormalized = keyword == "UNNORMALIZED_COORDS";
                continue;
            }
            let word = self.tokens.word("a value")?;
            let filter =
                || word.parse::<Filter>().map_err(|_| unexpected(word, "nearest or linear"));
            match keyword {
                "MAG_FILTER" => sampler.magnify = filter()?,
                "MIN_FILTER" => sampler.minify = filter()?,
                "MIP_FILTER" => sampler.mip = filter()?,
                "BORDER_COLOR" => {
                    sampler.border =
                        word.parse().map_err(|_| unexpected(word, "a border colour"))?
                }
                "MIN_LOD" | "MAX_LOD" => {
                    let level = number::float(word).ok_or_else(|| unexpected(word, "a level"))?;
                    if level.fract() != 0.0 || level < 0.0 {
                        return Err(Error::unsupported(format!(
                            "a {keyword} that is no whole number"
                        )));
                    }
                    sampler.levels[usize::from(keyword == "MAX_LOD")] = level as u16;
                }
                "COMPARE" if word == "on" => {
                    return Err(Error::unsupported("samplers that compare"));
                }
                "COMPARE" | "COMPARE_OP" => {}
                _ if word == "mirrored_clamp_to_edge" => return Err(Error::unsupported(word)),
                _ => {
                    let axis = WRAPS
                        .iter()
                        .position(|it| *it == keyword)
                        .ok_or_else(|| unexpected(keyword, "a setting of a sampler"))?;
                    sampler.wrap[axis] =
                        word.parse().map_err(|_| unexpected(word, "an address mode"))?;
                }
            }
        }
        if sampler.unnormalized {
            sampler.levels = [0; 2];
        }
        sampler.check().map_err(Error::invalid)?;
        self.samplers.declare(name, sampler)
    }
}

/// The declaration of `image`, up to its initialiser. That lists channels, or numbers of the type `raw`.
pub(super) fn image_head(name: &str, image: Image, raw: Option<&str>) -> String {
    let format = image.format.vulkan_name();
    if image.dim == Dim::Buffer && raw.is_none() {
        return format!("BUFFER {name} DATA_TYPE {format}");
    }
    let (dim, ..) = DIMS
        .iter()
        .find(|it| it.1 == image.dim || it.2 == Some(image.dim))
        .expect("each has a word");
    let mut head = format!("IMAGE {name} FORMAT {format}");
    head.extend((image.levels > 1).then(|| format!(" MIP_LEVELS {}", image.levels)));
    head.extend([format!(" {dim}")]);
    head.extend(
        SIDES
            .iter()
            .zip(image.size)
            .take(image.dim.axes().into())
            .map(|(side, size)| format!(" {side} {size}")),
    );
    head.extend(image.dim.is_arrayed().then(|| format!(" LAYERS {}", image.layers)));
    head.extend(raw.map(|raw| format!(" RAW {raw}")));
    head
}

/// Whether Amber can make `image` with all its content.
pub(super) fn amber_has(image: Image) -> bool {
    image.levels == 1 && !image.dim.is_arrayed() && !image.dim.is_cube()
}

pub(super) fn sampler_line(name: &str, sampler: Sampler) -> String {
    let Sampler { magnify, minify, mip, wrap, border, levels: [least, most], unnormalized, .. } =
        sampler;
    let mut line = format!("SAMPLER {name} MAG_FILTER {magnify} MIN_FILTER {minify}");
    line.extend((mip == Filter::Linear).then(|| format!(" MIP_FILTER {mip}")));
    line.extend(WRAPS.iter().zip(wrap).map(|(axis, wrap)| format!(" {axis} {wrap}")));
    line.extend([format!(" BORDER_COLOR {border} MIN_LOD {least}.0 MAX_LOD {most}.0")]);
    line + if unnormalized { " UNNORMALIZED_COORDS" } else { "" }
}
