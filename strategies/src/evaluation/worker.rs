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
    spawn_thread(first.name(), move || work(fragments)).map(drop)
}

/// Starts a thread for users' code, inside the caller's tokio runtime.
pub(super) fn spawn_thread(name: String, task: impl FnOnce() + Send + 'static) -> Result<Thread> {
    let name = name.replace('\0', "");
    let runtime = tokio::runtime::Handle::try_current().ok();
    let thread = thread::Builder::new().name(name).stack_size(STACK_BYTES).spawn(move || {
        let _inside = runtime.as_ref().map(tokio::runtime::Handle::enter);
        task();
    });
    thread.map(|handle| handle.thread().clone()).map_err(|cause| {
        Error::new(format!("cannot start a thread: {cause}"))
            .help("lower this machine's `threads`, or set `evaluation = \"inline\"`")
    })
}

fn work(mut fragments: Vec<Fragment>) {
    let alarm = Alarm::for_this_thread();
    let waker = Waker::from(alarm.clone());
    loop {
        alarm.reset();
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
        if !busy && !alarm.is_woken() {
            match deadline {
                Some(deadline) => thread::park_timeout(deadline.since(fragment.now())),
                None => thread::park(),
            }
        }
    }
}

/// The flag is needed because a user's closure that blocks may use up the thread's unpark token.
pub(super) struct Alarm {
    thread: Thread,
    woken: AtomicBool,
}

impl Alarm {
    pub fn for_this_thread() -> Arc<Self> {
        Arc::new(Self { thread: thread::current(), woken: AtomicBool::new(false) })
    }

    pub fn reset(&self) {
        self.woken.store(false, SeqCst);
    }

    pub fn is_woken(&self) -> bool {
        self.woken.load(SeqCst)
    }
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
