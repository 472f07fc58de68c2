//! Lists of hosts: `--host`, hostfiles in Open MPI's and Hydra's forms, and Slurm's allocation.

use std::path::Path;

use super::{Result, positive, text_lines};

/// The most hosts that a Slurm list may stand for.
const MOST_HOSTS: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Slots {
    /// In lower case, perhaps after `user@`.
    pub host: String,
    /// With none, one for each of the host's cores.
    pub count: Option<u32>,
    pub most: Option<u32>,
}

/// Reads `a,b:4`. A bare name is one slot.
pub fn parse_list(list: &str) -> Result<Vec<Slots>> {
    let items = list.split(',').map(str::trim).filter(|item| !item.is_empty());
    let hosts = items.map(|item| parse_host(item, Some(1))).collect::<Result<Vec<_>>>()?;
    if hosts.is_empty() { Err("the list of hosts is empty".into()) } else { Ok(merge(hosts)) }
}

/// Reads a hostfile, in which a bare name has `bare` slots.
pub fn read_file(path: &Path, bare: Option<u32>) -> Result<Vec<Slots>> {
    let read = std::fs::read_to_string(path).map_err(|error| error.to_string());
    read.and_then(|text| parse_file(&text, bare))
        .map_err(|why| format!("cannot read the hostfile {}: {why}", path.display()))
}

fn parse_file(text: &str, bare: Option<u32>) -> Result<Vec<Slots>> {
    let lines = text_lines(text).map(|line| line.split('#').next().unwrap_or_default().trim()).zip(1..);
    let parse = |(line, number)| parse_line(line, bare).map_err(|why| format!("line {number}: {why}"));
    let hosts = lines.filter(|(line, _)| !line.is_empty()).map(parse).collect::<Result<Vec<_>>>()?;
    if hosts.is_empty() { Err("it names no host".into()) } else { Ok(merge(hosts)) }
}

fn parse_line(line: &str, bare: Option<u32>) -> Result<Slots> {
    let line = line.split('=').map(str::trim).collect::<Vec<_>>().join("=");
    let mut words = line.split_whitespace();
    let mut slots = parse_host(words.next().unwrap_or_default(), None)?;
    for word in words {
        let (key, value) = word.split_once('=').unwrap_or((word, ""));
        match &*key.to_ascii_lowercase().replace('-', "_") {
            "slots" | "cpu" | "count" => slots.count = Some(positive(value, key)?),
            "max_slots" => slots.most = Some(positive(value, key)?),
            "user" | "username" => slots.host = parse_host(&format!("{value}@{}", slots.host), None)?.host,
            _ => return Err(format!("expected slots=N, max_slots=N or user=NAME after the host, found \"{word}\"")),
        }
    }
    Ok(Slots { count: slots.count.or(slots.most).or(bare), ..slots })
}

/// Reads `name`, `name:4`, an IPv6 address, or `[address]:4`.
fn parse_host(item: &str, bare: Option<u32>) -> Result<Slots> {
    let (name, count) = match item.rsplit_once(':') {
        Some((name, count)) if !name.contains(':') || name.ends_with(']') => {
            (name, Some(positive(count, &format!("the slots of {name}"))?))
        }
        _ => (item, bare),
    };
    let (user, host) = name.split_at(name.rfind('@').map_or(0, |at| at + 1));
    let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host).to_ascii_lowercase();
    // The name becomes an argument of ssh, and must never read as an option or reach a shell.
    let plain = |text: &str| {
        !text.starts_with('-') && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.:%@".contains(letter))
    };
    if host.is_empty() || !plain(user) || !plain(&host) || host.contains(':') && !is_ipv6(&host) {
        return Err(format!("{item:?} is not a host's name"));
    }
    Ok(Slots { host: format!("{user}{host}"), count, most: None })
}

fn is_ipv6(host: &str) -> bool {
    host.split('%').next().unwrap_or_default().parse::<std::net::Ipv6Addr>().is_ok()
}

/// A host that is named again gets the sum of its slots, a bare name counting as one.
pub fn merge(listed: Vec<Slots>) -> Vec<Slots> {
    let (mut hosts, mut places) = (Vec::<Slots>::new(), std::collections::HashMap::new());
    for slots in listed {
        let place = *places.entry(slots.host.clone()).or_insert(hosts.len());
        match hosts.get_mut(place) {
            Some(first) => {
                first.count = Some(first.count.unwrap_or(1).saturating_add(slots.count.unwrap_or(1)));
                first.most = first.most.zip(slots.most).map(|(a, b)| a.saturating_add(b));
            }
            None => hosts.push(slots),
        }
    }
    hosts
}

/// The hosts of the Slurm allocation that this process runs in.
pub fn slurm_allocation() -> Result<Option<Vec<Slots>>> {
    let [Ok(nodes), Ok(tasks)] = ["SLURM_JOB_NODELIST", "SLURM_TASKS_PER_NODE"].map(std::env::var) else {
        return Ok(None);
    };
    let unreadable = || format!("cannot read SLURM_JOB_NODELIST={nodes} with SLURM_TASKS_PER_NODE={tasks}");
    parse_allocation(&nodes, &tasks).map(Some).ok_or_else(unreadable)
}

/// Reads `n[01-03],gpu7` and `2(x3),1`.
fn parse_allocation(nodes: &str, tasks: &str) -> Option<Vec<Slots>> {
    let mut depth = 0;
    let outer_comma = |letter| {
        depth += i32::from(letter == '[') - i32::from(letter == ']');
        letter == ',' && depth == 0
    };
    let names = nodes.split(outer_comma).map(expand).collect::<Option<Vec<_>>>()?.concat();
    let run = |item: &str| {
        let (count, times) = item.strip_suffix(')').and_then(|item| item.split_once("(x")).unwrap_or((item, "1"));
        Some(std::iter::repeat_n(count.parse::<u32>().ok()?, times.parse().ok()?))
    };
    let counts = tasks.split(',').map(run).collect::<Option<Vec<_>>>()?.into_iter().flatten();
    // Inside a step the counts cover only the step's hosts.
    let counts = counts.map(Some).chain(std::iter::repeat(None));
    Some(names.into_iter().zip(counts).map(|(host, count)| Slots { host, count, most: None }).collect())
}

fn expand(pattern: &str) -> Option<Vec<String>> {
    let Some((stem, rest)) = pattern.split_once('[') else { return Some(vec![pattern.to_owned()]) };
    let (ranges, rest) = rest.split_once(']')?;
    let (tails, mut names) = (expand(rest)?, Vec::new());
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        for number in first.parse::<u64>().ok()?..=last.parse().ok()? {
            names.extend(tails.iter().map(|tail| format!("{stem}{number:0width$}{tail}", width = first.len())));
            if names.len() > MOST_HOSTS {
                return None;
            }
        }
    }
    Some(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn show(hosts: &[Slots]) -> String {
        let count = |slots: &Slots| slots.count.map_or("?".into(), |count| count.to_string());
        hosts.iter().map(|slots| format!("{}*{}", slots.host, count(slots))).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn both_forms_of_hostfile_read_alike_whatever_the_editor() {
        let open_mpi = "\u{feff}# cluster\r\nA  Slots = 2\r\n\r\nb\r\nc max-slots=3 # small\r\nfd00::1\r\nfd00::1";
        for text in [open_mpi, "a:2\rb\r\tc:3\r[fd00::1]:2\r"] {
            assert_eq!(show(&parse_file(text, None).unwrap()), "a*2 b*? c*3 fd00::1*2");
        }
    }

    #[test]
    fn a_faulty_line_is_named() {
        for line in ["b slots=two", "b slot=2", "-oProxyCommand=x", "b;c", "b:0", "b:2:3", "b user=-l"] {
            assert!(parse_file(&format!("a\r\n{line}"), None).unwrap_err().starts_with("line 2: "), "{line}");
        }
    }

    #[test]
    fn a_list_counts_each_mention_as_a_slot() {
        assert_eq!(show(&parse_list("a,Me@b:4,a").unwrap()), "a*2 Me@b*4");
    }

    #[test]
    fn slurm_ranges_keep_their_padding() {
        let hosts = parse_allocation("n[09-10,7],r[1-2]c[1],gpu", "2(x3),1(x2),8").unwrap();
        assert_eq!(show(&hosts), "n09*2 n10*2 n7*2 r1c1*1 r2c1*1 gpu*8");
        assert_eq!(parse_allocation("n[1-", "1"), None);
    }
}
