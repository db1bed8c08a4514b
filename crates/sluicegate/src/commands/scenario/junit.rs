//! The JUnit XML report, which CI systems display.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use sluicegate_core::{visible, visible_lines};

use super::suite::Played;

/// XML cannot hold control characters at all, so they are spelled out.
pub fn report(suites: &[(String, Vec<Played>)]) -> io::Result<Vec<u8>> {
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites")
        .write_inner_content(|xml| {
            suites
                .iter()
                .try_for_each(|(file, played)| suite(xml, &visible(file), played))
        })?;
    Ok(xml.into_inner())
}

fn suite(xml: &mut Writer<Vec<u8>>, file: &str, played: &[Played]) -> io::Result<()> {
    let failures = played.iter().filter(|it| it.failure.is_some()).count();
    xml.create_element("testsuite")
        .with_attribute(("name", file))
        .with_attribute(("tests", &*played.len().to_string()))
        .with_attribute(("failures", &*failures.to_string()))
        .write_inner_content(|xml| played.iter().try_for_each(|played| case(xml, file, played)))
        .map(drop)
}

fn case(xml: &mut Writer<Vec<u8>>, file: &str, played: &Played) -> io::Result<()> {
    let case = xml
        .create_element("testcase")
        .with_attribute(("classname", file))
        .with_attribute(("name", &*visible(&played.name)))
        .with_attribute(("time", &*format!("{:.3}", played.took.as_secs_f64())));
    let Some(failure) = played.failure.as_deref().map(visible_lines) else {
        return case.write_empty().map(drop);
    };
    case.write_inner_content(|xml| {
        xml.create_element("failure")
            .with_attribute(("message", failure.lines().next().unwrap_or_default()))
            .write_text_content(BytesText::new(&failure))
            .map(drop)
    })
    .map(drop)
}
