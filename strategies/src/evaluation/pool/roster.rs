//! Which of timely's workers is which of the pool's.

/// Timely wants as many threads in every process. Where a machine has fewer than another, its
/// spare threads get no keys.
pub(super) struct Roster {
    threads: usize,
    /// For each worker of the pool: timely's number for it, and its machine.
    workers: Vec<(usize, String)>,
}

impl Roster {
    /// `processes` has the machine of each worker in each process.
    pub fn new(processes: Vec<Vec<String>>) -> Self {
        let threads = processes.iter().map(Vec::len).max().unwrap_or(1);
        let numbered = processes.into_iter().enumerate();
        let workers = numbered.flat_map(|(process, machines)| (process * threads..).zip(machines));
        Self { threads, workers: workers.collect() }
    }

    /// How many threads each process has.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// The machine of each worker.
    pub fn machines(&self) -> Vec<String> {
        self.workers.iter().map(|(_, machine)| machine.clone()).collect()
    }

    /// The worker on timely's `thread`, with its machine, unless that is a spare one.
    pub fn worker_on(&self, thread: usize) -> Option<(usize, &str)> {
        let worker = self.workers.iter().position(|(own, _)| *own == thread)?;
        Some((worker, &self.workers[worker].1))
    }

    pub fn thread_of(&self, worker: usize) -> usize {
        self.workers[worker].0
    }

    pub fn share_a_process(&self, a: usize, b: usize) -> bool {
        a / self.threads == b / self.threads
    }
}
