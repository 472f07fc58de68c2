//! Ordered sets of processes.

use std::cell::OnceCell;
use std::rc::Rc;

use hashbrown::HashMap;
use weft_plugin_api::Peer;

/// Evenly spaced peers, from the rank `start` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Stretch {
    start: u32,
    len: u32,
    first: u32,
    step: i64,
}

impl Stretch {
    #[inline]
    fn at(&self, rank: usize) -> Peer {
        Peer((i64::from(self.first) + (rank as i64 - i64::from(self.start)) * self.step) as u32)
    }

    fn position(&self, peer: Peer) -> Option<usize> {
        let distance = i64::from(peer.0) - i64::from(self.first);
        let steps = distance / self.step;
        (distance % self.step == 0 && (0..i64::from(self.len)).contains(&steps))
            .then(|| self.start as usize + steps as usize)
    }
}

/// Distinct peers in rank order. A whole job, or any evenly spaced part of it, takes constant memory.
#[derive(Clone, Debug, Default)]
pub struct Members {
    stretches: Vec<Stretch>,
    len: usize,
    positions: OnceCell<HashMap<Peer, u32>>,
}

impl Members {
    /// Up to this many stretches are searched one by one.
    const FEW: usize = 8;

    pub fn whole_job(size: u32) -> Self {
        let stretch = Stretch { start: 0, len: size, first: 0, step: 1 };
        Self { stretches: vec![stretch], len: size as usize, positions: OnceCell::new() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn get(&self, rank: usize) -> Option<Peer> {
        match self.stretches.as_slice() {
            _ if rank >= self.len => None,
            [only] => Some(only.at(rank)),
            _ => Some(self.search(rank)),
        }
    }

    #[inline(never)]
    fn search(&self, rank: usize) -> Peer {
        self.stretches[self.stretches.partition_point(|stretch| stretch.start as usize <= rank) - 1].at(rank)
    }

    pub fn position(&self, peer: Peer) -> Option<usize> {
        if self.stretches.len() <= Self::FEW {
            return self.stretches.iter().find_map(|stretch| stretch.position(peer));
        }
        let positions = self.positions.get_or_init(|| self.iter().zip(0..).collect());
        positions.get(&peer).map(|&rank| rank as usize)
    }

    pub fn iter(&self) -> impl Iterator<Item = Peer> + Clone {
        let peers =
            |stretch: Stretch| (stretch.start..stretch.start + stretch.len).map(move |r| stretch.at(r as usize));
        self.stretches.iter().copied().flat_map(peers)
    }

    fn push(&mut self, peer: Peer) {
        match self.stretches.last_mut() {
            Some(last) if last.len == 1 && last.first != peer.0 => {
                (last.len, last.step) = (2, i64::from(peer.0) - i64::from(last.first));
            }
            Some(last) if last.at(self.len) == peer => last.len += 1,
            _ => self.stretches.push(Stretch { start: self.len as u32, len: 1, first: peer.0, step: 1 }),
        }
        self.len += 1;
    }
}

impl FromIterator<Peer> for Members {
    fn from_iter<I: IntoIterator<Item = Peer>>(peers: I) -> Self {
        let mut members = Self::default();
        peers.into_iter().for_each(|peer| members.push(peer));
        members
    }
}

/// Equal orders have equal stretches, since they are always built from the front.
impl PartialEq for Members {
    fn eq(&self, other: &Self) -> bool {
        self.stretches == other.stretches
    }
}

impl Eq for Members {}

/// Where a communicator's messages go.
#[derive(Clone, Debug)]
pub struct Team {
    pub context: u64,
    /// The peers that ranks name: in an intercommunicator, the remote group.
    pub members: Rc<Members>,
    /// This process's rank, as receivers see it.
    pub rank: usize,
}

/// A context id that every process derives alike from the same words, and that no other words give in practice.
pub fn derive_context(parent: u64, words: &[u64]) -> u64 {
    // SplitMix64's finaliser: a bijection in which every input bit reaches every output bit.
    let mix = |mut value: u64| {
        value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        value ^ value >> 31
    };
    words.iter().fold(mix(parent), |context, &word| mix(context.wrapping_add(0x9e37_79b9_7f4a_7c15) ^ word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_order_reads_back_both_ways() {
        let scattered = (0..200).map(|rank| rank * rank * 7 % 1009 + rank * 1009).collect();
        for order in [vec![], vec![5], vec![9, 6, 3, 0, 1, 2, 40], scattered] {
            let members: Members = order.iter().copied().map(Peer).collect();
            assert!(members.iter().map(|peer| peer.0).eq(order.iter().copied()));
            for (rank, &peer) in order.iter().enumerate() {
                assert_eq!((members.get(rank), members.position(Peer(peer))), (Some(Peer(peer)), Some(rank)));
            }
            assert_eq!((members.get(order.len()), members.position(Peer(4))), (None, None));
        }
    }

    #[test]
    fn a_whole_job_equals_its_list() {
        for size in [1, 2, 100] {
            assert_eq!(Members::whole_job(size), (0..size).map(Peer).collect());
        }
    }
}
