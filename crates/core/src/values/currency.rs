//! Currencies, by their codes, signs and names. A set of currencies is their codes with spaces between.

/// Each sign or word, and the currencies that it can mean.
const MARKS: &[(&str, &str)] = &[
    ("€", "EUR"),
    ("euro", "EUR"),
    ("euros", "EUR"),
    ("欧元", "EUR"),
    // A sign comes before any shorter one that it ends with.
    ("US$", "USD"),
    ("AU$", "AUD"),
    ("CA$", "CAD"),
    ("HK$", "HKD"),
    ("MX$", "MXN"),
    ("NT$", "TWD"),
    ("NZ$", "NZD"),
    ("A$", "AUD"),
    ("C$", "CAD"),
    ("R$", "BRL"),
    ("S$", "SGD"),
    ("$", "USD CAD AUD NZD SGD HKD MXN"),
    ("dollar", "USD CAD AUD NZD SGD HKD"),
    ("dollars", "USD CAD AUD NZD SGD HKD"),
    ("美元", "USD"),
    ("£", "GBP"),
    ("¥", "JPY CNY"),
    ("￥", "JPY CNY"),
    ("日元", "JPY"),
    ("港元", "HKD"),
    ("元", "CNY"),
    ("円", "JPY"),
    ("₹", "INR"),
    ("Rs", "INR PKR LKR NPR"),
    ("Rp", "IDR"),
    ("RM", "MYR"),
    ("Fr", "CHF"),
    ("francs", "CHF"),
    ("Franken", "CHF"),
    ("pesos", "MXN ARS CLP COP PHP"),
    ("reais", "BRL"),
    ("₱", "PHP"),
    ("₦", "NGN"),
    ("₴", "UAH"),
    ("₿", "BTC"),
    ("₩", "KRW"),
    ("원", "KRW"),
    ("块", "CNY"),
    ("yuan", "CNY"),
    ("yen", "JPY"),
    ("pounds", "GBP"),
    ("rupees", "INR"),
    ("₽", "RUB"),
    ("руб", "RUB"),
    ("₺", "TRY"),
    ("₪", "ILS"),
    ("฿", "THB"),
    ("₫", "VND"),
    ("zł", "PLN"),
    ("Kč", "CZK"),
    ("kr", "SEK NOK DKK ISK"),
];
/// Codes that are no word, and so are read in any letter case.
const COMMON: &str = "AED AUD BRL CAD CHF CNY CZK DKK EUR GBP HKD HUF IDR ILS INR JPY KRW MXN NOK NZD PLN RUB SEK \
    SGD THB TWD USD ZAR";
/// The rest of ISO 4217's national currencies.
const OTHER: &str = "AFN ALL AMD AOA ARS AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BSD BTN BWP BYN BZD CDF CLP COP \
    CRC CUP CVE DJF DOP DZD EGP ERN ETB FJD FKP GEL GHS GIP GMD GNF GTQ GYD HNL HTG IQD IRR ISK JMD JOD KES KGS KHR \
    KMF KPW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MYR MZN NAD NGN NIO NPR \
    OMR PAB PEN PGK PHP PKR PYG QAR RON RSD RWF SAR SBD SCR SDG SHP SLE SOS SRD SSP STN SVC SYP SZL TJS TMT TND TOP \
    TRY TTD TZS UAH UGX UYU UZS VES VND VUV WST XAF XCD XCG XOF XPF YER ZMW ZWG";
const COINS: &str = "BTC ETH SOL USDC USDT XRP";

/// The currencies that a whole sign, word or code can mean.
pub(crate) fn named(mark: &str) -> Option<&'static str> {
    let common = COMMON.split(' ').find(|it| it.eq_ignore_ascii_case(mark));
    let mut others = OTHER.split(' ').chain(COINS.split(' '));
    let mut marks = MARKS.iter();
    (common.or_else(|| others.find(|code| *code == mark)))
        .or_else(|| Some(marks.find(|row| row.0.eq_ignore_ascii_case(mark))?.1))
}

/// The currencies of the first sign that `fits`.
pub(crate) fn of_sign(fits: impl Fn(&str) -> bool) -> Option<&'static str> {
    MARKS.iter().find(|row| fits(row.0)).map(|row| row.1)
}

/// Whether a person who gives no currency could mean this one.
pub(crate) fn is_national(code: &str) -> bool {
    (COMMON.split(' ').chain(OTHER.split(' '))).any(|it| it == code)
}
