//! One page, set three ways.

mod html;
mod markdown;
mod terminal;

pub(super) use {html::html, markdown::markdown, terminal::terminal};
