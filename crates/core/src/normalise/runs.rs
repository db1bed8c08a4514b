//! Runs of base64 or hex, wherever in a run the encoded data starts.

use super::Sought;
use crate::secrets::SHORTEST_SECRET;

const SHORTEST_PHRASE: usize = 12;
/// In a run longer than this, a sample tells text from binary data.
const WORTH_SAMPLING: usize = 256;

/// Marks a byte that ends a run, and one that a run passes over.
const OUTSIDE: u8 = 0xFF;
const SKIPPED: u8 = 0xFE;

struct Encoding {
    /// Each byte's value as a digit.
    digits: [u8; 256],
    bits: usize,
    /// How many digits make a whole number of bytes.
    group: usize,
}

const BASE64: Encoding = Encoding::new(
    [
        b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
        b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_",
    ],
    b"\r\n",
    4,
);
const HEX: Encoding = Encoding::new([b"0123456789abcdef", b"0123456789ABCDEF"], b"\r\n :,-x", 2);

/// Appends, each on a line of its own, the stretches of text that runs in `text` encode.
pub(super) fn decode(text: &str, sought: Sought, decoded: &mut String) {
    let shortest = if sought == Sought::Secrets {
        SHORTEST_SECRET
    } else {
        SHORTEST_PHRASE
    };
    let (mut digits, mut bytes) = (Vec::new(), Vec::new());
    for encoding in [&BASE64, &HEX] {
        let is_inside = |byte: u8| encoding.digits[usize::from(byte)] != OUTSIDE;
        for run in long_runs(text.as_bytes(), shortest * 8 / encoding.bits, is_inside) {
            encoding.read(run, &mut digits);
            // Only a secret is worth finding amid binary data: images and PDFs are full of links.
            let shortest = match sought {
                Sought::Secrets => shortest,
                _ => shortest.max(digits.len() * encoding.bits / 8 * 2 / 3),
            };
            for aligned in (0..encoding.group).filter_map(|skipped| digits.get(skipped..)) {
                if sought != Sought::Secrets && aligned.len() > WORTH_SAMPLING {
                    let middle = aligned.len() / 8 * 4;
                    encoding.pack(&aligned[middle..middle + 32], &mut bytes);
                    if !bytes.iter().copied().all(may_be_text) {
                        continue;
                    }
                }
                encoding.pack(aligned, &mut bytes);
                let chunks = long_runs(&bytes, shortest, may_be_text).flat_map(<[u8]>::utf8_chunks);
                for stretch in chunks
                    .map(|chunk| chunk.valid())
                    .filter(|text| text.len() >= shortest)
                {
                    decoded.push_str(stretch);
                    decoded.push('\n');
                }
            }
        }
    }
}

impl Encoding {
    const fn new(alphabets: [&[u8]; 2], skipped: &[u8], group: usize) -> Self {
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
        Self {
            digits,
            bits: value.ilog2() as usize,
            group,
        }
    }

    fn read(&self, run: &[u8], digits: &mut Vec<u8>) {
        digits.clear();
        for (at, &byte) in run.iter().enumerate() {
            match self.digits[usize::from(byte)] {
                // The zero of `0x` is no digit.
                SKIPPED if byte == b'x' && run[..at].ends_with(b"0") => drop(digits.pop()),
                SKIPPED => {}
                digit => digits.push(digit),
            }
        }
    }

    fn pack(&self, digits: &[u8], bytes: &mut Vec<u8>) {
        bytes.clear();
        let (groups, rest) = digits.as_chunks::<8>();
        let mut last = [0; 8];
        last[..rest.len()].copy_from_slice(rest);
        for group in groups.iter().chain([&last]) {
            // Eight digits make as many bytes as one has bits.
            let join = |number: u64, &digit: &u8| number << self.bits | u64::from(digit);
            let (number, length) = (group.iter().fold(0, join), bytes.len());
            bytes.extend((number << (64 - 8 * self.bits)).to_be_bytes());
            bytes.truncate(length + self.bits);
        }
        bytes.truncate(digits.len() * self.bits / 8);
    }
}

fn may_be_text(byte: u8) -> bool {
    matches!(byte, b'\t' | b'\n' | b'\r' | b' '..=b'~' | 0x80..=0xBF | 0xC2..=0xF4)
}

/// The runs of at least `shortest` bytes that are `inside`. Each window is read from its end, so
/// that most bytes of ordinary text are never looked at.
fn long_runs(
    mut rest: &[u8],
    shortest: usize,
    inside: impl Fn(u8) -> bool,
) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        while let Some(outside) = rest
            .get(..shortest)?
            .iter()
            .rposition(|&byte| !inside(byte))
        {
            rest = &rest[outside + 1..];
        }
        let more = rest[shortest..]
            .iter()
            .take_while(|&&byte| inside(byte))
            .count();
        rest.split_off(..shortest + more)
    })
}
