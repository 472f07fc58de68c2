//! Which host each rank runs on.

use weft_bootstrap::MOST_RANKS;

use super::Result;
use super::binding::{Level, Shape};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// Fills each host's slots before the next host's.
    Fill,
    /// One rank to each host in turn.
    InTurn,
    /// So many for each group of this level.
    Each(u32, Level),
}

/// How ranks are numbered, once each host has its share.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    ByHost,
    InTurn,
}

#[derive(Clone, Copy, Debug)]
pub struct Mapping {
    pub rule: Rule,
    /// With none, it follows from the rule.
    pub order: Option<Order>,
    pub oversubscribe: bool,
    pub threads_are_slots: bool,
    /// Cores for each rank.
    pub width: u32,
}

impl Default for Mapping {
    fn default() -> Self {
        Self { rule: Rule::Fill, order: None, oversubscribe: true, threads_are_slots: false, width: 1 }
    }
}

/// What a host offers.
#[derive(Clone, Copy, Debug)]
pub struct Offer {
    pub slots: u32,
    pub most: Option<u32>,
    /// Ranks that already run there.
    pub taken: u32,
}

impl Mapping {
    /// A host's slots, or `None` if that takes its shape, which is not known yet.
    pub fn slots(&self, listed: Option<u32>, shape: Option<Shape>) -> Option<u32> {
        let unit = if self.threads_are_slots { Level::Thread } else { Level::Core };
        match self.rule {
            Rule::Each(each, Level::Host) => Some(each),
            Rule::Each(each, level) => Some(each.saturating_mul(shape?.count(level))),
            _ => listed.or_else(|| Some((shape?.count(unit) / self.width).max(1))),
        }
    }

    /// The index of each rank's offer. Without a count, there is a rank for each free slot.
    pub fn place(&self, count: Option<u32>, offers: &[Offer]) -> Result<Vec<usize>> {
        let room = |offer: &Offer| offer.most.unwrap_or(u32::MAX).saturating_sub(offer.taken);
        let free: Vec<u32> =
            offers.iter().map(|offer| offer.slots.saturating_sub(offer.taken).min(room(offer))).collect();
        let slots = free.iter().fold(0, |sum: u32, &free| sum.saturating_add(free));
        let count = count.unwrap_or(slots.max(1));
        if count > MOST_RANKS {
            return Err(format!("{count} ranks are more than the {MOST_RANKS} that a job may have"));
        }
        if count > slots && !self.oversubscribe {
            return Err(format!("{count} ranks do not fit into {slots} free slots, and oversubscribing is turned off"));
        }

        let (mut placed, mut shares) = (Vec::new(), vec![0; offers.len()]);
        // Gives a host up to `turn` ranks at a time, until each has `limit`.
        let mut deal = |turn: &dyn Fn(usize) -> u32, limit: &dyn Fn(usize) -> u32| loop {
            let before = placed.len();
            for (host, share) in shares.iter_mut().enumerate() {
                let more = turn(host).min(limit(host) - *share).min(count - placed.len() as u32);
                placed.extend(std::iter::repeat_n(host, more as usize));
                *share += more;
            }
            if placed.len() == before {
                break;
            }
        };
        deal(&|host| if self.rule == Rule::InTurn { 1 } else { free[host] }, &|host| free[host]);
        let turn = if let Rule::Each(each, Level::Host) = self.rule { each } else { 1 };
        deal(&|_| turn, &|host| room(&offers[host]));
        if placed.len() < count as usize {
            return Err(format!("{count} ranks are more than the {} that the hosts' max_slots allow", placed.len()));
        }
        // By default, neighbours in rank stay neighbours in the machine.
        match self.order.or((self.rule == Rule::Fill).then_some(Order::ByHost)) {
            Some(Order::ByHost) => placed.sort_unstable(),
            Some(Order::InTurn) => {
                let turns = |(host, &share)| (0..share).map(move |turn: u32| (turn, host));
                let mut turns: Vec<_> = shares.iter().enumerate().flat_map(turns).collect();
                turns.sort_unstable();
                placed = turns.into_iter().map(|(_, host)| host).collect();
            }
            None => {}
        }
        Ok(placed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(rule: Rule, count: Option<u32>, slots: &[u32]) -> Vec<usize> {
        let offers: Vec<_> = slots.iter().map(|&slots| Offer { slots, most: None, taken: 0 }).collect();
        Mapping { rule, ..Mapping::default() }.place(count, &offers).unwrap()
    }

    #[test]
    fn slots_fill_in_order_and_the_excess_is_shared() {
        assert_eq!(place(Rule::Fill, Some(3), &[2, 2, 2]), [0, 0, 1]);
        assert_eq!(place(Rule::Fill, None, &[1, 2]), [0, 1, 1]);
        assert_eq!(place(Rule::Fill, Some(6), &[1, 1]), [0, 0, 0, 1, 1, 1]);
    }

    #[test]
    fn by_node_skips_a_full_host_while_another_has_room() {
        assert_eq!(place(Rule::InTurn, Some(6), &[1, 3]), [0, 1, 1, 1, 0, 1]);
    }

    #[test]
    fn an_order_numbers_the_ranks_and_moves_none() {
        let offers = [3, 2].map(|slots| Offer { slots, most: None, taken: 0 });
        let place = |rule, order| Mapping { rule, order, ..Mapping::default() }.place(Some(4), &offers).unwrap();
        assert_eq!(place(Rule::Fill, Some(Order::InTurn)), [0, 1, 0, 0]);
        assert_eq!(place(Rule::InTurn, Some(Order::ByHost)), [0, 0, 1, 1]);
    }

    #[test]
    fn max_slots_is_a_limit() {
        let offers = [Offer { slots: 1, most: Some(2), taken: 0 }];
        assert!(Mapping::default().place(Some(3), &offers).unwrap_err().contains("max_slots"));
    }
}
