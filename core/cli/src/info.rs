//! `weft info`: the components and parameters, as text, JSON or Markdown.

use std::io::{self, Write};

use anyhow::{Result, bail};
use serde_json::json;
use weft_mca::{Choice, Component, Mca, Parameter, Setting};

use crate::{McaOptions, VERSION};

#[derive(clap::Args)]
pub struct Options {
    /// Show only the parameters whose names start with this, such as btl or btl_shm. Given a program's path, with a
    /// slash in it, say which of Weft's faces the program gets
    #[arg(value_name = "NAME")]
    subject: Option<String>,
    /// Explain which components of a framework are chosen
    #[arg(long, value_name = "FRAMEWORK", conflicts_with = "subject")]
    why: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print the reference tables of docs/parameters.md
    #[arg(long, conflicts_with_all = ["json", "why"])]
    markdown: bool,
    #[command(flatten)]
    parameters: McaOptions,
}

pub fn run(options: &Options) -> Result<()> {
    if let Some(program) = options.subject.as_ref().filter(|subject| subject.contains('/')) {
        let explanation = weft_abi_redirect::explain(crate::own_prefix()?, program.as_ref());
        return Ok(writeln!(io::stdout(), "{}", explanation.map_err(anyhow::Error::msg)?)?);
    }
    let mca = Mca::load(&options.parameters.overrides())?;
    mca.warnings().iter().for_each(|warning| eprintln!("weft: {warning}"));
    let out = &mut io::stdout().lock();
    if let Some(framework) = &options.why {
        return explain(&mca, framework, options.json, out);
    }

    let subject = options.subject.as_deref().unwrap_or_default();
    let parameters: Vec<&Parameter> = mca.parameters().iter().filter(|known| known.name.starts_with(subject)).collect();
    if parameters.is_empty() {
        let guess =
            weft_mca::did_you_mean(subject, mca.parameters().iter().flat_map(|known| [&*known.name, &*known.group]));
        bail!(
            "no parameter's name starts with \"{subject}\"\n  {}",
            guess.as_deref().unwrap_or("`weft info` lists all")
        );
    }
    let groups: Vec<Group> = parameters
        .chunk_by(|a, b| a.group == b.group)
        .map(|parameters| Group {
            component: mca.components().iter().find(|component| component.group() == parameters[0].group),
            parameters,
        })
        .collect();
    if options.json {
        writeln!(out, "{:#}", as_json(&groups))?;
    } else if options.markdown {
        groups.iter().try_for_each(|group| group.write_markdown(out))?;
    } else {
        let prefix = weft_mca::prefix().map(|prefix| format!(", in {}", prefix.display())).unwrap_or_default();
        writeln!(out, "Weft {VERSION}{prefix}")?;
        groups.iter().try_for_each(|group| group.write_text(out))?;
    }
    Ok(())
}

/// The parameters of one component, or of one part of the core.
struct Group<'a> {
    component: Option<&'a Component>,
    parameters: &'a [&'a Parameter],
}

impl Group<'_> {
    fn summary(&self) -> Option<String> {
        let Component { help, aliases, stands_in_for, .. } = self.component?;
        let lists = [("Also named", aliases), ("Stands in for", stands_in_for)];
        let notes = lists.iter().filter(|(_, names)| !names.is_empty());
        let notes: String = notes.map(|(lead, names)| format!(" {lead} {}.", names.join(", "))).collect();
        Some(format!("{}.{notes}", help.trim().trim_end_matches('.')))
    }

    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        match self.component.zip(self.summary()) {
            Some((component, summary)) => {
                let place = component.file.as_ref().map_or("built in".to_owned(), |file| file.display().to_string());
                writeln!(out, "\n{} {} ({place})\n  {summary}", component.framework, component.name)?;
            }
            None => writeln!(out, "\n{}", self.parameters[0].group)?,
        }
        self.parameters.iter().try_for_each(|parameter| {
            let Setting { value, source } = parameter.setting();
            writeln!(out, "  {} = \"{value}\" ({source})", parameter.name)?;
            writeln!(out, "      {} [{}]", one_line(&parameter.help), accepted(parameter))
        })
    }

    fn write_markdown(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "\n### {}\n", self.parameters[0].group.replacen('_', " ", 1))?;
        self.summary().into_iter().try_for_each(|summary| writeln!(out, "{summary}\n"))?;
        writeln!(out, "| Parameter | Accepts | Default | Meaning |\n|---|---|---|---|")?;
        self.parameters.iter().try_for_each(|parameter| {
            let Parameter { name, default, help, .. } = parameter;
            let default = format!("`{default}`").replace("``", "");
            writeln!(out, "| `{name}` | {} | {default} | {} |", accepted(parameter), one_line(help).replace('|', "\\|"))
        })
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn accepted(parameter: &Parameter) -> String {
    match parameter {
        Parameter { choices, .. } if !choices.is_empty() => choices.join(", "),
        Parameter { kind, min: Some(min), max: Some(max), .. } => format!("{kind}, {min} to {max}"),
        Parameter { kind, min: Some(min), .. } => format!("{kind}, at least {min}"),
        Parameter { kind, max: Some(max), .. } => format!("{kind}, at most {max}"),
        Parameter { kind, .. } => kind.to_string(),
    }
}

fn as_json(groups: &[Group]) -> serde_json::Value {
    let path = |path: &std::path::Path| path.display().to_string();
    let components = groups.iter().filter_map(|group| group.component).map(|component| {
        let Component { framework, name, aliases, help, file, .. } = component;
        json!({"framework": framework, "name": name, "aliases": aliases, "help": help, "file": file.as_deref().map(path)})
    });
    let parameters = groups.iter().flat_map(|group| group.parameters).map(|parameter| {
        let Parameter { name, aliases, kind, choices, min, max, default, help, .. } = parameter;
        let Setting { value, source } = parameter.setting();
        json!({
            "name": name, "value": value, "source": source, "default": default, "type": kind,
            "choices": choices, "min": min, "max": max, "aliases": aliases, "help": help,
        })
    });
    json!({
        "version": VERSION,
        "prefix": weft_mca::prefix().map(path),
        "components": components.collect::<Vec<_>>(),
        "parameters": parameters.collect::<Vec<_>>(),
    })
}

fn explain(mca: &Mca, framework: &str, as_json: bool, out: &mut impl Write) -> Result<()> {
    let frameworks: Vec<&str> = mca.frameworks().collect();
    if !frameworks.contains(&framework) {
        bail!("no framework is named \"{framework}\"{}", weft_mca::alternatives(framework, &frameworks));
    }
    let selection = mca.select(framework);
    let choices = selection.chosen.iter().chain(&selection.left_out);
    if as_json {
        let entries = choices.map(|Choice { component, priority, reason, .. }| {
            let name = &component.name;
            json!({"name": name, "priority": priority, "chosen": selection.includes(name), "reason": reason})
        });
        return Ok(writeln!(out, "{:#}", entries.collect::<serde_json::Value>())?);
    }
    for Choice { component, priority, reason, .. } in choices {
        writeln!(out, "{:<12} priority {priority:<4} {reason}", component.name)?;
    }
    let rule = match framework {
        "btl" => "Each peer is reached by the first chosen btl that can reach it.",
        _ => "The first chosen component that can serve does.",
    };
    Ok(writeln!(out, "{rule} `mpirun --mca {framework}_base_verbose 1` shows what a job does.")?)
}
