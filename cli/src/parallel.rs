//! Works on many machines at once.

/// Each takes a few processes and file descriptors.
const AT_ONCE: usize = 64;

/// The result of `work` for each of `items`, in their order.
pub(crate) fn each<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let (mut items, mut results, work) = (items.into_iter().peekable(), Vec::new(), &work);
    while items.peek().is_some() {
        std::thread::scope(|scope| {
            let some = items.by_ref().take(AT_ONCE).map(|item| scope.spawn(move || work(item)));
            for thread in Vec::from_iter(some) {
                results.push(thread.join().unwrap_or_else(|it| std::panic::resume_unwind(it)));
            }
        });
    }
    results
}
