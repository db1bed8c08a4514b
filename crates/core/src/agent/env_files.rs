//! Finds the `.env` files that a call names.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::model::{Host, ToolCall};
use crate::scan::is_env_file;
use crate::shell::{Act, Script};
use crate::text::strings;
use crate::values::path::absolute;

const LONGEST_PATH: usize = 4096;

impl ToolCall {
    /// Whether the call names a `.env` file, whose text its result may then show.
    pub fn names_env_file(&self, host: &Host) -> bool {
        let is_name = |text: &&str| text.len() <= LONGEST_PATH && !text.contains('\n');
        match self.hook {
            Some(_) => !self.env_files(host).is_empty(),
            None => strings(&self.arguments)
                .into_iter()
                .filter(is_name)
                .any(|text| is_env_file(Path::new(text))),
        }
    }

    /// The `.env` files that a hooked call names.
    pub fn env_files(&self, host: &Host) -> Vec<PathBuf> {
        let Some(hook) = &self.hook else {
            return Vec::new();
        };
        let mut folders = vec![hook.folder.clone()];
        let mut names = Vec::new();
        for act in self
            .shell_command()
            .into_iter()
            .flat_map(|command| Script::read(command).acts)
        {
            match act {
                Act::Enter(folder) => folders.extend(
                    folders
                        .last()
                        .map(|last| absolute(&folder, last, &host.home)),
                ),
                // `git show HEAD:.env`
                Act::Read(name) | Act::Name(name) => {
                    names.extend(name.rsplit(':').next().map(str::to_owned))
                }
                _ => {}
            }
            folders.drain(1..folders.len().saturating_sub(1).max(1));
        }
        let fields = self
            .arguments
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.values());
        let values = fields.flat_map(|value| {
            value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice)
        });
        let texts = values
            .filter_map(Value::as_str)
            .chain(names.iter().map(String::as_str));
        texts
            .filter(|text| !text.contains('\n') && is_env_file(Path::new(text)))
            .flat_map(|text| {
                folders
                    .iter()
                    .map(|folder| absolute(text, folder, &host.home))
            })
            .collect()
    }
}
