//! Detects signs of prompt injection in a result. Alerts inform people and rules, but no guarantee depends on them.

use super::Output;
use crate::scan::Alert;
use crate::scan::normalise::{Sought, any_view};
use crate::scan::patterns::PHRASES;
use crate::text::strings;

/// No pattern matches anything shorter.
const SHORTEST_SIGN: usize = 6;

impl Output {
    pub fn alerts(&self) -> Vec<Alert> {
        let mut raised = 0_u8;
        let texts = self.readable().into_iter().flat_map(strings);
        for text in texts.filter(|text| text.len() >= SHORTEST_SIGN) {
            any_view(text, Sought::Phrases, |view| {
                raised |= PHRASES.matches(view);
                raised.count_ones() as usize == Alert::ALL.len()
            });
        }
        let is_raised = |alert: &Alert| raised >> *alert as u8 & 1 == 1;
        Alert::ALL.iter().copied().filter(is_raised).collect()
    }
}
