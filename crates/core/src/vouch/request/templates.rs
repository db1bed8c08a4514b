//! Quoted phrases with `{placeholders}`, which vouch a literal whose gaps hold vouched values.

use std::collections::{BTreeSet, HashMap};

use super::Request;
use crate::text::fold;

/// Above any real title, yet short enough to try every stretch of it as a filling.
const LONGEST_TEXT: usize = 300;

impl Request {
    /// Whether the folded `text` is one of the templates, with something that `can_fill` in each gap.
    pub(crate) fn has_template_for<E>(
        &self,
        text: &str,
        can_fill: impl Fn(&str) -> Result<bool, E>,
    ) -> Result<bool, E> {
        let mut tried = HashMap::new();
        for phrase in self.phrases.iter().filter(|_| text.len() <= LONGEST_TEXT) {
            let Some((first, later)) = fixed_pieces(&fold(phrase)) else {
                continue;
            };
            // Every offset at which the pieces so far can end. Keeping only offsets makes this polynomial.
            let mut ends = BTreeSet::from_iter(text.starts_with(&first).then_some(first.len()));
            for (index, piece) in later.iter().enumerate() {
                let is_last = index + 1 == later.len();
                let follows = |at: &usize| {
                    (text.get(*at..))
                        .is_some_and(|rest| rest == piece || !is_last && rest.starts_with(piece))
                };
                for start in std::mem::take(&mut ends) {
                    for end in (start + 1..=text.len()).filter(follows) {
                        let filler = &text[start..end];
                        let fits = match tried.get(filler) {
                            _ if ends.contains(&(end + piece.len())) => continue,
                            Some(fits) => *fits,
                            None => *tried.entry(filler).or_insert(can_fill(filler)?),
                        };
                        ends.extend(fits.then_some(end + piece.len()));
                    }
                }
            }
            if !ends.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The text before the first placeholder, and that after each one.
fn fixed_pieces(phrase: &str) -> Option<(String, Vec<String>)> {
    let (first, rest) = phrase.split_once('{')?;
    let later = rest
        .split('{')
        .map(|piece| Some(piece.split_once('}')?.1.to_owned()));
    Some((first.to_owned(), later.collect::<Option<_>>()?))
}
