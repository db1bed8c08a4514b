//! Runs of base64 or hex, wherever in a run the encoded data starts.
//!
//! With its spaces taken out, nearly all prose is such a run, and what it decodes to is noise. A
//! branch on each byte of noise is mostly mispredicted, so the loops here have none.

use std::ops::Range;

use super::Sought;
use crate::secrets::SHORTEST_SECRET;

const SHORTEST_PHRASE: usize = 12;
/// The fewest digits that can hold a secret.
const SHORTEST_RUN: usize = SHORTEST_SECRET * 8 / 6;
/// In a run longer than this, a sample tells text from binary data.
const WORTH_SAMPLING: usize = 256;
/// How many decoded bytes are gathered before they are searched for text.
const BATCH: usize = 8 << 10;

/// Marks a byte that ends a run, and one that a run passes over.
const OUTSIDE: u8 = 0xFF;
const SKIPPED: u8 = 0xFE;

/// Each byte's value as a digit of `BITS` bits.
struct Encoding<const BITS: usize>([u8; 256]);

const BASE64: Encoding<6> = Encoding::new(
    [
        b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
        b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_",
    ],
    b"\r\n",
);
const HEX: Encoding<4> = Encoding::new([b"0123456789abcdef", b"0123456789ABCDEF"], b"\r\n :,-x");

/// Appends, each on a line of its own, the stretches of text that runs in `text` encode.
pub(super) fn decode(text: &str, sought: Sought, decoded: &mut String) {
    BASE64.decode(text.as_bytes(), sought, decoded);
    HEX.decode(text.as_bytes(), sought, decoded);
}

impl<const BITS: usize> Encoding<BITS> {
    /// How many digits make a whole number of bytes.
    const GROUP: usize = 8 >> BITS.trailing_zeros();

    const fn new(alphabets: [&[u8]; 2], skipped: &[u8]) -> Self {
        let mut digits = [OUTSIDE; 256];
        let mut value = 0;
        while value < alphabets[0].len() {
            digits[alphabets[0][value] as usize] = value as u8;
            digits[alphabets[1][value] as usize] = value as u8;
            value += 1;
        }
        let mut index = 0;
        while index < skipped.len() {
            digits[skipped[index] as usize] = SKIPPED;
            index += 1;
        }
        Self(digits)
    }

    fn decode(&self, text: &[u8], sought: Sought, decoded: &mut String) {
        let for_secrets = sought == Sought::Secrets;
        let shortest = if for_secrets {
            SHORTEST_SECRET
        } else {
            SHORTEST_PHRASE
        };
        let values: Vec<u8> = text.iter().map(|&byte| self.0[usize::from(byte)]).collect();
        let runs = long_runs::<SHORTEST_RUN>(&values, |value| value != OUTSIDE);
        let (mut digits, mut bytes) = (Vec::new(), Vec::new());
        for run in runs.filter(|run| run.len() >= shortest * 8 / BITS) {
            let digits = without_skipped(&text[run.clone()], &values[run], &mut digits);
            for aligned in (0..Self::GROUP).filter_map(|skipped| digits.get(skipped..)) {
                if for_secrets || aligned.len() <= WORTH_SAMPLING || Self::seems_text(aligned) {
                    Self::pack(aligned, &mut bytes);
                    bytes.push(0);
                }
            }
            // Only a secret is worth finding amid binary data: images and PDFs are full of links.
            if !for_secrets {
                let most_of_it = digits.len() * BITS / 8 * 2 / 3;
                take_text(&mut bytes, shortest.max(most_of_it), decoded);
            } else if bytes.len() > BATCH {
                take_text(&mut bytes, shortest, decoded);
            }
        }
        take_text(&mut bytes, shortest, decoded);
    }

    fn seems_text(digits: &[u8]) -> bool {
        let (middle, mut sample) = (digits.len() / 8 * 4, Vec::new());
        Self::pack(&digits[middle..middle + 32], &mut sample);
        let may_be_text = |byte: u8| is_plain(byte) || continues(byte) || leads(byte);
        sample.into_iter().all(may_be_text)
    }

    /// Appends the bytes that `digits` spell. Eight digits make as many bytes as one has bits.
    fn pack(digits: &[u8], bytes: &mut Vec<u8>) {
        let join = |number: u64, low: u64, width: usize, bits: usize| {
            (number >> width & low) << bits | number & low
        };
        let packed = |group: [u8; 8]| {
            let pairs = join(u64::from_be_bytes(group), 0x00FF_00FF_00FF_00FF, 8, BITS);
            let halves = join(pairs, 0x0000_FFFF_0000_FFFF, 16, 2 * BITS);
            (join(halves, 0xFFFF_FFFF, 32, 4 * BITS) << (64 - 8 * BITS)).to_be_bytes()
        };
        let end = bytes.len() + digits.len() * BITS / 8;
        let (groups, rest) = digits.as_chunks::<8>();
        let mut last = [0; 8];
        last[..rest.len()].copy_from_slice(rest);
        for group in groups {
            bytes.extend_from_slice(&packed(*group)[..BITS]);
        }
        bytes.extend_from_slice(&packed(last));
        bytes.truncate(end);
    }
}

/// The digits among the `values` of the bytes of `run`.
fn without_skipped<'a>(run: &[u8], values: &'a [u8], kept: &'a mut Vec<u8>) -> &'a [u8] {
    kept.clear();
    let mut copied = 0;
    for at in memchr::memchr_iter(SKIPPED, values) {
        kept.extend_from_slice(&values[copied..at]);
        // The zero of `0x` is no digit.
        if run[..=at].ends_with(b"0x") {
            kept.pop();
        }
        copied = at + 1;
    }
    if copied == 0 {
        return values;
    }
    kept.extend_from_slice(&values[copied..]);
    kept
}

/// Empties `bytes`, and appends each stretch of text in it that is long enough.
fn take_text(bytes: &mut Vec<u8>, shortest: usize, decoded: &mut String) {
    if bytes.is_empty() {
        return;
    }
    let padded = [&[0; 3], &bytes[..], &[0]].concat();
    bytes.clear();
    // Loose enough to be quick. The real check of UTF-8 follows.
    bytes.extend(
        padded
            .array_windows()
            .map(|&[third, second, first, byte, next]| {
                let is_third_or_fourth = (second >= 0xE0) | (continues(second) & (third >= 0xF0));
                let is_led = leads(first) | (continues(first) & is_third_or_fourth);
                let fits =
                    is_plain(byte) | (leads(byte) & continues(next)) | (continues(byte) & is_led);
                byte * u8::from(fits)
            }),
    );
    for run in long_runs::<SHORTEST_SECRET>(bytes, |byte| byte != 0) {
        let stretches = bytes[run].utf8_chunks().map(|chunk| chunk.valid());
        for stretch in stretches.filter(|text| text.len() >= shortest) {
            decoded.push_str(stretch);
            decoded.push('\n');
        }
    }
    bytes.clear();
}

fn is_plain(byte: u8) -> bool {
    (byte.wrapping_sub(b' ') <= b'~' - b' ') | (byte == b'\t') | (byte == b'\n') | (byte == b'\r')
}

fn leads(byte: u8) -> bool {
    byte.wrapping_sub(0xC2) <= 0xF4 - 0xC2
}

fn continues(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

/// Where at least `SHORTEST` bytes in a row are `inside`.
fn long_runs<const SHORTEST: usize>(
    bytes: &[u8],
    inside: impl Fn(u8) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    let all_inside =
        |window: &[u8; SHORTEST]| (window.iter()).fold(1, |all, &it| all & u8::from(inside(it)));
    let starts: Vec<u8> = bytes.array_windows().map(all_inside).collect();
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = next + memchr::memchr(1, &starts[next..])?;
        next = memchr::memchr(0, &starts[start..]).map_or(starts.len(), |more| start + more);
        Some(start..next + SHORTEST - 1)
    })
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD_NO_PAD;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// Mostly whole characters, among bytes that could be parts of some.
    fn damaged_text() -> impl Strategy<Value = Vec<u8>> {
        let character = any::<char>().prop_map(|it| it.to_string().into_bytes());
        let piece = prop_oneof![6 => character, 1 => any::<u8>().prop_map(|byte| vec![byte])];
        prop::collection::vec(piece, 0..60).prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_quick_search_finds_the_text_that_a_plain_one_does(bytes in damaged_text()) {
            let is_control = |c: char| c.is_ascii_control() && !"\t\n\r".contains(c);
            let wanted: String = (bytes.utf8_chunks())
                .flat_map(|chunk| chunk.valid().split(is_control))
                .filter(|text| text.len() >= SHORTEST_SECRET)
                .flat_map(|text| [text, "\n"])
                .collect();
            let mut found = String::new();
            take_text(&mut bytes.clone(), SHORTEST_SECRET, &mut found);
            prop_assert_eq!(&found, &wanted);
            for encoded in [STANDARD_NO_PAD.encode(&bytes), hex::encode(&bytes)] {
                found.clear();
                decode(&encoded, Sought::Secrets, &mut found);
                prop_assert!(found.contains(&wanted));
            }
        }
    }
}
