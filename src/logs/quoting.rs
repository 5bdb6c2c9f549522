//! What comes along when a pattern is copied from a configuration file: its key, its quotes and its escapes.

use super::format::Format;

const QUOTES: [char; 2] = ['"', '\''];
const HAPROXY_HTTP: &str = "%ci:%cp [%tr] %ft %b/%s %TR/%Tw/%Tc/%Tr/%Ta %ST %tsc %{+Q}r";
/// HAProxy sets these to its own formats. One field stands for each run of those that are not needed.
const HAPROXY_VARIABLES: [(&str, &str); 2] = [("HAPROXY_HTTP_LOG_FMT", ""), ("HAPROXY_HTTPS_LOG_FMT", " %fc %sslv")];

/// The pattern as the server reads it.
pub(super) fn unescaped(format: Format, written: &str) -> String {
    let escapes = [("&quot;", "\""), ("\\\"", "\""), ("\\'", "'"), ("\\t", "\t"), ("\\ ", " ")];
    let text = unquoted(format, &joined(format, written.trim()));
    let text = escapes.iter().fold(text, |text, (from, to)| text.replace(from, to));
    let text = text.trim().trim_end_matches("\\n").trim_end();
    if format != Format::Haproxy {
        return text.into();
    }
    let text = HAPROXY_VARIABLES.iter().fold(text.to_owned(), |text, (name, more)| {
        let value = format!("{HAPROXY_HTTP}{more}");
        text.replace(&format!("${{{name}}}"), &value).replace(&format!("${name}"), &value)
    });
    // HAProxy leaves out captured headers, and the space before them, where there are none.
    let optional = [" %hr ", " %hs ", " %hrl ", " %hsl "];
    optional.iter().fold(format!("{text} "), |text, captures| text.replace(captures, " ")).trim_end().into()
}

/// A backslash at the end of a line continues it. httpd keeps the next line's indent, and Java's properties drop it.
fn joined(format: Format, written: &str) -> String {
    let text = written.replace("\r\n", "\n");
    let lines = text.split("\\\n");
    if format == Format::Httpd { lines.collect() } else { lines.map(str::trim_start).collect() }
}

/// Quotes can also be the log's own, as in `"%r" %D`, so they go only where they enclose the whole pattern.
fn unquoted(format: Format, written: &str) -> String {
    let value = after_key(written);
    let text = value.unwrap_or(written);
    let (pieces, rest) = quoted_pieces(text);
    let is_quoted = match pieces[..] {
        [] => false,
        // nginx joins its pieces with nothing between them, so they bring their own spaces.
        _ if format == Format::Nginx => {
            let are_joined = pieces.len() == 1 || pieces.iter().any(|piece| piece.trim() != *piece);
            rest.starts_with(';') || rest.is_empty() && (value.is_some() || text.starts_with('\'') || are_joined)
        }
        // A nickname or further attributes may follow.
        [_] => !rest.contains('%'),
        _ => false,
    };
    if is_quoted { pieces.concat() } else { text.into() }
}

/// What follows a directive such as `LogFormat`, or a key such as `pattern=`.
fn after_key(text: &str) -> Option<&str> {
    let (word, rest) = text.split_at(text.find([' ', '\t', '\n', '=', ':'])?);
    match word {
        "LogFormat" | "log-format" => Some(rest.trim_start()),
        "CustomLog" => rest.trim_start().split_once(' ').map(|(_, format)| format.trim_start()),
        "log_format" => rest.find(QUOTES).map(|at| &rest[at..]),
        "<Valve" => rest.split_once("pattern=").map(|(_, value)| value),
        _ if ["pattern", "format", "inline_string", "text_format", "accessLogFormat"].contains(&word)
            || word.ends_with(".pattern")
            || word.ends_with(".format") =>
        {
            rest.trim_start().strip_prefix(['=', ':']).map(str::trim_start)
        }
        _ => None,
    }
}

/// The insides of the quoted strings that `text` begins with, and what follows them.
fn quoted_pieces(mut text: &str) -> (Vec<&str>, &str) {
    let mut pieces = Vec::new();
    while let Some(quote) = text.chars().next().filter(|first| QUOTES.contains(first)) {
        let inside = &text[1..];
        let Some((end, _)) = inside.match_indices(quote).find(|(at, _)| !inside[..*at].ends_with('\\')) else { break };
        pieces.push(&inside[..end]);
        text = inside[end + 1..].trim_start();
        while let Some((_comment, next_line)) = text.split_once('\n').filter(|_| text.starts_with('#')) {
            text = next_line.trim_start();
        }
    }
    (pieces, text)
}
