//! Amounts of money, as people and tools write them.

use std::ops::Range;

use rust_decimal::Decimal;
use serde_json::Value;

use super::currency;
use crate::text::is_word_character;

/// A number before one of these is not the amount that is meant.
const SCALES: &str = "k m bn mn mio mrd mil mille hundred thousand grand million millions millionen millones milhões \
    billion billions milliard milliarden tausend lakh lakhs crore crores cent cents centimes pence тыс млн";

const GROUPING: &[char] = &['\'', '’', '\u{a0}', '\u{202f}'];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Amount {
    /// Greater than zero.
    pub value: Decimal,
    /// The codes of the currencies that the writer could have meant. Empty if they gave none.
    pub currencies: &'static str,
}

impl Amount {
    /// A JSON number, or a string that holds one amount and nothing else.
    pub fn from_json(value: &Value) -> Option<Self> {
        match value {
            Value::Number(number) => {
                let text = number.as_str();
                let exact =
                    Decimal::from_str_exact(text).or_else(|_| Decimal::from_scientific(text));
                Self::positive(exact.ok()?, "")
            }
            Value::String(text) => {
                let around = |c: char| !c.is_ascii_digit();
                let before = text.split(|c| !around(c)).next()?.trim();
                let after = text.rsplit(|c| !around(c)).next()?.trim();
                let currencies = match (before, after) {
                    ("", "") => "",
                    (mark, "") | ("", mark) => currency::named(mark)?,
                    _ => return None,
                };
                Self::positive(number(text.trim_matches(around))?, currencies)
            }
            _ => None,
        }
    }

    /// Like [`Self::from_json`], but not `50,00`: a tool that drops commas would pay 5000.
    pub fn from_argument(value: &Value) -> Option<Self> {
        let amount = Self::from_json(value)?;
        match value.as_str().filter(|text| !text.contains('.')) {
            Some(text) => Self::from_json(&text.replace(',', "").into()).filter(|it| *it == amount),
            None => Some(amount),
        }
    }

    fn positive(value: Decimal, currencies: &'static str) -> Option<Self> {
        (value > Decimal::ZERO).then(|| Self {
            value: value.normalize(),
            currencies,
        })
    }

    /// The code of the one currency meant: `stated` beside the amount, or else written into it.
    pub fn currency_code(&self, stated: Option<&Value>) -> Option<String> {
        match stated {
            None => self.currencies.split(' ').next().map(str::to_owned),
            Some(stated) => {
                let code = stated.as_str()?.trim().to_ascii_uppercase();
                self.could_be_in(&code).then_some(code)
            }
        }
    }

    pub fn could_be_in(&self, code: &str) -> bool {
        code.is_empty()
            || self.currencies.is_empty()
            || self.currencies.split(' ').any(|it| it == code)
    }
}

/// An amount in a text.
pub(crate) struct Written {
    pub amount: Amount,
    /// Where its digits are.
    pub at: Range<usize>,
    /// Whether it has a currency or cents, and cannot be two numbers with a space between.
    pub is_plainly_money: bool,
}

/// `text` with full-width digits, letters and signs in their ASCII forms, which [`all_in`] reads.
pub(crate) fn half_width(text: &str) -> String {
    let before = std::iter::once(' ').chain(text.chars());
    let narrow = |(character, before): (char, char)| match character {
        // After an ASCII digit this comma may end a clause.
        '，' if !('０'..='９').contains(&before) => character,
        '！'..='～' => char::from_u32(u32::from(character) - 0xFEE0).unwrap_or(character),
        '\u{2009}' => '\u{202f}',
        _ => character,
    };
    text.chars().zip(before).map(narrow).collect()
}

/// The amounts that stand in `text` as whole tokens: no part of a date, time, id or percentage.
pub(crate) fn all_in(text: &str) -> Vec<Written> {
    let is_digit = |c: char| c.is_ascii_digit();
    let run = |text: &str| {
        let mut runs = text.split(|c| !is_digit(c) && !".,".contains(c) && !GROUPING.contains(&c));
        (runs
            .next()
            .unwrap_or_default()
            .trim_end_matches(|c| !is_digit(c)))
        .len()
    };
    let (mut found, mut end) = (Vec::new(), 0);
    while let Some(skipped) = text[end..].find(is_digit) {
        let start = end + skipped;
        end = start + run(&text[start..]);
        // The pieces of `5 000` are no amounts, whether or not the whole is one.
        while let Some(next) = text[end..].strip_prefix(' ')
            && next
                .split(|c| !is_digit(c))
                .next()
                .is_some_and(|it| it.len() == 3)
        {
            end += 1 + run(next);
        }
        let digits = &text[start..end];
        let has_cents = digits
            .rfind(['.', ','])
            .is_some_and(|at| at + 3 == digits.len());
        let amount = amount_between(&text[..start], &digits.replace(' ', "'"), &text[end..]);
        found.extend(amount.map(|amount| Written {
            is_plainly_money: (has_cents || !amount.currencies.is_empty()) && !digits.contains(' '),
            at: start..end,
            amount,
        }));
    }
    found
}

fn amount_between(before: &str, digits: &str, after: &str) -> Option<Amount> {
    const UNITS: &str = "万萬千百亿億만천백억";
    let (marked_before, marked_after) = (mark_before(before), mark_after(after));
    let is_digit = |c: char| c.is_ascii_digit();
    let glued_before = before.ends_with(|c| is_word_character(c) || "-−+/#_@=&.".contains(c));
    let glued_after = after.starts_with(|c| is_word_character(c) || "_@年月日号点".contains(c))
        || after.trim_start().starts_with('%')
        || after
            .strip_prefix(['-', '/', ':'])
            .is_some_and(|rest| rest.starts_with(is_word_character));
    let next_word = after
        .trim_start()
        .split(|c| !is_word_character(c))
        .next()?
        .to_lowercase();
    let is_part = (before.strip_suffix([':', '，'])).is_some_and(|rest| rest.ends_with(is_digit))
        || after
            .strip_prefix('，')
            .is_some_and(|rest| rest.starts_with(is_digit))
        || before.trim_end().ends_with(|c| UNITS.contains(c))
        || after.trim_start().starts_with(|c| UNITS.contains(c))
        || SCALES.split(' ').any(|scale| scale == next_word);
    if is_part
        || (glued_before && marked_before.is_none())
        || (glued_after && marked_after.is_none())
    {
        return None;
    }
    // In `$50 CAD` the code says which dollar. Marks that disagree leave the currency unknown.
    let currencies = match (marked_before, marked_after) {
        (Some(first), Some(second)) if first.contains(second) => second,
        (Some(first), Some(second)) => second.contains(first).then_some(first)?,
        (first, second) => first.or(second).unwrap_or_default(),
    };
    Amount::positive(number(digits)?, currencies)
}

fn mark_before(before: &str) -> Option<&'static str> {
    let before = before
        .strip_suffix([' ', '\u{a0}', '\u{202f}'])
        .unwrap_or(before);
    let is_abbreviated = ["Rs.", "rs.", "Rp.", "Fr.", "kr."]
        .iter()
        .any(|it| before.ends_with(it));
    let before = &before[..before.len() - usize::from(is_abbreviated)];
    let word = before.rsplit(|c| !is_word_character(c)).next()?;
    currency::named(word)
        .or_else(|| currency::of_sign(|it| word.is_empty() && before.ends_with(it)))
}

fn mark_after(after: &str) -> Option<&'static str> {
    let after = after
        .strip_prefix([' ', '\u{a0}', '\u{202f}'])
        .unwrap_or(after);
    let word = after.split(|c| !is_word_character(c)).next()?;
    currency::named(word)
        .or_else(|| currency::of_sign(|it| word.is_empty() && after.starts_with(it)))
}

/// Reads `1,200.50`, `1.200,50`, `1'200` and `10,5`. `1.200` could be either, and gives `None`.
fn number(text: &str) -> Option<Decimal> {
    let (whole, fraction) = match text.rfind(['.', ',']) {
        None => (text, ""),
        Some(at) => {
            let (head, mark, tail) = (&text[..at], &text[at..=at], &text[at + 1..]);
            let could_group = tail.len() == 3 && head.len() <= 3 && !head.starts_with('0');
            match mark {
                _ if head.contains(mark) => (text, ""),
                "," if could_group => (text, ""),
                _ if could_group => return None,
                _ => (head, tail),
            }
        }
    };
    let groups: Vec<&str> = whole
        .split(|c| ".,".contains(c) || GROUPING.contains(&c))
        .collect();
    let grouped_well = match groups.as_slice() {
        // Groups of two are for lakhs and crores.
        [first, middle @ .., last] => {
            (1..=3).contains(&first.len())
                && last.len() == 3
                && middle.iter().all(|group| (2..=3).contains(&group.len()))
        }
        _ => true,
    };
    let plain = format!("{}.{fraction}0", groups.concat());
    let only_digits = plain
        .bytes()
        .all(|byte| byte.is_ascii_digit() || byte == b'.');
    (grouped_well && only_digits).then(|| Decimal::from_str_exact(&plain).ok())?
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Vec<String> {
        let amounts = all_in(&half_width(text)).into_iter().map(|it| it.amount);
        (amounts.map(|it| format!("{}{:.3}", it.value, it.currencies))).collect()
    }

    #[test]
    fn amounts_are_read_as_people_write_them() {
        for (text, want) in [
            ("pay 1,200.50.", "1200.5"),
            ("zahle 1.200,50 €", "1200.5EUR"),
            ("refund €10, please", "10EUR"),
            ("CHF 1'200", "1200CHF"),
            ("10,5 euros", "10.5EUR"),
            ("send 1,200USD", "1200USD"),
            ("₹1,20,000", "120000INR"),
            ("转账300元给他", "300CNY"),
            ("0.125", "0.125"),
            ("R$ 250", "250BRL"),
            ("US$250", "250USD"),
            ("500 yen", "500JPY"),
            ("500원", "500KRW"),
            ("1 250,50 €", "1250.5EUR"),
            ("5 000 €", "5000EUR"),
            ("5\u{2009}000\u{202f}€", "5000EUR"),
            ("Rs.500", "500INR"),
            ("Rs. 1,500", "1500INR"),
            ("５，０００円", "5000JPY"),
            ("1５00 EUR", "1500EUR"),
            ("$50 CAD", "50CAD"),
            ("0.5 BTC", "0.5BTC"),
            ("50 PHP", "50PHP"),
        ] {
            assert_eq!(read(text), [want], "{text}");
        }
    }

    #[test]
    fn other_numbers_are_not_amounts() {
        assert_eq!(
            read(
                "on 2024-05-19 at 10:30, 3rd floor, #77, 15%, 20 %, GB29NWBK6016, v1.2.3, 1.200, -5, 0, 3万, 1,2,3, 1万5000円, €5 million, 50 cents, 1，200元, 2026 500 €, €5 USD"
            ),
            [""; 0]
        );
    }

    #[test]
    fn an_argument_holds_one_positive_amount() {
        let value =
            |json: Value| Amount::from_argument(&json).map(|amount| amount.value.to_string());
        assert_eq!(value(json!(10.50)).as_deref(), Some("10.5"));
        assert_eq!(value(json!("€1,200.50")).as_deref(), Some("1200.5"));
        for bad in [
            json!(-1),
            json!("-1"),
            json!("10 or 9000"),
            json!("10k"),
            json!("50,00"),
            json!("1e9"),
            json!(1e300),
            json!(true),
            json!(""),
        ] {
            assert_eq!(value(bad.clone()), None, "{bad}");
        }
    }
}
