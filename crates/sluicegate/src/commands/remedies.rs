//! The settings that would have let a call go without its question.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use sluicegate_core::{Finding, JudgedTarget, MASK, Origin, Policy};
use sluicegate_monitor::{Approval, Error, LockFile, LoggedCall, Reason, Remember, Store};
use sluicegate_runtime::{Context, user};

use super::allow;

const ALLOW: &str = "sluicegate allow ";

/// In order of how much each opens.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Setting {
    Project { command: String, project: PathBuf },
    Grant(Grant),
    Known { kind: String, value: String },
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Grant {
    pub is_for_site: bool,
    pub tenant: String,
    pub user: String,
    pub allows: Vec<String>,
    #[serde(skip)]
    subjects: BTreeSet<String>,
    #[serde(skip)]
    is_needless: bool,
}

pub struct Remedies {
    pub store: Store,
    policy: Policy,
    lock: Option<LockFile>,
}

impl Setting {
    pub fn width(&self) -> u8 {
        match self {
            Self::Project { .. } => 0,
            Self::Grant(grant) => 1 + u8::from(grant.is_for_site),
            Self::Known { .. } => 3,
        }
    }
}

/// What follows `sluicegate allow` in a project setting's command. The model chose a part, which must not pass for a flag.
pub fn allow_arguments(command: &str) -> Vec<String> {
    let words = command.strip_prefix(ALLOW).and_then(shlex::split);
    let mut words = words.unwrap_or_default();
    words.insert(words.len().min(1), "--".into());
    words
}

impl Remedies {
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self {
            store: context.store()?,
            policy: context.policy()?,
            lock: context.pins().read()?,
        })
    }

    pub fn of(&self, call: &LoggedCall) -> Result<BTreeSet<Setting>> {
        // A call that ran under `observe` has no card.
        let approval = match self.store.approval(&call.decision_id) {
            Err(Error::NotFound(_)) => return Ok(known_entries(call)),
            found => found?,
        };
        let mut settings = project_settings(call, &approval);
        if settings.is_empty() {
            settings = known_entries(call);
            settings.extend(self.grants(call)?);
        }
        Ok(settings)
    }

    pub fn is_in_force(&self, setting: &Setting) -> bool {
        match setting {
            Setting::Project { command, project } => {
                allow::is_present(&allow_arguments(command), &self.policy, project)
            }
            Setting::Grant(grant) => grant.is_needless,
            Setting::Known { kind, value } => self.policy.knows(kind, value.trim_end_matches('*')),
        }
    }

    /// The lasting ones that this person may make.
    fn grants(&self, call: &LoggedCall) -> Result<Vec<Setting>> {
        let (id, mut grants) = (&call.decision_id, Vec::new());
        let entries = known_entries(call);
        let is_known = !entries.is_empty()
            && entries.len() == unvouched(call).count()
            && entries.iter().all(|it| self.is_in_force(it));
        for offer in self.store.offers(id, user())?.grants {
            if matches!(offer.remember, Remember::Always | Remember::Site) {
                grants.push(Setting::Grant(Grant {
                    is_needless: is_known
                        || !self.store.would_add(
                            id,
                            &offer,
                            self.lock.as_ref(),
                            self.policy.organisation(),
                        )?,
                    is_for_site: offer.remember == Remember::Site,
                    tenant: call.tenant.clone(),
                    user: call.user.clone(),
                    allows: offer.allows,
                    subjects: offer.subjects.into_iter().collect(),
                }));
            }
        }
        Ok(grants)
    }
}

fn project_settings(call: &LoggedCall, approval: &Approval) -> BTreeSet<Setting> {
    let findings = approval.card.evidence.findings.iter();
    let commands = findings.filter(|it| it.remedy.starts_with(ALLOW) && !opens_more_than_asked(it));
    let settings = commands.filter_map(|it| {
        Some(Setting::Project {
            command: it.remedy.clone(),
            project: call.project.as_ref()?.into(),
        })
    });
    settings.collect()
}

/// An allowed folder can be written too, and a program with no subcommand can do more than look. A grant is exact.
fn opens_more_than_asked(finding: &Finding) -> bool {
    finding.plain.starts_with("read ") || finding.plain.contains("commands that only look")
}

fn unvouched(call: &LoggedCall) -> impl Iterator<Item = &JudgedTarget> {
    (call.targets.iter()).filter(|it| it.origin == Origin::Unvouched)
}

fn known_entries(call: &LoggedCall) -> BTreeSet<Setting> {
    // `[known]` lifts only these, so it would not remove any other question.
    let is_lifted = |it: &Reason| matches!(it, Reason::UnvouchedTarget | Reason::Trifecta);
    // Ids in several arguments make up one thing, and each of them alone would open more.
    let ids = unvouched(call).filter(|it| !["address", "url"].contains(&&*it.kind));
    let is_composite = BTreeSet::from_iter(ids.map(|it| &it.argument)).len() > 1;
    match call.reasons.iter().all(is_lifted) && !is_composite {
        true => unvouched(call).filter_map(known).collect(),
        false => BTreeSet::new(),
    }
}

fn known(target: &JudgedTarget) -> Option<Setting> {
    let value = match target.kind.as_str() {
        "url" => target.site_to_grant()?,
        "amount" | "literal" | "path" => return None,
        _ => &target.summary,
    };
    // The model wrote the value, and in `[known]` it would be a pattern.
    if value.contains(['*', '?', '…']) || value.contains(MASK) || value.starts_with('(') {
        return None;
    }
    let has_path = target.kind == "url" && value.matches('/').count() > 2;
    let value = if has_path {
        format!("{value}/*")
    } else {
        value.to_owned()
    };
    Some(Setting::Known {
        kind: target.kind.clone(),
        value,
    })
}
