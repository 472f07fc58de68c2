//! Writes files into a prefix, and keeps the list of them. Running jobs keep the files that they have open.

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

const LIST: &str = "share/weft/files";

pub struct Tree {
    root: PathBuf,
    files: Vec<String>,
}

impl Tree {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), files: vec![LIST.to_owned()] }
    }

    pub fn write(&mut self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        self.place(name, |path| fs::write(path, contents))
    }

    /// Sets the mode itself, since a plugin that others can write is never loaded.
    pub fn copy(&mut self, name: &str, source: &Path) -> Result<()> {
        let metadata = fs::metadata(source).with_context(|| format!("cannot read {}", source.display()))?;
        let mode = if metadata.permissions().mode() & 0o100 == 0 { 0o644 } else { 0o755 };
        self.place(name, |path| {
            fs::copy(source, path).and_then(|_| fs::set_permissions(path, Permissions::from_mode(mode)))
        })
    }

    pub fn copy_folder(&mut self, name: &str, source: &Path) -> Result<()> {
        for entry in fs::read_dir(source).with_context(|| format!("cannot read {}", source.display()))? {
            let entry = entry?;
            let copy = if entry.file_type()?.is_dir() { Self::copy_folder } else { Self::copy };
            copy(self, &format!("{name}/{}", entry.file_name().display()), &entry.path())?;
        }
        Ok(())
    }

    pub fn link(&mut self, name: &str, target: impl AsRef<Path>) -> Result<()> {
        self.place(name, |path| symlink(target, path))
    }

    pub fn folder(&self, name: impl AsRef<Path>) -> std::io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o755).create(self.root.join(name))
    }

    fn place(&mut self, name: &str, create: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<()> {
        let path = self.root.join(name);
        let staging = path.with_file_name(format!(".weft-{}", std::process::id()));
        self.files.push(name.to_owned());
        let folder = Path::new(name).parent().unwrap_or(Path::new(""));
        let placed = self.folder(folder).and_then(|()| create(&staging)).and_then(|()| fs::rename(&staging, &path));
        placed.with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn finish(mut self) -> Result<()> {
        self.write(LIST, self.files.join("\n") + "\n")
    }
}

/// Copies only Weft's own files: its prefix may be shared with other software.
pub fn copy_prefix(from: &Path, to: &Path) -> Result<()> {
    let list = fs::read_to_string(from.join(LIST)).with_context(|| format!("cannot read {}/{LIST}", from.display()))?;
    let mut tree = Tree::new(to);
    for name in list.lines().filter(|name| *name != LIST) {
        match fs::read_link(from.join(name)) {
            Ok(target) => tree.link(name, target)?,
            Err(_) => tree.copy(name, &from.join(name))?,
        }
    }
    tree.finish()
}
