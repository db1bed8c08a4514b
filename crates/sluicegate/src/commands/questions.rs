//! Gathers from the audit log the questions that came again and again, and how people answered them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use sluicegate_core::{JudgedTarget, MASK, Origin, Policy};
use sluicegate_monitor::Store;

use super::audit::{each_event, position_before};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Setting {
    Known { kind: String, value: String },
    Project { command: String, project: PathBuf },
}

#[derive(Serialize)]
pub struct Question {
    pub setting: Setting,
    pub asked: usize,
    pub approved: usize,
    pub denied: usize,
    /// How often it ran with nobody asked, because the mode was `observe`.
    pub observed: usize,
    pub tools: BTreeSet<String>,
    /// The users whose models chose the value.
    pub chosen_for: BTreeSet<String>,
    pub approvers: BTreeSet<String>,
    /// A model can ask as often as it likes, so only people's answers count.
    pub is_proposed: bool,
}

impl Setting {
    pub fn subject(&self) -> String {
        match self {
            Self::Known { kind, value } => format!("the {kind} `{value}`"),
            Self::Project { command, .. } => {
                format!("the {}", command.trim_start_matches("sluicegate allow "))
            }
        }
    }
}

/// Those that came at least twice, and that the config does not settle yet: the proposed ones first, then by count.
pub fn repeated(store: &Store, policy: &Policy, since: Timestamp) -> Result<Vec<Question>> {
    let mut questions = BTreeMap::<Setting, Question>::new();
    let mut asked = HashMap::<String, Vec<Setting>>::new();
    let mut approvals = HashMap::<String, String>::new();
    each_event(store, position_before(store, since)?, |event| {
        let text = |pointer| {
            event
                .pointer(pointer)
                .and_then(Value::as_str)
                .unwrap_or_default()
                .to_owned()
        };
        let id = text("/decision_id");
        match (text("/event").as_str(), text("/approval/answer").as_str()) {
            ("decision", _) if event["decision"] == "ask" && !asked.contains_key(&id) => {
                let settings = settings_for(store, event);
                for setting in &settings {
                    let question = questions
                        .entry(setting.clone())
                        .or_insert_with(|| Question::new(setting));
                    question.asked += 1;
                    question.observed += usize::from(event["mode"] == "observe");
                    question.tools.insert(text("/action"));
                    question.chosen_for.insert(text("/user"));
                }
                asked.insert(id, settings);
            }
            ("approval", "approved") => drop(approvals.insert(id, text("/approval/approver"))),
            ("revocation", _) => drop(approvals.remove(&id)),
            ("approval", "denied") => {
                for setting in asked.get(&id).into_iter().flatten() {
                    questions
                        .entry(setting.clone())
                        .and_modify(|it| it.denied += 1);
                }
            }
            _ => {}
        }
        Ok(())
    })?;
    for (id, approver) in approvals {
        for setting in asked.get(&id).into_iter().flatten() {
            questions.entry(setting.clone()).and_modify(|it| {
                it.approved += 1;
                it.approvers.insert(approver.clone());
            });
        }
    }
    let is_settled = |it: &Setting| matches!(it, Setting::Known { kind, value } if policy.knows(kind, value.trim_end_matches('*')));
    let mut all = Vec::from_iter(
        questions
            .into_values()
            .filter(|it| it.asked > 1 && !is_settled(&it.setting)),
    );
    all.iter_mut()
        .for_each(|it| it.is_proposed = it.approved > 1 && it.denied == 0);
    all.sort_by_key(|it| std::cmp::Reverse((it.is_proposed, it.asked)));
    Ok(all)
}

impl Question {
    fn new(setting: &Setting) -> Self {
        Self {
            setting: setting.clone(),
            asked: 0,
            approved: 0,
            denied: 0,
            observed: 0,
            tools: BTreeSet::new(),
            chosen_for: BTreeSet::new(),
            approvers: BTreeSet::new(),
            is_proposed: false,
        }
    }
}

fn settings_for(store: &Store, decision: &Value) -> Vec<Setting> {
    let card = decision["decision_id"]
        .as_str()
        .and_then(|id| store.approval(id).ok());
    let project = card
        .as_ref()
        .and_then(|it| store.project_root(&it.session_id).ok()?);
    let remedies = card
        .iter()
        .flat_map(|it| &it.card.evidence.findings)
        .map(|it| &it.remedy);
    let mut settings = BTreeSet::from_iter(
        remedies
            .filter(|it| it.starts_with("sluicegate allow "))
            .filter_map(|it| {
                Some(Setting::Project {
                    command: it.clone(),
                    project: project.clone()?,
                })
            }),
    );
    // `[known]` lifts only these, so it would not remove any other question.
    let lifts = |reason: &Value| {
        ["UNVOUCHED_TARGET", "TRIFECTA"]
            .iter()
            .any(|it| reason == it)
    };
    if settings.is_empty()
        && decision["reasons"]
            .as_array()
            .is_some_and(|all| all.iter().all(lifts))
    {
        let targets =
            serde_json::from_value::<Vec<JudgedTarget>>(decision["evidence"]["targets"].clone());
        let unvouched = Vec::from_iter(
            targets
                .into_iter()
                .flatten()
                .filter(|it| it.origin == Origin::Unvouched),
        );
        // Ids in several arguments make up one thing, and each of them alone would open more.
        let ids = BTreeSet::from_iter(
            unvouched
                .iter()
                .filter(|it| !["address", "url"].contains(&&*it.kind))
                .map(|it| &it.argument),
        );
        settings.extend(unvouched.iter().filter(|_| ids.len() < 2).filter_map(known));
    }
    Vec::from_iter(settings)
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
