//! Input data. It is drawn after the program is finished, so that it can favour the program's constants.

use rand_core::{RngCore, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use warpcheck_ir::image::{Format, Image, Texel};
use warpcheck_ir::{MatrixLayout, Scalar, Type, TypeData, Types};

use super::{Grid, edge_values};

/// What a 32-bit input may be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Domain {
    /// Anything, with edges and the program's constants favoured.
    Word,
    /// A small number of either sign.
    AroundZero,
    /// An unsigned number in this closed range.
    Between(u32, u32),
    /// An `f32` on a grid.
    OnGrid(Grid),
    /// An `f32` in this closed range, which the scalar holds exactly and as zero or a normal number.
    Real(f32, f32, Scalar),
    /// An `f32` that is tame, infinite or NaN.
    Special,
}

pub(super) struct Sampler<'a> {
    random: Xoshiro256PlusPlus,
    dictionary: &'a [u64],
    /// The last word drawn, which the next one may repeat so that operands are equal at times.
    last: u64,
}

impl<'a> Sampler<'a> {
    pub fn new(seed: u64, dictionary: &'a [u64]) -> Self {
        Self { random: Xoshiro256PlusPlus::seed_from_u64(seed), dictionary, last: 0 }
    }

    fn integer(&mut self, scalar: Scalar) -> u64 {
        let (choice, bits) = (self.random.next_u64(), self.random.next_u64());
        let (pick, nudge) =
            ((choice >> 16) as usize, [0, 0, 1, u64::MAX][(choice >> 8 & 3) as usize]);
        self.last = match choice & 15 {
            0..=2 => edge_values(scalar)[pick % 16],
            3..=5 if !self.dictionary.is_empty() => {
                self.dictionary[pick % self.dictionary.len()].wrapping_add(nudge)
            }
            3..=7 => (bits % 41).wrapping_sub(8),
            8 => self.last.wrapping_add(nudge),
            9 => (1_u64 << (bits % u64::from(scalar.bits()))).wrapping_add(nudge),
            10 | 11 => (bits & scalar.mask()) >> (pick as u32 % scalar.bits()),
            _ => bits,
        } & scalar.mask();
        self.last
    }

    fn on_grid(&mut self, Grid { magnitude, fraction }: Grid) -> f64 {
        let (bits, steps) = (self.random.next_u64(), 1_u64 << (magnitude + fraction));
        let size = match bits & 7 {
            0 => (bits >> 8) as f64 % 3.0,
            1 => ((bits >> 8) % 9) as f64 / 2.0,
            _ => ((bits >> 8) % (steps + 1)) as f64 / 2_f64.powi(fraction),
        };
        if bits & 8 == 0 || size == 0.0 { size } else { -size }
    }

    fn real(&mut self, low: f32, high: f32, scalar: Scalar) -> f32 {
        let bits = self.random.next_u64();
        let value = low + (high - low) * ((bits >> 40) as f32 / (1 << 24) as f32);
        let value = if bits & 7 == 0 { value.round() } else { value };
        let held = scalar.decode(scalar.encode(value.into())) as f32;
        if held.abs() < 1.0 / 64.0 { 0.0_f32 } else { held }.clamp(low, high)
    }

    pub fn word(&mut self, domain: Domain) -> u32 {
        match domain {
            Domain::Word => self.integer(Scalar::I32) as u32,
            Domain::AroundZero => (self.random.next_u32() % 41).wrapping_sub(20),
            Domain::Between(low, high) => match self.integer(Scalar::I32) as u32 {
                word if (low..=high).contains(&word) => word,
                _ => low + self.random.next_u32() % (high - low + 1),
            },
            Domain::OnGrid(grid) => (self.on_grid(grid) as f32).to_bits(),
            Domain::Real(low, high, scalar) => self.real(low, high, scalar).to_bits(),
            Domain::Special => match self.random.next_u32() % 8 {
                0 => f32::INFINITY.to_bits(),
                1 => f32::NEG_INFINITY.to_bits(),
                2 => f32::NAN.to_bits(),
                _ => self.word(Domain::OnGrid(Grid::tame(Scalar::F32))),
            },
        }
    }

    /// The texels of `image`; its floats are tame.
    pub fn texels(&mut self, image: Image) -> Vec<u8> {
        let (element, mut bytes) = (image.format.element(), Vec::new());
        let scalar = element.scalar();
        for _ in 0..image.bytes() / element.size() as u64 {
            let bits = match image.format {
                // Each exponent is kept between 12 and 15, far from subnormals and infinity.
                Format::R11fG11fB10f => {
                    [6, 17, 27].iter().fold(self.random.next_u64(), |bits, at| {
                        bits & !(0b11100 << at) | 0b01100 << at
                    })
                }
                _ if scalar.is_float() => scalar.encode(self.on_grid(Grid::tame(scalar))),
                format if format.texel() == Texel::Float => self.random.next_u64(),
                _ => self.integer(scalar),
            };
            element.push(&mut bytes, bits);
        }
        bytes
    }

    /// Writes a value of type `ty` at the start of `bytes`; its floats are tame.
    pub fn fill(
        &mut self,
        types: &Types,
        ty: Type,
        layout: Option<MatrixLayout>,
        bytes: &mut [u8],
    ) {
        match types.get(ty) {
            TypeData::Scalar(scalar) => {
                let bits = if scalar.is_float() {
                    scalar.encode(self.on_grid(Grid::tame(scalar)))
                } else {
                    self.integer(scalar)
                };
                let size = scalar.bytes() as usize;
                bytes[..size].copy_from_slice(&bits.to_le_bytes()[..size]);
            }
            TypeData::Vector(scalar, lanes) => self.repeat(
                types,
                Type::scalar(scalar),
                None,
                (lanes.into(), scalar.bytes()),
                bytes,
            ),
            TypeData::Matrix(matrix) => {
                let MatrixLayout { stride, row_major } = layout.unwrap_or(matrix.natural_layout());
                let (count, lanes) = if row_major {
                    (matrix.rows, matrix.columns)
                } else {
                    (matrix.columns, matrix.rows)
                };
                self.repeat(
                    types,
                    Type::vector(matrix.scalar, lanes),
                    None,
                    (count.into(), stride),
                    bytes,
                );
            }
            TypeData::Array(array) => {
                let count = array.length.unwrap_or(bytes.len() as u32 / array.stride);
                self.repeat(types, array.element, layout, (count, array.stride), bytes);
            }
            TypeData::Struct(members) => {
                for member in members {
                    self.fill(
                        types,
                        member.ty,
                        member.matrix,
                        &mut bytes[member.offset as usize..],
                    );
                }
            }
            TypeData::Pointer(_) | TypeData::Cooperative(_) => {}
        }
    }

    fn repeat(
        &mut self,
        types: &Types,
        ty: Type,
        layout: Option<MatrixLayout>,
        (count, stride): (u32, u32),
        bytes: &mut [u8],
    ) {
        (0..count).for_each(|index| {
            self.fill(types, ty, layout, &mut bytes[(index * stride) as usize..])
        });
    }
}
