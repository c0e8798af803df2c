//! Walks the stack of a stopped thread by the unwind tables of its modules, which stripped files keep.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use framehop::{
    CacheNative, FrameAddress, MayAllocateDuringUnwind, Module, ModuleSectionInfo,
    UnwindRegsNative, Unwinder, UnwinderNative,
};
use nix::sys::ptrace;
use nix::unistd::Pid;
use object::{Object, ObjectSection, ObjectSegment, ReadCache};
use procfs::process::{MMPermissions, MMapPath, MemoryMap, Process};

use super::symbols::Symbols;
use super::{Frame, Stack};

/// How many frames are walked, and how many of them are kept.
const DEPTH: usize = 512;
const KEPT: usize = 20;
/// A call that is on an overflowed stack this often is part of the recursion.
const REPEATED: usize = 8;
/// How far below the stack pointer code may write.
const RED_ZONE: u64 = 256;

/// A file and an address within it; none for generated code.
type Place = Option<(PathBuf, u64)>;

#[cfg(target_arch = "x86_64")]
fn registers(thread: Pid) -> Option<(u64, UnwindRegsNative)> {
    ptrace::getregs(thread).ok().map(|it| (it.rip, UnwindRegsNative::new(it.rip, it.rsp, it.rbp)))
}

/// Undoes a call that has only just been made, and gives the address after it.
#[cfg(target_arch = "x86_64")]
fn uncall(
    registers: &mut UnwindRegsNative,
    mut read: impl FnMut(u64) -> Result<u64, ()>,
) -> Option<u64> {
    let caller = read(registers.sp()).ok()?;
    *registers = UnwindRegsNative::new(caller, registers.sp().wrapping_add(8), registers.bp());
    Some(caller)
}

#[cfg(target_arch = "aarch64")]
fn uncall(registers: &mut UnwindRegsNative, _: impl FnMut(u64) -> Result<u64, ()>) -> Option<u64> {
    Some(registers.lr())
}

#[cfg(target_arch = "aarch64")]
fn registers(thread: Pid) -> Option<(u64, UnwindRegsNative)> {
    let it = ptrace::getregs(thread).ok()?;
    Some((it.pc, UnwindRegsNative::new(it.regs[30], it.sp, it.regs[29])))
}

struct Sections<'a>(object::File<'a, &'a ReadCache<File>>);

impl ModuleSectionInfo<Vec<u8>> for Sections<'_> {
    fn base_svma(&self) -> u64 {
        0
    }

    fn section_svma_range(&mut self, name: &[u8]) -> Option<Range<u64>> {
        self.0.section_by_name_bytes(name).map(|it| it.address()..it.address() + it.size())
    }

    fn section_data(&mut self, name: &[u8]) -> Option<Vec<u8>> {
        self.0.section_by_name_bytes(name)?.data().ok().map(Vec::from)
    }
}

/// The unwind tables of the file behind `map`. Its base is what loading added to the file's addresses.
fn module(path: &Path, map: &MemoryMap) -> Option<Module<Vec<u8>>> {
    let cache = ReadCache::new(File::open(path).ok()?);
    let (file, (start, end)) = (object::File::parse(&cache).ok()?, map.address);
    let mapped = map.offset..map.offset + (end - start);
    let overlap = |(offset, size): (u64, u64)| {
        (offset + size).min(mapped.end).saturating_sub(offset.max(mapped.start))
    };
    let segment = file.segments().max_by_key(|segment| overlap(segment.file_range()))?;
    let file_start = start.wrapping_sub(map.offset);
    let base = file_start.wrapping_add(segment.file_range().0).wrapping_sub(segment.address());
    Some(Module::new(String::new(), start..end, base, Sections(file)))
}

pub(super) fn stack(thread: Pid) -> Option<Stack> {
    let (process, (pc, mut registers)) = (Process::new(thread.as_raw()).ok()?, registers(thread)?);
    let (maps, memory) = (process.maps().ok()?, process.mem().ok()?);
    let map_of =
        |address: u64| maps.iter().find(|it| (it.address.0..it.address.1).contains(&address));
    let has_room = map_of(registers.sp().wrapping_sub(RED_ZONE))
        .is_some_and(|map| map.perms.contains(MMPermissions::WRITE));
    let mut read = |address: u64| {
        let mut bytes = [0; 8];
        memory.read_exact_at(&mut bytes, address).map(|()| u64::from_ne_bytes(bytes)).map_err(drop)
    };
    let mut unwinder = UnwinderNative::<Vec<u8>, MayAllocateDuringUnwind>::new();
    let (mut cache, mut bases, mut places) = (CacheNative::new(), BTreeMap::new(), Vec::new());
    // A call through a bad pointer stops before any code has run.
    let mut next = match map_of(pc).is_some_and(|map| map.perms.contains(MMPermissions::EXECUTE)) {
        true => Some(FrameAddress::from_instruction_pointer(pc)),
        false => uncall(&mut registers, &mut read).and_then(FrameAddress::from_return_address),
    };
    for _ in 0..DEPTH {
        let Some(frame) = next else { break };
        let address = frame.address_for_lookup();
        let map = map_of(address).filter(|map| map.perms.contains(MMPermissions::EXECUTE));
        let place = map.and_then(|map| {
            let MMapPath::Path(path) = &map.pathname else { return None };
            if let Entry::Vacant(base) = bases.entry(map.address) {
                let module = module(path, map)?;
                base.insert(module.base_avma());
                unwinder.add_module(module);
            }
            Some((path.clone(), address.wrapping_sub(bases[&map.address])))
        });
        // Where there are no tables, a guess may lead to no code.
        places.extend(map.map(|_| place));
        let caller = unwinder.unwind_frame(frame, &mut registers, &mut cache, &mut read);
        next = caller.ok().flatten().and_then(FrameAddress::from_return_address);
    }
    Some(describe(&places, has_room))
}

/// Which call meets the end of a stack is a matter of chance, so an overflow is told by its recursion.
fn describe(places: &[Place], has_room: bool) -> Stack {
    let mut counts = BTreeMap::<&Place, usize>::new();
    places.iter().for_each(|place| *counts.entry(place).or_default() += 1);
    counts.retain(|_, count| !has_room && *count >= REPEATED);
    let overflowed = !counts.is_empty();
    let shown = if overflowed { counts.into_keys().collect() } else { Vec::from_iter(places) };
    let mut files = BTreeMap::new();
    let calls = shown.into_iter().flat_map(|place| match place {
        Some((path, offset)) => files.entry(path).or_insert_with(|| Symbols::of(path)).at(*offset),
        None => vec![Frame::default()],
    });
    let mut frames: Vec<_> = calls.take(KEPT).collect();
    if overflowed {
        frames.sort();
        frames.dedup_by_key(|frame| frame.label());
    }
    Stack { frames, overflowed }
}
