//! Finds long runs of one kind of byte, 64 bytes at a time.

use std::ops::Range;

/// The ranges in which at least `SHORTEST` consecutive bytes satisfy `inside`, which must be false for zero.
pub(super) fn long_runs<const SHORTEST: usize>(
    bytes: &[u8],
    inside: impl Fn(u8) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    let (blocks, rest) = bytes.as_chunks::<64>();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    let masks: Vec<u64> = (blocks.iter().chain([&last, &[0; 64]]))
        .map(|block| mask(block, &inside))
        .collect();
    // `starts` has a bit for each offset that begins `SHORTEST` matching bytes, and `changes` marks its edges.
    let (mut block, mut changes, mut carried) = (0, 0_u64, 0);
    let mut next_change = move || {
        while changes == 0 {
            let both = u128::from(*masks.get(block + 1)?) << 64 | u128::from(masks[block]);
            let starts = (0..SHORTEST).fold(u64::MAX, |all, by| all & (both >> by) as u64);
            (changes, carried) = (starts ^ (starts << 1 | carried), starts >> 63);
            block += 1;
        }
        let at = (block - 1) * 64 + changes.trailing_zeros() as usize;
        changes &= changes - 1;
        Some(at)
    };
    std::iter::from_fn(move || Some(next_change()?..next_change()? + SHORTEST - 1))
}

/// A bit for each byte that is `inside`, from the lowest up.
fn mask(block: &[u8; 64], inside: impl Fn(u8) -> bool) -> u64 {
    let mut flags = [0; 64];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        *flag = u8::from(inside(byte));
    }
    // The product gathers eight flags in its top byte.
    let gathered =
        |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    (flags.as_chunks().0.iter().rev()).fold(0, |mask, flags| mask << 8 | gathered(flags))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn long_runs_are_found_across_blocks_and_at_either_end(text in "(a{0,70} {1,2}){0,9}a{0,70}") {
            let found: Vec<&str> = long_runs::<6>(text.as_bytes(), |byte| byte == b'a')
                .map(|run| &text[run])
                .collect();
            let wanted: Vec<&str> = text.split(' ').filter(|run| run.len() >= 6).collect();
            prop_assert_eq!(found, wanted);
        }
    }
}
