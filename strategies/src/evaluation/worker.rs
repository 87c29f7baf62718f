//! A thread that runs some fragments, and sleeps while none has work.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};

use rhea_core::executor::Step;
use rhea_core::share::Fragment;
use rhea_core::{Error, Result};

/// As much as a main thread has, since users' closures run here.
const STACK_BYTES: usize = 8 << 20;

pub(super) fn spawn(fragments: Vec<Fragment>) -> Result<()> {
    let Some(first) = fragments.first() else { return Ok(()) };
    let name = first.name().replace('\0', "");
    let runtime = tokio::runtime::Handle::try_current().ok();
    let thread = thread::Builder::new().name(name).stack_size(STACK_BYTES).spawn(move || {
        let _inside = runtime.as_ref().map(tokio::runtime::Handle::enter);
        work(fragments);
    });
    thread.map(drop).map_err(|cause| {
        Error::new(format!("cannot start a thread: {cause}"))
            .help("lower this machine's `threads`, or set `evaluation = \"inline\"`")
    })
}

fn work(mut fragments: Vec<Fragment>) {
    let alarm = Arc::new(Alarm { thread: thread::current(), woken: AtomicBool::new(false) });
    let waker = Waker::from(alarm.clone());
    loop {
        alarm.woken.store(false, SeqCst);
        let (mut busy, mut deadline) = (false, None);
        fragments.retain_mut(|fragment| {
            let step = fragment.run(&waker);
            match step {
                Step::Again => busy = true,
                Step::Wait(until) => deadline = deadline.into_iter().chain(until).min(),
                Step::Done => {}
            }
            step != Step::Done
        });
        let Some(fragment) = fragments.first() else { return };
        if !busy && !alarm.woken.load(SeqCst) {
            match deadline {
                Some(deadline) => thread::park_timeout(deadline.since(fragment.now())),
                None => thread::park(),
            }
        }
    }
}

/// The flag is needed because a user's closure that blocks may use up the thread's unpark token.
struct Alarm {
    thread: Thread,
    woken: AtomicBool,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.woken.swap(true, SeqCst) {
            self.thread.unpark();
        }
    }
}
