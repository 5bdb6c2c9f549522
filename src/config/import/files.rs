//! The configuration files that were named: what each one is, and which server it belongs to.

use super::{
    container,
    setting::Setting,
    syntax::{self, Element},
};
use crate::{
    error::{Error, Result},
    sort::Sort,
};
use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
};

const MAX_BYTES: u64 = 2_000_000;
const EXTENSIONS: [&str; 4] = ["properties", "xml", "yml", "yaml"];
/// Enough for `SERVER/APPLICATION.ear/META-INF`.
const MAX_FOLDERS: usize = 3;
/// What shows that a file which cannot be parsed may set limits.
const SIGNS_OF_LIMITS: [&str; 6] =
    ["<Connector", "<Executor", "<cosminexus-app", "<hitachi-", "webserver.", "ejbserver."];

pub(super) struct File {
    pub name: String,
    path: PathBuf,
    text: String,
    /// As opposed to found in a folder.
    pub is_named: bool,
}

pub(super) enum Content<'a> {
    Usrconf(Vec<Setting<'a>>),
    /// `cosminexus.xml` or a property file.
    Application(roxmltree::Document<'a>),
    Tomcat(roxmltree::Document<'a>),
    /// Its documents are read once it is known to apply.
    Spring,
}

/// Reads `path` or, for a folder, the configuration files in it. `depth` is 0 for what the user named.
pub(super) fn gather(path: &Path, depth: usize, files: &mut Vec<File>, ignored: &mut Vec<String>) -> Result<()> {
    let unreadable = |why| Error::unreadable(path, why);
    if path.is_dir() {
        let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut inside: Vec<PathBuf> = entries.map_err(unreadable)?;
        inside.retain(|path| {
            if path.is_dir() { depth < MAX_FOLDERS } else { path.is_file() && EXTENSIONS.contains(&&*extension(path)) }
        });
        inside.order_by(Ord::cmp);
        return inside.iter().try_for_each(|path| gather(path, depth + 1, files, ignored));
    }
    if let Some(known) = files.iter_mut().find(|file| file.path == path) {
        known.is_named |= depth == 0;
        return Ok(());
    }
    let mut bytes = Vec::new();
    let read = fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    let file = File {
        name: path.display().to_string(),
        path: path.into(),
        text: syntax::decode(&bytes),
        is_named: depth == 0,
    };
    match read {
        Ok(length) if length as u64 <= MAX_BYTES => files.push(file),
        _ if !file.is_needed() => ignored.push(file.unreadable()),
        Ok(_) => {
            let cause = format!("{} is over the limit of 2 MB for a configuration file", path.display());
            return Err(Error::input(cause).fix("name the configuration files themselves"));
        }
        Err(why) => return Err(unreadable(why)),
    }
    Ok(())
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl File {
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub fn extension(&self) -> String {
        extension(&self.path)
    }

    fn file_name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
    }

    /// The `prod` of `application-prod.yml`.
    pub fn profile(&self) -> Option<&str> {
        self.path.file_stem()?.to_str()?.strip_prefix("application-")
    }

    fn has_springs_name(&self) -> bool {
        let (name, extension) = (self.file_name(), self.extension());
        let is_plain = name == format!("application.{extension}") || self.is_named && name.starts_with("application");
        (is_plain || self.profile().is_some()) && ["properties", "yml", "yaml"].contains(&extension.as_str())
    }

    /// Whether the limits could be wrong without it, as far as that shows without parsing it.
    pub fn is_needed(&self) -> bool {
        let name = self.file_name();
        self.is_named
            || self.has_springs_name()
            || ["server.xml", "usrconf.properties"].contains(&name.as_str())
            || name.starts_with("cosminexus")
            || SIGNS_OF_LIMITS.iter().any(|sign| self.text.contains(sign))
    }

    /// Its line among the ignored files.
    pub fn unreadable(&self) -> String {
        format!("{}: cannot be read, and shows no sign of limits; name it to see why", self.name)
    }

    /// Those of a properties or YAML file.
    pub fn documents(&self) -> Result<Vec<Vec<Setting<'_>>>> {
        match self.extension().as_str() {
            "yml" | "yaml" => syntax::yaml(&self.name, &self.text),
            _ => syntax::properties(&self.name, &self.text),
        }
    }

    /// `None` for a file that is none of the formats.
    pub fn content(&self) -> Result<Option<Content<'_>>> {
        let extension = self.extension();
        if self.text.trim().is_empty() || extension == "sh" {
            return Ok(None);
        }
        if extension == "xml" || self.text.trim_start().starts_with('<') {
            return self.xml_content();
        }
        if self.has_springs_name() {
            return Ok(Some(Content::Spring));
        }
        let documents = self.documents()?;
        let has_key = |prefixes: [&str; 2]| {
            documents.iter().flatten().any(|setting| prefixes.iter().any(|prefix| setting.key.starts_with(prefix)))
        };
        Ok(if self.file_name() == "usrconf.properties" || has_key(["webserver.", "ejbserver."]) {
            Some(Content::Usrconf(documents.concat()))
        } else {
            (self.is_named && has_key(["server.", "spring."])).then_some(Content::Spring)
        })
    }

    fn xml_content(&self) -> Result<Option<Content<'_>>> {
        let document = syntax::xml(&self.name, &self.text)?;
        let root = Element { file: &self.name, node: document.root_element() };
        Ok(match root.name() {
            "Server" | "Service" | "Connector" => Some(Content::Tomcat(document)),
            name if name == "cosminexus-app" || name.starts_with("hitachi-") => Some(Content::Application(document)),
            _ => {
                let settings = container::parameters(root)?;
                let settings: Vec<Setting> = settings
                    .into_iter()
                    .map(|Setting { line, key, value, .. }| Setting { file: &self.name, line, key, value })
                    .collect();
                settings
                    .iter()
                    .any(|setting| setting.key.starts_with("webserver."))
                    .then_some(Content::Usrconf(settings))
            }
        })
    }
}

/// The files of one server.
pub(super) struct Server<'a> {
    /// Its folder's name, where there are several servers.
    pub name: Option<String>,
    pub files: Vec<(&'a File, Content<'a>)>,
}

/// All files describe one server, unless several folders each hold a server's main file.
pub(super) fn by_server<'a>(files: Vec<(&'a File, Content<'a>)>) -> Result<Vec<Server<'a>>> {
    let mains = files.iter().filter(|(_, content)| !matches!(content, Content::Application(_)));
    let mut folders: Vec<&Path> = mains.map(|(file, _)| file.folder()).collect();
    folders.order_by(Ord::cmp);
    folders.dedup();
    // Spring Boot also looks in a subfolder, whose files are the same server's.
    let all = folders.clone();
    folders.retain(|folder| !(folder.ends_with("config") && all.contains(&folder.parent().unwrap_or(folder))));
    if folders.len() < 2 {
        return Ok(vec![Server { name: None, files }]);
    }
    let name_of = |folder: &Path| {
        let mut parts = folder.iter().rev().map(|part| part.to_string_lossy().into_owned());
        parts
            .find(|part| !["conf", "config", "usrconf", "resources", "main", "src", "."].contains(&part.as_str()))
            .unwrap_or("web".into())
    };
    let mut servers: Vec<Server> =
        folders.iter().map(|folder| Server { name: Some(name_of(folder)), files: Vec::new() }).collect();
    for (file, content) in files {
        let Some(index) = folders.iter().rposition(|folder| file.folder().starts_with(folder)) else {
            let cause = format!("there are {} servers, and {} is in the folder of none", folders.len(), file.name);
            return Err(Error::input(cause).fix("keep each server's files in a folder of their own"));
        };
        servers[index].files.push((file, content));
    }
    Ok(servers)
}
