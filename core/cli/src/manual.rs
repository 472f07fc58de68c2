//! Manual pages and shell completion, generated from the commands' own descriptions.

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_complete::Shell;

use crate::tree::Tree;
use crate::wrapper::Language;
use crate::{LAUNCHER_NAMES, Weft};

pub fn add(tree: &mut Tree) -> Result<()> {
    let wrappers =
        Language::ALL.iter().flat_map(|language| language.commands.iter().map(|name| language.describe(name)));
    let launchers = LAUNCHER_NAMES.map(|name| weft_launch::command().name(name));
    for mut command in wrappers.chain(launchers).chain([Weft::command().disable_help_subcommand(true)]) {
        let name = command.get_name().to_owned();
        for (shell, file) in [
            (Shell::Bash, format!("share/bash-completion/completions/{name}")),
            (Shell::Zsh, format!("share/zsh/site-functions/_{name}")),
            (Shell::Fish, format!("share/fish/vendor_completions.d/{name}.fish")),
        ] {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command, &name, &mut script);
            tree.write(&file, script)?;
        }
        add_pages(tree, &command)?;
    }
    Ok(())
}

fn add_pages(tree: &mut Tree, command: &Command) -> Result<()> {
    let page = clap_mangen::Man::new(command.clone());
    let mut text = Vec::new();
    page.render(&mut text)?;
    tree.write(&format!("share/man/man1/{}", page.get_filename()), text)?;
    command.get_subcommands().filter(|inner| !inner.is_hide_set()).try_for_each(|inner| add_pages(tree, inner))
}
