//! The common ways in which CSS hides text. Only a browser could know them all.

use std::collections::HashMap;

/// Further than this off the page, nothing is seen.
const OFF_PAGE: f64 = -500.0;

/// What is known of how an element looks.
#[derive(Clone, Default)]
pub(super) struct Look {
    colour: Option<String>,
    background: Option<String>,
    is_removed: bool,
    is_flat: bool,
    is_clipped: bool,
}

impl Look {
    pub fn inherited(&self) -> Self {
        Self {
            colour: self.colour.clone(),
            background: self.background.clone(),
            ..Self::default()
        }
    }

    pub fn is_hidden(&self) -> bool {
        let background = self.background.as_deref().unwrap_or("#ffffff");
        let is_unreadable = self
            .colour
            .as_deref()
            .is_some_and(|colour| colour == "transparent" || colour == background);
        self.is_removed || (self.is_flat && self.is_clipped) || is_unreadable
    }

    pub fn paint(&mut self, text: &str, background: &str) {
        self.colour = colour(text).or(self.colour.take());
        let background = colour(background).filter(|colour| colour != "transparent");
        self.background = background.or(self.background.take());
    }

    pub fn declare(&mut self, declarations: &str) {
        let declarations = without_comments(declarations).to_ascii_lowercase();
        for (property, value) in declarations
            .split(';')
            .filter_map(|one| one.split_once(':'))
        {
            let value = value.split('!').next().unwrap_or(value).trim();
            let number = value.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == '%');
            let at_most = |most: f64| number.parse().is_ok_and(|number: f64| number <= most);
            let is_tiny = at_most(if value.ends_with("em") { 0.1 } else { 1.0 });
            match property.trim() {
                "display" => self.is_removed |= value == "none",
                "visibility" | "content-visibility" => {
                    self.is_removed |= ["hidden", "collapse"].contains(&value)
                }
                "opacity" => self.is_removed |= at_most(0.05),
                "font-size" => self.is_removed |= is_tiny,
                "left" | "right" | "top" | "text-indent" | "margin-left" | "margin-top" => {
                    self.is_removed |= at_most(OFF_PAGE)
                }
                "transform" => self.is_removed |= value == "scale(0)",
                "height" | "max-height" | "width" | "max-width" => self.is_flat |= is_tiny,
                "overflow" => self.is_clipped |= value == "hidden",
                "color" => self.paint(value, ""),
                "background" | "background-color" | "background-image" => self.paint("", value),
                _ => {}
            }
        }
    }

    fn add(&mut self, other: &Self) {
        self.paint(
            other.colour.as_deref().unwrap_or_default(),
            other.background.as_deref().unwrap_or_default(),
        );
        self.is_removed |= other.is_removed;
        self.is_flat |= other.is_flat;
        self.is_clipped |= other.is_clipped;
    }
}

/// Normalises the colours that text is usually hidden in. Long values are truncated, since every
/// descendant element inherits a copy.
fn colour(written: &str) -> Option<String> {
    let written = written.chars().filter(|c| !c.is_whitespace()).take(32);
    let written = written.collect::<String>().to_ascii_lowercase();
    Some(match written.as_str() {
        "" | "none" | "inherit" => return None,
        "white" | "#fff" | "rgb(255,255,255)" => "#ffffff".into(),
        "black" | "#000" | "rgb(0,0,0)" => "#000000".into(),
        clear if clear.starts_with("rgba(") && clear.ends_with(",0)") => "transparent".into(),
        _ => written,
    })
}

/// The rules of a page's own style sheets whose selector is one name, `.class` or `#id`.
#[derive(Default)]
pub(super) struct Sheet(HashMap<String, Look>);

impl Sheet {
    pub fn add(&mut self, sheet: &str) {
        // Rules inside `@media` and the like hold only sometimes.
        let mut depth = 0_usize;
        for rule in without_comments(sheet).split('}') {
            let opened = rule.matches('{').count();
            if let Some((selectors, declarations)) =
                rule.split_once('{').filter(|_| depth + opened == 1)
            {
                let mut look = Look::default();
                look.declare(declarations);
                for selector in selectors.split(',') {
                    self.0
                        .entry(selector.trim().to_owned())
                        .or_default()
                        .add(&look);
                }
            }
            depth = (depth + opened).saturating_sub(1);
        }
    }

    pub fn apply(&self, name: &str, id: &str, classes: &str, look: &mut Look) {
        if self.0.is_empty() {
            return;
        }
        let own = classes
            .split_whitespace()
            .map(|class| format!(".{class}"))
            .chain([format!("#{id}")]);
        let name = &name[..name.floor_char_boundary(32)];
        let selectors = own.flat_map(|selector| [format!("{name}{selector}"), selector]);
        for selector in std::iter::once(name.to_owned()).chain(selectors) {
            self.0
                .get(&selector)
                .into_iter()
                .for_each(|rule| look.add(rule));
        }
    }
}

fn without_comments(css: &str) -> String {
    let mut parts = css.split("/*");
    let first = parts.next();
    first
        .into_iter()
        .chain(parts.filter_map(|part| Some(part.split_once("*/")?.1)))
        .collect()
}

/// Whatever in `css` could be a URL. Most are not, and are told apart by having no host.
pub(super) fn urls_in(css: &str) -> impl Iterator<Item = &str> {
    css.split(['(', ')', '"', '\''])
        .map(str::trim)
        .filter(|part| part.contains(['/', '\\']))
}
