//! Which server, on which host, each file belongs to.

use super::{content::Content, cosminexus::easy_setup, file::File, sheet::Sheet, spring};
use crate::{
    error::{Error, Result},
    sort::Sort,
};
use indexmap::IndexSet;
use std::path::Path;

/// Folders that are named for what they hold, and not for a server or a host.
const GENERIC: [&str; 8] = ["conf", "config", "usrconf", "resources", "main", "src", "target", "classes"];

/// The files of one server.
pub(super) struct Server<'a> {
    /// Its folder's name, where there are several servers.
    pub name: Option<String>,
    /// The folders above its own, where they differ between servers.
    pub host: Option<String>,
    /// Spring Boot's `spring.application.name`.
    pub application: Option<String>,
    pub files: Vec<(&'a File, Content<'a>)>,
}

pub(super) fn is_main(content: &Content) -> bool {
    matches!(content, Content::Usrconf(_) | Content::Tomcat(_) | Content::Spring)
}

pub(super) fn by_server<'a>(mut files: Vec<(&'a File, Content<'a>)>, sheet: &Sheet) -> Result<Vec<Server<'a>>> {
    let libraries = of_libraries(&files);
    files.retain(|(file, _)| libraries.iter().all(|other| other.path != file.path));
    let mut servers: Vec<Server> = by_folder(files)?.into_iter().flat_map(|it| it.by_application(sheet)).collect();
    for server in servers.iter_mut().filter(|it| it.files.iter().any(|(_, it)| matches!(it, Content::Spring))) {
        // Of two files with one name on the class path, only the application's own is found.
        let is_hidden = |file: &File| server.files.iter().any(|(own, _)| own.file_name() == file.file_name());
        let shared = libraries.iter().filter(|file| !is_hidden(file)).map(|file| (*file, Content::Spring));
        server.files.extend(Vec::from_iter(shared));
    }
    // Traces and other services know an application by its own name.
    let names: Vec<Option<String>> = servers.iter().map(|server| server.application.clone()).collect();
    for server in servers.iter_mut().filter(|server| names.len() > 1 && server.application.is_some()) {
        if names.iter().filter(|name| **name == server.application).count() == 1 {
            server.name.clone_from(&server.application);
        }
    }
    Ok(servers)
}

/// The files of the modules that have only those of profiles, and neither a name nor a port, beside an application.
fn of_libraries<'a>(files: &[(&'a File, Content<'a>)]) -> Vec<&'a File> {
    let springs = files.iter().filter(|(_, content)| matches!(content, Content::Spring));
    let packed =
        Vec::from_iter(springs.filter_map(|(file, _)| Some((*file, spring::imports::project_of(file.folder())?))));
    let has_identity = |file: &File| {
        let keys = ["spring.application.name", "server.port"];
        file.documents().unwrap_or_default().iter().flatten().any(|setting| keys.contains(&setting.key.as_str()))
    };
    let applications =
        packed.iter().filter(|(file, _)| file.is_named || file.profile().is_none() || has_identity(file));
    let applications: IndexSet<&Path> = applications.map(|(_, project)| *project).collect();
    let others = packed.iter().filter(|(_, project)| !applications.is_empty() && !applications.contains(project));
    others.map(|(file, _)| *file).collect()
}

impl Server<'_> {
    /// Files such as `orders.yml` and `stock.yml` may be different applications, which share the other files.
    fn by_application(mut self, sheet: &Sheet) -> Vec<Self> {
        let name_of = |(file, content): &(&File, Content)| match content {
            Content::Spring if file.profile().is_none() => spring::application_name(file, sheet),
            _ => None,
        };
        let names: Vec<Option<String>> = self.files.iter().map(name_of).collect();
        let stands_apart =
            |file: &File| !file.has_springs_name() || file.folder().parent().is_some_and(|it| it.ends_with("config"));
        let own: Vec<Option<&String>> = self
            .files
            .iter()
            .zip(&names)
            .map(|((file, _), name)| name.as_ref().filter(|_| stands_apart(file)))
            .collect();
        let applications: IndexSet<&String> = own.iter().flatten().copied().collect();
        if applications.len() < 2 || !self.files.iter().all(|(_, content)| matches!(content, Content::Spring)) {
            self.application = own.iter().copied().flatten().chain(names.iter().flatten()).next().cloned();
            return vec![self];
        }
        let server = |name: &String| {
            let shared = self.files.iter().zip(&own).filter(|(_, own)| own.is_none());
            let files = shared.chain(self.files.iter().zip(&own).filter(|(_, own)| **own == Some(name)));
            let files = files.map(|((file, _), _)| (*file, Content::Spring)).collect();
            Server { name: Some(name.clone()), host: None, application: Some(name.clone()), files }
        };
        applications.into_iter().map(server).collect()
    }

    /// What it may be called elsewhere, the likeliest first.
    pub fn names(&self) -> Vec<String> {
        let main = self.files.iter().find(|(_, content)| is_main(content));
        let folder = main.and_then(|(file, _)| telling(file.folder()).pop());
        [self.application.clone(), self.name.clone(), folder].into_iter().flatten().collect()
    }
}

/// The parts of a path that name something.
pub(super) fn telling(folder: &Path) -> Vec<String> {
    let parts = folder.iter().map(|part| part.to_string_lossy().into_owned());
    parts.filter(|part| !GENERIC.contains(&part.as_str())).collect()
}

/// The number of folders with which both begin.
fn in_common(a: &Path, b: &Path) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// All files describe one server, unless several folders each hold a server's main file.
fn by_folder<'a>(mut files: Vec<(&'a File, Content<'a>)>) -> Result<Vec<Server<'a>>> {
    let mains: Vec<&Path> =
        files.iter().filter(|(_, content)| is_main(content)).map(|(file, _)| file.folder()).collect();
    for (file, content) in &mut files {
        let is_above = mains.iter().any(|&main| main != file.folder() && main.starts_with(file.folder()));
        // An Easy Setup file above the servers' own files is for all of them, and they tell how many there are.
        if let (Content::Usrconf(settings), true) = (&*content, is_above && file.extension == "xml") {
            let keys =
                settings.iter().filter(|it| ![easy_setup::HOSTS, easy_setup::SERVERS].contains(&it.key.as_str()));
            *content = Content::Common(keys.cloned().collect());
        }
    }
    files.order_by_key(
        |(file, content)| if let Content::Common(_) = content { file.folder().iter().count() } else { usize::MAX },
    );
    let mut folders: Vec<&Path> =
        files.iter().filter(|(_, content)| is_main(content)).map(|(file, _)| file.folder()).collect();
    folders.order_by(Ord::cmp);
    folders.dedup();
    // Spring Boot also looks in a subfolder, whose files are the same server's.
    let all = folders.clone();
    let springs: indexmap::IndexSet<&Path> =
        files.iter().filter(|(_, it)| matches!(it, Content::Spring)).map(|it| it.0.folder()).collect();
    let is_inner = |folder: &Path, home: &Path| {
        let is_searched = |home| spring::imports::is_searched(home, folder);
        let is_below_config = home.ends_with("config") && folder.parent() == Some(home);
        folder != home
            && (is_searched(home) && folder.ends_with("config")
                || (is_searched(home) || is_below_config) && springs.contains(&folder))
    };
    // An application that runs in its project's folder looks there too.
    let is_outer = |folder: &Path, home: &Path| {
        spring::imports::project_of(home).is_some_and(|it| spring::imports::is_searched(it, folder))
            && springs.contains(&home)
    };
    folders.retain(|folder| {
        !all.iter().any(|home| is_inner(folder, home) || is_outer(folder, home) && springs.contains(folder))
    });
    if folders.len() < 2 {
        let server = Server { name: None, host: None, application: None, files };
        return Ok(Vec::from_iter((!server.files.is_empty()).then_some(server)));
    }
    let mut servers = named(&folders);
    for (file, content) in files {
        let nearness =
            |index: &usize| (file.folder().starts_with(folders[*index]), in_common(file.folder(), folders[*index]));
        let nearest = (0..folders.len()).map(|index| nearness(&index)).max();
        let owners: Vec<usize> = (0..folders.len()).filter(|index| Some(nearness(index)) == nearest).collect();
        match (&owners[..], content) {
            (&[only], content) => servers[only].files.push((file, content)),
            (_, Content::Common(settings)) => {
                owners.iter().for_each(|&index| servers[index].files.push((file, Content::Common(settings.clone()))))
            }
            _ => {
                let cause = format!("there are {} servers, and {} is in the folder of none", folders.len(), file.name);
                return Err(Error::input(cause).fix("keep each server's files in a folder of their own"));
            }
        }
    }
    Ok(servers)
}

fn named<'a>(folders: &[&Path]) -> Vec<Server<'a>> {
    let (names, above): (Vec<_>, Vec<_>) =
        folders.iter().map(|folder| telling(folder)).map(|mut parts| (parts.pop(), parts)).unzip();
    let shared =
        above.iter().map(|parts| parts.iter().zip(&above[0]).take_while(|(a, b)| a == b).count()).min().unwrap_or(0);
    let server = |(name, above): (Option<String>, &Vec<String>)| Server {
        name: name.or(Some("web".into())),
        host: Some(above[shared..].join("_")).filter(|host| !host.is_empty()),
        application: None,
        files: Vec::new(),
    };
    names.into_iter().zip(&above).map(server).collect()
}
