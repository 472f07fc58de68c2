//! The queues of matching: in order of arrival, and hashed by envelope only once a search has to go deep.
//!
//! Most programs receive in the order in which they are sent to, so a search ends at the oldest few entries and
//! nothing is ever hashed.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use weft_plugin_api::pml::Envelope;

/// Entries that a search looks at before it uses an index.
const SHALLOW: usize = 6;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Link {
    before: u32,
    after: u32,
}

#[derive(Clone, Copy)]
struct Ends {
    first: u32,
    last: u32,
}

const UNLINKED: Link = Link { before: NONE, after: NONE };
const EMPTY: Ends = Ends { first: NONE, last: NONE };

impl Ends {
    #[inline(always)]
    fn append(&mut self, links: &mut [impl AsMut<Link>], id: u32) {
        *links[id as usize].as_mut() = Link { before: self.last, after: NONE };
        match links.get_mut(self.last as usize) {
            Some(last) => last.as_mut().after = id,
            None => self.first = id,
        }
        self.last = id;
    }

    #[inline(always)]
    fn remove(&mut self, links: &mut [impl AsMut<Link>], id: u32) {
        let Link { before, after } = *links[id as usize].as_mut();
        match links.get_mut(before as usize) {
            Some(before) => before.as_mut().after = after,
            None => self.first = after,
        }
        match links.get_mut(after as usize) {
            Some(after) => after.as_mut().before = before,
            None => self.last = before,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Node {
    envelope: Envelope,
    link: Link,
    age: u64,
    /// A bit for each index that holds it.
    indexed: u8,
}

impl AsMut<Link> for Link {
    fn as_mut(&mut self) -> &mut Link {
        self
    }
}

impl AsMut<Link> for Node {
    #[inline(always)]
    fn as_mut(&mut self) -> &mut Link {
        &mut self.link
    }
}

/// Which of source (1) and tag (2) are wildcards.
fn shape(envelope: &Envelope) -> usize {
    usize::from(envelope.source == Envelope::ANY) | usize::from(envelope.tag == Envelope::ANY) << 1
}

fn blurred(envelope: &Envelope, shape: usize) -> Envelope {
    let blur = |bit, value| if shape & bit == 0 { value } else { Envelope::ANY };
    Envelope { source: blur(1, envelope.source), tag: blur(2, envelope.tag), ..*envelope }
}

/// The entries, oldest first, for each envelope as one shape blurs it.
#[derive(Default)]
struct Index {
    chains: HashMap<Envelope, Ends>,
    links: Vec<Link>,
}

/// Holds small numbers that the caller chooses, each under an envelope.
pub struct Queue {
    nodes: Vec<Node>,
    order: Ends,
    clock: u64,
    /// A bit for each shape that an indexed entry has had.
    shapes: u8,
    indexes: [Index; 4],
}

impl Default for Queue {
    fn default() -> Self {
        Self { nodes: Vec::new(), order: EMPTY, clock: 0, shapes: 0, indexes: Default::default() }
    }
}

impl Queue {
    #[inline(always)]
    pub fn push(&mut self, id: u32, envelope: &Envelope) {
        self.clock += 1;
        let node = crate::grown(&mut self.nodes, id as usize, Node::default);
        (node.envelope, node.age, node.indexed) = (envelope.copied(), self.clock, 0);
        self.order.append(&mut self.nodes, id);
    }

    #[inline(always)]
    pub fn remove(&mut self, id: u32) {
        self.order.remove(&mut self.nodes, id);
        if self.nodes[id as usize].indexed != 0 {
            self.unindex(id);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &Envelope)> {
        let node = |id: u32| Some((id, self.nodes.get(id as usize)?));
        std::iter::successors(node(self.order.first), move |(_, last)| node(last.link.after))
            .map(|(id, node)| (id, &node.envelope))
    }

    /// The oldest entry that fits, if the first few settle it.
    #[inline(always)]
    fn search_shallow(&self, fits: impl Fn(&Envelope) -> bool) -> Option<Option<u32>> {
        let mut id = self.order.first;
        for _ in 0..SHALLOW {
            let Some(node) = self.nodes.get(id as usize) else { return Some(None) };
            if fits(&node.envelope) {
                return Some(Some(id));
            }
            id = node.link.after;
        }
        None
    }

    /// In a queue of receives, the oldest that takes `message`.
    #[inline(always)]
    pub fn receive_for(&mut self, message: &Envelope) -> Option<u32> {
        self.search_shallow(|wanted| wanted.takes(message)).unwrap_or_else(|| self.hashed_receive_for(message))
    }

    #[inline(never)]
    fn hashed_receive_for(&mut self, message: &Envelope) -> Option<u32> {
        self.catch_up(0);
        let shapes = (0..4).filter(|shape| self.shapes & 1 << shape != 0);
        let firsts = shapes.filter_map(|shape| Some(self.indexes[0].chains.get(&blurred(message, shape))?.first));
        firsts.min_by_key(|&id| self.nodes[id as usize].age)
    }

    /// In a queue of messages, the oldest that `wanted` takes.
    #[inline(always)]
    pub fn message_for(&mut self, wanted: &Envelope) -> Option<u32> {
        self.search_shallow(|message| wanted.takes(message)).unwrap_or_else(|| self.hashed_message_for(wanted))
    }

    #[inline(never)]
    fn hashed_message_for(&mut self, wanted: &Envelope) -> Option<u32> {
        self.catch_up(shape(wanted));
        Some(self.indexes[shape(wanted)].chains.get(wanted)?.first)
    }

    /// Adds the entries that came since the index was last used. They are the newest.
    fn catch_up(&mut self, by: usize) {
        let (mut id, mut before) = (NONE, self.order.last);
        while let Some(node) = self.nodes.get(before as usize).filter(|node| node.indexed & 1 << by == 0) {
            (id, before) = (before, node.link.before);
        }
        let index = &mut self.indexes[by];
        index.links.resize(self.nodes.len(), UNLINKED);
        while let Some(node) = self.nodes.get_mut(id as usize) {
            index.chains.entry(blurred(&node.envelope, by)).or_insert(EMPTY).append(&mut index.links, id);
            self.shapes |= 1 << shape(&node.envelope);
            node.indexed |= 1 << by;
            id = node.link.after;
        }
    }

    #[inline(never)]
    fn unindex(&mut self, id: u32) {
        let node = &self.nodes[id as usize];
        for (by, index) in self.indexes.iter_mut().enumerate().filter(|(by, _)| node.indexed & 1 << by != 0) {
            if let Entry::Occupied(mut chain) = index.chains.entry(blurred(&node.envelope, by)) {
                chain.get_mut().remove(&mut index.links, id);
                if chain.get().first == NONE {
                    chain.remove();
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn envelopes(lowest: i32) -> impl Strategy<Value = Envelope> {
        (0..2_u64, lowest..3, lowest..4).prop_map(|(context, source, tag)| Envelope { context, source, tag })
    }

    /// Each step adds its first envelope, or searches with its second and removes what it finds.
    fn agrees_with_a_list(
        steps: Vec<(u8, Envelope, Envelope)>,
        search: fn(&mut Queue, &Envelope) -> Option<u32>,
        fits: fn(&Envelope, &Envelope) -> bool,
    ) {
        let (mut queue, mut list) = (Queue::default(), Vec::<(u32, Envelope)>::new());
        for (action, entry, sought) in steps {
            if action < 3 {
                let id = (0..).find(|id| list.iter().all(|used| used.0 != *id)).unwrap();
                queue.push(id, &entry);
                list.push((id, entry));
            } else {
                let oldest = list.iter().position(|(_, entry)| fits(entry, &sought)).map(|at| list.remove(at).0);
                assert_eq!(search(&mut queue, &sought), oldest);
                oldest.into_iter().for_each(|id| queue.remove(id));
            }
            assert!(queue.iter().map(|(id, envelope)| (id, *envelope)).eq(list.iter().copied()));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_message_takes_the_oldest_receive(steps in prop::collection::vec((0..5_u8, envelopes(-1), envelopes(0)), 0..200)) {
            agrees_with_a_list(steps, Queue::receive_for, |entry, sought| entry.takes(sought));
        }

        #[test]
        fn a_receive_takes_the_oldest_message(steps in prop::collection::vec((0..5_u8, envelopes(0), envelopes(-1)), 0..200)) {
            agrees_with_a_list(steps, Queue::message_for, |entry, sought| sought.takes(entry));
        }
    }
}
