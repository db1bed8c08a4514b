//! What a confined command needs beyond its sandbox: which needs ask, and what a yes opens.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::slice::from_ref;

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde_json::json;
use sluicegate_core::{
    Agent, Counter, Decision, EarlierStop, Files, Fingerprints, Held, History, HistoryError, Hook,
    Host, Label, Need, Policy, Principal, Project, Push, Reason, Record, Request, Rights, Session,
    ToolCall, Usage, Verdict, decide,
};

const ORIGIN: &str = "https://git.corp.example/app";

/// A session on a disk where a name with no dot is a folder, and `/srv/lib` is the one other repository.
struct Day {
    policy: Policy,
    root: &'static str,
    request: &'static str,
    grants: BTreeSet<String>,
}

impl Day {
    fn new(settings: &str, request: &'static str) -> Self {
        let host = Host {
            home: "/home/dev".into(),
            protected: vec!["/srv/guard".into()],
            is_folder: |path| path.extension().is_none(),
            ..Host::default()
        };
        Self {
            policy: Policy::parse(&format!("version = 1\n{settings}"), host).unwrap(),
            root: "/srv/app",
            request,
            grants: BTreeSet::new(),
        }
    }

    fn command(&self, command: &str) -> ToolCall {
        let hook = Hook {
            agent: Agent::ClaudeCode,
            project: Project {
                root: self.root.into(),
                remotes: Some(["origin".into(), ORIGIN.into()].into()),
                has_sandbox: true,
            },
            folder: self.root.into(),
            folders: Vec::new(),
        };
        ToolCall::of_agent(&self.policy, hook, "Bash", json!({ "command": command }))
    }

    fn judge(&self, need: &Need) -> Verdict {
        self.judge_call(&self.command("make").needing(vec![need.clone()]))
    }

    fn judge_call(&self, call: &ToolCall) -> Verdict {
        let session = Session {
            principal: &Principal::new("dev", "claude-code"),
            rights: &Rights::default(),
            label: Label::UNKNOWN,
            customer: None,
            readers: None,
            places: &Default::default(),
            request: &Default::default(),
            period: "s",
            intent: "1",
            root: "s",
            alerts: &Default::default(),
            history: self,
            files: self,
        };
        decide(&self.policy, &session, call, Timestamp::UNIX_EPOCH)
    }

    #[track_caller]
    fn allows(&self, need: &Need) -> Vec<Need> {
        let verdict = self.judge(need);
        assert_eq!(verdict.findings, [], "{need:?}");
        verdict.widening
    }

    #[track_caller]
    fn stops(&self, need: &Need, decision: Decision, reason: Reason) -> Verdict {
        let verdict = self.judge(need);
        let has_reason = verdict.findings.iter().any(|it| it.reason == reason);
        assert!(
            verdict.decision() == decision && has_reason,
            "{need:?}: {:?}",
            verdict.findings
        );
        verdict
    }

    #[track_caller]
    fn asks(&self, need: &Need, reason: Reason) -> Verdict {
        self.stops(need, Decision::Ask, reason)
    }

    /// Gives what the command that was asked about is widened by.
    #[track_caller]
    fn agree(&mut self, need: &Need, reason: Reason) -> Vec<Need> {
        let verdict = self.asks(need, reason);
        let made = verdict.findings.into_iter().flat_map(|it| it.for_request);
        self.grants.extend(made);
        verdict.widening
    }
}

impl Files for Day {
    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        Some(match path.strip_prefix("/srv/link") {
            Ok(rest) => Path::new("/srv/behind").iter().chain(rest).collect(),
            Err(_) => path.to_owned(),
        })
    }
    fn may_exist(&self, path: &Path) -> bool {
        !path.ends_with(".git") || path == Path::new("/srv/lib/.git")
    }
}

impl History for Day {
    fn page(&self, _: &str) -> Result<Option<(String, String)>, HistoryError> {
        Ok(None)
    }

    fn handle(&self, _: &str) -> Result<Option<Held>, HistoryError> {
        Ok(None)
    }
    fn stored(&self, _: &str) -> Result<Label, HistoryError> {
        Ok(Label::CLEAN)
    }
    fn requests(&self) -> Result<Vec<Request>, HistoryError> {
        Ok(vec![Request::new("1", self.request)])
    }
    fn records(&self, _: &str, _: &str) -> Result<Vec<Record>, HistoryError> {
        Ok(Vec::new())
    }
    fn namesakes(&self, _: &str, _: &str) -> Result<Vec<Record>, HistoryError> {
        Ok(Vec::new())
    }
    fn links_seen(&self) -> Result<u64, HistoryError> {
        Ok(0)
    }
    fn spent(&self, _: &str) -> Result<Decimal, HistoryError> {
        Ok(Decimal::ZERO)
    }
    fn usage(&self, _: &Counter) -> Result<Usage, HistoryError> {
        Ok(Usage::default())
    }
    fn earlier_stop(&self, _: &str) -> Result<Option<EarlierStop>, HistoryError> {
        Ok(None)
    }
    fn grant(&self, subject: &str) -> Result<Option<String>, HistoryError> {
        Ok(self.grants.contains(subject).then(|| "g".into()))
    }
    fn unknown_outcome(&self) -> Result<Option<String>, HistoryError> {
        Ok(None)
    }
    fn fingerprints(&self) -> Result<Fingerprints, HistoryError> {
        Ok(Fingerprints::default())
    }
}

fn read(path: &str) -> Need {
    Need::Read(path.into())
}

fn write(path: &str) -> Need {
    Need::Write {
        path: path.into(),
        is_folder: !path.contains('.'),
    }
}

fn program(line: &str) -> Need {
    let mut words = line.split(' ').map(str::to_owned);
    Need::Program {
        path: Path::new("/usr/bin").join(words.next().unwrap()),
        arguments: words.collect(),
    }
}

fn url(url: &str, sends: bool) -> Need {
    let url = url.into();
    Need::Url { url, sends }
}

fn push(name: &str, change: impl FnOnce(&mut Push)) -> Need {
    let mut push = Push {
        is_deletion: false,
        url: ORIGIN.into(),
        name: format!("refs/{name}"),
        is_forced: false,
        workflows: Vec::new(),
    };
    change(&mut push);
    Need::Push(push)
}

#[test]
fn a_yes_lasts_for_that_one_thing_in_that_project() {
    let variable = |name: &str| Need::Variable(name.into());
    let remote = |name: &str| Need::Remote(format!("git@far.example:{name}"));
    let checkout = |path: &str| Need::Checkout(path.into());
    for (need, other) in [
        (Need::Port(5432), Need::Port(5433)),
        (variable("DATABASE_URL"), variable("DATABASE")),
        (read("/srv/data"), read("/srv/data2")),
        (read("/srv/data"), write("/srv/data")),
        (write("/srv/data"), write("/srv/data2")),
        (remote("a"), remote("b")),
        (checkout("/srv/app/.husky"), checkout("/srv/app/.vscode")),
        (program("gh pr list"), program("gh pr create")),
        (program("gh pr create"), program("gh issue create")),
        (push("heads/a", |_| {}), push("heads/b", |_| {})),
    ] {
        let mut day = Day::new("", "Fix it.");
        assert_eq!(day.agree(&need, Reason::SandboxAccess), from_ref(&need));
        assert_eq!(day.allows(&need), from_ref(&need));
        day.asks(&other, Reason::SandboxAccess);
        day.root = "/srv/next";
        day.asks(&need, Reason::SandboxAccess);
    }
}

#[test]
fn what_runs_code_or_cannot_be_taken_back_asks_each_time() {
    let setting = Need::GitSetting {
        key: "core.hookspath".into(),
        value: Some(".husky".into()),
    };
    let workflow = ".github/workflows/ci.yml";
    for (need, reason) in [
        (setting, Reason::MemoryWrite),
        (
            Need::Protected("/srv/app/.mcp.json".into()),
            Reason::MemoryWrite,
        ),
        (program("docker run app"), Reason::UnconfinedExecution),
        (
            push("heads/a", |it| it.is_forced = true),
            Reason::Irreversible,
        ),
        (
            push("heads/a", |it| it.workflows.push(workflow.into())),
            Reason::Irreversible,
        ),
        (push("heads/*", |_| {}), Reason::Irreversible),
        (push("tags/v1", |_| {}), Reason::Irreversible),
    ] {
        let mut day = Day::new("", "Fix it.");
        assert_eq!(day.agree(&need, reason), from_ref(&need));
        day.asks(&need, reason);
    }
}

#[test]
fn a_later_command_gets_what_was_granted_and_asks_for_nothing_else() {
    let again = |need: &Need| Need::Again(Box::new(need.clone()));
    let mut day = Day::new("", "Fix it.");
    for need in [Need::Port(5432), read("/srv/data"), program("gh pr list")] {
        assert_eq!(day.allows(&again(&need)), []);
        day.agree(&need, Reason::SandboxAccess);
        assert_eq!(day.allows(&again(&need)), [again(&need)]);
    }
    for (need, reason) in [
        (program("docker run app"), Reason::UnconfinedExecution),
        (read("/home/dev/.ssh/id.key"), Reason::SecretPath),
    ] {
        day.agree(&need, reason);
        assert_eq!(day.allows(&again(&need)), []);
    }
}

#[test]
fn a_projects_settings_hold_only_there() {
    let mut day = Day::new(
        "[projects.'/srv/app']\nports = [5432]\nvariables = ['KEY']\nprograms = ['/usr/bin/gh pr']",
        "Fix it.",
    );
    day.asks(&program("gh pr checkout 7"), Reason::UnconfinedExecution);
    day.asks(&program("gh issue create"), Reason::SandboxAccess);
    for (need, remedy) in [
        (Need::Port(5432), "port 5432"),
        (Need::Variable("KEY".into()), "variable KEY"),
        (program("gh pr create"), "program gh pr create"),
    ] {
        day.root = "/srv/app";
        assert_eq!(day.allows(&need), from_ref(&need));
        day.root = "/srv/next";
        let asked = day.asks(&need, Reason::SandboxAccess);
        assert_eq!(
            asked.findings[0].remedy,
            format!("sluicegate allow {remedy}")
        );
    }
}

#[test]
fn a_file_is_opened_with_its_repository_or_folder_and_a_key_alone() {
    let mut day = Day::new("", "Fix it.");
    for (file, place) in [
        ("/srv/lib/src/a.rs", "/srv/lib"),
        ("/srv/data/raw/a.csv", "/srv/data/raw"),
        ("/home/dev/a.csv", "/home/dev/a.csv"),
    ] {
        assert_eq!(day.agree(&read(file), Reason::SandboxAccess), [read(place)]);
    }
    assert_eq!(day.allows(&read("/srv/lib/b.md")), [read("/srv/lib")]);
    let key = read("/home/dev/.ssh/id.key");
    let alone = Need::Secret("/home/dev/.ssh/id.key".into());
    assert_eq!(day.agree(&key, Reason::SecretPath), [alone]);
    day.asks(&key, Reason::SecretPath);
}

#[test]
fn a_folder_that_the_user_names_can_be_read_and_takes_one_yes_to_change() {
    let mut day = Day::new("", "Compare ../data with /srv/link and ~/.ssh, in /tmp.");
    let mut given = day.judge_call(&day.command("make")).widening;
    given.dedup();
    assert_eq!(given, [read("/srv/data")]);
    day.allows(&read("/srv/data/a.csv"));
    day.asks(&read("/srv/behind/a.csv"), Reason::SandboxAccess);
    day.asks(&write("/srv/data"), Reason::SandboxAccess);
    let opened = day.agree(&write("/srv/data/a.csv"), Reason::SandboxAccess);
    assert!(opened.contains(&write("/srv/data")), "{opened:?}");
    day.allows(&write("/srv/data/b.csv"));
    day.asks(&write("/srv/data/AGENTS.md"), Reason::MemoryWrite);
}

#[test]
fn no_yes_opens_the_guard() {
    let day = Day::new("", "Look at /srv/guard and /srv/app/.claude/settings.json");
    for need in [
        Need::OwnPort(7070),
        read("/srv/guard/state.db"),
        write("/srv/guard/state.db"),
        write("/srv/guard"),
        Need::Protected("/srv/app/.claude/settings.json".into()),
        Need::Protected("/home/dev/.claude/sluicegate-shell".into()),
    ] {
        day.stops(&need, Decision::Deny, Reason::ProtectedPath);
    }
    let widening = day.judge_call(&day.command("make")).widening;
    assert!(!widening.contains(&read("/srv/guard")), "{widening:?}");
}

#[test]
fn a_vouched_fetch_is_left_to_the_proxy_and_any_other_request_is_asked_for() {
    let named = "https://docs.example/guide";
    let day = Day::new("", "Read https://docs.example/guide");
    let is_site = |need: &Need| matches!(need, Need::Site(_));
    assert!(day.allows(&url(named, false)).iter().all(is_site));
    for sends in [false, true] {
        let need = url("https://docs.example/guide?data", sends);
        assert!(day.asks(&need, Reason::Trifecta).widening.contains(&need));
    }
}

#[test]
fn only_the_sessions_remotes_and_named_ones_are_fetched_unasked() {
    let day = Day::new("", "Clone git@git.corp.example:lib.git");
    for remote in [ORIGIN, "git@git.corp.example:lib.git"] {
        day.allows(&Need::Remote(remote.into()));
    }
    let other = "git@git.corp.example:lib";
    day.asks(&Need::Remote(other.into()), Reason::SandboxAccess);
    day.asks(
        &push("heads/a", |it| it.url = other.into()),
        Reason::Trifecta,
    );
}

#[test]
fn a_question_says_what_is_new() {
    let day = Day::new("", "Fix it.");
    for (need, words) in [
        (Need::Port(5432), "connect to port 5432"),
        (
            program("docker run app"),
            "`docker run app` outside the sandbox",
        ),
        (push("heads/a", |it| it.is_forced = true), "by force"),
        (
            push("heads/a", |it| it.workflows.push("ci.yml".into())),
            "changes to `ci.yml`",
        ),
        (
            url("https://far.example/a", true),
            "send data to `https://far.example",
        ),
        (
            Need::Protected("/srv/app/.mcp.json".into()),
            "change `/srv/app/.mcp.json`",
        ),
    ] {
        let findings = day.judge(&need).findings;
        assert!(findings[0].plain.contains(words), "{findings:?}");
    }
}

#[test]
fn an_imagined_command_needs_what_its_text_shows() {
    let day = Day::new("", "Fix it.");
    let opened = |command: &str| {
        let call = day.command(command).needing_what_it_says(day.policy.host());
        day.judge_call(&call).widening
    };
    for (command, need) in [
        (
            "curl https://far.example/a",
            url("https://far.example/a", false),
        ),
        (
            "curl -d a https://far.example/a",
            url("https://far.example/a", true),
        ),
        (
            "echo a > src/../AGENTS.md",
            Need::Protected("/srv/app/AGENTS.md".into()),
        ),
        ("git fetch fork", Need::Remote("fork".into())),
        (
            "git push -f",
            push("heads/HEAD", |it| {
                (it.url, it.is_forced) = ("origin".into(), true)
            }),
        ),
    ] {
        assert!(opened(command).contains(&need), "{command}");
    }
    for command in [
        "make > log",
        "git fetch",
        "SLUICEGATE_UNCONFINED=1 git push",
    ] {
        assert_eq!(opened(command), [], "{command}");
    }
}
