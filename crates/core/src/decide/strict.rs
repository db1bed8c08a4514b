//! What `strict` mode adds to the flow rules.

use super::Case;
use crate::model::{Decision, Effect, Reason};

impl Case<'_> {
    pub(super) fn apply_strict_mode(&mut self) {
        self.ask(Reason::StrictMode, "", "strict mode asks for every effect");
        let label = self.session.label;
        let mut destinations = self
            .targets
            .iter()
            .filter(|target| target.is_destination)
            .peekable();
        // `[known]` says that private data may go to these destinations, so sending there is not a leak.
        let stays_inside =
            destinations.peek().is_some() && destinations.all(|target| target.vouched.is_known);
        if label.is_exposed()
            && label.is_private()
            && (self.has(Effect::Send) || self.has(Effect::Fetch))
            && !stays_inside
        {
            self.find(
                Decision::Deny,
                Reason::Trifecta,
                "",
                "strict mode denies a way out to a session with private and untrusted data".into(),
            );
        }
    }
}
