//! Cosminexus's scheduler side: the applications and beans that CTM queues.

use super::{
    setting::Setting,
    sheet::{Fallback, Sheet, table_name},
    syntax::Element,
};
use crate::{
    error::{Error, Result},
    scenario::document::{Literal, TablePath},
    warning::{Code, Warning},
};
use std::path::Path;

const APPLICATION_TAGS: &[&str] = &["cosminexus-app", "hitachi-application-property"];
const BEAN_TAGS: &[&str] = &["session", "hitachi-session-bean-property"];

/// An application that CTM manages.
pub(super) struct Application<'a> {
    element: Element<'a>,
    beans: Vec<Element<'a>>,
}

/// The applications among the files' `roots`, each with its beans, which may have files of their own.
pub(super) fn applications<'a>(roots: &[Element<'a>], sheet: &mut Sheet) -> Result<Vec<Application<'a>>> {
    let elements = roots.iter().flat_map(|root| root.all(APPLICATION_TAGS));
    let mut found: Vec<Application> = elements.map(|element| Application { element, beans: Vec::new() }).collect();
    for bean in roots.iter().flat_map(|root| root.all(BEAN_TAGS)) {
        let nearness = |application: &Application| {
            let [own, other] = [bean.file, application.element.file].map(Path::new);
            (own == other, own.parent() == other.parent(), application.element.name() != "cosminexus-app")
        };
        let nearest = found.iter().map(nearness).max();
        match &mut found.iter_mut().filter(|application| Some(nearness(application)) == nearest).collect::<Vec<_>>()[..]
        {
            [application] => application.beans.push(bean),
            _ => {
                let fix = "give its application's property file too, and keep each application's files in a folder of their own";
                return Err(Error::input(format!("{} belongs to no one application", bean.origin())).fix(fix));
            }
        }
    }
    let mut managed = Vec::new();
    for application in found {
        let Application { element, beans } = &application;
        let is_scheduled = [element]
            .into_iter()
            .chain(beans)
            .any(|part| part.find("parallel-count").or(part.find("queue-length")).is_some());
        match element.child("managed-by-ctm").map(|switch| switch.flag()).transpose()? {
            Some(true) => managed.push(application),
            None if is_scheduled => {
                sheet.assumed.push(format!("{} is managed by CTM, as it has scheduling", element.origin()));
                managed.push(application);
            }
            _ if is_scheduled || !beans.is_empty() => {
                sheet.ignored.push(format!("{}: its beans are not managed by CTM", element.origin()))
            }
            _ => {}
        }
    }
    Ok(managed)
}

impl Application<'_> {
    /// `cosminexus.xml` holds no name, so `cosminexus-NAME.xml` or `NAME.ear/META-INF/cosminexus.xml` gives it.
    fn name(&self) -> String {
        let from_path = || {
            let parts = Path::new(self.element.file).iter().rev().map(|part| part.to_string_lossy().into_owned());
            let mut parts =
                parts.filter(|part| !["cosminexus.xml", "META-INF", ".", "..", "/"].contains(&part.as_str()));
            Some(
                parts
                    .next()?
                    .trim_start_matches("cosminexus-")
                    .trim_end_matches(".xml")
                    .trim_end_matches(".ear")
                    .to_owned(),
            )
        };
        self.element.child("display-name").map(|name| name.value).or_else(from_path).unwrap_or("application".into())
    }

    /// The beans that go through a queue, by name.
    fn scheduled_beans(&self, sheet: &mut Sheet) -> Result<Vec<(String, Element<'_>)>> {
        let mut beans = Vec::new();
        for &bean in &self.beans {
            let Some(name) = bean.child("ejb-name").or(bean.child("display-name")) else {
                return Err(
                    Error::input(format!("{} has no name", bean.origin())).fix("add its ejb-name or display-name")
                );
            };
            match bean.find("enable-scheduling") {
                Some(switch) if !switch.flag()? => sheet.ignored.push(format!("{}: not scheduled", bean.origin())),
                _ => beans.push((table_name(&name.value), bean)),
            }
        }
        Ok(beans)
    }

    pub fn write(&self, sheet: &mut Sheet, server: &TablePath) -> Result<()> {
        let beans = self.scheduled_beans(sheet)?;
        if beans.is_empty() && !self.beans.is_empty() {
            return Ok(());
        }
        let table = sheet.table(&server.join("ejb_apps"), &self.name());
        let names: Vec<String> = beans.iter().map(|(name, _)| name.clone()).collect();
        if names.is_empty() {
            sheet.assume(&table, "beans", Literal::list([table_name(&self.name())]), "the files name no beans");
        } else {
            sheet.put(&table, "beans", Literal::list(names), &self.element.origin());
        }
        let aliased = beans.iter().filter(|(_, bean)| bean.find("optional-name").is_some()).count();
        sheet.put(&table, "alias", aliased > 0 && aliased == beans.len(), "whether the beans have an optional-name");
        if aliased > 0 && aliased < beans.len() {
            let message = format!(
                "Only some beans of {table} have an optional-name, so it was read as having none. Set alias if its queue is shared."
            );
            sheet.warnings.push(Warning::new(Code::PartialAlias, message));
        }

        let read_unit = |unit: &Setting| match unit.value.to_lowercase().as_str() {
            unit @ ("application" | "bean") => Ok(unit.to_owned()),
            _ => Err(unit.fault("is neither Application nor Bean", "write one of the two")),
        };
        let unit = sheet.take(
            (&table, "schedule"),
            self.element.child("scheduling-unit"),
            read_unit,
            Fallback::Unconfirmed("application".into()),
        )?;
        let own = self.element.children("scheduling").next();
        if unit != Some("bean".into()) {
            return write_queue(own, sheet, &table);
        }
        // The beans' own values count, but the scenario also wants the application's.
        for (key, tag, default) in [("threads", "parallel-count", 1), ("queue", "queue-length", 50)] {
            match own.and_then(|own| own.child(tag)) {
                None if !beans.is_empty() => sheet.put(&table, key, default, "each bean has its own"),
                setting => {
                    drop(sheet.take((&table, key), setting, |size| size.capacity(0), Fallback::unconfirmed(default))?)
                }
            }
        }
        beans.iter().try_for_each(|(name, bean)| {
            let table = sheet.table(&table.join("per_bean"), name);
            write_queue(bean.all(&["scheduling"]).next(), sheet, &table)
        })
    }
}

fn write_queue(scheduling: Option<Element>, sheet: &mut Sheet, table: &TablePath) -> Result<()> {
    let tag = |name| scheduling.and_then(|scheduling| scheduling.child(name));
    sheet.take((table, "threads"), tag("parallel-count"), Setting::threads, Fallback::unconfirmed(1))?;
    sheet.take((table, "queue"), tag("queue-length"), |length| length.capacity(0), Fallback::unconfirmed(50))?;
    sheet.take((table, "queue_name"), tag("queue-name"), |name| Ok(table_name(&name.value)), Fallback::Omit).map(drop)
}
