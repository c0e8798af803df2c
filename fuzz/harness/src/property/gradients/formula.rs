//! Random float programs, each as text and as a function on `f64`s that shares nothing with it.

use arbitrary::{Result, Unstructured};

use super::WEIGHTS;

/// A template over `A`, `B` and `C`, its meaning, and its distance from a kink.
type Row = (&'static str, fn(f64, f64, f64) -> f64, Option<fn(f64, f64, f64) -> f64>);

const ROWS: &[Row] = &[
    ("fadd(A, B)", |a, b, _| a + b, None),
    ("fsub(fneg(A), B)", |a, b, _| -a - b, None),
    ("fmul(A, B)", |a, b, _| a * b, None),
    ("fma(A, B, C)", |a, b, c| a * b + c, None),
    ("fdiv(A, fma(B, B, 1.0))", |a, b, _| a / (b * b + 1.0), None),
    ("fmin(A, fadd(B, 0.25))", |a, b, _| a.min(b + 0.25), Some(|a, b, _| a - b - 0.25)),
    ("fmax(A, fadd(B, 0.25))", |a, b, _| a.max(b + 0.25), Some(|a, b, _| a - b - 0.25)),
    (
        "select(folt(A, 0.125), B, C)",
        |a, b, c| if a < 0.125 { b } else { c },
        Some(|a, _, _| a - 0.125),
    ),
    ("fabs(fadd(A, 0.25))", |a, _, _| (a + 0.25).abs(), Some(|a, _, _| a + 0.25)),
    ("fclamp(A, -0.5, 0.5)", |a, _, _| a.clamp(-0.5, 0.5), Some(|a, _, _| a.abs() - 0.5)),
    ("mix(A, B, C)", |a, b, c| a * (1.0 - c) + b * c, None),
    ("sin(A)", |a, _, _| a.sin(), None),
    ("cos(A)", |a, _, _| a.cos(), None),
    ("tan(sin(A))", |a, _, _| a.sin().tan(), None),
    ("tanh(A)", |a, _, _| a.tanh(), None),
    ("fadd(sinh(sin(A)), cosh(sin(B)))", |a, b, _| a.sin().sinh() + b.sin().cosh(), None),
    ("fadd(exp(sin(A)), exp2(cos(B)))", |a, b, _| a.sin().exp() + b.cos().exp2(), None),
    (
        "fadd(log(fma(A, A, 1.0)), log2(fma(B, B, 2.0)))",
        |a, b, _| (a * a + 1.0).ln() + (b * b + 2.0).log2(),
        None,
    ),
    ("sqrt(fma(A, A, 1.0))", |a, _, _| (a * a + 1.0).sqrt(), None),
    ("inverse_sqrt(fma(A, A, 1.0))", |a, _, _| 1.0 / (a * a + 1.0).sqrt(), None),
    ("pow(fma(A, A, 1.0), sin(B))", |a, b, _| (a * a + 1.0).powf(b.sin()), None),
    ("fadd(atan(A), asinh(B))", |a, b, _| a.atan() + b.asinh(), None),
    ("atan2(A, fma(B, B, 1.0))", |a, b, _| a.atan2(b * b + 1.0), None),
    (
        "fsub(asin(fmul(sin(A), 0.5)), acos(fmul(sin(B), 0.5)))",
        |a, b, _| (a.sin() / 2.0).asin() - (b.sin() / 2.0).acos(),
        None,
    ),
    (
        "fadd(atanh(fmul(sin(A), 0.5)), acosh(fma(B, B, 2.0)))",
        |a, b, _| (a.sin() / 2.0).atanh() + (b * b + 2.0).acosh(),
        None,
    ),
    (
        "smooth_step(fsub(sin(A), 3.0), fadd(sin(B), 3.0), sin(C))",
        |a, b, c| smooth((c.sin() - a.sin() + 3.0) / (b.sin() - a.sin() + 6.0)),
        None,
    ),
    (
        "dot(construct<f32x2>(A, B), scale(construct<f32x2>(B, C), A))",
        |a, b, c| a * (a * b + b * c),
        None,
    ),
    (
        "distance(construct<f32x3>(A, B, 1.0), construct<f32x3>(C, 0.0, 0.0))",
        |a, b, c| ((a - c).powi(2) + b * b + 1.0).sqrt(),
        None,
    ),
    (
        "extract<0>(normalize(construct<f32x3>(A, B, 1.0)))",
        |a, b, _| a / (a * a + b * b + 1.0).sqrt(),
        None,
    ),
    (
        "extract<2>(cross(construct<f32x3>(A, B, C), construct<f32x3>(C, A, B)))",
        |a, b, c| a * a - b * c,
        None,
    ),
    (
        "call bend(A, B)",
        |a, b, _| if a < 0.125 { a * b } else { a.sin() + b },
        Some(|a, _, _| a - 0.125),
    ),
];

const BEND: &str = "func bend(a: f32, b: f32) -> f32 {\nif folt(a, 0.125) {\nreturn fmul(a, b)\n}\nreturn fadd(sin(a), b)\n}";

fn smooth(t: f64) -> f64 {
    t * t * (3.0 - 2.0 * t)
}

/// An expression. Names count from the lane's input, through the weights, to what loops carry.
pub(super) enum Formula {
    Name(usize),
    Apply(&'static Row, Box<[Self; 3]>),
    /// The second if the first is above 0.125, else the third.
    Branch(Box<[Self; 3]>),
    /// The one that the lane's number modulo 3 counts to.
    Switch(Box<[Self; 3]>),
    /// `rounds` more than the lane's number modulo 3 times, from the first two: `p, q = q, sin(third)`.
    Repeat(usize, Box<[Self; 3]>),
}

impl Formula {
    pub fn draw(entropy: &mut Unstructured<'_>, names: usize, depth: u32) -> Result<Self> {
        if depth == 0 {
            return Ok(Self::Name(
                names - 1 - entropy.choose_index(names)?.min(entropy.choose_index(names)?),
            ));
        }
        let kind = entropy.choose_index(9)?;
        let mut part = |names| Self::draw(entropy, names, depth - 1);
        let parts =
            Box::new([part(names)?, part(names)?, part(names + if kind == 0 { 2 } else { 0 })?]);
        Ok(match kind {
            0 => Self::Repeat(entropy.choose_index(3)?, parts),
            1 => Self::Branch(parts),
            2 => Self::Switch(parts),
            _ => Self::Apply(entropy.choose(ROWS)?, parts),
        })
    }

    /// Its value. `margin` falls to the least distance from a kink.
    pub fn evaluate(&self, lane: usize, names: &[f64], margin: &mut f64) -> f64 {
        let mut part = |part: &Self, names: &[f64]| part.evaluate(lane, names, margin);
        match self {
            Self::Name(name) => names[*name],
            Self::Apply((_, meaning, kink), parts) => {
                let [a, b, c] = parts.each_ref().map(|it| part(it, names));
                *margin = kink.map_or(*margin, |kink| margin.min(kink(a, b, c).abs()));
                meaning(a, b, c)
            }
            Self::Branch(parts) => {
                let test = part(&parts[0], names) - 0.125;
                let value = part(&parts[if test > 0.0 { 1 } else { 2 }], names);
                *margin = margin.min(test.abs());
                value
            }
            Self::Switch(parts) => part(&parts[lane % 3], names),
            Self::Repeat(rounds, parts) => {
                let mut pair = [part(&parts[0], names), part(&parts[1], names)];
                (0..rounds + lane % 3).for_each(|_| {
                    pair = [pair[1], part(&parts[2], &[names, &pair].concat()).sin()]
                });
                pair[0] * pair[1]
            }
        }
    }

    /// Appends statements, and gives the name of the value.
    fn write(&self, names: &[String], code: &mut String) -> String {
        // The length of the code so far is a number that no other name has.
        let fresh = |code: &mut String| {
            *code += "\n";
            format!("t{}", code.len())
        };
        let arm = |head: &str, part: &Self, code: &mut String| {
            *code += &format!("{head} {{\n");
            let value = part.write(names, code);
            *code += &format!("yield {value}\n}}");
        };
        let own = fresh(code);
        match self {
            Self::Name(name) => return names[*name].clone(),
            Self::Apply((template, ..), parts) => {
                let [a, b, c] = parts.each_ref().map(|part| part.write(names, code));
                let call = template.replace('A', &a).replace('B', &b).replace('C', &c);
                *code += &format!("let {own} = {call}");
            }
            Self::Branch(parts) => {
                let tested = parts[0].write(names, code);
                arm(&format!("let {own} = if fogt({tested}, 0.125)"), &parts[1], code);
                arm(" else", &parts[2], code);
            }
            Self::Switch(parts) => {
                *code += &format!("let {own} = switch urem(id, 3) {{");
                for (head, part) in ["\ncase 0", "\ncase 1", "\ndefault"].iter().zip(&**parts) {
                    arm(head, part, code);
                }
                *code += "\n}";
            }
            Self::Repeat(rounds, parts) => {
                let [first, second] = [0, 1].map(|at| parts[at].write(names, code));
                let [p, q] = ["p", "q"].map(|suffix| format!("{own}{suffix}"));
                *code += &format!(
                    "let {p}, {q} = for i = 0 while ult add(urem(id, 3), {rounds}) with {p} = {first}, {q} = {second} {{\n"
                );
                let next = parts[2].write(&[names, &[p.clone(), q.clone()]].concat(), code);
                *code += &format!("yield {q}, sin({next})\n}}\nlet {own} = fmul({p}, {q})");
            }
        }
        *code += "\n";
        own
    }

    /// The body of a kernel that stores its value to `y`, and the function that it may call.
    pub fn code(&self) -> (&'static str, String) {
        let names: Vec<String> = std::iter::once("x[id]".into())
            .chain((0..WEIGHTS).map(|at| format!("w[{at}]")))
            .collect();
        let mut code = String::new();
        let value = self.write(&names, &mut code);
        (BEND, format!("{code}y[id] = fma(x[id], w[0], {value})"))
    }
}
