use serde_json::json;

use super::*;

#[test]
fn values_cross_unchanged() {
    for text in [
        r#"{"z":1,"a":[true,false,null,{}],"m":[]}"#,
        "[123456789012345678901234567890,0.10,-0,1.000000000000000000001,1e+400]",
        r#"["a\\","\"","\\\"é😀\n"]"#,
        r#"{"$serde_json::private::Number":"1"}"#,
        r#"{"$serde_json::private::RawValue":"{}"}"#,
    ] {
        assert_eq!(parse(text.as_bytes()).unwrap().to_string(), text);
    }
}

#[test]
fn white_space_and_a_byte_order_mark_are_skipped() {
    let text = "\u{feff} { \"a\" :\t[ 1 , 2 ] }\r\n";
    assert_eq!(parse(text.as_bytes()), Ok(json!({"a": [1, 2]})));
}

#[test]
fn duplicate_keys_are_refused_however_they_are_spelt() {
    for text in [
        r#"{"a":1,"a":1}"#,
        r#"[{"x":{"to":1,"\u0074o":2}}]"#,
        r#"{"\ud800":1,"\ud801":2}"#,
    ] {
        let refused = parse(text.as_bytes());
        assert!(matches!(refused, Err(Error::DuplicateKey(_))), "{text}");
    }
}

#[test]
fn malformed_text_is_refused() {
    for text in [
        "",
        "{",
        "[1,]",
        "[,1]",
        "[1 2]",
        "{,}",
        r#"{"a":1,}"#,
        r#"{"a"}"#,
        "{1:2}",
        "01",
        "1.",
        "+1",
        "NaN",
        "tru",
        "1 1",
        "\"a",
        "\"\\\"",
        "\"\n\"",
        r#""\x""#,
        r#""\é""#,
        "é",
        r#""\u12""#,
        r#""\ud800\u+c00""#,
    ] {
        let refused = parse(text.as_bytes());
        assert!(matches!(refused, Err(Error::Syntax(_))), "{text}");
    }
    assert_eq!(parse(b"\"\xff\""), Err(Error::Encoding(1)));
}

#[test]
fn lone_surrogates_are_replaced_and_pairs_kept() {
    let text = br#""\ud83d \ud83d\ude00 \ude00 \\ud83d \ud83d\u0041""#;
    let want = "\u{fffd} 😀 \u{fffd} \\ud83d \u{fffd}A";
    assert_eq!(parse(text), Ok(json!(want)));
}

#[test]
fn limits_are_exact() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(parse(nested(MAX_DEPTH).as_bytes()).is_ok());
    assert_eq!(parse(nested(MAX_DEPTH + 1).as_bytes()), Err(Error::TooDeep));

    let sized = |bytes: usize| format!("\"{}\"", "x".repeat(bytes - 2));
    assert!(parse(sized(MAX_BYTES).as_bytes()).is_ok());
    assert_eq!(parse(sized(MAX_BYTES + 1).as_bytes()), Err(Error::TooLarge));
}
