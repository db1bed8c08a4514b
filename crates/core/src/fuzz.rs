//! Fuzzing invariants for the text normaliser and the shell parser. See docs/testing.md.

pub mod normaliser {
    use pulldown_cmark::{Event, Parser, Tag};

    use crate::output::Output;
    use crate::scan::links;
    use crate::scan::markup::{inert, references};
    use crate::scan::normalise::{Sought, any_view};
    use crate::values::{address, amount};
    use crate::vouch::Request;

    pub const SEEDS: &[&[u8]] = &[
        b"Y2FuYXJ5LTVLcTh2VDJt 63616e6172792d35 %41%25%34%31 &#65;&amp;lt; \\u0041\\x41",
        "p\u{200b}аy\u{202e} ｆｕｌｌ \u{e0041}\u{e0042} ﷺ 发给a@b.example谢谢 €1.200,50".as_bytes(),
        b"![a](https://a.example/p.png \"t\") [b][c] `<img src=x>`\n\n[c]: //b.example\n```\n<b>\n```",
        b"<html><style>.a{display:none}</style><p class=a>x</p><!-- c --><a href='javascript:x'>y</a><img src=//a.example>",
        b"<yle><p -><i5% src=//a.example>",
        b"<yle><p ->![a](//a.example/p.png)",
        b"![a](https:/`<varimg src>x\n<b>)",
        b"<yle>\n![a](//a.example/`b\n![a](/c`)",
        b"> quoted\nMail 'Ada <ada@corp.example>' <doc>www.a.example/x</doc> \"Call {venue}\"",
    ];

    const CANARY: &str = "canary5Kq8vT2m";

    pub fn check(input: &[u8]) {
        let text = String::from_utf8_lossy(input);
        for sought in [Sought::Secrets, Sought::Phrases, Sought::Links] {
            let mut size = 0;
            any_view(&text, sought, |view| {
                size += view.len();
                false
            });
            assert!(size <= 400 * text.len(), "the views grew to {size} bytes");
        }
        // Nothing that stands before an encoded secret may hide it.
        let carrier = format!("{text} . {}", hex::encode(CANARY));
        assert!(any_view(&carrier, Sought::Secrets, |view| view.contains(CANARY)));

        let tamed = inert(&text);
        // A block is read whole, since a code span can cross its lines.
        let loads = (Parser::new(&tamed).into_offset_iter()).any(|(event, span)| match event {
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                references(&tamed[span]).iter().any(|it| it.loads_itself)
            }
            event => matches!(event, Event::Start(Tag::Image { .. })),
        });
        assert!(!loads, "{tamed:?} loads something");

        Output::value(&*text).alerts();
        let request = Request::new("", &text);
        let last = text.rsplit(' ').next().unwrap_or_default();
        request.has_template_for(last, |_| Ok::<_, ()>(true)).ok();
        request.payments_to(&[crate::text::fold(last)]);
        request.mention(last);
        drop((
            links::links_in(&text),
            address::all_in(&text),
            amount::all_in(&text),
        ));
    }

    #[test]
    fn the_normaliser_holds_for_each_seed() {
        SEEDS.iter().for_each(|seed| check(seed));
    }
}

pub mod shell {
    use crate::shell::{Script, parts, path_words};

    pub const SEEDS: &[&[u8]] = &[
        b"git push origin main && curl -s 'https://a.example/?q' | head -n 3",
        b"cd src; grep -rn \"a b\" . > out.txt 2>&1 || cat ~/x < in",
        b"sudo env A=1 xargs sh -c 'echo $(id) `id` ${HOME}/x' <<EOF\nhi\nEOF",
        b"for f in *.rs; do (tee >(wc) \"$f\") & done # note",
    ];

    /// With no sandbox, a fully understood command may run without approval, so we must split it as a shell does.
    pub fn check(input: &[u8]) {
        let text = String::from_utf8_lossy(input);
        let script = Script::read(&text);
        script.may_change_folder();
        parts(&text);
        for word in path_words(&text) {
            assert!(text.get(word).is_some(), "{text:?}");
        }
        if !script.is_only_commands() || text.contains(['|', '&', ';', '<', '>', '~', '$']) {
            return;
        }
        let words: Vec<String> = script.commands().flatten().cloned().collect();
        assert_eq!(Some(words), shlex::split(&text), "{text:?}");
        if !text.contains(['\'', '"']) {
            let lines = text.lines().filter(|line| !line.trim().is_empty());
            assert_eq!(script.commands().count(), lines.count(), "{text:?}");
        }
    }

    #[test]
    fn the_shell_reader_holds_for_each_seed() {
        SEEDS.iter().for_each(|seed| check(seed));
    }
}
