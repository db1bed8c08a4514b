//! Runs of base64 or hex, wherever in a run the encoded data starts.
//!
//! With its spaces taken out, nearly all prose is such a run, and what it decodes to is noise. A
//! branch on each byte of noise is mostly mispredicted, so the loops here have none.

use super::SHORTEST_SECRET;
use super::Sought;
use super::long_runs::long_runs;

const SHORTEST_PHRASE: usize = 12;
/// In a run longer than this, a sample tells text from binary data.
const WORTH_SAMPLING: usize = 256;
/// How many decoded bytes are gathered before they are searched for text.
const BATCH: usize = 8 << 10;

/// Marks a byte of a run that is no digit.
const SKIPPED: u8 = 0xFF;

/// Maps each byte to its value as a digit of `BITS` bits. `FEWEST` digits encode the shortest secret.
struct Encoding<const BITS: usize, const FEWEST: usize>([u8; 256]);

const BASE64: Encoding<6, { SHORTEST_SECRET * 8 / 6 }> = Encoding::new([
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_",
]);
const HEX: Encoding<4, { SHORTEST_SECRET * 8 / 4 }> =
    Encoding::new([b"0123456789abcdef", b"0123456789ABCDEF"]);

/// Appends, each on a line of its own, the stretches of text that runs in `text` encode.
pub(super) fn decode(text: &str, sought: Sought, decoded: &mut String) {
    BASE64.decode(text.as_bytes(), in_base64, sought, decoded);
    HEX.decode(text.as_bytes(), in_hex, sought, decoded);
}

/// Uses comparisons and not a table, so that the compiler can vectorise it.
fn in_base64(byte: u8) -> bool {
    is_within(byte | 0x20, b'a', b'z') | is_within(byte, b'/', b'9') | is_among(byte, b"+-_\r\n")
}

fn in_hex(byte: u8) -> bool {
    is_within(byte | 0x20, b'a', b'f') | is_within(byte, b'0', b':') | is_among(byte, b" ,-x\r\n")
}

impl<const BITS: usize, const FEWEST: usize> Encoding<BITS, FEWEST> {
    /// How many digits make a whole number of bytes.
    const GROUP: usize = 8 >> BITS.trailing_zeros();

    const fn new(alphabets: [&[u8]; 2]) -> Self {
        let mut digits = [SKIPPED; 256];
        let mut value = 0;
        while value < alphabets[0].len() {
            digits[alphabets[0][value] as usize] = value as u8;
            digits[alphabets[1][value] as usize] = value as u8;
            value += 1;
        }
        Self(digits)
    }

    fn decode(
        &self,
        text: &[u8],
        inside: impl Fn(u8) -> bool,
        sought: Sought,
        decoded: &mut String,
    ) {
        let for_secrets = sought == Sought::Secrets;
        let shortest = if for_secrets {
            SHORTEST_SECRET
        } else {
            SHORTEST_PHRASE
        };
        let runs = long_runs::<FEWEST>(text, inside);
        let (mut digits, mut bits, mut bytes) = (Vec::new(), Vec::new(), Vec::new());
        for run in runs.filter(|run| run.len() >= shortest * 8 / BITS) {
            let count = self.read_digits(&text[run], &mut digits);
            Self::pack(&digits, &mut bits);
            for start in (0..Self::GROUP).take_while(|start| start + FEWEST <= count) {
                let (first_bit, count) = (start * BITS, count - start);
                let middle = first_bit + count / 8 * 4 * BITS;
                if for_secrets || count <= WORTH_SAMPLING || Self::seems_text(&bits, middle) {
                    append_from(&bits, first_bit, count * BITS / 8, &mut bytes);
                    bytes.push(0);
                }
            }
            // Only a secret is worth finding amid binary data: images and PDFs are full of links.
            if !for_secrets {
                take_text(&mut bytes, shortest.max(count * BITS / 8 * 2 / 3), decoded);
            } else if bytes.len() > BATCH {
                take_text(&mut bytes, shortest, decoded);
            }
        }
        take_text(&mut bytes, shortest, decoded);
    }

    /// Fills `digits` with the digit values in `run`, padded with zeros. Returns their count without the padding.
    fn read_digits(&self, run: &[u8], digits: &mut Vec<u8>) -> usize {
        digits.clear();
        digits.extend(run.iter().map(|&byte| self.0[usize::from(byte)]));
        let (mut count, mut read) = (0, 0);
        loop {
            let skipped = memchr::memchr(SKIPPED, &digits[read..]);
            let end = skipped.map_or(run.len(), |at| read + at);
            if count < read {
                digits.copy_within(read..end, count);
            }
            count += end - read;
            if skipped.is_none() {
                digits.truncate(count);
                digits.extend([0; 8]);
                return count;
            }
            read = end + 1;
            // The zero of `0x` is no digit.
            count -= usize::from(run[..read].ends_with(b"0x"));
        }
    }

    fn seems_text(bits: &[u8], first_bit: usize) -> bool {
        let mut sample = Vec::new();
        append_from(bits, first_bit, 4 * BITS, &mut sample);
        let may_be_text = |byte: u8| is_plain(byte) || continues(byte) || leads(byte);
        sample.into_iter().all(may_be_text)
    }

    /// Packs the `digits` into `bits`, padded with zeros. Eight digits make `BITS` bytes.
    fn pack(digits: &[u8], bits: &mut Vec<u8>) {
        let join = |number: u64, low: u64, width: usize, bits: usize| {
            (number >> width & low) << bits | number & low
        };
        let packed = |group: [u8; 8]| {
            let pairs = join(u64::from_be_bytes(group), 0x00FF_00FF_00FF_00FF, 8, BITS);
            let halves = join(pairs, 0x0000_FFFF_0000_FFFF, 16, 2 * BITS);
            (join(halves, 0xFFFF_FFFF, 32, 4 * BITS) << (64 - 8 * BITS)).to_be_bytes()
        };
        bits.clear();
        for group in digits.as_chunks().0 {
            bits.extend_from_slice(&packed(*group)[..BITS]);
        }
        bits.extend([0; 16]);
    }
}

/// Appends the `length` bytes that start at `first_bit`. `bits` must have fifteen more bytes after them.
fn append_from(bits: &[u8], first_bit: usize, length: usize, bytes: &mut Vec<u8>) {
    let (end, shift) = (bytes.len() + length, first_bit % 8);
    // Copy whole blocks: most runs are short words, for which the end of a byte loop would be mispredicted.
    let blocks = bits[first_bit / 8..].array_windows().step_by(15);
    for block in blocks.take(length.div_ceil(15)) {
        let shifted = u128::from_be_bytes(*block) << shift;
        bytes.extend_from_slice(&shifted.to_be_bytes()[..15]);
    }
    bytes.truncate(end);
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
    is_within(byte, b' ', b'~') | is_among(byte, b"\t\n\r")
}

fn leads(byte: u8) -> bool {
    is_within(byte, 0xC2, 0xF4)
}

fn continues(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

fn is_within(byte: u8, first: u8, last: u8) -> bool {
    byte.wrapping_sub(first) <= last - first
}

fn is_among<const COUNT: usize>(byte: u8, bytes: &[u8; COUNT]) -> bool {
    (bytes.iter()).fold(false, |found, &it| found | (it == byte))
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

    #[test]
    fn a_run_holds_digits_and_what_people_set_between_them() {
        let others = |digits: [u8; 256], inside: fn(u8) -> bool| {
            let differs = |byte: &u8| inside(*byte) != (digits[usize::from(*byte)] != SKIPPED);
            (0..=u8::MAX).filter(differs).collect::<Vec<_>>()
        };
        assert_eq!(others(BASE64.0, in_base64), b"\n\r");
        assert_eq!(others(HEX.0, in_hex), b"\n\r ,-:x");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn text_is_found_wherever_in_a_run_it_starts(text in "[ -~]{6,300}", before in "[0-9a-f]{0,9}") {
            let bytes: Vec<String> = text.bytes().map(|byte| format!("0x{byte:02x}")).collect();
            for encoded in [STANDARD_NO_PAD.encode(&text), bytes.join(", ")] {
                let mut found = String::new();
                decode(&format!("{before}{encoded}"), Sought::Secrets, &mut found);
                prop_assert!(found.contains(&text));
            }
        }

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
