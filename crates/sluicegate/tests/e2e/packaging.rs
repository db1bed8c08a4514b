//! What ships beside the binary's own work: completions, and the config's JSON Schema.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};
use sluicegate_core::Policy;

use crate::rig::Rig;

const NONSENSE: &str = "qqqqqqqqqqqq";

#[test]
fn bash_completes_commands_and_other_shells_get_a_script() {
    let rig = Rig::new("");
    let script = rig.ok(&["completions", "bash"]);
    let typing = "COMP_WORDS=(sluicegate appr); COMP_CWORD=1; _sluicegate sluicegate appr sluicegate; echo ${COMPREPLY[*]}";
    std::fs::write(rig.path("complete"), script + typing).unwrap();
    let completed = Command::new("bash").arg(rig.path("complete")).output();
    assert_eq!(completed.unwrap().stdout, b"approvals approve\n");
    for shell in ["zsh", "fish", "powershell"] {
        assert!(rig.ok(&["completions", shell]).contains("approvals"));
    }
}

fn schema() -> Value {
    serde_json::from_str(&Rig::new("").ok(&["schema"])).unwrap()
}

/// The words that the config's reader offers in place of [`NONSENSE`].
fn offered(config: Value) -> BTreeSet<String> {
    let text = format!("version = 1\n{}", toml::to_string(&config).unwrap());
    let problem = Policy::parse(&text, Default::default())
        .unwrap_err()
        .remove(0);
    let said = format!("{} {}", problem.message, problem.hint);
    let quoted = said.split('`').skip(1).step_by(2);
    quoted
        .filter(|word| *word != NONSENSE)
        .map(str::to_owned)
        .collect()
}

/// `place` makes a whole config of a value that stands where `part` applies.
fn compare(root: &Value, part: &Value, place: &dyn Fn(Value) -> Value, tables: &mut usize) {
    if let Some(pointer) = part["$ref"].as_str() {
        return compare(root, root.pointer(&pointer[1..]).unwrap(), place, tables);
    }
    if let Some(properties) = part["properties"].as_object() {
        let config = place(json!({ NONSENSE: true }));
        assert_eq!(
            offered(config.clone()),
            properties.keys().cloned().collect(),
            "{config}"
        );
        *tables += 1;
        // These two are checked only once the rest of their table has been read.
        for (key, inner) in properties
            .iter()
            .filter(|(key, _)| !["pack", "per"].contains(&key.as_str()))
        {
            compare(root, inner, &|value| place(json!({ key: value })), tables);
        }
    }
    if let Some(words) = part.get("enum") {
        let words = serde_json::from_value(words.clone()).unwrap();
        assert_eq!(offered(place(json!(NONSENSE))), words);
    }
    if let Some(inner) = part.get("additionalProperties") {
        compare(
            root,
            inner,
            &|value| place(json!({ "name": value })),
            tables,
        );
    }
    if let Some(inner) = part.get("items") {
        compare(root, inner, &|value| place(json!([value])), tables);
    }
    for choice in part["anyOf"].as_array().into_iter().flatten() {
        compare(root, choice, place, tables);
    }
}

#[test]
fn the_schema_has_exactly_the_keys_and_words_that_the_config_has() {
    let (schema, mut tables) = (schema(), 0);
    compare(&schema, &schema, &|config| config, &mut tables);
    assert!(tables > 30, "{tables}");
    let packs = &schema["$defs"]["server"]["properties"]["pack"]["examples"];
    assert_eq!(*packs, json!(Vec::from_iter(sluicegate_core::pack_names())));
}

#[test]
fn the_schema_accepts_a_real_config_and_refuses_a_broken_one() {
    let validator = jsonschema::validator_for(&schema()).unwrap();
    let errors = |text: &str| {
        let config = serde_json::to_value(text.parse::<toml::Table>().unwrap()).unwrap();
        Vec::from_iter(
            validator
                .iter_errors(&config)
                .map(|error| error.to_string()),
        )
    };
    let desk = include_str!("../../../../examples/support-desk/sluicegate.toml");
    assert_eq!(errors(desk), [""; 0]);
    assert_eq!(
        errors(&desk.replace("wait = \"45s\"", "wait = 45")).len(),
        1
    );
}
