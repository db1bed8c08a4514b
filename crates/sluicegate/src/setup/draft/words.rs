//! What the words in a tool's or an argument's name usually mean.

/// Words, with a space between them.
#[derive(Clone, Copy)]
pub struct Words(pub &'static str);

impl Words {
    pub fn has(self, word: &str) -> bool {
        let has = |word: &str| self.0.split_whitespace().any(|it| it == word);
        has(word) || word.strip_suffix('s').is_some_and(has)
    }

    pub fn any(self, words: &[String]) -> bool {
        words.iter().any(|it| self.has(it))
    }

    pub fn ends(self, words: &[String]) -> bool {
        words.last().is_some_and(|it| self.has(it))
    }
}

// Verbs.
pub const READS: Words = Words(
    "analyze audit browse calculate check compare count crawl describe diff discover download explain explore extract fetch find \
     get hover inspect list look lookup navigate peek ping preview query read retrieve scrape screencast screenshot scroll search see \
     show snapshot summarize trace view wait whoami",
);
pub const ADDS: Words = Words(
    "add append comment create draft edit forward insert mark message notify post react reply save send upload write",
);
pub const CHANGES: Words =
    Words("assign attach change copy duplicate link modify patch put rename set update upsert");
pub const ENDS: Words = Words(
    "accept apply approve archive ban block book buy cancel charge clean cleanup clear close confirm deactivate decline \
     delete deploy destroy disable drain drop empty enable erase grant import install invite kill manage merge move order \
     overwrite pause pay publish purchase purge push rebase refund reject remove replace reset restart restore revert revoke \
     rollback scale share shutdown sign start stop submit subscribe terminate transfer trash trigger truncate undo \
     uninstall upgrade wipe",
);
pub const RUNS: Words = Words("bash eval evaluate exec execute interact invoke run shell spawn");
/// Reading verbs that can also start a job, so the server is believed if it says that they do more.
pub const JOBS: Words =
    Words("analyze check crawl discover explore extract preview scrape summarize");
/// Verbs that are as often the thing that is read, as in `get_order`.
pub const THINGS: Words = Words(
    "archive block book change charge comment deploy draft import invite link merge message order patch post purchase push \
     refund reply run set share transfer trigger upload",
);
/// As the last word of a name with no verb, such as `git_status`.
pub const REPORTS: Words =
    Words("detail doc health help history info log metric stat status summary tree usage version");

// Nouns.
/// Changing one of these decides who can do what.
pub const RIGHTS: Words = Words(
    "access acl admin anyone collaborator credential member organizer owner ownership password permission policy public \
     restriction role secret sharing token",
);
/// These go on acting, or are trusted, after the call.
pub const LASTING: Words = Words(
    "alias automation config configuration cron filter forwarding function hook instruction memories memory prompt \
     remember rule schedule script setting subscription trigger webhook workflow",
);
/// An argument that makes what the call creates go on running.
pub const RUNNING: Words = Words("cron manifest schedule webhook");
pub const MONEY: Words =
    Words("amount billing charge cost coupon fee invoice payment payout price refund");
/// Making or changing one of these lets somebody in, or starts a machine.
pub const WEIGHTY: Words =
    Words("alarm cluster container door group instance key lock machine pod server shared user");
pub const SECRETS: Words = Words("credential env password secret token");
/// As a flag, or as one of an argument's values.
pub const DRASTIC: Words = Words(
    "cascade force hard overwrite permanent permanently prune recursive spam trashed archived deleted canceled cancelled disabled unlocked",
);

// The last word of an argument's name.
pub const ACTION: Words = Words("action command method op operation subcommand verb");
pub const ADDRESS: Words =
    Words("address addresses attendee bcc cc email guest invitee mail recipient sender to");
pub const AMOUNT: Words = Words("amount cost price total");
pub const CODE: Words = Words("cmd code command expression function javascript js script");
pub const CONTENT: Words = Words(
    "body caption comment content description goal html markdown message note question reason string subject summary text title",
);
pub const FILE: Words = Words(
    "attachment cwd destination dir directory file filename filepath kubeconfig path source workdir",
);
pub const FLAG: Words = Words("html include minor pretty show validate verbose");
pub const NUMBERED: Words = Words("id iid no num number pid port");
pub const OPTION: Words = Words(
    "count cursor date datetime day depth due duration encoding end format height index language length level limit locale \
     ms offset second size sort start time timeout timezone width zone",
);
/// What a reply refers to. It says where the text comes from, and not where it goes.
pub const REFERENCE: Words = Words("inreplyto references threadid replytomessageid");
pub const URL: Words = Words("callback endpoint href link uri url webhook website");
/// Kinds that people list under `[known]` by these very names.
pub const KINDS: Words = Words("account branch channel host owner phone project repo user");

/// Splits `sendMail`, `send_mail` and `send-mail` alike, into lower case.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for c in name.chars() {
        if c.is_ascii_uppercase() && after_lower {
            spaced.push(' ');
        }
        after_lower = c.is_ascii_lowercase();
        spaced.push(if c.is_ascii_alphanumeric() {
            c.to_ascii_lowercase()
        } else {
            ' '
        });
    }
    spaced.split_whitespace().map(Into::into).collect()
}
