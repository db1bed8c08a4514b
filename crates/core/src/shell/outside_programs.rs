//! Programs that need the user's login or a socket, and which of their invocations an approval can cover repeatedly.

/// These do nothing of use in the sandbox, so a command that names one asks to run it outside.
pub const OUTSIDE_PROGRAMS: &[&str] = &[
    "aws",
    "az",
    "docker",
    "docker-compose",
    "flyctl",
    "gcloud",
    "gh",
    "glab",
    "heroku",
    "kubectl",
    "podman",
];

/// For `gh` and `glab`: the read-only subcommands, then the others that run no code. The next two have this layout too.
const FORGE: [&[&str]; 2] = [
    &[
        "api",
        "auth status",
        "issue list",
        "issue status",
        "issue view",
        "label list",
        "mr diff",
        "mr list",
        "mr view",
        "pr checks",
        "pr diff",
        "pr list",
        "pr status",
        "pr view",
        "release list",
        "release view",
        "repo list",
        "repo view",
        "run list",
        "run view",
        "run watch",
        "search",
        "status",
        "workflow list",
        "workflow view",
    ],
    &[
        "issue close",
        "issue comment",
        "issue create",
        "issue edit",
        "mr create",
        "mr note",
        "pr comment",
        "pr create",
        "pr edit",
        "pr ready",
        "run rerun",
    ],
];
const CONTAINERS: [&[&str]; 2] = [
    &[
        "container ls",
        "image ls",
        "images",
        "info",
        "logs",
        "network ls",
        "port",
        "ps",
        "stats",
        "top",
        "version",
        "volume ls",
    ],
    &["restart", "start", "stop"],
];
const CLUSTER: [&[&str]; 2] = [&["describe", "get", "logs", "top", "version"], &[]];

/// In any other program's arguments, these suggest that it runs code, mounts a path or prints a login.
const RISKY_WORDS: &[&str] = &[
    "alias",
    "auth",
    "build",
    "config",
    "cp",
    "credential",
    "env",
    "eval",
    "exec",
    "extension",
    "install",
    "key",
    "login",
    "mount",
    "password",
    "plugin",
    "run",
    "script",
    "secret",
    "shell",
    "ssh",
    "token",
    "volume",
];
/// For `gh` and `glab`: the harmless long options, then the short ones. The next two have this layout too.
const FORGE_OPTIONS: [&str; 2] = [
    "add-assignee add-label add-reviewer all assignee author base body branch color comment comments commit \
     description draft event exit-status fail-fast failed fill fill-first head header include interval job jq json \
     label language limit log log-failed message milestone name-only order owner paginate patch reason remove-label \
     repo required reviewer search slurp sort source-branch state status target-branch title user watch workflow yes",
    "aAbBcdHijlLmnqrRsStuy",
];
const CONTAINER_OPTIONS: [&str; 2] = [
    "all filter follow format last no-stream no-trunc quiet since size tail time timestamps until",
    "afnqst",
];
const CLUSTER_OPTIONS: [&str; 2] = [
    "all-containers all-namespaces container field-selector follow namespace no-headers output previous selector \
     show-labels since sort-by tail timestamps watch",
    "Acflnopw",
];
/// In any other program, these options name a file, another server or a program to start, or show a login.
const RISKY_OPTIONS: &[&str] = &[
    "config",
    "context",
    "directory",
    "editor",
    "endpoint",
    "field",
    "file",
    "host",
    "input",
    "method",
    "raw",
    "recover",
    "server",
    "template",
    "token",
    "web",
];

/// The invocations of a program that one approval covers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    /// Any of the program's read-only subcommands.
    Looks,
    /// This subcommand, with any harmless arguments.
    Subcommand(Vec<String>),
    /// Exactly these arguments, which need approval each time. One with a `$` or a backquote
    /// may expand to any one word.
    Exactly(Vec<String>),
}

impl Form {
    pub fn of(program: &str, arguments: &[String]) -> Self {
        let (known, options) = match program {
            "gh" | "glab" => Some((FORGE, FORGE_OPTIONS)),
            "docker" | "podman" => Some((CONTAINERS, CONTAINER_OPTIONS)),
            // What it runs is set by a file in the project, which the agent can edit.
            "docker-compose" => return Self::Exactly(arguments.to_vec()),
            "kubectl" => Some((CLUSTER, CLUSTER_OPTIONS)),
            _ => None,
        }
        .unzip();
        let is_plain = |word: &&String| {
            word.starts_with(char::is_alphabetic)
                && word.chars().all(|c| c.is_alphanumeric() || c == '-')
        };
        let start: Vec<String> = arguments
            .iter()
            .take_while(is_plain)
            .take(2)
            .cloned()
            .collect();
        let among = |subcommands: &[&str]| {
            (1..=start.len())
                .map(|count| &start[..count])
                .find(|words| subcommands.contains(&words.join(" ").as_str()))
        };
        let form = match known {
            Some([looking, _]) if among(looking).is_some() => Some(Self::Looks),
            Some([_, acting]) => among(acting).map(|words| Self::Subcommand(words.to_vec())),
            None if arguments.iter().any(|word| has_word(word, RISKY_WORDS)) => None,
            None => Some(Self::Subcommand(start.clone())),
        };
        let is_risky = |(at, word): (usize, &String)| {
            let reads_input = word == "-F" || word == "--body-file";
            !(reads_input && arguments.get(at + 1).is_some_and(|file| file == "-"))
                && is_risky(word, options, form != Some(Self::Looks))
        };
        let shows_login = match start.first().map(String::as_str) {
            Some("auth") => arguments.len() > 2,
            Some("get" | "describe") => arguments.iter().any(|word| {
                let is_short = word.starts_with('-') && !word.starts_with("--");
                let word = word.to_lowercase();
                word.contains("secret") || word.contains("file") || is_short && word.contains('f')
            }),
            // A `--jq` or `-q` filter can read the environment.
            _ => {
                let filters = |word: &String| word.starts_with('-') && word.contains('q');
                arguments.iter().any(filters)
                    && arguments
                        .iter()
                        .any(|word| word.to_lowercase().contains("env"))
            }
        };
        let is_repeatable = !shows_login && !arguments.iter().enumerate().any(is_risky);
        form.filter(|_| is_repeatable)
            .unwrap_or_else(|| Self::Exactly(arguments.to_vec()))
    }

    /// Whether an approval of this form covers these arguments.
    pub fn covers(&self, program: &str, arguments: &[String]) -> bool {
        match self {
            Self::Exactly(words) => {
                let fits =
                    |(shown, real): (&String, &String)| shown == real || shown.contains(['$', '`']);
                words.len() == arguments.len() && words.iter().zip(arguments).all(fits)
            }
            form => *form == Self::of(program, arguments),
        }
    }
}

/// Whether an argument needs approval every time. `acts` is true if the command could publish something.
fn is_risky(word: &str, harmless: Option<[&str; 2]>, acts: bool) -> bool {
    let (option, value) = match word.strip_prefix('-') {
        // A text that starts with a dash is some option's value, or an error.
        Some(text) if text.starts_with(' ') => ("", word),
        Some(option) => option.split_once('=').unwrap_or((option, "")),
        None => ("", word),
    };
    let is_risky_option = match (option.strip_prefix('-'), harmless) {
        (Some("repo"), _) => acts,
        (Some(long), Some([listed, _])) => !listed.split(' ').any(|it| it == long),
        (Some(long), None) => RISKY_OPTIONS.iter().any(|risky| long.contains(risky)),
        (None, _) => option.contains(|letter: char| match harmless {
            _ if letter == 'R' => acts,
            Some([_, listed]) => !listed.contains(letter) && !letter.is_ascii_digit(),
            None => "cefiov/.".contains(letter),
        }),
    };
    let is_one_word = !value.contains(char::is_whitespace);
    let is_path = value.starts_with(['/', '~', '@']) && value != "@me"
        || value.starts_with("./")
        || value.contains("../") && is_one_word;
    let host = value
        .split_once("://")
        .map_or(value, |(_, rest)| rest)
        .split('/')
        .next()
        .unwrap_or_default();
    let is_elsewhere = is_one_word
        && value.contains('/')
        && (host.contains(['.', ':']) || value.contains("://"))
        && (acts || !["github.com", "gitlab.com"].contains(&host));
    is_risky_option || is_path || is_elsewhere
}

fn has_word(text: &str, words: &[&str]) -> bool {
    let text = text.to_lowercase();
    !text.contains(char::is_whitespace)
        && text.split(|c: char| !c.is_alphabetic()).any(|part| {
            words.iter().any(|word| {
                part.trim_end_matches('s')
                    .ends_with(word.trim_end_matches('s'))
            })
        })
}

#[test]
fn what_can_run_code_mount_a_path_or_print_a_login_needs_a_yes_each_time() {
    let form = |line: &str| {
        let words = shlex::split(line).unwrap();
        match Form::of(&words[0], &words[1..]) {
            Form::Looks => "looks".to_owned(),
            Form::Subcommand(words) => words.join(" "),
            Form::Exactly(_) => "each time".to_owned(),
        }
    };
    for (want, lines) in [
        (
            "looks",
            "gh pr view 7 --json title;gh issue view https://github.com/a/b/issues/1;gh api repos/a/b/pulls;gh auth status;docker logs -f web;docker ps -a;kubectl get pods -n app",
        ),
        (
            "pr create",
            "gh pr create -t Fix --body 'See /api and https://far.example/a';gh pr create -F -",
        ),
        ("deploy list", "tool deploy list --all"),
        (
            "each time",
            "gh auth token;gh auth status -t;gh pr checkout 7;gh pr create -F notes;gh pr create --body-file=notes;gh issue create -R far/away;\
            gh issue comment https://github.com/far/away/issues/1;gh pr list -R far.example/a/b;gh api https://far.example/;gh api user -X DELETE;\
            gh api user -q env.GH_TOKEN;gh pr view --web;gh extension exec a;gh anything;docker run app;docker -H far.example ps;\
            docker compose ps;gh api --hostname far.example a;kubectl get pods -o go-template-file=a;aws s3 sync a s3://far;docker inspect web;kubectl get secrets;kubectl get pods --kubeconfig own;tool exec a;tool show ~/.ssh/key;tool get-token",
        ),
    ] {
        for line in lines.split(';') {
            assert_eq!(form(line), want, "{line}");
        }
    }
}
