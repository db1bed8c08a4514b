//! Searches whose automata are made by the build script. Compiling them at run time would take a
//! hook, which may be a new process, longer than all else that it does.

pub(crate) mod credentials;
#[cfg(test)]
mod phrases;
#[cfg(test)]
mod tests;

/// The phrases that raise alerts, with one pattern for each of [`Alert::ALL`](crate::Alert::ALL), in order.
pub(crate) static PHRASES: Automaton =
    Automaton::new(include_bytes!(concat!(env!("OUT_DIR"), "/phrases")));
pub(crate) static CREDENTIAL_OPENINGS: Automaton = Automaton::new(include_bytes!(concat!(
    env!("OUT_DIR"),
    "/credential_openings"
)));

/// Each step depends on the one before, so a text is split into this many lanes that the CPU can overlap.
const LANES: usize = 8;
const SHORTEST_LANE: usize = 32;
const END: usize = 256;

pub(crate) struct Automaton {
    /// The column for each byte, and then the one for the end of the text.
    columns: [u8; END + 1],
    /// A row of [`Step`]s for each state, starting with the one that a search begins in.
    steps: &'static [[u8; 4]],
}

/// A transition. Its low byte has a bit for each pattern that has just matched; the rest is the next row's offset.
type Step = u32;

impl Automaton {
    const fn new(table: &'static [u8]) -> Self {
        let (columns, steps) = table.split_at(END + 1);
        Self {
            columns: columns.as_chunks().0[0],
            steps: steps.as_chunks().0,
        }
    }

    /// A bit for each pattern that matches anywhere in `text`.
    pub fn matches(&self, text: &str) -> u8 {
        let (text, mut seen) = (text.as_bytes(), 0);
        if text.len() < LANES * SHORTEST_LANE {
            let last = self.walk(0, text, &mut seen);
            return (seen | self.step(last, END)) as u8;
        }
        // A lane starts where a word can, so that `\b` means there what it does in the whole text.
        let is_in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
        let mut starts = [0; LANES + 1];
        for (lane, start) in starts.iter_mut().enumerate().skip(1) {
            let wanted = (text.len().div_ceil(LANES) * lane).min(text.len());
            *start = wanted
                + text[wanted - 1..text.len() - 1]
                    .iter()
                    .take_while(is_in_word)
                    .count();
        }
        let lanes: [&[u8]; LANES] =
            std::array::from_fn(|lane| &text[starts[lane]..starts[lane + 1]]);
        let shared = lanes.iter().map(|lane| lane.len()).min().unwrap_or(0);
        let (heads, mut states) = (lanes.map(|lane| &lane[..shared]), [0; LANES]);
        for at in 0..shared {
            for (state, head) in states.iter_mut().zip(&heads) {
                *state = self.step(*state, head[at].into());
                seen |= *state;
            }
        }
        for (lane, state) in states.into_iter().enumerate() {
            if !lanes[lane].is_empty() {
                let state = self.walk(state, &lanes[lane][shared..], &mut seen);
                self.overrun(state, &text[starts[lane + 1]..], &mut seen);
            }
        }
        seen as u8
    }

    fn walk(&self, mut state: Step, text: &[u8], seen: &mut Step) -> Step {
        for &byte in text {
            state = self.step(state, byte.into());
            *seen |= state;
        }
        state
    }

    /// Continues into the next lane to catch matches across the boundary, until the state equals that lane's own.
    fn overrun(&self, mut state: Step, text: &[u8], seen: &mut Step) {
        let mut fresh = 0;
        for &byte in text {
            (state, fresh) = (self.step(state, byte.into()), self.step(fresh, byte.into()));
            *seen |= state;
            if state == fresh {
                return;
            }
        }
        *seen |= self.step(state, END);
    }

    fn step(&self, state: Step, letter: usize) -> Step {
        let place = (state >> 8) as usize + usize::from(self.columns[letter]);
        Step::from_le_bytes(self.steps[place])
    }
}
