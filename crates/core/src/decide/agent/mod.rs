//! The checks of a coding agent's own tools and shell commands.

mod command;
mod folders;
mod instructions;
mod needs;
mod tools;
mod wording;
