//! `[known]`: values that the operator vouches for in the config.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use url::{Position, Url};
use wildmatch::WildMatch;

use crate::model::Host;
use crate::values::link::Link;
use crate::values::{Kind, address, path};

#[derive(Debug, Default)]
pub(crate) struct Known {
    sites: Vec<Site>,
    /// Folders, each with what must match below it.
    paths: Vec<(PathBuf, Option<WildMatch>)>,
    patterns: BTreeMap<String, Vec<WildMatch>>,
}

#[derive(Debug)]
struct Site {
    scheme: Option<String>,
    host: String,
    subdomains: bool,
    port: Option<u16>,
    /// Path and query. `None` covers the whole site.
    rest: Option<String>,
}

impl Known {
    /// The error says what a pattern of this kind looks like.
    pub fn add(&mut self, kind: &Kind, pattern: &str, host: &Host) -> Result<(), &'static str> {
        let pattern = pattern.trim();
        let pattern = match kind {
            Kind::Url | Kind::Link => {
                let site = Site::parse(pattern).ok_or(
                    "write `docs.example`, `*.corp.example` or `https://corp.example/wiki/*`",
                )?;
                self.sites.push(site);
                return Ok(());
            }
            Kind::Path => {
                let (folder, below) = match pattern.find('*') {
                    Some(star) => {
                        pattern.split_at(pattern[..star].rfind('/').map_or(0, |slash| slash + 1))
                    }
                    None => (pattern, ""),
                };
                let folder = path::absolute(folder, &host.folder, &host.home);
                self.paths
                    .push((folder, (!below.is_empty()).then(|| WildMatch::new(below))));
                return Ok(());
            }
            Kind::Address => address_pattern(pattern)
                .ok_or("write `name@corp.example`, `*@corp.example` or `*@*.corp.example`")?,
            Kind::Amount => return Err("bound amounts with a rule, such as `args.amount > 500`"),
            Kind::Literal => crate::text::fold(pattern),
            Kind::Other(_) => pattern.to_owned(),
        };
        self.patterns
            .entry(kind.name().to_owned())
            .or_default()
            .push(WildMatch::new(&pattern));
        Ok(())
    }

    pub fn has(&self, kind: &Kind, canonical: &str) -> bool {
        self.patterns
            .get(kind.name())
            .is_some_and(|patterns| patterns.iter().any(|pattern| pattern.matches(canonical)))
    }

    pub fn has_link(&self, link: &Link) -> bool {
        link.url.username().is_empty()
            && link.url.password().is_none()
            && self.sites.iter().any(|site| site.covers(&link.url))
    }

    /// `resolve` follows the links in a configured folder, as was done for `real`.
    pub fn has_path(&self, real: &Path, resolve: impl Fn(&Path) -> Option<PathBuf>) -> bool {
        self.paths.iter().any(|(folder, below)| {
            let rest = resolve(folder).and_then(|folder| real.strip_prefix(folder).ok());
            rest.is_some_and(|rest| {
                below
                    .as_ref()
                    .is_none_or(|pattern| pattern.matches(&rest.to_string_lossy()))
            })
        })
    }
}

fn address_pattern(pattern: &str) -> Option<String> {
    if !pattern.contains('*') {
        return address::canonical(pattern);
    }
    let (local, domain) = pattern.split_once('@')?;
    let (wildcard, domain) = domain
        .strip_prefix("*.")
        .map_or(("", domain), |domain| ("*.", domain));
    Some(format!(
        "{}@{wildcard}{}",
        local.to_ascii_lowercase(),
        address::ascii_domain(domain)?
    ))
}

impl Site {
    fn parse(pattern: &str) -> Option<Self> {
        let (scheme, address) = pattern
            .split_once("://")
            .map_or((None, pattern), |(scheme, rest)| (Some(scheme), rest));
        let (subdomains, address) = address
            .strip_prefix("*.")
            .map_or((false, address), |rest| (true, rest));
        let url = Url::parse(&format!("{}://{address}", scheme.unwrap_or("http"))).ok()?;
        let host = url
            .host_str()
            .filter(|host| !host.contains('*'))?
            .to_owned();
        let authority = address.split('/').next().unwrap_or_default();
        let port_given = scheme.is_some()
            || authority
                .rsplit_once(':')
                .is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        let rest = Some(&url[Position::BeforePath..])
            .filter(|rest| *rest != "/")
            .map(str::to_owned);
        if !url.username().is_empty()
            || rest
                .as_ref()
                .is_some_and(|rest| rest.trim_end_matches('*').contains('*'))
        {
            return None;
        }
        Some(Self {
            scheme: scheme.map(str::to_lowercase),
            host,
            subdomains,
            port: url.port_or_known_default().filter(|_| port_given),
            rest,
        })
    }

    fn covers(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default();
        let host_fits = match self.subdomains {
            true => host
                .strip_suffix(&self.host)
                .is_some_and(|label| label.ends_with('.')),
            false => host == self.host,
        };
        let scheme_fits = match &self.scheme {
            Some(scheme) => url.scheme() == scheme,
            None => matches!(url.scheme(), "http" | "https"),
        };
        let rest = &url[Position::BeforePath..];
        let rest_fits = self
            .rest
            .as_ref()
            .is_none_or(|wanted| match wanted.strip_suffix('*') {
                Some(prefix) => rest.starts_with(prefix.trim_end_matches('*')),
                None => rest == wanted,
            });
        host_fits
            && scheme_fits
            && rest_fits
            && self
                .port
                .is_none_or(|port| url.port_or_known_default() == Some(port))
    }
}
