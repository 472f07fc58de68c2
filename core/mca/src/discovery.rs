//! Finds the components: those that are linked in, and the plugins in the searched folders. It opens no plugin.

use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::manifest::{Manifest, join};
use crate::plugin::Loaded;
use crate::{Builtin, Error, Parameter, Result, note};

const INTERFACE: i64 = 1;

pub struct Component {
    pub framework: String,
    pub name: String,
    pub aliases: Vec<String>,
    /// Other MPIs' components whose work it does. Listing one of them chooses it, but excluding one leaves it in.
    pub stands_in_for: Vec<String>,
    pub help: String,
    /// The plugin's file, or `None` for a component that is built in.
    pub file: Option<PathBuf>,
    pub(crate) loaded: OnceLock<Result<Loaded>>,
    pub(crate) description: OnceLock<&'static str>,
}

impl Component {
    pub const PLUGIN_FRAMEWORKS: [&str; 3] = ["btl", "pml", "io"];

    /// A name becomes part of its parameters' names, and so of variables' names.
    pub fn check_name(name: &str) -> Result<()> {
        if matches!(name, "" | "base") || !name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_')) {
            return Err(Error::new(format!(
                "\"{name}\" cannot be a component's name: use a-z, 0-9 and _, and not \"base\""
            )));
        }
        Ok(())
    }

    /// Reads the plugin in `file`, wherever it is.
    pub fn read(file: &Path) -> Result<Self> {
        let (manifest, _) = read_plugin(file).map_err(|cause| Error::new(format!("{}: {cause}", file.display())))?;
        Ok(Self::new(manifest, Some(file.to_owned())))
    }

    fn new(manifest: Manifest, file: Option<PathBuf>) -> Self {
        let Manifest { framework, name, aliases, stands_in_for, help, .. } = manifest;
        Self {
            framework,
            name,
            aliases,
            stands_in_for,
            help,
            file,
            loaded: OnceLock::new(),
            description: OnceLock::new(),
        }
    }

    /// `btl_shm`, with which the names of its parameters start.
    pub fn group(&self) -> String {
        join(&[&self.framework, &self.name])
    }

    pub fn answers_to(&self, name: &str) -> bool {
        self.is_named(name) || self.stands_in_for.iter().any(|other| other == name)
    }

    pub(crate) fn is_named(&self, name: &str) -> bool {
        self.name == name || self.aliases.iter().any(|alias| alias == name)
    }
}

#[derive(Default)]
pub(crate) struct Catalogue {
    pub components: Vec<Component>,
    pub parameters: Vec<Parameter>,
    /// One line for each file or folder that was passed over.
    pub rejections: Vec<String>,
}

impl Catalogue {
    pub fn built_in() -> Result<Self> {
        let mut catalogue = Self::default();
        catalogue.add_text(include_str!("../../../config/defaults.toml"))?;
        let frameworks: Vec<String> = catalogue.frameworks().map(str::to_owned).collect();
        for framework in frameworks {
            catalogue.parameters.extend(Manifest::base_of(&framework).take_parameters()?);
        }
        inventory::iter::<Builtin>.into_iter().try_for_each(|Builtin(text)| catalogue.add_text(text))?;
        Ok(catalogue)
    }

    pub fn frameworks(&self) -> impl Iterator<Item = &str> {
        let selections = self.parameters.iter().filter(|parameter| parameter.kind == crate::Kind::Components);
        selections.map(|parameter| &*parameter.name)
    }

    pub fn add_text(&mut self, text: &str) -> Result<()> {
        let faulty = |cause| Error::new(format!("a built-in manifest is faulty: {cause}\n{text}"));
        let mut manifest = Manifest::parse(text).map_err(faulty)?;
        self.parameters.extend(manifest.take_parameters().map_err(faulty)?);
        if manifest.is_component() {
            self.components.push(Component::new(manifest, None));
        }
        Ok(())
    }

    /// Earlier folders win when two plugins have one name.
    pub fn search(&mut self, folders: impl IntoIterator<Item = PathBuf>) {
        let mut searched = Vec::new();
        for folder in folders {
            if let Err(cause) = self.search_folder(&folder, &mut searched) {
                self.rejections.push(format!("ignoring the plugin folder {}: {cause}", folder.display()));
            }
        }
    }

    fn search_folder(&mut self, folder: &Path, searched: &mut Vec<(u64, u64)>) -> Result<()> {
        let metadata = fs::metadata(folder).map_err(Error::new)?;
        let identity = (metadata.dev(), metadata.ino());
        if searched.contains(&identity) {
            return Ok(());
        }
        searched.push(identity);
        refuse_if_shared(&metadata)?;
        let entries = fs::read_dir(folder).map_err(Error::new)?.flatten().map(|entry| entry.path());
        let mut files: Vec<PathBuf> = entries.filter(|file| file.extension().is_some_and(|end| end == "so")).collect();
        files.sort();
        for file in files {
            if let Err(cause) = self.add_plugin(&file) {
                self.rejections.push(format!("ignoring {}: {cause}", file.display()));
            }
        }
        Ok(())
    }

    pub fn add_plugin(&mut self, file: &Path) -> Result<()> {
        let (manifest, parameters) = read_plugin(file)?;
        let Manifest { framework, name, .. } = &manifest;
        if let Some(first) = self.components.iter().find(|other| other.framework == *framework && other.is_named(name))
        {
            if first.file.as_deref().is_some_and(|first| first.canonicalize().ok() == file.canonicalize().ok()) {
                return Ok(());
            }
            let owner = first.file.as_ref().map_or("Weft itself".to_owned(), |file| file.display().to_string());
            return Err(Error::new(format!("{owner} already provides the {framework} \"{name}\"")));
        }
        self.parameters.extend(parameters);
        self.components.push(Component::new(manifest, Some(file.to_owned())));
        Ok(())
    }
}

fn read_plugin(file: &Path) -> Result<(Manifest, Vec<Parameter>)> {
    let metadata = fs::metadata(file).map_err(Error::new)?;
    if !metadata.is_file() {
        return Err(Error::new("it is not a file"));
    }
    refuse_if_shared(&metadata)?;
    let text = note::read_manifest(File::open(file).map_err(Error::new)?, metadata.len())?;
    let faulty = |cause| Error::new(format!("its manifest is faulty: {cause}"));
    let mut manifest = Manifest::parse(&text).map_err(faulty)?;
    let Manifest { framework, name, interface, .. } = &manifest;
    if !Component::PLUGIN_FRAMEWORKS.contains(&&**framework) {
        return Err(Error::new(format!(
            "its framework is \"{framework}\", not one of {}",
            Component::PLUGIN_FRAMEWORKS.join(", ")
        )));
    }
    if *interface != INTERFACE {
        return Err(Error::new(format!(
            "it needs version {interface} of the {framework} interface; this Weft has {INTERFACE}"
        )));
    }
    Component::check_name(name).map_err(faulty)?;
    let parameters = manifest.take_parameters().map_err(faulty)?;
    Ok((manifest, parameters))
}

/// Whoever can write a plugin can run code as the user. A group with the owner's own number is the owner's alone.
fn refuse_if_shared(metadata: &Metadata) -> Result<()> {
    let foreign_group = metadata.gid() != metadata.uid() && metadata.gid() != 0;
    let others = libc::S_IWOTH | if foreign_group { libc::S_IWGRP } else { 0 };
    match metadata.mode() & others {
        0 => Ok(()),
        _ => Err(Error::new("other users can write to it (chmod go-w makes it usable)")),
    }
}
