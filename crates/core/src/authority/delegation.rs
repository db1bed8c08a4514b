//! Delegation: a subagent gets a subset of its parent's rights, for a limited time.

use std::time::Duration;

use jiff::Timestamp;

use super::Disallowed;
use crate::model::{Principal, Rights};
use crate::policy::Policy;

const USUAL_LIFETIME: Duration = Duration::from_secs(15 * 60);
const LONGEST_LIFETIME: Duration = Duration::from_secs(24 * 3600);
const DEEPEST: usize = 8;
const MOST_NAMES: usize = 1000;

/// The rights to hand to a subagent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Delegation {
    /// Exact names: `server.tool`, or that of a function tool.
    pub tools: Vec<String>,
    /// The sensitive fields that it may see, if its parent may. None by default.
    pub fields: Vec<String>,
    /// 15 minutes by default, at most a day, and never past its parent's end.
    pub lifetime: Duration,
}

impl Delegation {
    pub fn new(tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            tools: tools.into_iter().map(Into::into).collect(),
            fields: Vec::new(),
            lifetime: USUAL_LIFETIME,
        }
    }

    /// The subagent's rights, if a parent with these rights, itself `depth` delegations deep, may give them.
    #[doc(hidden)]
    pub fn rights_under(
        &self,
        policy: &Policy,
        parent: &Principal,
        held: &Rights,
        depth: usize,
        now: Timestamp,
    ) -> Result<Rights, Disallowed> {
        self.check_size().map_err(Disallowed::Invalid)?;
        let lacks = |list: &Option<Vec<String>>, name| {
            list.as_ref().is_some_and(|list| !list.contains(name))
        };
        let (mut tools, mut fields) = (self.tools.iter(), self.fields.iter());
        let beyond = tools
            .find(|tool| lacks(&held.tools, *tool) || !policy.entitles(parent, tool, now))
            .or_else(|| fields.find(|field| lacks(&held.fields, *field)));
        let end = now.checked_add(self.lifetime).unwrap_or(now);
        let refusal = match (beyond, held.ends_at) {
            (_, Some(own_end)) if own_end <= now => {
                "this session has ended, so it has no rights to delegate".into()
            }
            (Some(name), _) => format!(
                "this session has no right to {name:?}, so it cannot delegate one; leave it out"
            ),
            _ if depth >= DEEPEST => format!("delegations can be at most {DEEPEST} deep"),
            (None, own_end) => {
                return Ok(Rights {
                    ends_at: Some(own_end.map_or(end, |own_end| own_end.min(end))),
                    tools: Some(self.tools.clone()),
                    fields: Some(self.fields.clone()),
                });
            }
        };
        Err(Disallowed::Forbidden(refusal))
    }

    fn check_size(&self) -> Result<(), String> {
        if self.lifetime.is_zero() || self.lifetime > LONGEST_LIFETIME {
            return Err("a delegation must last more than no time, and at most a day".into());
        }
        if self.tools.len().max(self.fields.len()) > MOST_NAMES {
            return Err(format!(
                "a delegation can list at most {MOST_NAMES} tools, and as many fields"
            ));
        }
        Ok(())
    }
}
