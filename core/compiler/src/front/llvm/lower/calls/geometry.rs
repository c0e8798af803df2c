//! The library's functions of whole vectors.

use warpcheck_ir::{Prim, Type, Value, Values};

use super::super::values::one;
use super::super::{Held, Lowerer};
use super::Outcome;

impl Lowerer<'_, '_> {
    /// Up to four values as one IR vector.
    pub(super) fn gather(&mut self, parts: &[Value]) -> Option<Value> {
        match (parts, self.b.ty(*parts.first()?).as_scalar()?) {
            (&[only], _) => Some(only),
            (_, scalar) => (parts.len() <= 4)
                .then(|| self.b.construct(Type::vector(scalar, parts.len() as u8), parts)),
        }
    }

    /// The lanes of an IR vector or scalar.
    pub(super) fn scatter(&mut self, value: Value) -> Values {
        match self.b.ty(value).lanes() {
            1 => one(value),
            lanes => (0..lanes.into()).map(|lane| self.b.extract(value, lane)).collect(),
        }
    }

    pub(super) fn on_vectors(&mut self, prim: Prim, args: &[&[Value]]) -> Option<Values> {
        let args: Values = args.iter().map(|parts| self.gather(parts)).collect::<Option<_>>()?;
        let result = self.b.prim(prim, &args);
        Some(self.scatter(result))
    }

    pub(super) fn geometry(&mut self, name: &str, args: &[Held]) -> Outcome {
        let parts: Vec<&[Value]> = args.iter().map(|arg| &arg.parts[..]).collect();
        Ok(match (name, &parts[..]) {
            ("dot", &[x, y]) => {
                let products: Values = x.iter().zip(y).map(|(&x, &y)| self.b.fmul(x, y)).collect();
                products.into_iter().reduce(|sum, product| self.b.fadd(sum, product)).map(one)
            }
            ("length_squared", [_]) => {
                return self.geometry("dot", &[args[0].clone(), args[0].clone()]);
            }
            ("cross", &[x, y]) if x.len() == 4 && y.len() == 4 => {
                let zero = self.b.zero(self.b.ty(x[0]));
                self.on_vectors(Prim::Cross, &[&x[..3], &y[..3]])
                    .map(|lanes| lanes.into_iter().chain([zero]).collect())
            }
            ("faceforward", _) => self.on_vectors(Prim::FaceForward, &parts),
            ("cross" | "length" | "distance" | "normalize" | "reflect" | "refract", _) => {
                Prim::from_name(name).and_then(|prim| self.on_vectors(prim, &parts))
            }
            _ => None,
        })
    }
}
