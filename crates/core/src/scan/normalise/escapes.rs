//! Escapes that stand for one character each: `%41`, `&#65;`, `&amp;`, `\u0041` and `\x41`.

use html5gum::{Token, Tokenizer};

/// `&CounterClockwiseContourIntegral;` is the longest that HTML names.
const LONGEST_NAME: usize = 32;

/// `text` with one layer of escapes undone, or `None` if it has none. `write` appends what escapes spell.
pub(super) fn undo(text: &str, mut write: impl FnMut(&str, &mut String)) -> Option<String> {
    // Escapes side by side may spell one character together, so they are read as text together.
    let (mut undone, mut spelt, mut copied) = (String::new(), Vec::new(), 0);
    for at in memchr::memchr3_iter(b'%', b'&', b'\\', text.as_bytes()) {
        if at < copied {
            continue;
        }
        let Some((length, meaning)) = read(&text[at..]) else {
            continue;
        };
        if at > copied {
            undone.reserve(text.len() - copied);
            write(&String::from_utf8_lossy(&spelt), &mut undone);
            undone.push_str(&text[copied..at]);
            spelt.clear();
        }
        match meaning {
            Meaning::Byte(byte) => spelt.push(byte),
            Meaning::Character(character) => {
                spelt.extend(character.encode_utf8(&mut [0; 4]).bytes())
            }
            Meaning::Text(text) => spelt.extend(text),
        }
        copied = at + length;
    }
    (copied > 0).then(|| {
        write(&String::from_utf8_lossy(&spelt), &mut undone);
        undone + &text[copied..]
    })
}

enum Meaning {
    Byte(u8),
    Character(char),
    Text(Vec<u8>),
}

/// The length and meaning of the escape that `text` starts with.
fn read(text: &str) -> Option<(usize, Meaning)> {
    let hex = |from: usize, to: usize| {
        let mut digits = text.get(from..to)?.chars();
        digits.try_fold(0, |number, digit| Some(number * 16 + digit.to_digit(16)?))
    };
    let byte = |from: usize| {
        Some((
            from + 2,
            Meaning::Byte(hex(from, from + 2)?.try_into().ok()?),
        ))
    };
    match text.as_bytes() {
        [b'%', ..] => byte(1),
        [b'\\', b'x', ..] => byte(2),
        [b'\\', b'u', ..] => {
            let low = hex(8, 12).filter(|_| text.get(6..8) == Some("\\u"));
            let units = [hex(2, 6), low]
                .into_iter()
                .map_while(|unit| u16::try_from(unit?).ok());
            let character = char::decode_utf16(units).next()?.ok()?;
            Some((6 * character.len_utf16(), Meaning::Character(character)))
        }
        [b'\\', b'n' | b'r', ..] => Some((2, Meaning::Byte(b'\n'))),
        [b'\\', b't', ..] => Some((2, Meaning::Byte(b'\t'))),
        [b'\\', quoted @ (b'"' | b'/' | b'.'), ..] => Some((2, Meaning::Byte(*quoted))),
        [b'&', b'#', b'x' | b'X', ..] => numbered(text, 3, 16),
        [b'&', b'#', ..] => numbered(text, 2, 10),
        [b'&', ..] => named(text),
        _ => None,
    }
}

fn numbered(text: &str, start: usize, radix: u32) -> Option<(usize, Meaning)> {
    let end = start
        + text[start..]
            .chars()
            .take_while(|digit| digit.is_digit(radix))
            .count();
    let character = char::from_u32(u32::from_str_radix(&text[start..end], radix).ok()?)?;
    Some((
        end + usize::from(text[end..].starts_with(';')),
        Meaning::Character(character),
    ))
}

/// The semicolon is required, or `?a=1&copy=2` would hold a copyright sign.
fn named(text: &str) -> Option<(usize, Meaning)> {
    let name = text
        .bytes()
        .skip(1)
        .take(LONGEST_NAME)
        .take_while(u8::is_ascii_alphanumeric);
    let entity = text
        .get(..name.count() + 2)
        .filter(|entity| entity.ends_with(';'))?;
    match Tokenizer::new(entity).next()? {
        Ok(Token::String(meaning)) if **meaning != entity.as_bytes() => {
            Some((entity.len(), Meaning::Text(meaning.value.0)))
        }
        _ => None,
    }
}
