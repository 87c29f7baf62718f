//! Moves items out of a `Vec` and into one, in the ways that compile best.

/// Evaluates `$body` with `$items` as an iterator over the first `$count` items of `$vec`, which are
/// then gone from it.
///
/// Items with nothing to drop are cloned where they lie. `drain` would move each through the stack,
/// where reading a field that straddles two writes stalls the processor.
macro_rules! taking {
    ($vec:expr, $count:expr, $item:ty, |$items:ident| $body:expr) => {{
        let (vec, count): (&mut Vec<$item>, usize) = ($vec, $count);
        if const { std::mem::needs_drop::<$item>() } {
            let $items = vec.drain(..count);
            $body
        } else {
            let $items = vec[..count].iter().cloned();
            let result = $body;
            vec.drain(..count);
            result
        }
    }};
}

pub(crate) use taking;

/// `Vec::push` where there is room. With no call to grow it, the item need not wait on the stack.
#[inline]
pub(crate) fn push_reserved<T>(items: &mut Vec<T>, item: T) {
    assert!(items.len() != items.capacity());
    items.push(item);
}
