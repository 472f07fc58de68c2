//! `weft plugin`: tools for the authors of plugins.

mod check;
pub mod kit;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Write a crate that holds a working plugin, to start from
    New {
        #[arg(value_parser = kit::FRAMEWORKS)]
        framework: String,
        /// The component's name, of a-z, 0-9 and _
        name: String,
        /// The folder to create [default: NAME]
        #[arg(long, value_name = "FOLDER")]
        path: Option<PathBuf>,
    },
    /// Run the conformance suite of its framework on a plugin
    Check(check::Options),
}

pub fn run(action: Action) -> Result<ExitCode> {
    match action {
        Action::New { framework, name, path } => {
            kit::new_crate(&framework, &name, &path.unwrap_or(PathBuf::from(&name))).map(|()| ExitCode::SUCCESS)
        }
        Action::Check(options) => check::run(&options),
    }
}
