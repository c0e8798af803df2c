//! The property of autodiff: a gradient matches central differences of a separate `f64` evaluation.

mod formula;

use arbitrary::Unstructured;
use warpcheck_compiler::autodiff::{Options, differentiate};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::launch::{Contents, Launch};
use warpcheck_ir::{Case, Module, Scalar, text, verify};
use warpcheck_oracle::{Mode, run_ir};

use self::formula::Formula;

/// The invocations, each with an element of `x` and of `y`. Two workgroups share them out.
const LANES: usize = 8;
/// The elements of `w`, which all lanes read.
const WEIGHTS: usize = 3;
/// How far a derivative may be off, for each unit of its magnitude plus one.
const TOLERANCE: f64 = 2e-3;
/// How near to a kink a program may come.
const MARGIN: f64 = 1e-3;

/// The elements of `x`, then those of `w`.
pub type Inputs = [f64; LANES + WEIGHTS];
/// Something that runs a module and gives its buffers.
pub type Device<'a> = &'a dyn Fn(&Module, &Launch) -> Result<Contents, String>;

/// The oracle as a [`Device`].
pub fn on_oracle(module: &Module, launch: &Launch) -> Result<Contents, String> {
    let module = verify(module).map_err(|errors| errors.to_string())?;
    let options = warpcheck_oracle::Options::new(&DeviceProfile::full()).mode(Mode::Conforming);
    let execution = run_ir(module, launch, &options).finished();
    Ok(execution.map_err(|stop| stop.to_string())?.into_contents())
}

/// A kernel that computes `y[id]` from `x[id]` and `w`, with its inputs.
#[derive(Debug)]
pub struct Problem {
    /// The kernel and its launch.
    pub case: Case,
    float: Scalar,
    inputs: Inputs,
}

impl Problem {
    /// The kernel with this `body`, on buffers of `f32` or `f64`.
    pub fn new(float: Scalar, functions: &str, body: &str, inputs: Inputs) -> Result<Self, String> {
        let (x, w) = inputs.split_at(LANES);
        let source = format!(
            "wir 1\nglobal x: [{float}] read 0:0\nglobal w: [{float}] read 0:1
             global y: [{float}] read_write 0:2\n{functions}
             kernel main size(4, 1, 1) {{\nlet id = global_id()[0]\n{body}\n}}
             buffer x = {float} {x:?}\nbuffer w = {float} {w:?}\nbuffer y = {float} [0.0 * {LANES}]
             pipeline main = main {{\nstorage 0:0 = x\nstorage 0:1 = w\nstorage 0:2 = y\n}}
             dispatch main 2, 1, 1"
        );
        let case = text::parse(&source).map_err(|error| format!("{error}\n{source}"))?;
        Ok(Self { case, float, inputs })
    }

    /// Compares the kernel's gradient with that of `lane`, which takes a lane's number, its `x` and
    /// `w`. The output of lane `n` weighs `n + 1`. Says whether it could be compared: it cannot if
    /// moving the inputs by a few `f32` roundings changes the true gradient noticeably.
    pub fn check(
        &self,
        device: Device<'_>,
        lane: impl Fn(usize, f64, &[f64]) -> f64,
    ) -> Result<bool, String> {
        let off = |found: f64, slope: f64| (found - slope).abs() / (1.0 + slope.abs());
        let wanted = slopes(&self.inputs, &lane);
        let nearby = slopes(&self.inputs.map(|input| input + 1e-5), &lane);
        if !nearby.iter().zip(&wanted).all(|(&near, &slope)| off(near, slope) <= TOLERANCE) {
            return Ok(false);
        }
        let shown = |problem: String| format!("{problem}\n{}", text::print(&self.case));
        let found = self.gradient(device).map_err(shown)?;
        for (at, &slope) in wanted.iter().enumerate() {
            if !found.get(at).is_some_and(|&found| off(found, slope) <= TOLERANCE) {
                return Err(shown(format!("the derivative by input {at} is {slope}: {found:?}")));
            }
        }
        Ok(true)
    }

    /// The derivatives by `x`, then by `w`, as the gradient kernel computes them on `device`.
    fn gradient(&self, device: Device<'_>) -> Result<Vec<f64>, String> {
        let gradient = differentiate(&self.case.module, &Options::default())
            .map_err(|error| error.to_string())?;
        let mut launch = gradient.launch(&self.case.launch);
        let find = |launch: &Launch, name: &str| {
            launch.buffers.iter().find(|(_, buffer)| buffer.name == name).map(|(id, _)| id)
        };
        let is_double = self.float == Scalar::F64;
        let seeds = find(&launch, "d_y").ok_or("there is no buffer of seeds")?;
        launch.buffers[seeds].bytes = if is_double {
            (1..=LANES).flat_map(|weight| (weight as f64).to_le_bytes()).collect()
        } else {
            (1..=LANES).flat_map(|weight| (weight as f32).to_le_bytes()).collect()
        };
        let contents = device(&gradient.module, &launch)?;
        let buffers = ["d_x", "d_w"].into_iter().filter_map(|name| find(&launch, name));
        let bytes: Vec<u8> = buffers.flat_map(|id| contents[id].iter().copied()).collect();
        Ok(if is_double {
            bytes.as_chunks().0.iter().map(|&it| f64::from_le_bytes(it)).collect()
        } else {
            bytes.as_chunks().0.iter().map(|&it| f32::from_le_bytes(it).into()).collect()
        })
    }
}

/// Central differences of the weighted sum of the lanes.
fn slopes(inputs: &Inputs, lane: impl Fn(usize, f64, &[f64]) -> f64) -> Inputs {
    let total = |at: usize, by: f64| -> f64 {
        let mut moved = *inputs;
        moved[at] += by;
        (0..LANES).map(|n| (n + 1) as f64 * lane(n, moved[n], &moved[LANES..])).sum()
    };
    std::array::from_fn(|at| (total(at, 1e-6) - total(at, -1e-6)) / 2e-6)
}

/// A random program with calls, branches and nested loops has the right gradient on `device`. Says
/// whether it could be compared: it cannot near a kink.
pub fn gradient_matches_differences(
    entropy: &mut Unstructured<'_>,
    device: Device<'_>,
) -> Result<bool, String> {
    let inputs: Inputs =
        std::array::from_fn(|_| f64::from(entropy.arbitrary::<i16>().unwrap_or(0)) / 32768.0);
    let depth = entropy.int_in_range(1..=3).unwrap_or(1);
    let Ok(formula) = Formula::draw(entropy, 1 + WEIGHTS, depth) else { return Ok(false) };
    let lane = |n, x: f64, w: &[f64], margin: &mut f64| {
        x * w[0] + formula.evaluate(n, &[&[x], w].concat(), margin)
    };
    let mut margin = 1.0;
    (0..LANES).for_each(|n| _ = lane(n, inputs[n], &inputs[LANES..], &mut margin));
    if margin < MARGIN {
        return Ok(false);
    }
    let (functions, body) = formula.code();
    Problem::new(Scalar::F32, functions, &body, inputs)?
        .check(device, |n, x, w| lane(n, x, w, &mut 1.0))
}
