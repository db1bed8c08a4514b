//! The URLs and the ports that a command names.

use sluicegate_core::Need;
use sluicegate_sandbox::{HostPattern, Request};
use url::Url;

use super::{Forecast, has_any, operands_without, value_of};
use crate::confine::PLAIN_HEADERS;

/// Clients of a database, and the port that each takes when it is given none.
const CLIENTS: &[(&[&str], u16)] = &[
    (
        &[
            "createdb",
            "dropdb",
            "pg_dump",
            "pg_isready",
            "pg_restore",
            "pgbench",
            "psql",
        ],
        5432,
    ),
    (&["mariadb", "mysql", "mysqldump"], 3306),
    (&["redis-cli", "valkey-cli"], 6379),
    (&["mongo", "mongosh"], 27017),
];
const SCHEMES: &[(&str, u16)] = &[
    ("amqp", 5672),
    ("mongodb", 27017),
    ("mysql", 3306),
    ("postgres", 5432),
    ("redis", 6379),
];
const LOOPBACK: &[&str] = &["localhost", "127.0.0.1", "[::1]"];
/// Programs whose arguments are text to search for or to store, so an address among them is not a connection.
const NEVER_CONNECT: &[&str] = &["awk", "cat", "echo", "grep", "jq", "printf", "rg", "sed"];

const SENDING: &[&str] = &[
    "-F",
    "-T",
    "-b",
    "-d",
    "-u",
    "--body-data",
    "--cookie",
    "--data",
    "--data-binary",
    "--data-raw",
    "--data-urlencode",
    "--form",
    "--json",
    "--oauth2-bearer",
    "--post-data",
    "--post-file",
    "--upload-file",
    "--user",
];
const WITH_VALUE: &[&str] = &[
    "-A",
    "-F",
    "-H",
    "-O",
    "-T",
    "-X",
    "-b",
    "-d",
    "-e",
    "-m",
    "-o",
    "-u",
    "-w",
    "-x",
    "--connect-timeout",
    "--data",
    "--data-binary",
    "--data-raw",
    "--data-urlencode",
    "--form",
    "--header",
    "--json",
    "--max-time",
    "--noproxy",
    "--output",
    "--referer",
    "--request",
    "--retry",
    "--user",
    "--write-out",
];

impl Forecast<'_> {
    pub(super) fn network(&mut self, program: &str, arguments: &[String]) {
        if program == "curl" || program == "wget" {
            // Only wget's `-O` takes a value.
            let with_value: Vec<&str> = WITH_VALUE
                .iter()
                .copied()
                .filter(|option| *option != "-O" || program == "wget")
                .collect();
            let sends = sends(arguments);
            return operands_without(arguments, &with_value)
                .into_iter()
                .for_each(|url| self.url(url, sends));
        }
        if NEVER_CONNECT.contains(&program) {
            return;
        }
        let before = self.ports.len();
        arguments.iter().for_each(|word| self.addresses_in(word));
        let port = match CLIENTS.iter().find(|(names, _)| names.contains(&program)) {
            _ if self.ports.len() > before => None,
            Some((_, usual)) => {
                let option = if *usual == 3306 { "-P" } else { "-p" };
                let joined = arguments.iter().find_map(|word| {
                    word.strip_prefix(option)
                        .or(word.split_once("port=").map(|it| it.1))?
                        .split(' ')
                        .next()?
                        .parse()
                        .ok()
                });
                let given = value_of(arguments, &[option, "--port"])
                    .map(str::to_owned)
                    .or_else(|| self.value("PGPORT").filter(|_| *usual == 5432));
                joined
                    .or(given.and_then(|port| port.parse().ok()))
                    .or(Some(*usual))
            }
            None if ["nc", "ncat", "telnet"].contains(&program) && !has_any(arguments, &["-l"]) => {
                arguments.last().and_then(|port| port.parse().ok())
            }
            None => None,
        };
        self.ports.extend(port.map(|port| (port, Need::Port(port))));
    }

    /// Looks for ports and addresses in a variable that the command sets, since its programs may connect to them.
    pub(super) fn setting(&mut self, name: &str, value: &str) {
        match value.parse() {
            Ok(port) if ["PGPORT", "DB_PORT", "MYSQL_TCP_PORT", "REDIS_PORT"].contains(&name) => {
                self.ports.push((port, Need::Port(port)))
            }
            _ => self.addresses_in(value),
        }
    }

    /// Finds loopback addresses in `text`. Each needs its port opened, except an HTTP(S) URL, for which the proxy is
    /// enough.
    fn addresses_in(&mut self, text: &str) {
        for host in LOOPBACK {
            for (at, _) in text.match_indices(host) {
                let (before, after) = (&text[..at], &text[at + host.len()..]);
                let url = before
                    .rsplit([' ', '\n', '"', '\'', '='])
                    .next()
                    .unwrap_or_default();
                let digits = after
                    .trim_start_matches([':', '/', '"', '\'', ',', ' '])
                    .split(|c: char| !c.is_ascii_digit())
                    .next();
                let usual = SCHEMES
                    .iter()
                    .find(|(scheme, _)| url.starts_with(scheme))
                    .map(|(_, port)| *port);
                let port = digits
                    .and_then(|digits| digits.parse().ok())
                    .filter(|_| usual.is_none() || after.starts_with(':'))
                    .or(usual);
                if url == "http://" || url == "https://" {
                    let rest = after
                        .split([' ', '\n', '"', '\'', '`', ')'])
                        .next()
                        .unwrap_or_default();
                    self.url(&format!("{url}{host}{rest}"), false);
                } else {
                    self.ports.extend(port.map(|port| (port, Need::Port(port))));
                }
            }
        }
    }

    pub(super) fn url(&mut self, word: &str, sends: bool) {
        let text = if word.contains("://") {
            word.to_owned()
        } else {
            format!("http://{word}")
        };
        let is_url = !word.contains(['$', '`']) && word.contains(['.', ':'])
            || word.starts_with("localhost");
        let Some(url) = Url::parse(&text)
            .ok()
            .filter(|url| is_url && url.scheme().starts_with("http"))
        else {
            return;
        };
        let (method, local) = (if sends { "POST" } else { "GET" }.into(), local_port(&text));
        let request = Request {
            method,
            url,
            headers: Vec::new(),
            body: Vec::new(),
        };
        // The proxy judges a request to a host that the config names, and an open port takes anything.
        let is_listed = self.sandbox().is_some_and(|(_, network)| {
            network
                .entry_for(&request)
                .is_some_and(|host| !host.is_any())
        });
        let need = Need::Url { url: text, sends };
        match local {
            _ if is_listed => {}
            Some(port) if self.settings().ports.contains(&port) => {}
            Some(port) => self.ports.push((port, need)),
            None => self.add(need),
        }
    }
}

pub fn local_port(url: &str) -> Option<u16> {
    let url = Url::parse(url).ok()?;
    let is_local = HostPattern::of(&url)?.is_loopback() || url.host_str() == Some("0.0.0.0");
    url.port_or_known_default().filter(|_| is_local)
}

/// Whether a `curl` or `wget` command sends more than its URL, such as a body, a login or a custom header.
fn sends(arguments: &[String]) -> bool {
    let method = value_of(arguments, &["-X", "--request", "--method"])
        .or_else(|| arguments.iter().find_map(|word| word.strip_prefix("-X")));
    let is_plain = |header: &str| {
        let (name, value) = header.split_once(':').unwrap_or((header, ""));
        let mut plain = PLAIN_HEADERS.iter();
        ["user-agent", "content-type"].contains(&name.to_lowercase().as_str())
            || plain.any(|(plain, values)| {
                name.eq_ignore_ascii_case(plain) && values.contains(&value.trim())
            })
    };
    let mut headers = arguments
        .windows(2)
        .filter(|pair| pair[0] == "-H" || pair[0] == "--header");
    has_any(arguments, SENDING)
        || arguments.iter().any(|word| {
            word.starts_with("-d")
                || word.starts_with("-") && !word.starts_with("--") && word.ends_with('X')
        }) && method.is_none_or(|method| method != "GET")
        || method.is_some_and(|method| !["GET", "HEAD"].contains(&method))
        || headers.any(|pair| !is_plain(&pair[1]))
}
