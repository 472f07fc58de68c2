//! Which of this host's addresses to offer, and in which order to try a peer's.

use std::net::IpAddr;

use weft_plugin_api::{Error, Result, Settings};

/// An address, and how many of its leading bits name its subnet.
#[derive(Clone, Copy, Debug)]
pub struct Subnet {
    pub ip: IpAddr,
    bits: u32,
}

impl Subnet {
    fn parse(text: &str) -> Option<Self> {
        let (ip, bits) = text.split_once('/').map_or((text, None), |(ip, bits)| (ip, Some(bits)));
        let ip: IpAddr = ip.parse().ok()?;
        let most = if ip.is_ipv4() { 32 } else { 128 };
        let bits = bits.map_or(Some(most), |bits| bits.parse().ok())?;
        (bits <= most).then_some(Self { ip, bits })
    }

    fn contains(self, other: IpAddr) -> bool {
        match (self.ip, other) {
            (IpAddr::V4(ip), IpAddr::V4(other)) => (ip.to_bits() ^ other.to_bits()).leading_zeros() >= self.bits,
            (IpAddr::V6(ip), IpAddr::V6(other)) => (ip.to_bits() ^ other.to_bits()).leading_zeros() >= self.bits,
            _ => false,
        }
    }
}

/// The addresses of this host that the settings allow, in the order of `if_include`.
pub fn chosen(settings: &Settings) -> Result<Vec<Subnet>> {
    let mut present = Vec::new();
    for interface in if_addrs::get_if_addrs()? {
        let bits = match &interface.addr {
            if_addrs::IfAddr::V4(address) => address.prefixlen,
            if_addrs::IfAddr::V6(address) if !address.is_link_local() => address.prefixlen,
            // A link-local IPv6 address means nothing without the dialler's own interface.
            if_addrs::IfAddr::V6(_) => continue,
        };
        present.push((interface.name, Subnet { ip: interface.addr.ip(), bits: bits.into() }));
    }
    choose(&present, settings)
}

fn choose(present: &[(String, Subnet)], settings: &Settings) -> Result<Vec<Subnet>> {
    let (include, exclude) = (filters(settings, "if_include")?, filters(settings, "if_exclude")?);
    let mut ranked = Vec::new();
    for (name, subnet) in present {
        let matches = |filter: &Filter<'_>| match filter {
            Filter::Name(wanted) => wanted == name,
            Filter::Subnet(wanted) => wanted.contains(subnet.ip),
        };
        let disabled = settings.text("disable_family") == if subnet.ip.is_ipv4() { "4" } else { "6" };
        let place = if include.is_empty() { Some(0) } else { include.iter().position(matches) };
        if let Some(place) = place.filter(|_| !disabled && !exclude.iter().any(matches)) {
            ranked.push((place, *subnet));
        }
    }
    if ranked.is_empty() {
        let present: Vec<_> = present.iter().map(|(name, net)| format!("{name} {}/{}", net.ip, net.bits)).collect();
        return Err(Error::new(format_args!(
            "btl_tcp_if_include, btl_tcp_if_exclude and btl_tcp_disable_family leave no interface\n  this host has: {}",
            present.join(", ")
        )));
    }
    ranked.sort_by_key(|(place, subnet)| (*place, subnet.ip.is_ipv6()));
    Ok(ranked.into_iter().map(|(_, subnet)| subnet).collect())
}

enum Filter<'a> {
    Name(&'a str),
    Subnet(Subnet),
}

fn filters<'a>(settings: &'a Settings, parameter: &str) -> Result<Vec<Filter<'a>>> {
    let filter = |text: &'a str| match Subnet::parse(text) {
        Some(subnet) => Ok(Filter::Subnet(subnet)),
        None if !text.contains('/') => Ok(Filter::Name(text)),
        None => Err(Error::new(format_args!(
            "btl_tcp_{parameter}: {text:?} is neither an interface's name nor a subnet such as 10.1.0.0/16"
        ))),
    };
    settings.list(parameter).into_iter().map(filter).collect()
}

/// A peer's addresses, the likeliest first.
pub fn by_preference(theirs: &[IpAddr], ours: &[Subnet], same_host: bool) -> Vec<IpAddr> {
    let mut ips = theirs.to_vec();
    ips.sort_by_key(|&ip| {
        // An address that both hosts have, such as docker0's, leads back here.
        let leads_here = ip.is_loopback() || ours.iter().any(|subnet| subnet.ip == ip);
        let near = ours.iter().any(|subnet| subnet.contains(ip));
        (leads_here != same_host, !(same_host && ip.is_loopback()), !near)
    });
    ips
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::settings;

    fn offered(given: &[(&str, &str)]) -> Result<String> {
        let present = ["lo 127.0.0.1/8", "eth0 fd00::2/64", "eth0 10.1.0.2/16", "docker0 172.17.0.1/16"]
            .map(|line| line.split_once(' ').map(|(name, net)| (name.into(), Subnet::parse(net).unwrap())).unwrap());
        let chosen = choose(&present, &settings(given))?;
        Ok(chosen.iter().map(|subnet| subnet.ip.to_string()).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn interfaces_are_chosen_by_name_subnet_and_family() {
        assert_eq!(offered(&[]).unwrap(), "127.0.0.1 10.1.0.2 172.17.0.1 fd00::2");
        assert_eq!(offered(&[("if_include", "docker0,eth0")]).unwrap(), "172.17.0.1 10.1.0.2 fd00::2");
        assert_eq!(offered(&[("if_include", "fd00::/8,10.1.0.2")]).unwrap(), "fd00::2 10.1.0.2");
        assert_eq!(offered(&[("if_exclude", "lo,172.16.0.0/12")]).unwrap(), "10.1.0.2 fd00::2");
        assert_eq!(offered(&[("disable_family", "4")]).unwrap(), "fd00::2");
    }

    #[test]
    fn a_choice_that_cannot_work_is_explained() {
        assert!(offered(&[("if_include", "ib0")]).unwrap_err().to_string().contains("eth0 10.1.0.2/16"));
        assert!(offered(&[("if_exclude", "10.0.0.0/33")]).unwrap_err().to_string().contains("10.0.0.0/33"));
    }

    #[test]
    fn a_shared_subnet_comes_first_and_a_shared_address_last() {
        let ours = ["172.17.0.1/16", "10.1.0.2/16"].map(|text| Subnet::parse(text).unwrap());
        let theirs = ["127.0.0.1", "172.17.0.1", "10.9.0.3", "10.1.0.3"].map(|text| text.parse().unwrap());
        assert_eq!(by_preference(&theirs, &ours, false), [theirs[3], theirs[2], theirs[1], theirs[0]]);
        assert_eq!(by_preference(&theirs, &ours, true)[0], theirs[0]);
    }
}
