//! A case that only asks a GPU for its attention.
//!
//! A GPU may run a stuck shader for as long as nobody else wants it. Once somebody does, it either switches
//! between them or gives the shader up within seconds, which settles the matter sooner than a time limit.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_ir::text;

use super::Lowering;

const SOURCE: &str = "wir 1
global word: [i32] read_write 0:0
kernel main size(1, 1, 1) {
  word[0] = 1
}
buffer word = u32 [0]
pipeline main = main {
  storage 0:0 = word
}
dispatch main 1, 1, 1
";
/// How often a run that is still going on gets a nudge.
const EVERY: Duration = Duration::from_millis(250);

pub(super) fn case(device: &DeviceProfile) -> Option<SpirvCase> {
    Lowering::default().emit(&text::parse(SOURCE).ok()?, device)
}

/// Does `work`, and meanwhile calls `nudge` now and then on a thread that is not waited for.
pub(super) fn during<T>(nudge: impl Fn() + Send + 'static, work: impl FnOnce() -> T) -> T {
    let (_working, ended) = channel::<()>();
    // Without the thread, the time limit ends the work.
    let _ = std::thread::Builder::new().spawn(move || {
        while ended.recv_timeout(EVERY) == Err(RecvTimeoutError::Timeout) {
            nudge();
        }
    });
    work()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_waits_for_a_nudge_gets_one_and_then_they_stop() {
        assert!(case(&DeviceProfile::minimal()).is_some());
        let (sender, nudges) = channel();
        during(move || sender.send(()).unwrap(), || nudges.recv().unwrap());
        assert!(nudges.iter().take(1000).count() < 1000);
    }
}
