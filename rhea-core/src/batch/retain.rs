//! Keeps the items of a `Vec` that a mask names.

use smallvec::SmallVec;

/// Up to this many gaps are closed faster by moving all that follows each than item by item.
const FEW: usize = 4;

/// Keeps the items whose place in `mask` is true. Those past its end go.
pub(super) fn retain<T: Clone>(items: &mut Vec<T>, mask: &[bool]) {
    items.truncate(mask.len());
    let mask = &mask[..items.len()];
    if let Some(gaps) = few_gaps(mask) {
        return gaps.into_iter().rev().for_each(|gap| drop(items.remove(gap)));
    }
    let (mut kept, all) = (0, items.as_mut_slice());
    places_of(true, mask).for_each(|place| {
        if std::mem::needs_drop::<T>() {
            all.swap(kept, place);
        } else {
            all[kept] = all[place].clone();
        }
        kept += 1;
    });
    items.truncate(kept);
}

/// The places at which `mask` is false, if they are few.
fn few_gaps(mask: &[bool]) -> Option<SmallVec<[usize; FEW + 1]>> {
    Some(SmallVec::from_iter(places_of(false, mask).take(FEW + 1))).filter(|gaps| gaps.len() <= FEW)
}

/// The places at which `mask` has `value`. They are found by counting bits, with no branch for each
/// outcome, since a filter's are often too irregular to predict.
#[inline]
fn places_of(value: bool, mask: &[bool]) -> impl Iterator<Item = usize> {
    mask.chunks(64).enumerate().flat_map(move |(word, block)| {
        let mut bits = bits_of(block) ^ if value { 0 } else { u64::MAX >> (64 - block.len()) };
        std::iter::from_fn(move || {
            let place = (bits != 0).then(|| word * 64 + bits.trailing_zeros() as usize)?;
            bits &= bits - 1;
            Some(place)
        })
    })
}

/// Up to 64 outcomes, the first in the lowest bit.
#[inline]
fn bits_of(block: &[bool]) -> u64 {
    let (eights, rest) = block.as_chunks::<8>();
    let last = rest.iter().rfold(0, |bits, &bit| (bits << 1) | u64::from(bit));
    eights.iter().rfold(last, |bits, eight| {
        // The product has the lowest bit of each byte in its highest byte.
        let word = u64::from_le_bytes(eight.map(u8::from));
        (bits << 8) | (word.wrapping_mul(0x0102_0408_1020_4080) >> 56)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_what_the_mask_names_at_any_density_and_length() {
        let mut random = fastrand::Rng::with_seed(0);
        for density in [0.0, 0.02, 0.5, 0.97, 1.0].repeat(40) {
            let mask: Vec<_> = (0..random.usize(..200)).map(|_| random.f64() < density).collect();
            let mut plain = Vec::from_iter(0..random.usize(..200));
            let mut boxed = Vec::from_iter(plain.iter().copied().map(Box::new));
            let expected = plain.iter().copied().filter(|&n| mask.get(n) == Some(&true));
            let expected = Vec::from_iter(expected);
            retain(&mut plain, &mask);
            retain(&mut boxed, &mask);
            assert_eq!(plain, expected, "{mask:?}");
            assert_eq!(Vec::from_iter(boxed.into_iter().map(|n| *n)), expected, "{mask:?}");
        }
    }
}
