//! Servlet patterns, and which of them a URL matches first.

/// A servlet mapping.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pattern {
    Exact(String),
    /// Without its closing `/*`.
    Prefix(String),
    /// With its dot.
    Extension(String),
}

impl Pattern {
    /// The patterns that match `path`, in the servlet specification's order: exact, longest prefix, extension.
    pub(super) fn matching(path: &str) -> impl Iterator<Item = Self> {
        let path = if path.is_empty() { "/" } else { path };
        let file = path.rsplit('/').next().unwrap_or("");
        let by_prefix = prefixes(path).map(|prefix| Self::Prefix(prefix.into()));
        let by_extension = file.match_indices('.').map(|(at, _)| Self::Extension(file[at..].into()));
        [Self::Exact(path.into())].into_iter().chain(by_prefix).chain(by_extension)
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let stars = text.matches('*').count();
        match (text.strip_suffix("/*"), text.strip_prefix('*')) {
            (Some(prefix), _) if stars == 1 && text.starts_with('/') => Some(Self::Prefix(prefix.into())),
            (_, Some(end)) if stars == 1 && end.starts_with('.') && !end.contains('/') => {
                Some(Self::Extension(end.into()))
            }
            _ => (stars == 0 && text.starts_with('/')).then(|| Self::Exact(text.into())),
        }
    }
}

impl std::fmt::Display for Pattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exact(path) => f.write_str(path),
            Self::Prefix(prefix) => write!(f, "{prefix}/*"),
            Self::Extension(end) => write!(f, "*{end}"),
        }
    }
}

/// `path`, then each shorter run of its whole segments, down to the empty one.
pub(super) fn prefixes(path: &str) -> impl Iterator<Item = &str> {
    [path].into_iter().chain(path.rmatch_indices('/').map(|(at, _)| &path[..at]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exact_beats_the_longest_prefix_which_beats_an_extension() {
        let patterns = ["*.pdf", "/a/*", "/a/b/*", "/a/b.pdf"].map(|text| Pattern::parse(text).unwrap());
        let first =
            |path| Pattern::matching(path).find(|found| patterns.contains(found)).map(|found| found.to_string());
        for (path, pattern) in [
            ("/a/b.pdf", "/a/b.pdf"),
            ("/a", "/a/*"),
            ("/a/bc.pdf", "/a/*"),
            ("/a/b/c", "/a/b/*"),
            ("/ab/c.pdf", "*.pdf"),
        ] {
            assert_eq!(first(path).unwrap(), pattern, "{path}");
        }
        assert_eq!([first("/c.pdf/d"), first("")], [None, None]);
        for text in ["a", "/a*", "/a/*.pdf", "*", "*pdf", "/*/a/*", ""] {
            assert_eq!(Pattern::parse(text), None, "{text}");
        }
    }
}
