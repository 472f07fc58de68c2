//! `weft info PROGRAM`: asks the dynamic linker what a program would load under Weft's launcher.

use std::path::Path;
use std::process::Command;

use weft_bindgen::family::FAMILIES;

/// Says which face the program gets. The error says why it would not run.
pub fn explain(prefix: &Path, program: &Path) -> Result<String, String> {
    let shown = program.display();
    program.metadata().map_err(|error| format!("cannot read {shown}: {error}"))?;
    let variables = crate::environment(prefix, Path::new("."), &[program.into()], &|name| std::env::var_os(name))?;
    let mut ldd = Command::new("ldd");
    let listing = ldd.args(["-r", "--"]).arg(program).envs(variables).env("LC_ALL", "C").output();
    let listing = listing.map_err(|error| format!("cannot run ldd: {error}"))?;
    let text = String::from_utf8_lossy(&[listing.stdout, listing.stderr].concat()).into_owned();
    if let Some((_, refusal)) = text.split_once("weft: ") {
        return Err(refusal.trim_end().to_owned());
    }
    let lines = || text.lines().map(str::trim);
    let loaded: Vec<_> = lines()
        .filter_map(|line| Path::new(line.rsplit("=> ").next()?.rsplit_once(" (0x")?.0).canonicalize().ok())
        .collect();
    let faces: Vec<_> = FAMILIES
        .iter()
        .filter_map(|family| {
            let folders = [prefix.join(crate::FOLDER), prefix.join("lib")];
            let file = folders.iter().find_map(|folder| folder.join(family.sonames()[0]).canonicalize().ok())?;
            loaded.contains(&file).then_some((family.title(), file))
        })
        .collect();

    let mut faults: Vec<_> = lines()
        .filter_map(|line| Some(format!("the library {} is missing", line.strip_suffix(" => not found")?)))
        .collect();
    for (symbol, user) in lines().filter_map(|line| line.strip_prefix("undefined symbol: ")?.split_once('\t')) {
        if symbol.to_lowercase().contains("mpi") {
            faults.push(format!("the symbol {symbol} is missing {}", user.replacen('(', "(for ", 1)));
        }
    }
    if let [(first, _), (second, _), ..] = &faces[..] {
        faults.push(format!("it needs two ABIs at once, the {first} one and the {second} one"));
    }
    match faces.first() {
        _ if !faults.is_empty() => Err(format!("{shown} will not run on Weft:\n  {}", faults.join("\n  "))),
        Some((family, file)) => Ok(format!("{shown} gets Weft's {family} face, {}", file.display())),
        None => Ok(format!(
            "{shown} links no MPI; it gets the matching face if it loads one later or starts a program that does"
        )),
    }
}
