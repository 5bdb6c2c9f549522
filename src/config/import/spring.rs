//! Spring Boot's `application.properties` and `application.yml`.

use super::{
    profiles::relaxed,
    setting::Setting,
    sheet::{Fallback, Sheet},
    tomcat::Connector,
};
use crate::{
    error::Result,
    scenario::document::TablePath,
    units::Span,
    warning::{Code, Warning},
};
use indexmap::IndexMap;

/// `settings` are those in force, by their relaxed keys.
pub(super) fn read(mut settings: IndexMap<String, Setting>, sheet: &mut Sheet, server: &TablePath) -> Result<()> {
    let has_database = settings.keys().any(|key| key.starts_with("spring.datasource."));
    if let Some((_, other)) = settings.iter().find(|(key, _)| {
        ["server.jetty.", "server.undertow.", "server.netty."].iter().any(|prefix| key.starts_with(prefix))
    }) {
        let message = format!(
            "{}:{} configures a server other than Tomcat, and only Tomcat's keys are read. Correct the limits.",
            other.file, other.line
        );
        sheet.warnings.push(Warning::new(Code::NotTomcat, message));
    }
    let mut take = |key: &str| settings.shift_remove(&relaxed(key));
    let connector = Connector {
        threads: take("server.tomcat.threads.max").or(take("server.tomcat.max-threads")),
        // Spring Boot ignores a capacity below 1.
        queue: take("server.tomcat.threads.max-queue-capacity")
            .filter(|capacity| capacity.number(i64::MIN..=0).is_err()),
        connections: take("server.tomcat.max-connections"),
        accept_count: take("server.tomcat.accept-count"),
        virtual_threads: match take("spring.threads.virtual.enabled") {
            Some(switch) => switch.flag()?.then_some(switch),
            None => None,
        },
    };
    connector.write(sheet, server)?;

    if has_database {
        let pool = sheet.table(&TablePath::new(["pools"]), "db");
        let default = |value| Fallback::Known(value, "HikariCP");
        sheet.take(
            (&pool, "size"),
            take("spring.datasource.hikari.maximum-pool-size"),
            Setting::threads,
            default(10.into()),
        )?;
        let timeout = take("spring.datasource.hikari.connection-timeout");
        // Zero is HikariCP's word for no limit.
        if timeout.as_ref().is_none_or(|timeout| timeout.number(0..=0).is_err()) {
            let read = |timeout: &Setting| {
                let span = timeout.number(1..=i32::MAX.into()).map(|millis| Span::from_nanos(millis as f64 * 1e6));
                span.or_else(|error| timeout.value.parse::<Span>().map_err(|_| error))
            };
            sheet.take((&pool, "timeout"), timeout, read, default("30s".into()))?;
        }
    }
    sheet.ignore(settings.into_values(), &["server.", "spring."]);
    Ok(())
}
