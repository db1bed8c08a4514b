//! The `traceparent` of W3C Trace Context.

#[derive(Clone, Copy, Debug)]
pub struct Parent {
    pub(super) trace: u128,
    pub(super) span: u64,
    pub(super) is_sampled: bool,
}

impl Parent {
    /// `None` for a malformed value, with which the standard starts a new trace.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.trim().split('-');
        let mut next = |digits: usize| {
            let is_digit = |it: u8| matches!(it, b'0'..=b'9' | b'a'..=b'f');
            let part = parts.next();
            let part = part.filter(|it| it.len() == digits && it.bytes().all(is_digit))?;
            u128::from_str_radix(part, 16).ok()
        };
        let (version, trace, span, flags) = (next(2)?, next(32)?, next(16)?, next(2)?);
        // A later version may have more parts.
        let has_known_form = version != 0xff && (version > 0 || parts.next().is_none());
        (has_known_form && trace != 0 && span != 0).then_some(Self {
            trace,
            span: span.try_into().ok()?,
            is_sampled: flags & 1 == 1,
        })
    }
}
