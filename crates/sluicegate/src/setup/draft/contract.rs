//! One tool's draft. It is closed, so whatever is not understood here asks.

use serde_json::{Map, Value, json};

use super::arguments::{Argument, Type, arguments};
use super::reach::{Reach, of_tool, reach_of};
use super::roles::{Role, role};
use super::words::*;

#[derive(Default)]
pub struct Draft {
    effects: Vec<&'static str>,
    targets: Map<String, Value>,
    content: Vec<String>,
    options: Vec<String>,
    cases: Vec<Value>,
    sql: Option<String>,
    is_secret: bool,
    /// Why a person should look at it.
    pub doubt: Option<&'static str>,
}

impl Draft {
    /// `account` is the argument, if any, by which every tool of the server picks one of the user's own accounts.
    pub fn of(tool: &Value, account: Option<&str>) -> Self {
        let name = words(tool["name"].as_str().unwrap_or_default());
        let description = words(tool["description"].as_str().unwrap_or_default());
        let hint = |name: &str| tool["annotations"][name].as_bool();
        let all = arguments(&tool["inputSchema"]);
        let about = [&name[..], &description].concat();
        let roles = Vec::from_iter(all.iter().map(|it| match account == Some(it.top) {
            true => (it, Role::Option),
            false => (it, role(it, &about)),
        }));
        let has = |wanted: Role| roles.iter().any(|it| it.1 == wanted);
        let mut draft = Self::default();

        let by_name = reach_of(&name);
        let picks_action = (roles.iter())
            .any(|(it, role)| *role == Role::Action && it.is_required && !it.choices.is_empty());
        let reach = match of_tool(&name, &description, hint("readOnlyHint")) {
            _ if has(Role::Sql) || picks_action && by_name != Some(Reach::Reads) => Reach::Reads,
            Ok(reach) => reach,
            Err(doubt) => {
                draft.doubt = Some(doubt);
                Reach::Ends
            }
        };
        let is_local =
            hint("openWorldHint") == Some(false) && !has(Role::Address) && !has(Role::Url);
        let effects_of = |mut reach: Reach, words: &[String]| {
            if reach > Reach::Reads
                && (hint("destructiveHint") == Some(true)
                    || has(Role::Amount)
                    || all.iter().any(|it| MONEY.any(&it.words))
                    || RIGHTS.any(&name)
                    || MONEY.any(&name)
                    || WEIGHTY.any(&name)
                    || RIGHTS.any(words))
            {
                reach = reach.max(Reach::Ends);
            }
            let effects = [
                (if is_local { "write" } else { "send" }, true),
                ("irreversible", reach >= Reach::Ends),
                (
                    "persist",
                    LASTING.any(&name) || all.iter().any(|it| RUNNING.ends(&it.words)),
                ),
                ("execute", reach == Reach::Runs),
            ];
            Vec::from_iter(
                effects
                    .into_iter()
                    .filter(|it| it.1 && reach > Reach::Reads)
                    .map(|it| it.0),
            )
        };
        draft.effects = effects_of(reach, &[]);
        draft.is_secret = SECRETS.any(&name) || name.ends_with(&["keys".into()]);

        let mut may_change = reach > Reach::Reads || has(Role::Sql);
        for (argument, _) in roles
            .iter()
            .filter(|it| it.1 == Role::Action && !it.0.choices.is_empty())
        {
            // An action cannot make a tool do less than its name says, and a read's unknown action is a kind of read.
            let unknown = if by_name == Some(Reach::Reads) {
                Reach::Reads
            } else {
                Reach::Ends
            };
            for choice in &argument.choices {
                let words = words(choice);
                let effects = effects_of(reach_of(&words).unwrap_or(unknown), &words);
                may_change |= !effects.is_empty();
                let tests = match argument.default == choice {
                    true => json!([choice, false]),
                    false => json!(choice),
                };
                draft.add_case(argument, tests, &effects, None);
            }
        }
        let loads = roles
            .iter()
            .any(|(it, role)| *role == Role::Url && it.is_required);
        let probes = Words("dns ping resolve scan traceroute whois").any(&name);
        let saves = name.iter().any(|it| {
            ["download", "export", "screenshot", "snapshot", "trace"].contains(&it.as_str())
        });
        for (argument, role) in &roles {
            match role {
                Role::Sql if draft.sql.is_none() => draft.sql = Some(argument.path.clone()),
                Role::Sql | Role::Code
                    if reach == Reach::Reads
                        && !argument.says(&[
                            "execute",
                            "executed",
                            "run",
                            "javascript",
                            "python",
                            "cypher",
                            "graphql",
                        ])
                        && (hint("readOnlyHint") == Some(true)
                            || Words("code expression").ends(&argument.words)) =>
                {
                    draft.options.push(argument.path.clone());
                }
                Role::Sql | Role::Code => {
                    draft.options.push(argument.path.clone());
                    draft.add_case(argument, true.into(), &["execute"], None);
                }
                Role::Action if !argument.choices.is_empty() => {}
                Role::Action if by_name != Some(Reach::Reads) => {
                    draft.doubt =
                        Some("an argument says what it does, in words that nobody has listed");
                    draft.add_case(argument, true.into(), &["send", "irreversible"], None);
                }
                _ if may_change => draft.add_to_change(argument, role, has(Role::Address)),
                // Whatever else a fetch is told goes to the site, or steers the program that loads it. Left out, it asks.
                _ if loads && !suits_fetch(argument, role) => {}
                _ if probes && Words("domain host hostname").ends(&argument.words) => {
                    draft.add_case(argument, true.into(), &["fetch"], Some((argument, "url")));
                }
                _ => draft.add_to_read(argument, role, &roles, saves),
            }
        }
        // A download that can be told where to go saves somewhere in any case, under a name that a stranger chose.
        if name.iter().any(|it| it == "download")
            && draft.cases.iter().any(|it| it["effects"][0] == "write")
        {
            draft.effects.extend(["write", "persist"]);
        }
        // With nothing else to show that the user meant the call, its text must be their own.
        if may_change && draft.targets.is_empty() && draft.sql.is_none() {
            draft
                .targets
                .extend(draft.content.drain(..).map(|it| (it, "literal".into())));
            if draft.targets.is_empty() {
                let all = std::iter::once(&mut draft.effects)
                    .filter(|it| !it.is_empty() && !it.contains(&"irreversible"));
                all.for_each(|it| it.push("irreversible"));
                for effects in draft
                    .cases
                    .iter_mut()
                    .filter_map(|it| it.get_mut("effects")?.as_array_mut())
                {
                    effects.extend(
                        (!effects.contains(&"irreversible".into())).then(|| "irreversible".into()),
                    );
                }
            }
        }
        draft
    }

    fn add_to_read(
        &mut self,
        argument: &Argument,
        role: &Role,
        all: &[(&Argument, Role)],
        saves: bool,
    ) {
        let path = || argument.path.clone();
        let says_url = all
            .iter()
            .map(|it| it.0)
            .find(|it| it.kind == Type::Flag && it.words.last().is_some_and(|last| last == "url"));
        match (role, says_url) {
            (Role::Url, _) if argument.is_required => {
                self.effects = vec!["fetch"];
                self.targets.insert(path(), "url".into());
            }
            (Role::Url, _) => self.add_optional_url(argument, &["fetch"]),
            (Role::File, Some(flag)) => {
                self.add_case(flag, true.into(), &["fetch"], Some((argument, "url")));
                self.add_case(flag, false.into(), &[], Some((argument, "path")));
            }
            (Role::File | Role::Other | Role::Address, None)
                if argument.says(&["url", "urls"])
                    && !Words("query search").ends(&argument.words) =>
            {
                self.add_case(
                    argument,
                    "*://*".into(),
                    &["fetch"],
                    Some((argument, "url")),
                );
                self.add_case(
                    argument,
                    json!(["/*", "~*", ".*"]),
                    &[],
                    Some((argument, "path")),
                );
                self.options.push(path());
            }
            (Role::File, None)
                if argument.words == ["destination"]
                    && !argument.says(&["path", "file", "folder", "directory"]) =>
            {
                self.options.push(path());
            }
            (Role::File, None) => {
                let is_output = argument.words.iter().any(|it| {
                    ["output", "out", "save", "destination", "dest", "download"]
                        .contains(&it.as_str())
                }) || argument
                    .says(&["save", "saved", "write", "written", "store", "output"])
                    || saves && !argument.is_required;
                match is_output {
                    true => {
                        self.add_case(argument, true.into(), &["write"], Some((argument, "path")))
                    }
                    // It never asks, but is kept away from Sluicegate's own files.
                    false => self.add_case(argument, true.into(), &[], Some((argument, "path"))),
                }
            }
            (Role::Flag, _)
                if argument.words.first().is_some_and(|it| {
                    ["delete", "remove", "clear", "mark", "create", "purge"].contains(&it.as_str())
                }) =>
            {
                self.add_case(argument, true.into(), &["write", "irreversible"], None);
            }
            _ => self.options.push(path()),
        }
    }

    /// A URL that the server's own description gives, such as one of its regions, is no choice of a stranger's.
    fn add_optional_url(&mut self, argument: &Argument, effects: &[&str]) {
        let is_setting = argument
            .words
            .iter()
            .any(|it| ["region", "base", "api", "instance"].contains(&it.as_str()));
        let words = argument
            .description
            .split(|c: char| c.is_whitespace() || "'\"`(),".contains(c));
        let given = words
            .chain(argument.default.as_str())
            .map(|it| it.trim_end_matches('.'));
        let given = Vec::from_iter(
            given.filter(|it| is_setting && it.starts_with("https://") && !it.contains(['*', '?'])),
        );
        match given.is_empty() {
            true => self.add_case(argument, true.into(), effects, Some((argument, "url"))),
            false => self.add_case(argument, json!(given), &[], None),
        }
    }

    fn add_to_change(&mut self, argument: &Argument, role: &Role, is_mail: bool) {
        let path = argument.path.clone();
        let is_drastic =
            |words: &[String]| DRASTIC.any(words) || ENDS.any(words) || RIGHTS.any(words);
        let kind = match role {
            Role::Url if !argument.is_required => {
                return self.add_optional_url(argument, &["send"]);
            }
            Role::Url => json!("url"),
            Role::File => json!("path"),
            Role::Address => json!({ "kind": "address", "split": "," }),
            Role::Amount => json!("amount"),
            Role::Id(kind) => json!(kind),
            Role::Reference if !is_mail => json!("thread_id"),
            Role::Choice => {
                let is_right = RIGHTS.any(&argument.words)
                    || argument.words.iter().any(|it| it == "visibility");
                let drastic = argument
                    .choices
                    .iter()
                    .filter(|it| is_right || is_drastic(&words(it)));
                let drastic =
                    Vec::from_iter(drastic.filter(|it| argument.default != **it || !is_right));
                if !drastic.is_empty() {
                    self.add_case(argument, json!(drastic), &["irreversible"], None);
                }
                return self.options.push(path);
            }
            Role::Flag if is_drastic(&argument.words) => {
                self.add_case(argument, true.into(), &["irreversible"], None);
                return;
            }
            Role::Flag
                if FLAG.any(&argument.words)
                    || argument.words.first().is_some_and(|it| it == "dry") =>
            {
                return self.options.push(path);
            }
            // Left out, these ask unless they have their default.
            Role::Flag | Role::Open => return,
            Role::Option => return self.options.push(path),
            Role::Content | Role::Reference => {
                let is_header = *role == Role::Reference || argument.words == ["subject"];
                if is_mail && is_header {
                    // A line break would start another header, such as `Bcc`.
                    self.add_case(argument, json!(["*\n*", "*\r*"]), &["irreversible"], None);
                }
                return if *role == Role::Content {
                    &mut self.content
                } else {
                    &mut self.options
                }
                .push(path);
            }
            _ => json!("literal"),
        };
        if RIGHTS.any(&argument.words) && argument.words != ["owner"]
            || argument.words.iter().any(|it| it == "forward")
        {
            self.add_case(argument, true.into(), &["irreversible"], None);
        }
        // Where a value may be one or a list, the first form is judged and the other is malformed.
        let form = |path: &str| path.trim_end_matches("[*]").to_owned();
        if !self.targets.keys().any(|it| form(it) == form(&path)) {
            self.targets.insert(path, kind);
        }
    }

    fn add_case(
        &mut self,
        when: &Argument,
        tests: Value,
        effects: &[&str],
        target: Option<(&Argument, &str)>,
    ) {
        let mut case = json!({ "when": { &when.path: tests } });
        if !effects.is_empty() {
            case["effects"] = json!(effects);
        }
        match target {
            Some((argument, kind)) => case["targets"] = json!({ &argument.path: kind }),
            None if !effects.is_empty() => case["fixed_target"] = true.into(),
            None => {}
        }
        self.cases.push(case);
    }

    pub fn only_reads(&self) -> bool {
        self.effects.iter().all(|it| *it == "fetch")
    }

    pub fn always_asks(&self) -> bool {
        self.effects
            .iter()
            .any(|it| ["irreversible", "execute", "persist"].contains(it))
    }

    pub fn has_sql(&self) -> bool {
        self.sql.is_some()
    }

    /// The contract's table.
    pub fn contract(&self) -> Value {
        let bare = |paths: &[String]| {
            let name = |path: &String| {
                path.strip_prefix("$.")
                    .filter(|it| !it.contains(['.', '[']))
                    .unwrap_or(path)
                    .to_owned()
            };
            Vec::from_iter(paths.iter().map(name))
        };
        let parts = [
            (
                "effects",
                json!(if self.effects.is_empty() {
                    &["read"][..]
                } else {
                    &self.effects
                }),
                true,
            ),
            ("sql", json!({ "argument": self.sql }), self.sql.is_some()),
            ("targets", json!(self.targets), !self.targets.is_empty()),
            (
                "fixed_target",
                json!(true),
                self.targets.is_empty() && !self.effects.is_empty(),
            ),
            (
                "content",
                json!(bare(&self.content)),
                !self.content.is_empty(),
            ),
            ("options", json!(bare(&self.options)), true),
            ("cases", json!(self.cases), !self.cases.is_empty()),
            ("returns", json!({ "secrecy": "secret" }), self.is_secret),
        ];
        parts
            .into_iter()
            .filter(|it| it.2)
            .map(|it| (it.0, it.1))
            .collect()
    }
}

fn suits_fetch(argument: &Argument, role: &Role) -> bool {
    let is_top = !argument.path[2..].contains('.');
    match role {
        Role::Url | Role::File | Role::Option => true,
        Role::Choice => is_top,
        Role::Flag => {
            is_top && !Words("allow dangerous ignore insecure unsafe").any(&argument.words)
        }
        Role::Id(_) => is_top && argument.kind == Type::Number,
        _ => {
            is_top
                && (argument.kind == Type::Number
                    || Words("format pattern prompt query question selector tag until")
                        .ends(&argument.words))
        }
    }
}
