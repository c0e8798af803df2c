//! What a sampler may give.
//!
//! A device keeps only some bits of a position and of a level. Between the points at which it changes texels
//! or levels, the result is linear along each axis, so its extremes lie at those points or at the ends of
//! the range. All of those are tried, and the oracle's own position first.

use smallvec::{SmallVec, smallvec};
use warpcheck_ir::image::{Filter, Sampler, Texel, Wrap};

use super::images::{Site, Viewed};
use super::{Machine, Ran, inconclusive};
use crate::code::{ImageArgs, Sampling, Sharing};
use crate::eval::{Colour, Num};
use crate::mark::{Cause, Datum, Mark};
use crate::outcome::Reason;

/// Beyond this many texels or levels of doubt, nothing is promised.
const MAX_DOUBT: f64 = 2.0;
/// What working out a position in floats may lose, as a share of its size.
const FLOAT_ERROR: f64 = 1.0 / (1 << 21) as f64;
/// Beyond this many texels from the origin, fixed-point positions may overflow.
const MAX_DISTANCE: f64 = 16_384.0;

/// Indices along one axis, each with its weight.
type Taps = SmallVec<[(i64, f64); 2]>;

/// For each face of a cube: the axis and sign of its normal, of its first coordinate and of its second.
const FACES: [[(usize, i64); 3]; 6] = [
    [(0, 1), (2, -1), (1, -1)],
    [(0, -1), (2, 1), (1, -1)],
    [(1, 1), (0, 1), (2, 1)],
    [(1, -1), (0, 1), (2, -1)],
    [(2, 1), (0, 1), (1, -1)],
    [(2, -1), (0, -1), (1, -1)],
];

fn face_of(axis: usize, negative: bool) -> usize {
    2 * axis + usize::from(negative)
}

/// The face that `direction` points at, and the point on it.
fn project(direction: [Num; 3]) -> (usize, [Num; 3]) {
    let major = (0..3)
        .max_by(|&a, &b| direction[a].value.abs().total_cmp(&direction[b].value.abs()))
        .unwrap_or(2);
    let (face, length) = (face_of(major, direction[major].value < 0.0), direction[major].abs());
    let coordinate = |(axis, sign): (usize, i64)| {
        let along = direction[axis]
            .corners(length, |along, length| 0.5 * sign as f64 * along / length + 0.5);
        along.provided(direction[axis].magnitude() * 1.001 < length.low, Cause::Texel)
    };
    (face, [coordinate(FACES[face][1]), coordinate(FACES[face][2]), Num::point(0.0)])
}

/// The face and texel that lie at `texel` of `face`, up to one past an edge; `None` past a corner.
fn around_edge(face: usize, texel: [i64; 2], size: i64) -> Option<(usize, [i64; 2])> {
    let [normal, across @ ..] = FACES[face];
    // In half texels from the cube's centre.
    let mut point = [0; 3];
    across
        .iter()
        .zip(texel)
        .for_each(|(&(axis, sign), at)| point[axis] = sign * (2 * at + 1 - size));
    let mut outside = (0..3).filter(|&axis| point[axis].abs() > size);
    let Some(axis) = outside.next() else { return Some((face, texel)) };
    let next = outside.next().is_none().then(|| face_of(axis, point[axis] < 0))?;
    point[normal.0] = normal.1 * (size - 1);
    Some((next, [1, 2].map(|at| (point[FACES[next][at].0] * FACES[next][at].1 + size - 1) / 2)))
}

/// The texel that stands at `index` along an axis; `None` for the border.
fn wrapped(index: i64, size: i64, wrap: Wrap) -> Option<i64> {
    match wrap {
        Wrap::Repeat => Some(index.rem_euclid(size)),
        Wrap::MirroredRepeat => {
            Some(index.rem_euclid(2 * size).min((-1 - index).rem_euclid(2 * size)))
        }
        Wrap::ClampToEdge => Some(index.clamp(0, size - 1)),
        Wrap::ClampToBorder => (0..size).contains(&index).then_some(index),
    }
}

/// One lane's use of a sampler.
struct Lookup {
    viewed: Viewed,
    sampler: Sampler,
    /// Positions are worked out to this fraction of a texel or level. Zero on the oracle's own device.
    precision: f64,
    /// From 0 to 1 across the image, unless the sampler says otherwise.
    point: [Num; 3],
    face: usize,
    /// The element of an array.
    element: Num,
    offset: [f64; 3],
    /// The texels that have been read.
    seen: SmallVec<[(Site, Colour); 8]>,
    /// The worst mark among them and the operands.
    worst: Mark,
    /// Some operand is too uncertain.
    lost: Option<Cause>,
}

impl Lookup {
    /// The points of `at` where a function of it has its extremes, if it bends only at whole numbers.
    fn extremes(&mut self, at: Num, slack: f64) -> SmallVec<[f64; 6]> {
        let (low, high) = (at.low - slack, at.high + slack);
        let own =
            if at.value.is_finite() { at.value.clamp(-MAX_DISTANCE, MAX_DISTANCE) } else { 0.0 };
        let at =
            at.provided(high - low <= MAX_DOUBT && at.magnitude() < MAX_DISTANCE, Cause::Texel);
        self.lost = self.lost.or(at.lost);
        if at.lost.is_some() || self.precision == 0.0 || low == high {
            return smallvec![own];
        }
        let bends = (low.ceil() as i64..=high.floor() as i64).map(|whole| whole as f64);
        [own, low, high].into_iter().chain(bends).collect()
    }

    /// Each way in which a device may weigh texels around `at`, which counts texels.
    fn ways(&mut self, at: Num, filter: Filter) -> SmallVec<[Taps; 4]> {
        let slack = self.precision + at.magnitude() * FLOAT_ERROR;
        let centred = at.rising(|at| if filter == Filter::Linear { at - 0.5 } else { at });
        let mut ways = SmallVec::<[Taps; 4]>::new();
        for at in self.extremes(centred, slack) {
            let taps = taps(at, filter);
            if !ways.contains(&taps) {
                ways.push(taps);
            }
        }
        ways
    }
}

fn taps(at: f64, filter: Filter) -> Taps {
    let (below, beyond) = (at.floor() as i64, at - at.floor());
    match filter {
        Filter::Linear if beyond > 0.0 => smallvec![(below, 1.0 - beyond), (below + 1, beyond)],
        _ => smallvec![(below, 1.0)],
    }
}

/// No `weight` is negative.
fn blend(sum: Colour, term: Colour, weight: f64) -> Colour {
    std::array::from_fn(|at| Num {
        value: sum[at].value + weight * term[at].value,
        low: sum[at].low + weight * term[at].low,
        high: sum[at].high + weight * term[at].high,
        loose: sum[at].loose || term[at].loose,
        lost: sum[at].lost.or(term[at].lost),
    })
}

/// What covers both, with the value of the first.
fn either(first: Num, other: Num) -> Num {
    Num { lost: first.lost.or(other.lost), ..first.hull(other) }
}

fn cover(first: Option<Colour>, other: Colour) -> Option<Colour> {
    Some(first.map_or(other, |first| std::array::from_fn(|at| either(first[at], other[at]))))
}

fn black() -> Colour {
    [Num::point(0.0); 4]
}

impl Machine<'_> {
    pub(super) fn sample(
        &mut self,
        viewed: Viewed,
        (texel, sampling): (Texel, Sampling),
        args: &ImageArgs<Datum>,
    ) -> Ran<[Datum; 4]> {
        let image = viewed.picture.image;
        let sampler = self.code.samplers.get(args.sampler.bits as usize).copied();
        let Some(sampler) = sampler.filter(|it| texel == Texel::Float || !it.is_linear()) else {
            return inconclusive(Reason::Invalid("integers cannot be filtered".into()));
        };
        let floats = &args.position[..image.dim.sample_lanes().into()];
        let nums = [0, 1, 2, 3].map(|at| {
            floats.get(at).map_or(Num::point(0.0), |&it| self.evaluator().coordinate(it))
        });
        let along = [nums[0], nums[1], nums[2]];
        let (face, point) = if image.dim.is_cube() { project(along) } else { (0, along) };
        let offsets = args.offset.iter().map(|it| it.mark.as_bits(self.origin));
        let mut lookup = Lookup {
            viewed,
            sampler,
            precision: if self.strict {
                0.5f64.powi(self.dispatch.options.device.limits.filter_bits as i32)
            } else {
                0.0
            },
            point,
            face,
            element: if image.dim.is_arrayed() { nums[floats.len() - 1] } else { Num::point(0.0) },
            offset: args.offset.map(|it| f64::from(it.bits as i32)),
            seen: SmallVec::new(),
            worst: floats
                .iter()
                .chain([&args.level])
                .map(|it| it.mark)
                .chain(offsets)
                .max()
                .unwrap_or_default(),
            lost: (texel != image.format.texel()
                || args.offset.iter().any(|it| !(-8..8).contains(&(it.bits as i32))))
            .then_some(Cause::Texel),
        };
        let colour = match sampling {
            Sampling::Gather(channel) => {
                let mut colour = black();
                for (num, corner) in
                    colour.iter_mut().zip([[-0.5, 0.5], [0.5, 0.5], [0.5, -0.5], [-0.5, -0.5]])
                {
                    *num = self.in_level(&mut lookup, 0, Filter::Nearest, corner)?
                        [usize::from(channel) % 4];
                }
                colour
            }
            Sampling::AtLevel => {
                let level = self.evaluator().coordinate(args.level);
                self.across_levels(&mut lookup, level)?
            }
            Sampling::ByGradient => {
                let level =
                    Num { low: -1.0, high: viewed.picture.levels.into(), ..Num::point(0.0) };
                self.across_levels(&mut lookup, level)?
            }
        };
        let result = |num: Num| {
            let num = Num { lost: num.lost.or(lookup.lost), ..num };
            self.evaluator().texel_result(
                texel,
                num,
                if num.lost.is_some() { lookup.worst } else { Mark::EXACT },
            )
        };
        Ok(colour.map(result))
    }

    fn across_levels(&mut self, lookup: &mut Lookup, level: Num) -> Ran<Colour> {
        let (sampler, last) = (lookup.sampler, f64::from(lookup.viewed.picture.levels - 1));
        let [least, most] = sampler.levels.map(f64::from);
        // Below zero and past the last level nothing changes any more.
        let level = level.rising(|it| it.clamp(least, most).min(last + 1.0));
        let is_whole = level.is_point() && level.value.fract() == 0.0;
        let mut levels = lookup.extremes(level, if is_whole { 0.0 } else { lookup.precision });
        if levels.iter().any(|&it| it > 0.0) && levels.contains(&0.0) && levels.len() > 1 {
            levels.push(f64::MIN_POSITIVE);
        }
        let (mut all, mut known) = (None, SmallVec::<[((i64, Filter), Colour); 4]>::new());
        for level in levels {
            let filter = if level <= 0.0 { sampler.magnify } else { sampler.minify };
            let at =
                level.clamp(0.0, last) + if sampler.mip == Filter::Nearest { 0.5 } else { 0.0 };
            let mut sum = black();
            for (index, weight) in taps(at, sampler.mip) {
                let colour = match known.iter().find(|it| it.0 == (index, filter)) {
                    Some(&(_, colour)) => colour,
                    None => self.in_level(lookup, index, filter, [0.0; 2])?,
                };
                known.push(((index, filter), colour));
                sum = blend(sum, colour, weight);
            }
            all = cover(all, sum);
        }
        let all = all.unwrap_or_else(black);
        Ok(if sampler.is_linear() && self.strict { rounded(lookup, all) } else { all })
    }

    /// What `filter` gives in one level, at the point moved by `shift` texels.
    fn in_level(
        &mut self,
        lookup: &mut Lookup,
        level: i64,
        filter: Filter,
        shift: [f64; 2],
    ) -> Ran<Colour> {
        let picture = lookup.viewed.picture;
        let (dim, extent) = (picture.image.dim, picture.image.extent(picture.base + level as u32));
        let only = || -> SmallVec<[Taps; 4]> { smallvec![smallvec![(0, 1.0)]] };
        let [xs, ys, zs] = [0, 1, 2].map(|axis| {
            let scale = if lookup.sampler.unnormalized { 1.0 } else { f64::from(extent[axis]) };
            let moved = lookup.offset[axis] + shift.get(axis).unwrap_or(&0.0);
            let at = lookup.point[axis].rising(|it| it * scale + moved);
            if axis < dim.axes().into() { lookup.ways(at, filter) } else { only() }
        });
        let faces = if dim.is_cube() { 6 } else { 1 };
        let last = f64::from(picture.image.layers / faces - 1);
        let elements =
            lookup.ways(lookup.element.rising(|it| it.clamp(0.0, last) + 0.5), Filter::Nearest);
        let seamless = filter == Filter::Linear || shift != [0.0; 2];
        let mut all = None;
        for (x, y, z, element) in itertools::iproduct!(&xs, &ys, &zs, &elements) {
            let mut sum = black();
            for (x, y, z) in itertools::iproduct!(x, y, z) {
                let site = Site {
                    level,
                    position: [x.0, y.0, z.0],
                    layer: element[0].0 * i64::from(faces),
                };
                sum = blend(sum, self.tap(lookup, site, seamless)?, x.1 * y.1 * z.1);
            }
            all = cover(all, sum);
        }
        Ok(all.unwrap_or_else(black))
    }

    /// The colour at a site that may lie outside the image.
    fn tap(&mut self, lookup: &mut Lookup, site: Site, seamless: bool) -> Ran<Colour> {
        self.world.fuel_spent += 10;
        if let Some(&(_, colour)) = lookup.seen.iter().find(|seen| seen.0 == site) {
            return Ok(colour);
        }
        let (picture, sampler) = (lookup.viewed.picture, lookup.sampler);
        let (dim, [x, y, _]) = (picture.image.dim, site.position);
        let extent = picture.image.extent(picture.base + site.level as u32).map(i64::from);
        let inside = if dim.is_cube() {
            let reach = i64::from(seamless);
            let near = [x, y].map(|at| at.clamp(-reach, extent[0] - 1 + reach));
            let found = around_edge(lookup.face, near, extent[0]);
            found.map(|(face, [x, y])| Site {
                position: [x, y, 0],
                layer: site.layer + face as i64,
                ..site
            })
        } else {
            let wrap = |axis: usize| {
                if axis < dim.axes().into() { sampler.wrap[axis] } else { Wrap::Repeat }
            };
            let [x, y, z] =
                [0, 1, 2].map(|axis| wrapped(site.position[axis], extent[axis], wrap(axis)));
            x.zip(y).zip(z).map(|((x, y), z)| Site { position: [x, y, z], ..site })
        };
        let found = inside
            .map(|site| self.colour(lookup.viewed, site, Sharing::Private))
            .transpose()?
            .flatten();
        let (colour, mark) = found.unwrap_or_else(|| {
            let fits = !dim.is_cube()
                && sampler.border.is_int() == (picture.image.format.texel() != Texel::Float);
            let border = picture.completed(|at| Num::point(sampler.border.colour()[at].into()));
            (border.map(|num| num.provided(fits, Cause::Texel)), Mark::EXACT)
        });
        lookup.worst = lookup.worst.max(mark);
        lookup.seen.push((site, colour));
        Ok(colour)
    }
}

/// `colour`, widened by what each blend may lose: a unit of the format, and a unit of its weights.
fn rounded(lookup: &Lookup, mut colour: Colour) -> Colour {
    let picture = lookup.viewed.picture;
    let blends = f64::from(picture.image.dim.axes() + 1);
    // Channels that the format lacks are filled in before filtering, and so may be rounded too.
    let channels = picture.channels().into_iter().chain(std::iter::repeat(picture.channels()[0]));
    for ((at, num), channel) in colour.iter_mut().enumerate().zip(channels) {
        let texels = lookup.seen.iter().fold(*num, |all, seen| either(all, seen.1[at]));
        let error = blends
            * (channel.step(texels.magnitude()) + lookup.precision * (texels.high - texels.low));
        *num = Num { low: num.low - error, high: num.high + error, lost: texels.lost, ..*num };
    }
    colour
}
