//! HAProxy's HTTP log, and the aliases of its `log-format`.

use crate::{
    error::Result,
    logs::{
        MILLISECOND, SECOND,
        builder::Builder,
        entry::{Entry, Fate, Miss, Skip, note_host},
        pattern::{Field, Pattern, read_any},
        stamp::{COMMON_TIME, Clock, Marks, Stamp},
        timers::Timer,
    },
};

/// `option httplog`, `option httpslog` and `option httplog clf`. One field stands for each run of those that are not needed.
/// Before version 1.7 the first and last timers were `Tq` and `Tt`, which give the same here.
pub(in crate::logs) const USUAL: &[&str] = &[
    "%ci [%tr] %ft %b/%s %TR/%Tw/%Tc/%Tr/%Ta %ST %tsc %{+Q}r",
    "%ci [%tr] %ft %b/%s %TR/%Tw/%Tc/%Tr/%Ta %ST %tsc %{+Q}r %sslv",
    r#"%ci - - [%trg] %{+Q}r %ST %B "" "" %cp %{+Q}ft %{+Q}b %{+Q}s %TR %Tw %Tc %Tr %Ta %tsc"#,
];

/// Syslog puts its own words first.
pub(in crate::logs) fn read<'a>(patterns: &mut [Pattern], line: &'a [u8]) -> Result<Entry<'a>, Miss> {
    let head = &line[..line.iter().position(|&byte| byte == b'"').unwrap_or(line.len())];
    let start = memchr::memmem::find(head, b"]: ").map_or(0, |at| at + 3);
    read_any(patterns, &line[start..]).map_err(|miss| match miss {
        Miss::Failed { span, expected, reason } => {
            Miss::Failed { span: start + span.start..start + span.end, expected, reason }
        }
        skipped => skipped,
    })
}

/// HAProxy's own services have names such as `<STATS>` and `<CACHE>`.
fn note_server(server: &[u8], entry: &mut Entry) {
    if server.starts_with(b"<") {
        entry.no_work = Some(Skip::AnsweredByProxy);
    }
}

/// The termination state may stand among other fields. `SD--` or `sD--` is a server that broke off its answer, or timed out.
fn note_state(fields: &[u8], entry: &mut Entry) {
    let is_broken_off = |word: &[u8]| matches!(word, [b'S' | b's', b'D' | b'L'] | [b'S' | b's', b'D' | b'L', _, _]);
    if fields.split(|&byte| byte == b' ').take(4).any(is_broken_off) {
        entry.suffer(Fate::CutShort);
    }
}

/// Adds the alias at `at`, such as `%Tw`, `%{+Q}r` or `%(sni)[ssl_fc_sni]`, and gives the position after it.
/// `%{+Q}o` sets `quotes_all` for the later ones.
pub(in crate::logs) fn alias(builder: &mut Builder, at: usize, quotes_all: &mut bool) -> Result<usize> {
    let (_, flags_at) = builder.braces(at + 1, ['(', ')'])?;
    let (flags, name_at) = builder.braces(flags_at, ['{', '}'])?;
    let end = match builder.braces(name_at, ['[', ']'])? {
        (Some(_), end) => end,
        (None, _) => builder.end_of(name_at, |c| c.is_ascii_alphabetic()),
    };
    let quotes = flags.filter(|flags| flags.contains('Q')).map(|flags| flags.contains("+Q"));
    let stamp = |clock, marks| Field::Stamp(Stamp::new(clock, marks));
    let local = || Clock::Written("%d/%b/%Y:%H:%M:%S%.f".into());
    // A converter, as in %[capture.req.uri,json(utf8s)], changes only how the value is written.
    let name = &builder.text[name_at..end];
    let field = match name.split_once(',').map_or(name.into(), |(fetch, _)| format!("{fetch}]")).as_str() {
        "o" => {
            *quotes_all = quotes.unwrap_or(*quotes_all);
            return Ok(builder.end_of(end, |c| c == ' '));
        }
        "r" => Field::RequestLine,
        "HU" | "HP" | "HPO" | "[capture.req.uri]" => Field::Url,
        "ST" => Field::Status,
        "ts" | "tsc" => Field::Noted(note_state),
        "b" => Field::Noted(note_host),
        "s" => Field::Noted(note_server),
        "t" => stamp(local(), Marks::Accept),
        "T" | "Tl" => stamp(Clock::Written(COMMON_TIME.into()), Marks::Accept),
        "Ts" => stamp(Clock::Epoch(SECOND), Marks::Accept),
        "tr" => stamp(local(), Marks::Start),
        "trg" | "trl" => stamp(Clock::Written(COMMON_TIME.into()), Marks::Start),
        "ms" => stamp(Clock::Fraction(MILLISECOND), Marks::Accept),
        name => Timer::named(name).map_or(Field::Text, Field::Timer),
    };
    // A number never gets quotes, and any other field may be one.
    let is_quoted =
        field.is_open() && quotes.unwrap_or(*quotes_all && !matches!(field, Field::Text) && !name.starts_with("ts"));
    let quote = if is_quoted { "\"" } else { "" };
    builder.literal(0, quote);
    builder.field(at..end, field)?;
    builder.literal(0, quote);
    Ok(end)
}
