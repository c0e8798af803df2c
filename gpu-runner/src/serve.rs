//! The life of a worker process. Its standard input is a socket to its parent.

use std::ffi::OsStr;
use std::io::{self, Read, Write};

use warpcheck_process::framing;
use warpcheck_process::role::{self, cpu};

use crate::protocol::{self, Greeting, Job, News, Reply};
use crate::vulkan::{Instance, Runner};

warpcheck_process::serve!(protocol::ROLE, |value: &OsStr| {
    if let Err(error) = serve(value == protocol::VALIDATING) {
        eprintln!("warpcheck worker: {error}");
    }
});

fn serve(validate: bool) -> io::Result<()> {
    warpcheck_process::stack::watch_this_process(protocol::ROLE);
    let mut parent = role::parent()?;
    let instance = match Instance::open(validate) {
        Ok(instance) => instance,
        Err(cause) => return framing::send(&mut parent, &Greeting::Err(cause)),
    };
    let mut adapters = instance.adapters();
    let devices = adapters.iter().map(|adapter| adapter.info.clone()).collect();
    framing::send(&mut parent, &Greeting::Ok(devices))?;
    let (index, reach) = framing::receive(&mut parent)?;
    let mut runner = Runner::new(instance, adapters.swap_remove(index), reach);
    framing::send(&mut parent, &Reply { failure: runner.prepare().err(), cpu: cpu() })?;

    loop {
        let job: Job = framing::receive(&mut parent)?;
        let mut bytes = vec![0; job.buffers.values().map(|it| it.length).sum()];
        parent.read_exact(&mut bytes)?;
        // If the parent has gone, the next message fails too.
        let submitting = || drop(framing::send(&mut parent, &News::Submitting));
        let failure = runner.run(&job, &mut bytes, submitting).err();
        let has_failed = failure.is_some();
        framing::send(&mut parent, &News::Done(Reply { failure, cpu: cpu() }))?;
        if !has_failed {
            parent.write_all(&bytes)?;
        }
    }
}
