//! Compiles the patterns under `src/scan/patterns/` into the tables that `src/scan/patterns/mod.rs` describes.

#[path = "src/scan/patterns/credentials.rs"]
mod credentials;
#[path = "src/scan/patterns/phrases.rs"]
mod phrases;

use std::collections::HashMap;
use std::error::Error;
use std::path::PathBuf;

use regex_automata::dfa::{Automaton, StartKind, dense};
use regex_automata::util::primitives::StateID;
use regex_automata::{Input, MatchKind};

fn main() -> Result<(), Box<dyn Error>> {
    // Changes to the files that this script includes rebuild it, and so run it again.
    println!("cargo::rerun-if-changed=build.rs");
    let folder = PathBuf::from(std::env::var_os("OUT_DIR").ok_or("there is no OUT_DIR")?);
    let openings: Vec<&str> = credentials::FORMATS.iter().map(|format| format.0).collect();
    let openings = format!("(?-u){}", openings.join("|"));
    std::fs::write(folder.join("credential_openings"), table(&[openings])?)?;
    std::fs::write(folder.join("phrases"), table(&phrases::patterns())?)?;
    Ok(())
}

fn table(patterns: &[String]) -> Result<Vec<u8>, Box<dyn Error>> {
    let config = dense::Config::new()
        .match_kind(MatchKind::All)
        .start_kind(StartKind::Unanchored)
        .accelerate(false);
    let dfa = dense::Builder::new()
        .configure(config)
        .build_many(patterns)?;
    let alphabet = dfa.byte_classes();
    // One byte of each class, and then `None` for the end of the text.
    let letters: Vec<Option<u8>> =
        (alphabet.representatives(..).map(|unit| unit.as_u8())).collect();
    let matched = |state: StateID| {
        let count = if dfa.is_match_state(state) {
            dfa.match_len(state)
        } else {
            0
        };
        (0..count).fold(0, |bits, index| {
            bits | 1 << dfa.match_pattern(state, index).as_u32()
        })
    };

    // Breadth first, so that the states which ordinary text stays in share a few pages.
    let mut states = vec![dfa.start_state_forward(&Input::new(""))?];
    let mut numbers = HashMap::from([(states[0], 0)]);
    let mut columns = vec![Vec::new(); letters.len()];
    while let Some(&state) = states.get(columns[0].len()) {
        for (letter, column) in letters.iter().zip(&mut columns) {
            let next = letter.map_or(dfa.next_eoi_state(state), |byte| {
                dfa.next_state(state, byte)
            });
            let number = *numbers.entry(next).or_insert_with(|| {
                states.push(next);
                states.len() - 1
            });
            column.push((number, matched(next)));
        }
    }

    // Classes that act alike, as the two cases of a letter do, share a column.
    let mut distinct = columns.clone();
    distinct.sort();
    distinct.dedup();
    let mut table = Vec::new();
    let classes = (0..=u8::MAX).map(|byte| usize::from(alphabet.get(byte)));
    for class in classes.chain([letters.len() - 1]) {
        table.push(u8::try_from(
            distinct.partition_point(|column| *column < columns[class]),
        )?);
    }
    for state in 0..states.len() {
        for column in &distinct {
            let (next, matched): (usize, u8) = column[state];
            let step = u32::try_from(next * distinct.len() * 256)? | u32::from(matched);
            table.extend(step.to_le_bytes());
        }
    }
    Ok(table)
}
