//! Words the flow rules' findings as plain questions for a coding agent's user.

use crate::decide::Case;
use crate::model::{Effect, JudgedTarget, Origin, Reason};
use crate::values::Kind;

/// A question that listed more would not be read.
const MOST_LISTED: usize = 5;

impl Case<'_> {
    pub(in crate::decide) fn word_questions(&mut self) {
        let resolved = self.verdict.targets.iter().zip(&self.targets);
        let protected = resolved.filter(|(_, target)| {
            let is_path = target.kind == Kind::Path;
            is_path
                && (target.written.as_ref()).is_some_and(|path| {
                    !self.protections(path).is_empty() || !self.call.needs.is_empty()
                })
        });
        let protected = list(protected.map(|(target, _)| target));
        let unvouched = |kind: &str| {
            let targets = self.verdict.targets.iter();
            list(targets.filter(|it| it.origin == Origin::Unvouched && it.kind == kind))
        };
        let (urls, paths, remotes) = (unvouched("url"), unvouched("path"), unvouched("remote"));
        let outside = [
            urls.map(|urls| match self.has(Effect::Send) {
                true => format!("send data to {urls}, at an address that you did not give"),
                false if self.is_over_link_budget => format!("follow one more of a page's links, to {urls}, though so many choices could spell out private data"),
                false => format!("fetch from {urls}, by a link that neither you nor a page gave"),
            }),
            paths.map(|paths| format!("write {paths}, outside the project")),
            remotes
                .map(|remotes| format!("use {remotes}, which is not one of the project's remotes")),
        ];
        let outside = outside
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" and ");
        let has_sandbox = self
            .call
            .hook()
            .is_some_and(|hook| hook.project.has_sandbox);
        let is_command = self.call.shell_command().is_some();
        for finding in self
            .verdict
            .findings
            .iter_mut()
            .filter(|finding| finding.plain.is_empty())
        {
            finding.plain = match (finding.reason, &protected) {
                (Reason::Trifecta | Reason::UnvouchedTarget, _) => outside.clone(),
                (Reason::MemoryWrite, Some(files)) => format!("change {files}, which will later run or instruct agents"),
                (Reason::SecretEgress, _) => "do this after reading secrets, which could leave with it".into(),
                (Reason::UnconfinedExecution, _) if is_command && has_sandbox => {
                    "run this whole command outside the sandbox, with all of your rights".into()
                }
                (Reason::UnconfinedExecution, _) if is_command => {
                    "run this command, and whatever project files it runs, with all of your rights for the rest of this session, since this machine has no sandbox".into()
                }
                _ => continue,
            };
        }
    }
}

fn list<'a>(targets: impl Iterator<Item = &'a JudgedTarget>) -> Option<String> {
    let name = |target: &JudgedTarget| match (&target.leads_to, target.kind.as_str()) {
        (Some(site), "url") => format!("`{site}`"),
        (Some(real), _) => format!("`{}` (which leads to `{real}`)", target.summary),
        (None, _) => format!("`{}`", target.summary),
    };
    let mut names: Vec<String> = targets.map(name).collect();
    names.dedup();
    let more = names.len().saturating_sub(MOST_LISTED);
    names.truncate(MOST_LISTED);
    names.extend((more > 0).then(|| format!("{more} more")));
    (!names.is_empty()).then(|| names.join(", "))
}
