//! Reads and writes of single texels, and questions about images. Texels are bytes of a buffer, so races
//! and marks are those of any memory.

use smallvec::SmallVec;
use warpcheck_ir::device::Feature;
use warpcheck_ir::image::Texel;
use warpcheck_ir::launch::Requirement;

use super::lanes::Mask;
use super::memory::Address;
use super::{Machine, Ran, inconclusive};
use crate::code::{Backing, Home, ImageAct, ImageArgs, Picture, RegionId, Sharing, Span};
use crate::eval::{Channel, Colour, Num};
use crate::mark::{Cause, Datum, Mark};
use crate::outcome::{Overrun, Reason};

/// The image that one lane uses.
#[derive(Clone, Copy)]
pub(super) struct Viewed {
    pub lane: usize,
    pub region: RegionId,
    pub picture: Picture,
}

/// A level of a picture, and a position and a layer in that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Site {
    pub level: i64,
    pub position: [i64; 3],
    pub layer: i64,
}

impl Picture {
    pub(super) fn channels(self) -> SmallVec<[Channel; 4]> {
        let format = self.image.format;
        format.widths().iter().map(|&width| Channel { numeric: format.numeric(), width }).collect()
    }

    /// `colour` with what the format lacks put as zero, or for alpha as one.
    pub(super) fn completed(self, colour: impl Fn(usize) -> Num) -> Colour {
        let count = self.image.format.widths().len();
        std::array::from_fn(
            |at| if at < count { colour(at) } else { Num::point(f64::from(at == 3)) },
        )
    }

    /// The level of the image that `level` of the picture is.
    fn level(self, level: i64) -> Option<u32> {
        u32::try_from(level)
            .ok()
            .filter(|&level| level < self.levels)
            .map(|level| self.base + level)
    }

    /// The first byte of the texel at `site`, if there is one.
    fn locate(self, site: Site) -> Option<u32> {
        let level = self.level(site.level)?;
        let ([width, height, depth], [x, y, z]) = (self.image.extent(level), site.position);
        let mut axes =
            [(site.layer, self.image.layers), (z, depth), (y, height), (x, width)].into_iter();
        let index = axes.try_fold(0, |all, (at, count)| {
            Some(all * count + u32::try_from(at).ok().filter(|&at| at < count)?)
        })?;
        Some(self.image.offset(level) as u32 + index * self.image.format.bytes())
    }

    /// The site that the integer operands of an access name.
    fn site(self, args: &ImageArgs<Datum>) -> Site {
        let (int, dim) = (|datum: Datum| i64::from(datum.bits as i32), self.image.dim);
        let axes = usize::from(dim.axes());
        Site {
            level: int(args.level),
            position: std::array::from_fn(|at| {
                if at < axes { int(args.position[at]) + int(args.offset[at]) } else { 0 }
            }),
            layer: if dim.texel_lanes() > dim.axes() { int(args.position[axes]) } else { 0 },
        }
    }
}

impl Machine<'_> {
    pub(super) fn image(&mut self, act: ImageAct, dst: Span, args: Span, lanes: &Mask) -> Ran {
        self.spend(lanes.count() * 40)?;
        let leaves = self.code.value(args);
        for lane in lanes.lanes() {
            let args = ImageArgs::from_fn(|at| self.registers.get(leaves[at], lane));
            let handles = args.image.mark.max(args.sampler.mark);
            if !handles.is_exact() {
                return self.steered(lane, "the choice of image", handles);
            }
            let region = RegionId(args.image.bits as u32);
            let Some(picture) = self.code.regions.get(region.0 as usize).and_then(|it| it.picture)
            else {
                return inconclusive(Reason::Invalid("an op on an image is given none".into()));
            };
            let viewed = Viewed { lane, region, picture };
            let results = match act {
                ImageAct::Read(texel, sharing) => {
                    self.read_image(viewed, (texel, sharing), &args)?
                }
                ImageAct::Write(texel, sharing) => {
                    self.write_image(viewed, (texel, sharing), &args)?;
                    continue;
                }
                ImageAct::Sample(texel, sampling) => {
                    self.sample(viewed, (texel, sampling), &args)?
                }
                ImageAct::Point => {
                    let offset =
                        picture.locate(self.exact_site(viewed, &args)?).unwrap_or(u32::MAX);
                    [Datum::exact(u64::from(region.0) << 32 | u64::from(offset)); 4]
                }
                ImageAct::Size => self.size(picture, args.level),
                ImageAct::Levels => [Datum::exact(picture.levels.into()); 4],
            };
            self.code
                .value(dst)
                .iter()
                .zip(results)
                .for_each(|(&leaf, datum)| self.registers.set(leaf, lane, datum));
        }
        Ok(())
    }

    fn size(&mut self, picture: Picture, level: Datum) -> [Datum; 4] {
        let (image, found) = (picture.image, picture.level(level.bits as i32 as i64));
        let mark = if found.is_some() {
            level.mark.as_bits(self.origin)
        } else {
            Mark::poison(Cause::Domain, self.origin)
        };
        let (extent, axes) = (image.extent(found.unwrap_or(0)), usize::from(image.dim.axes()));
        let elements = image.layers / if image.dim.is_cube() { 6 } else { 1 };
        let mark = self.evaluator().kept(mark);
        std::array::from_fn(|at| Datum {
            bits: if at < axes { extent[at] } else { elements }.into(),
            mark,
        })
    }

    fn exact_site(&self, viewed: Viewed, args: &ImageArgs<Datum>) -> Ran<Site> {
        let all = args.position.iter().chain(&args.offset).chain([&args.level]);
        match all.map(|datum| datum.mark).max().filter(|mark| !mark.is_exact()) {
            Some(mark) => self.steered(viewed.lane, "the position", mark),
            None => Ok(viewed.picture.site(args)),
        }
    }

    /// Ends the run, unless the device makes it harmless that `what` is outside the image.
    pub(super) fn outside_image(&self, lane: usize, region: RegionId, what: &str) -> Ran {
        let region = &self.code.regions[region.0 as usize];
        let (Home::Shared(window), Some(Picture { image, levels, .. })) =
            (region.home, region.picture)
        else {
            return Ok(());
        };
        let feature = if image.dim == warpcheck_ir::image::Dim::Buffer {
            Feature::RobustBufferAccess2
        } else {
            Feature::RobustImageAccess
        };
        if self.dispatch.launch.requires.contains(&Requirement::Feature(feature)) {
            return Ok(());
        }
        let size = &image.size[..image.dim.axes().into()];
        let message = format!(
            "{what} is outside `{}`, of size {size:?} with {} layers and {levels} levels",
            region.name, image.layers
        );
        let Backing::Buffer(buffer) = window.backing else { return Ok(()) };
        self.overrun(lane, message, Some(Overrun::Image(buffer)))
    }

    /// The colour at `site` and the worst mark among its bytes; `None` outside the image.
    pub(super) fn colour(
        &mut self,
        Viewed { lane, region, picture }: Viewed,
        site: Site,
        sharing: Sharing,
    ) -> Ran<Option<(Colour, Mark)>> {
        let Some(offset) = picture.locate(site) else { return Ok(None) };
        let (mut nums, mut worst, mut shift) = (SmallVec::<[Num; 4]>::new(), Mark::EXACT, 0);
        for channel in picture.channels() {
            let packed = picture.image.format.is_packed();
            let address = Address {
                region,
                offset: offset + if packed { 0 } else { shift / 8 },
                scalar: channel.scalar(),
            };
            let stored = self.read(lane, address, sharing)?;
            nums.push(match packed {
                true => channel
                    .unpack(stored.bits >> shift)
                    .provided(stored.mark.is_exact(), Cause::Texel),
                false => self.evaluator().read_channel(channel, stored),
            });
            (worst, shift) = (worst.max(stored.mark), shift + channel.width);
        }
        Ok(Some((picture.completed(|at| nums[at]), worst)))
    }

    fn read_image(
        &mut self,
        viewed: Viewed,
        (texel, sharing): (Texel, Sharing),
        args: &ImageArgs<Datum>,
    ) -> Ran<[Datum; 4]> {
        let (site, picture) = (self.exact_site(viewed, args)?, viewed.picture);
        let (colour, worst) = match self.colour(viewed, site, sharing)? {
            Some(found) => found,
            None => {
                let what = format!(
                    "the texel at {:?}, layer {}, level {}",
                    &site.position[..picture.image.dim.axes().into()],
                    site.layer,
                    site.level
                );
                self.outside_image(viewed.lane, viewed.region, &what)?;
                let zero = |at| {
                    Num::point(0.0)
                        .provided(at < 3 && picture.level(site.level).is_some(), Cause::Robustness)
                };
                (std::array::from_fn(zero), Mark::EXACT)
            }
        };
        // Only a channel that is itself lost passes on the cause.
        let result = |num: Num| {
            let taint = if num.lost.is_some() { worst } else { Mark::EXACT };
            self.evaluator().texel_result(
                texel,
                num.provided(texel == picture.image.format.texel(), Cause::Texel),
                taint,
            )
        };
        Ok(colour.map(result))
    }

    fn write_image(
        &mut self,
        viewed: Viewed,
        (texel, sharing): (Texel, Sharing),
        args: &ImageArgs<Datum>,
    ) -> Ran {
        let Viewed { lane, region, picture } = viewed;
        let Some(mut offset) = picture.locate(self.exact_site(viewed, args)?) else {
            let is_buffer = picture.image.dim == warpcheck_ir::image::Dim::Buffer;
            return if is_buffer { self.outside_image(lane, region, "the texel") } else { Ok(()) };
        };
        let (format, channels) = (picture.image.format, picture.channels());
        let together = if format.is_packed() { channels.len() } else { 1 };
        for (channels, values) in channels.chunks(together).zip(args.texel.chunks(together)) {
            let (scalar, mut datum) =
                (channels[0].scalar(), self.evaluator().write_channels(channels, values));
            if texel != format.texel() {
                datum.mark = datum.mark.max(self.evaluator().unpromised(Cause::Texel));
            }
            self.write(lane, Address { region, offset, scalar }, sharing, datum)?;
            offset += scalar.bytes();
        }
        Ok(())
    }
}
