//! Terminal text for the commands that convert files and simulate nothing.

use super::{
    formats,
    page::{Cell, Depth, Page, Table},
};

/// A headline with lists and tables below it. An empty one is left out with its title.
pub(crate) struct Listing(Page);

impl Listing {
    pub fn new(headline: String) -> Self {
        let mut page = Page::new("", Depth::Brief);
        page.headline = headline;
        Self(page)
    }

    pub fn list(mut self, title: &str, items: impl IntoIterator<Item = String>) -> Self {
        self.0.section(title);
        self.0.list(items, 60);
        self
    }

    /// Each row is its words, then its figures.
    pub fn table(
        mut self,
        title: &str,
        head: &[&str],
        rows: impl IntoIterator<Item = (Vec<String>, Vec<String>)>,
    ) -> Self {
        let cells = |(words, figures): (Vec<String>, Vec<String>)| {
            words.into_iter().map(Cell::from).chain(figures.into_iter().map(Cell::figure)).collect()
        };
        self.0.section(title);
        self.0.table(Table::new(head, rows.into_iter().map(cells)));
        self
    }

    pub fn text(&self) -> String {
        formats::terminal(&self.0)
    }
}
