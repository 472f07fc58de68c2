//! `weft plugin check`. Each rule runs in a process of its own, so that a crash or a hang is blamed on it.

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use weft_conformance::{Rule, btl, io, pml};
use weft_mca::{Component, Mca};
use weft_plugin_api::io::IoHost;
use weft_plugin_api::{Fallible, Host, Identity, Peer, PmlV1, ProcessName, ROption, RStr, RString, Services};

use crate::McaOptions;

#[derive(clap::Args)]
pub struct Options {
    /// The plugin's shared object
    file: PathBuf,
    /// Check only this rule, and in this process, as a debugger needs it
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
    /// How long one rule may take
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    timeout: u64,
    #[command(flatten)]
    parameters: McaOptions,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let file = std::path::absolute(&options.file)?;
    Component::read(&file)?;
    let mca: &'static Mca = Box::leak(Box::new(Mca::load_with(&options.parameters.overrides(), Some(&file))?));
    mca.start_logging();
    let component = mca.components().iter().find(|component| component.file.as_ref() == Some(&file));
    let component = component.with_context(|| mca.warnings().join("\n"))?;
    if options.rule.is_none() {
        mca.warnings().iter().for_each(|warning| eprintln!("weft: {warning}"));
        println!("Checking {}", component.description());
    }
    match &*component.framework {
        "btl" => options.check(btl::RULES, &move |host| mca.open(component, host, fatal)),
        "pml" => options.check(pml::RULES, &move |identity| open_pml(mca, component, identity)),
        _ => options.check(io::RULES, &move || mca.open(component, IoHost::default(), fatal)),
    }
}

impl Options {
    fn check<Opener: ?Sized>(&self, rules: &[Rule<Opener>], open: &Opener) -> Result<ExitCode> {
        let Some(name) = &self.rule else { return check_each(rules) };
        let names: Vec<&str> = rules.iter().map(|rule| rule.name).collect();
        let rule = rules.iter().find(|rule| rule.name == name);
        let rule =
            rule.with_context(|| format!("no rule is named \"{name}\"{}", weft_mca::alternatives(name, &names)))?;
        let seconds = self.timeout;
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_secs(seconds));
            end(&format!("it did not finish in {seconds} s"))
        });
        (rule.check)(open).map(|()| ExitCode::SUCCESS).or_else(|cause| end(&cause.to_string()))
    }
}

fn check_each<Opener: ?Sized>(rules: &[Rule<Opener>]) -> Result<ExitCode> {
    let mut broken = Vec::new();
    for Rule { name, promise, .. } in rules {
        let mut this_command = Command::new(std::env::current_exe()?);
        let output = this_command.args(std::env::args_os().skip(1)).args(["--rule", name]).output()?;
        if output.status.success() {
            println!("  kept    {name}: {promise}");
            continue;
        }
        println!("  BROKEN  {name}: {promise}");
        let crash = output.status.code().is_none().then(|| format!("it crashed with {}", output.status));
        let errors = String::from_utf8_lossy(&output.stderr);
        errors
            .lines()
            .filter(|line| !line.is_empty())
            .chain(crash.as_deref())
            .for_each(|line| println!("          {line}"));
        broken.push(*name);
    }
    if !broken.is_empty() {
        bail!("the plugin breaks these rules: {}", broken.join(", "));
    }
    println!("All {} rules are kept.", rules.len());
    Ok(ExitCode::SUCCESS)
}

fn end(cause: &str) -> ! {
    eprintln!("{cause}");
    std::process::exit(1)
}

extern "C" fn fatal(_source: RStr<'_>, cause: RStr<'_>) {
    end(&cause)
}

fn open_pml(mca: &'static Mca, component: &Component, identity: Identity) -> weft_mca::Result<PmlV1> {
    mca.open(component, Host::new(identity.clone(), PmlServices { mca, identity }), fatal)
}

/// A core that has other pmls to wrap, and nothing else.
struct PmlServices {
    mca: &'static Mca,
    identity: Identity,
}

impl Services for PmlServices {
    fn peer(&self, name: ProcessName) -> Peer {
        Peer(name.rank)
    }

    fn describe(&self, peer: Peer) -> RString {
        format!("rank {}", peer.0).into()
    }

    fn share(&self, _descriptor: i32) -> Fallible<u64> {
        Err(weft_mca::Error::new("the suite's ranks share no files")).into()
    }

    fn fetch(&self, _owner: Peer, _file: u64) -> Fallible<ROption<i32>> {
        Ok(ROption::RNone).into()
    }

    fn open_pml(&self, name: RStr<'_>) -> Fallible<PmlV1> {
        self.mca.component("pml", &name).and_then(|inner| open_pml(self.mca, inner, self.identity.clone())).into()
    }
}
