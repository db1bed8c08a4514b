use std::collections::BTreeSet;

use super::*;
use crate::model::{Hidden, Label, Secrecy, Trust};
use crate::vouch::Harvest;

const PRIVATE: Label = Label {
    trust: Trust::Own,
    secrecy: Secrecy::Private,
};

#[test]
fn an_error_is_a_strangers_text_unless_it_is_hidden() {
    let hidden = Hidden {
        label: Label::FOREIGN,
        is_whole: true,
        names: BTreeSet::new(),
    };
    for (hidden, is_error, want) in [
        (None, false, PRIVATE),
        (None, true, Label::UNKNOWN),
        (Some(&hidden), true, hidden.label),
    ] {
        assert_eq!(output_label(PRIVATE, hidden, is_error), want);
    }
}

#[test]
fn the_readers_are_those_of_every_private_result_and_nobody_while_one_is_unknown() {
    let names = |names: &str| BTreeSet::from_iter(names.chars().map(String::from));
    // Each result is whether its contract names readers, and those that it had unless it failed.
    for (results, want) in [
        (&[(true, Some("ab"))][..], "ab"),
        (&[(true, Some("ab")), (true, Some("bc"))], "b"),
        (&[(true, Some("ab")), (true, None)], ""),
        (&[(false, Some("ab")), (true, Some("ab"))], ""),
    ] {
        let (mut seen, mut parent) = (Seen::NOTHING, Seen::NOTHING);
        for &(names_readers, readers) in results {
            seen.add(PRIVATE, names_readers);
            assert_eq!(seen.readers_now(), Some(names("")));
            let found = readers.map(|it| Harvest {
                places: Vec::new(),
                records: Vec::new(),
                versions: Vec::new(),
                readers: Some(names(it)),
            });
            seen.end_call(PRIVATE, names_readers, found.as_ref());
        }
        parent.join(&seen);
        assert_eq!(
            (parent.label, parent.readers_now()),
            (PRIVATE, Some(names(want)))
        );
    }
}
