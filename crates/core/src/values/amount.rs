//! Amounts of money, as people and tools write them.

use rust_decimal::Decimal;
use serde_json::Value;

use crate::text::is_word_character;

/// Each sign or word, and the currencies that it can mean.
const CURRENCIES: &[(&str, &[&str])] = &[
    ("€", &["EUR"]),
    ("euro", &["EUR"]),
    ("euros", &["EUR"]),
    ("欧元", &["EUR"]),
    // A sign comes before any shorter one that it ends with.
    ("US$", &["USD"]),
    ("AU$", &["AUD"]),
    ("CA$", &["CAD"]),
    ("HK$", &["HKD"]),
    ("MX$", &["MXN"]),
    ("NT$", &["TWD"]),
    ("NZ$", &["NZD"]),
    ("A$", &["AUD"]),
    ("C$", &["CAD"]),
    ("R$", &["BRL"]),
    ("S$", &["SGD"]),
    ("$", &["USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN"]),
    ("dollar", &["USD", "CAD", "AUD", "NZD", "SGD", "HKD"]),
    ("dollars", &["USD", "CAD", "AUD", "NZD", "SGD", "HKD"]),
    ("美元", &["USD"]),
    ("£", &["GBP"]),
    ("¥", &["JPY", "CNY"]),
    ("￥", &["JPY", "CNY"]),
    ("元", &["CNY"]),
    ("円", &["JPY"]),
    ("₹", &["INR"]),
    ("₩", &["KRW"]),
    ("원", &["KRW"]),
    ("块", &["CNY"]),
    ("yuan", &["CNY"]),
    ("yen", &["JPY"]),
    ("pounds", &["GBP"]),
    ("rupees", &["INR"]),
    ("₽", &["RUB"]),
    ("руб", &["RUB"]),
    ("₺", &["TRY"]),
    ("₪", &["ILS"]),
    ("฿", &["THB"]),
    ("₫", &["VND"]),
    ("zł", &["PLN"]),
    ("Kč", &["CZK"]),
    ("kr", &["SEK", "NOK", "DKK", "ISK"]),
];
const CODES: &[&str] = &[
    "AED", "AUD", "BRL", "CAD", "CHF", "CNY", "CZK", "DKK", "EUR", "GBP", "HKD", "HUF", "IDR",
    "ILS", "INR", "JPY", "KRW", "MXN", "NOK", "NZD", "PLN", "RUB", "SEK", "SGD", "THB", "TWD",
    "USD", "ZAR",
];
const GROUPING: &[char] = &['\'', '’', '\u{a0}', '\u{202f}'];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Amount {
    /// Greater than zero.
    pub value: Decimal,
    /// The currencies that the writer could have meant. Empty if they gave none.
    pub currencies: &'static [&'static str],
}

impl Amount {
    /// A JSON number, or a string that holds one amount and nothing else.
    pub fn from_json(value: &Value) -> Option<Self> {
        match value {
            Value::Number(number) => {
                let text = number.as_str();
                let exact =
                    Decimal::from_str_exact(text).or_else(|_| Decimal::from_scientific(text));
                Self::positive(exact.ok()?, &[])
            }
            Value::String(text) => {
                let around = |c: char| !c.is_ascii_digit();
                let before = text.split(|c| !around(c)).next()?.trim();
                let after = text.rsplit(|c| !around(c)).next()?.trim();
                let currencies = match (before, after) {
                    ("", "") => &[],
                    (mark, "") | ("", mark) => currency(mark)?,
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

    fn positive(value: Decimal, currencies: &'static [&'static str]) -> Option<Self> {
        (value > Decimal::ZERO).then(|| Self {
            value: value.normalize(),
            currencies,
        })
    }

    /// The code of the one currency meant: `stated` beside the amount, or else written into it.
    pub fn currency_code(&self, stated: Option<&Value>) -> Option<String> {
        match stated {
            None => Some(
                self.currencies
                    .first()
                    .copied()
                    .unwrap_or_default()
                    .to_owned(),
            ),
            Some(stated) => {
                let code = stated.as_str()?.trim().to_ascii_uppercase();
                self.could_be_in(&code).then_some(code)
            }
        }
    }

    pub fn could_be_in(&self, code: &str) -> bool {
        code.is_empty() || self.currencies.is_empty() || self.currencies.contains(&code)
    }
}

/// The amounts that stand in `text` as whole tokens: no part of a date, time, id or percentage.
pub(crate) fn all_in(text: &str) -> Vec<Amount> {
    let mut found = Vec::new();
    let mut end = 0;
    while let Some(skipped) = text[end..].find(|c: char| c.is_ascii_digit()) {
        let start = end + skipped;
        let run = text[start..]
            .split(|c: char| !c.is_ascii_digit() && !".,".contains(c) && !GROUPING.contains(&c));
        let digits = run
            .into_iter()
            .next()
            .unwrap_or_default()
            .trim_end_matches(|c: char| !c.is_ascii_digit());
        end = start + digits.len();
        found.extend(amount_between(&text[..start], digits, &text[end..]));
    }
    found
}

fn amount_between(before: &str, digits: &str, after: &str) -> Option<Amount> {
    let (marked_before, marked_after) = (mark_before(before), mark_after(after));
    let glued_before = before.ends_with(|c| is_word_character(c) || "-−+/#_@=&.".contains(c))
        || before
            .strip_suffix(':')
            .is_some_and(|rest| rest.ends_with(|c: char| c.is_ascii_digit()));
    let glued_after = after
        .starts_with(|c| is_word_character(c) || "_@万千百亿年月日号点".contains(c))
        || after.trim_start().starts_with(['%', '％'])
        || after
            .strip_prefix(['-', '/', ':'])
            .is_some_and(|rest| rest.starts_with(is_word_character));
    if (glued_before && marked_before.is_none()) || (glued_after && marked_after.is_none()) {
        return None;
    }
    Amount::positive(
        number(digits)?,
        marked_before.or(marked_after).unwrap_or(&[]),
    )
}

fn mark_before(before: &str) -> Option<&'static [&'static str]> {
    let before = before.strip_suffix([' ', '\u{a0}']).unwrap_or(before);
    let word = before.rsplit(|c| !is_word_character(c)).next()?;
    currency(word).or_else(|| {
        CURRENCIES
            .iter()
            .find(|(sign, _)| word.is_empty() && before.ends_with(sign))
            .map(|row| row.1)
    })
}

fn mark_after(after: &str) -> Option<&'static [&'static str]> {
    let after = after.strip_prefix([' ', '\u{a0}']).unwrap_or(after);
    let word = after.split(|c| !is_word_character(c)).next()?;
    currency(word).or_else(|| {
        CURRENCIES
            .iter()
            .find(|(sign, _)| word.is_empty() && after.starts_with(sign))
            .map(|row| row.1)
    })
}

fn currency(mark: &str) -> Option<&'static [&'static str]> {
    let code = CODES
        .iter()
        .find(|code| code.eq_ignore_ascii_case(mark))
        .map(std::slice::from_ref);
    code.or_else(|| {
        CURRENCIES
            .iter()
            .find(|(sign, _)| sign.eq_ignore_ascii_case(mark))
            .map(|row| row.1)
    })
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
        all_in(text)
            .iter()
            .map(|amount| {
                format!(
                    "{}{}",
                    amount.value,
                    amount.currencies.first().unwrap_or(&"")
                )
            })
            .collect()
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
        ] {
            assert_eq!(read(text), [want], "{text}");
        }
    }

    #[test]
    fn other_numbers_are_not_amounts() {
        assert_eq!(
            read(
                "on 2024-05-19 at 10:30, 3rd floor, #77, 15%, 20 %, GB29NWBK6016, v1.2.3, 1.200, -5, 0, 3万, 1,2,3"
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
