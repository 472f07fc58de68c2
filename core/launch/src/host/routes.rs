//! Which link leads to which host. The first way that is learnt is kept, so that routes form trees and never loop.

use std::collections::HashMap;

use weft_bootstrap::HostId;

#[derive(Default)]
pub struct Routes(HashMap<HostId, usize>);

impl Routes {
    pub fn link_to(&self, host: HostId) -> Option<usize> {
        self.0.get(&host).copied()
    }

    pub fn learn(&mut self, link: usize, hosts: impl IntoIterator<Item = HostId>) {
        let mut last = None;
        for host in hosts.into_iter().filter(|&host| last.replace(host) != Some(host)) {
            self.0.entry(host).or_insert(link);
        }
    }

    /// Forgets, and gives, those hosts behind `link` that are `gone`.
    pub fn forget(&mut self, link: usize, gone: impl Fn(HostId) -> bool) -> Vec<HostId> {
        self.0.extract_if(|&host, way| *way == link && gone(host)).map(|(host, _)| host).collect()
    }
}
