//! Answers a running sandbox: its requests, its git and its helpers.

use std::path::PathBuf;
use std::sync::Arc;

use sluicegate_runtime::log::note;
use sluicegate_sandbox::{
    Admitted, Backend, Finished, Gate, GitChange, Helper, HostPattern, Refused, Request,
};

use crate::confine::egress::Egress;
use crate::confine::git::GitGuard;
use crate::confine::git::Remotes;
use crate::confine::notes::Notes;
use crate::confine::programs::Programs;

pub type OnExit = Box<dyn Fn(&Finished) + Send + Sync>;

pub struct SandboxGate {
    pub egress: Egress,
    pub notes: Arc<Notes>,
    /// `None` where git is not installed, and for a server.
    pub git: Option<GitGuard>,
    pub remotes: Option<Remotes>,
    pub programs: Option<Programs>,
    /// The real folder behind the `/tmp` of the agent's commands.
    pub temporary: Option<PathBuf>,
    pub on_exit: OnExit,
}

impl Gate for SandboxGate {
    fn admit(&self, request: &mut Request, host: &HostPattern) -> Result<Admitted, String> {
        self.egress.admit(request, host)
    }

    fn refused_request(&self, request: &Request, reason: &str) {
        self.egress.refused(request, reason);
    }

    fn refused(&self, refused: Refused) {
        let explained = self.git.as_ref().and_then(|git| git.explain(&refused));
        match explained {
            Some((what, need)) => self.notes.refusal(&what, &need),
            None => self.notes.refused(&refused, self.temporary.as_deref()),
        }
    }

    fn allows(&self, change: GitChange) -> bool {
        match &self.git {
            Some(git) => git.allows(change),
            None => matches!(change, GitChange::Begin(_)),
        }
    }

    fn serve(&self, helper: Helper) -> Option<u8> {
        let name = helper.args.first()?.to_str()?;
        match (&self.remotes, &self.git) {
            (Some(remotes), Some(git)) if name == sluicegate_git::HELPER => {
                Some(remotes.serve(helper, git, &self.egress, &self.notes))
            }
            (_, Some(git)) if git.signer() == Some(name) => git.sign(helper),
            _ => self
                .programs
                .as_ref()?
                .serve(helper, &self.egress, &self.notes),
        }
    }

    fn exited(&self, finished: &Finished) {
        (self.on_exit)(finished);
    }

    fn fell_back(&self, reason: &str) {
        note(&format!(
            "{reason}, so landlock confines this command, and with it {}. To accept that, set `backend = \"landlock\"` under [sandbox]",
            Backend::Landlock.gaps().join("; ")
        ));
    }
}
