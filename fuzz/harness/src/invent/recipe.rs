//! One choice of all that a plan leaves open, and the launch that it gives.
//!
//! Each input has a stream of its own, so a buffer that grows keeps what it held.

use warpcheck_ir::device::Feature;
use warpcheck_ir::image::{Dim, Filter, Format, Image, Numeric, Sampler, Texel, Wrap};
use warpcheck_ir::launch::{
    Addresses, Buffer, BufferId, Descriptor, Element, Groups, Launch, Position, Requirement,
    SpecValue, Step, SubgroupControl,
};
use warpcheck_ir::{EntityRef, PrimaryMap, Scalar};
use warpcheck_script::reflect::ImageType;

use super::dice::Dice;
use super::plan::{Holder, Input, Link, Plan, Room, step};

/// The most bytes in an invented buffer.
pub(super) const MOST_BYTES: u32 = 1 << 20;
/// What every device allows in a uniform buffer.
const UNIFORM_BYTES: u32 = 16 << 10;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Recipe {
    pub seed: u64,
    /// One for each input.
    pub fills: Vec<Fill>,
    /// The bits of each setting.
    pub constants: Vec<u64>,
    /// For each invented buffer, the items of its open array, or the texels along a side.
    pub items: PrimaryMap<BufferId, u32>,
    pub groups: [u32; 3],
    pub images: Images,
    pub subgroups: SubgroupControl,
}

/// How the values of one input are drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fill {
    /// They stay as the script has them, or zero.
    Keep,
    Exactly(u64),
    /// From the first number, up to but without the second.
    Within(u64, u64),
    /// Multiples of this, in order.
    Series(u64),
    /// Zero, or a constant that the shader compares it with.
    Keys,
    AnyBits,
    /// Floats of its own width.
    Floats(Span),
    Halves(Span),
}

/// The least and the greatest float.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Span(pub f64, pub f64);

/// What all images and samplers have in common.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Images {
    /// `None` keeps the texels that a script gives.
    pub texels: Option<Span>,
    /// Integer texels are small.
    pub is_tame: bool,
    pub has_levels: bool,
    pub is_oblong: bool,
    /// Where the shader states no format, it has one channel.
    pub is_narrow: bool,
    /// Reading outside an image is defined.
    pub is_robust: bool,
    pub filter: Filter,
    pub wrap: Wrap,
}

impl Span {
    /// Values have three decimals, for people to read.
    fn draw(self, scalar: Scalar, dice: &mut Dice) -> u64 {
        let steps = dice.below(((self.1 - self.0) * 1000.0) as u64 + 1);
        scalar.encode((self.0 * 1000.0 + steps as f64) / 1000.0)
    }
}

impl Fill {
    fn draw(self, input: &Input, nth: u64, dice: &mut Dice) -> u64 {
        match self {
            Self::Keep => 0,
            Self::Exactly(bits) => bits,
            Self::Within(low, end) => low + dice.below(end.saturating_sub(low)),
            Self::Series(step) => nth.wrapping_mul(step),
            Self::Keys => input
                .usage
                .as_ref()
                .and_then(|it| it.keys.iter().nth(dice.below(it.keys.len() as u64 + 1) as usize))
                .map_or(0, |&key| key),
            Self::AnyBits => dice.bits(),
            Self::Floats(span) => span.draw(
                [Scalar::F16, Scalar::F32, Scalar::F64][input.field.element.size() / 4],
                dice,
            ),
            Self::Halves(span) => {
                (0..4).fold(0, |bits, _| bits << 16 | span.draw(Scalar::F16, dice))
            }
        }
    }
}

impl Images {
    fn image(self, ty: ImageType, side: u32) -> Image {
        let format = ty.format.unwrap_or(match (ty.texel, self.is_narrow, ty.descriptor) {
            // Every device filters these.
            (Texel::Float, false, Descriptor::Sampled) => Format::Rgba16f,
            (Texel::Float, true, Descriptor::Sampled) => Format::R16f,
            (Texel::Float, false, _) => Format::Rgba32f,
            (Texel::Float, true, _) => Format::R32f,
            (Texel::Uint, false, _) => Format::Rgba32ui,
            (Texel::Uint, true, _) => Format::R32ui,
            (Texel::Sint, false, _) => Format::Rgba32i,
            (Texel::Sint, true, _) => Format::R32i,
        });
        let height =
            if self.is_oblong && !ty.dim.is_cube() { (side * 3).div_ceil(4) } else { side };
        let mut image = Image::new(
            ty.dim,
            format,
            match ty.dim.axes() {
                1 => [(side * side).min(4096), 1, 1],
                2 => [side, height, 1],
                _ => [side.min(32), height.min(32), side.min(32)],
            },
        );
        image.layers *= match ty.dim {
            Dim::Cubes => 2,
            Dim::Lines | Dim::Planes => (side / 2).clamp(1, 8),
            _ => 1,
        };
        if self.has_levels && ty.descriptor == Descriptor::Sampled {
            image.levels = image.most_levels();
        }
        image
    }

    fn paint(self, format: Format, bytes: &mut [u8], dice: &mut Dice) {
        let (Some(span), element) = (self.texels, format.element()) else { return };
        for channel in bytes.chunks_exact_mut(element.size()) {
            let bits = match format.numeric() {
                // Without the top bit of its exponent, a float is below two.
                Numeric::Float if format.is_packed() => {
                    dice.bits() & !(1 << 10 | 1 << 21 | 1 << 31)
                }
                Numeric::Float => span.draw(element.scalar(), dice),
                Numeric::Uint | Numeric::Sint if self.is_tame => dice.below(8),
                _ => dice.bits(),
            };
            channel.copy_from_slice(&bits.to_le_bytes()[..element.size()]);
        }
    }
}

impl Room {
    /// The bytes of a buffer with so many `items`.
    pub fn length(&self, items: u32, images: Images) -> u32 {
        let (length, most) = match self {
            Self::Block(Descriptor::Uniform, shapes) => (
                shapes.iter().map(|it| it.size(items).min(UNIFORM_BYTES.max(it.size(0)))).max(),
                MOST_BYTES,
            ),
            Self::Block(_, shapes) => {
                (shapes.iter().map(|it| it.size(items)).max(), 16 * MOST_BYTES)
            }
            Self::Pointee(shape) => {
                (Some(shape.size(items).max(step(shape).saturating_mul(items))), 16 * MOST_BYTES)
            }
            Self::Image(ty) => return images.image(*ty, items).bytes() as u32,
        };
        length.unwrap_or(0).clamp(4, most).next_multiple_of(4)
    }
}

impl Recipe {
    pub fn launch(&self, plan: &Plan) -> Launch {
        let mut launch = plan.case.launch.clone();
        for ((buffer, room), &items) in
            launch.buffers.values_mut().zip(plan.rooms.values()).zip(self.items.values())
        {
            let bytes = vec![0; room.length(items, self.images) as usize];
            *buffer = match room {
                Room::Image(ty) => {
                    Buffer::of_image(&buffer.name, self.images.image(*ty, items), bytes)
                }
                _ => Buffer::new(&buffer.name, buffer.element, bytes),
            };
        }
        for (id, buffer) in &mut launch.buffers {
            let mut dice = Dice::new(self.seed, !(id.index() as u64));
            buffer
                .image
                .iter()
                .for_each(|image| self.images.paint(image.format, &mut buffer.bytes, &mut dice));
        }
        for (stream, (input, &fill)) in (0..).zip(plan.inputs.iter().zip(&self.fills)) {
            for (index, &holder) in (0..).zip(&input.holders) {
                write(
                    &mut launch,
                    holder,
                    (input, fill),
                    &mut Dice::new(self.seed, stream << 16 | index),
                );
            }
        }
        if !plan.is_given {
            self.configure(plan, &mut launch);
        }
        launch
    }

    fn configure(&self, plan: &Plan, launch: &mut Launch) {
        for (id, pipeline) in &mut launch.pipelines {
            pipeline.subgroup = self.subgroups;
            let values = plan.settings.iter().zip(&self.constants);
            pipeline
                .specialization
                .extend(values.map(|(it, &bits)| (it.id, SpecValue { bits, ..it.start })));
            for (slot, samplers) in &mut pipeline.samplers {
                let image = pipeline
                    .bindings
                    .get(slot)
                    .and_then(|it| launch.buffers[it.views[0].buffer].image);
                let is_exact = image.is_some_and(|it| !it.format.always_filters());
                let (mut sampler, filter) = (
                    Sampler::default(),
                    if is_exact { Filter::Nearest } else { self.images.filter },
                );
                (sampler.magnify, sampler.minify, sampler.wrap) =
                    (filter, filter, [self.images.wrap; 3]);
                samplers.fill(sampler);
            }
            launch.steps =
                vec![Step::Dispatch { pipeline: id, groups: Groups::Direct(self.groups) }];
        }
        launch.requires.extend(
            self.images.is_robust.then_some(Requirement::Feature(Feature::RobustImageAccess)),
        );
    }
}

fn write(launch: &mut Launch, holder: Holder, (input, fill): (&Input, Fill), dice: &mut Dice) {
    let room = input.link.map_or(0, |link| launch.buffers[link.buffer].bytes.len() as u64);
    let (bytes, addresses): (&mut [u8], &mut Addresses) = match holder {
        Holder::Push(id) => {
            let pipeline = &mut launch.pipelines[id];
            (&mut pipeline.push_constants, &mut pipeline.addresses)
        }
        Holder::Buffer(view) => {
            let buffer = &mut launch.buffers[view.buffer];
            let span = view.span(buffer.bytes.len()).unwrap_or_default();
            (&mut buffer.bytes[span], &mut buffer.addresses)
        }
    };
    let (element, length, mut nth): (Element, _, u64) = (input.field.element, bytes.len(), 0);
    if let Some(Link { buffer, step, is_chain }) = input.link {
        input.field.each_offset(length, &mut |at| {
            // A list ends with its buffer.
            let offset = (nth + u64::from(is_chain)) * u64::from(step);
            if at + 8 <= length && (!is_chain || step > 0 && offset + u64::from(step) <= room) {
                addresses
                    .insert(at as u32, Position { buffer, offset: (offset % room.max(1)) as u32 });
            }
            nth += 1;
        });
    } else if fill != Fill::Keep {
        input.field.each_offset(length, &mut |at| {
            let bits = fill.draw(input, nth, dice);
            bytes[at..at + element.size()].copy_from_slice(&bits.to_le_bytes()[..element.size()]);
            nth += 1;
        });
    }
}
