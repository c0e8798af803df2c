//! A fault is a line of words: what happens, the opcode that brings it about, and perhaps more.
//!
//! | Line | In a module that holds `OP` |
//! |---|---|
//! | `segfault-in-fold OP`, `segfault-in-schedule OP` | That function writes to a bad address, silently. |
//! | `overflow OP` | Two functions call each other without end, on a thread of the driver's. |
//! | `swap OP OTHER` | `OP` becomes `OTHER`. |
//! | `swap OP OTHER THIRD` | The same, if the module holds `THIRD` too. |
//! | `latch OP OTHER THIRD` | The same, if it or an earlier module of the process holds `THIRD`. |
//! | `later OP OTHER` | `OP` becomes `OTHER`, but not in the first module of a process. |

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering};

use rspirv::grammar::INSTRUCTION_TABLE;

/// What earlier modules have left behind.
static IS_ARMED: AtomicBool = AtomicBool::new(false);

fn opcode(name: &str) -> u32 {
    let name = name.trim_start_matches("Op");
    INSTRUCTION_TABLE.iter().find(|it| it.opname == name).expect("it is an opcode").opcode as u32
}

/// Where the instructions of this `name` start.
fn find(words: &[u32], name: &str) -> Vec<usize> {
    let starts = std::iter::successors(Some(5), |&at| Some(at + (*words.get(at)? as usize >> 16)));
    let wanted = opcode(name);
    starts.filter(|&at| words.get(at).is_some_and(|word| word & 0xffff == wanted)).collect()
}

pub(crate) fn plant(fault: &str, words: &mut [u32]) {
    let parts: Vec<_> = fault.split_whitespace().collect();
    let [what, trigger, rest @ ..] = &parts[..] else { return };
    let places = find(words, trigger);
    let has_third = rest.iter().skip(1).all(|also| !find(words, also).is_empty());
    let is_armed = match *what {
        "latch" => IS_ARMED.fetch_or(has_third, Ordering::Relaxed) || has_third,
        "later" => IS_ARMED.swap(true, Ordering::Relaxed),
        _ => has_third,
    };
    if places.is_empty() || !is_armed {
        return;
    }
    match *what {
        "segfault-in-fold" => fold(),
        "segfault-in-schedule" => schedule(),
        "overflow" => drop(std::thread::spawn(|| visit(0)).join()),
        "swap" | "latch" | "later" => {
            places.iter().for_each(|&at| words[at] = words[at] & !0xffff | opcode(rest[0]))
        }
        _ => panic!("there is no fault `{what}`"),
    }
}

#[inline(never)]
fn fold() {
    // SAFETY: it is meant to crash.
    unsafe { *black_box(8 as *mut u8) = 1 };
}

#[inline(never)]
fn schedule() {
    // SAFETY: it is meant to crash.
    unsafe { *black_box(16 as *mut u8) = 2 };
}

#[inline(never)]
fn visit(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(descend(depth + 1)) + 1 }
}

#[inline(never)]
fn descend(depth: u64) -> u64 {
    black_box(visit(depth + 1)) + 2
}
