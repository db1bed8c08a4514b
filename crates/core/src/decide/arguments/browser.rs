//! Clicks and typing. Their target is the page that the browser is on, as its server last showed it.

use serde_json::Value;

use crate::browser::{Element, Page};
use crate::decide::Case;
use crate::decide::links::spend_on_choice;
use crate::decide::targets::Resolved;
use crate::model::{
    Effect, Origin, PageAction, Reason, choices_subject_for_request, site_subject_for_request,
};
use crate::session::HistoryError;
use crate::text::{canonical_json, digest, fold, scalar, shorten};
use crate::values::Kind;
use crate::values::argument_path::ArgumentPath;
use crate::values::link::Link;
use crate::vouch::Vouched;

const SCROLLING_KEYS: &str = "arrowdown arrowup end escape home pagedown pageup";
const CHOOSING_KEYS: &str =
    "arrowleft arrowright backspace control+a delete enter meta+a shift+tab space tab";
const FIELDS: &str = "checkbox combobox radio searchbox slider spinbutton switch textbox";
/// A button with one of these asks even on a site that is vouched. A page need not say so, so this is no promise.
const FINAL_WORDS: &str = "buy deactivate delete destroy donate erase pay purchase revoke transfer";
const FINAL_PHRASES: [&str; 5] = [
    "place order",
    "place your order",
    "confirm order",
    "close account",
    "book now",
];

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

impl Case<'_> {
    pub(super) fn act_on_page(&mut self, action: &PageAction) -> Result<(), HistoryError> {
        let call = self.call;
        let texts = |paths: &[ArgumentPath]| -> Vec<String> {
            let picked = paths.iter().flat_map(|it| it.pick(&call.arguments));
            let text = |value: &Value| scalar(value).unwrap_or_else(|| value.to_string());
            picked.map(|it| text(it.value)).collect()
        };
        let (references, mut typed, keys) = (
            texts(&action.elements),
            texts(&action.text),
            texts(&action.keys),
        );
        let is_among = |list, key: &String| has(list, &key.to_lowercase());
        if !keys.is_empty()
            && typed.is_empty()
            && references.is_empty()
            && keys.iter().all(|it| is_among(SCROLLING_KEYS, it))
        {
            return Ok(());
        }
        let has_other_keys = !keys
            .iter()
            .all(|it| is_among(CHOOSING_KEYS, it) || is_among(SCROLLING_KEYS, it));
        typed.retain(|it| !it.is_empty());
        let types = has_other_keys || !typed.is_empty();
        self.add_effect(Effect::Send);

        let browser = self.policy.browser(call);
        let stored = self.session.history.page(&call.server)?;
        let page = browser.zip(stored).and_then(|(browser, (tab, snapshot))| {
            browser
                .read(&snapshot)
                .filter(|_| tab == browser.tab_of(call))
        });
        let Some(page) = page else {
            self.add_unknown_page("the page, of which there is no current snapshot,");
            return Ok(());
        };
        let mut elements = Vec::new();
        for reference in &references {
            let Some(Some(element)) = page.elements.get(reference) else {
                self.add_unknown_page("an element that the page's snapshot does not show");
                return Ok(());
            };
            elements.push(element);
        }
        // Keys go to whatever has the focus, which only a field takes for certain, and which a frame can take back.
        let is_fields = !elements.is_empty()
            && elements
                .iter()
                .all(|it| has(FIELDS, &it.role) && !it.could_be_forged);
        let may_leave = types
            && (page.is_frame_focused
                || page.has_frames && !is_fields && !(elements.is_empty() && page.shows_focus));
        if may_leave || elements.iter().any(|it| it.may_be_in_frame) {
            self.add_unknown_page("an element that may be in another site's frame");
            return Ok(());
        }

        let request = self.vouching.current()?;
        let is_given = |text: &String| {
            ["true", "false"].contains(&text.as_str())
                || request.is_some_and(|it| it.has_words(text))
                || page.names.contains(text)
        };
        let only_chooses = !has_other_keys && typed.iter().all(is_given);
        let choices = elements.len().max(typed.len()).max(1);
        self.add_page(&page, &elements, only_chooses.then_some(choices), types)?;
        for element in elements.into_iter().filter(|it| !has(FIELDS, &it.role)) {
            self.check_click(&page, element)?;
        }
        Ok(())
    }

    fn add_unknown_page(&mut self, what: &str) {
        self.add_target(
            "the page",
            Resolved::new(Kind::Url, None, Vouched::NOT, true),
        );
        self.describe_last_target(what.to_owned(), Some("(unknown)"));
    }

    /// On a site that the user named, choosing among what the page or the request offers is like following a link.
    fn add_page(
        &mut self,
        page: &Page,
        elements: &[&Element],
        choices: Option<usize>,
        types: bool,
    ) -> Result<(), HistoryError> {
        let link = &page.url;
        let is_known = self.vouching.trusts_config() && self.policy.known.has_link(link);
        let named = self.vouching.by_site(link)?;
        let mut vouched = self.vouch_by_grant(link, false)?.or_known(is_known);
        // A yes to a click does not let anything be typed.
        let site = link.narrow_site();
        let grant = site.as_deref().map(if choices.is_some() {
            choices_subject_for_request
        } else {
            site_subject_for_request
        });
        if let Some(id) = grant
            .as_deref()
            .map(|it| self.session.history.grant(it))
            .transpose()?
            .flatten()
        {
            vouched = vouched.or(Vouched {
                source: Some(id),
                ..Vouched::by(Origin::Known)
            });
        }
        if named.is_vouched() && !vouched.is_vouched() {
            let among = page
                .elements
                .len()
                .max(if types { page.names.len() } else { 0 }) as u64;
            let has_room = match choices {
                _ if self.is_requested() == Some(true) => true,
                Some(count) => spend_on_choice(
                    self.policy,
                    self.session,
                    &mut self.verdict.spends,
                    among,
                    count,
                )?,
                None => false,
            };
            self.is_over_link_budget = choices.is_some() && !has_room;
            vouched = if has_room { named } else { Vouched::NOT };
        }
        let url = link.to_string();
        let is_destination = choices.is_none() || !vouched.is_vouched();
        let resolved = Resolved {
            for_request: grant,
            ..Resolved::new(Kind::Url, Some(url.clone()), vouched, is_destination)
        };
        self.add_target("the page", resolved.written_as(&url));
        let (verb, site) = (
            if choices.is_some() {
                "clicking and choosing"
            } else {
                "typing any text"
            },
            site.unwrap_or_else(|| link.site()),
        );
        let on = elements
            .first()
            .map(|it| format!(" (now {})", self.show(it)))
            .unwrap_or_default();
        self.describe_last_target(format!("{verb} on the site `{site}`{on}"), None);
        Ok(())
    }

    fn check_click(&mut self, page: &Page, element: &Element) -> Result<(), HistoryError> {
        let site = |url: &str| Link::parse(url).map(|it| (it.site(), it.narrow_site()));
        let link = page.link_of(element).map(String::from);
        if let Some(url) = link
            .as_ref()
            .filter(|it| site(it) != site(page.url.url.as_str()))
        {
            let vouched = self.vouch_for_link(url, true)?;
            let value = Kind::Url.canonical(&url.as_str().into());
            // The page wrote this link, so it carries nothing that the model has read.
            let is_destination = !vouched.is_vouched();
            self.add_target(
                "the link",
                Resolved::new(Kind::Url, value, vouched, is_destination).written_as(url),
            );
        }
        let name = fold(&element.name);
        let words = name.split(|c: char| !c.is_alphabetic());
        let is_final = words.take(8).any(|it| has(FINAL_WORDS, it))
            || FINAL_PHRASES.iter().any(|it| name.contains(it));
        // Text other than a button's is often a title, unless it starts with the verb.
        let starts_so = has(FINAL_WORDS, name.split(' ').next().unwrap_or_default())
            && !name.contains("history");
        if is_final && (starts_so || element.role == "button") && self.session.label.is_exposed() {
            self.add_effect(Effect::Irreversible);
            let about = digest(&[
                &canonical_json(&self.call.arguments),
                &name,
                page.url.url.as_str(),
            ]);
            self.ask(
                Reason::Irreversible,
                &about,
                format!("this clicks {}", self.show(element)),
            );
        }
        Ok(())
    }

    fn show(&self, element: &Element) -> String {
        let name = self.policy.secrets().mask(&element.name);
        format!(
            "the {} `{}`",
            shorten(&element.role, 20),
            shorten(&name, 60)
        )
    }

    fn describe_last_target(&mut self, described: String, summary: Option<&str>) {
        if let (Some(target), Some(shown)) =
            (self.targets.last_mut(), self.verdict.targets.last_mut())
        {
            target.described = described;
            summary
                .into_iter()
                .for_each(|it| it.clone_into(&mut shown.summary));
        }
    }
}
