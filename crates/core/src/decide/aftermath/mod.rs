//! What a decided call leaves behind if it runs. Nothing here changes whether it does.

mod hiding;
mod supplied;
