//! Exchanges that are still collecting. A host collects from its processes, and a root from hosts, in the same way.

use std::collections::{BTreeMap, HashMap, VecDeque};

use weft_bootstrap::layout::Roster;
use weft_bootstrap::wire::{Name, Topic};

pub struct Rounds<Who, What> {
    topics: HashMap<Topic, Queue<Who, What>>,
}

struct Queue<Who, What> {
    expected: usize,
    rounds: VecDeque<BTreeMap<Who, What>>,
}

impl<Who, What> Default for Rounds<Who, What> {
    fn default() -> Self {
        Self { topics: HashMap::new() }
    }
}

impl<Who: Ord, What> Rounds<Who, What> {
    /// Adds to the oldest round that `who` is not yet in, and gives that round if it is now complete.
    pub fn add(
        &mut self,
        topic: &Topic,
        who: Who,
        what: What,
        expected: impl FnOnce() -> usize,
    ) -> Option<BTreeMap<Who, What>> {
        if !self.topics.contains_key(topic) {
            self.topics.insert(topic.clone(), Queue { expected: expected(), rounds: VecDeque::new() });
        }
        let Queue { expected, rounds } = self.topics.get_mut(topic)?;
        match rounds.iter_mut().find(|round| !round.contains_key(&who)) {
            Some(round) => drop(round.insert(who, what)),
            None => rounds.push_back(BTreeMap::from([(who, what)])),
        }
        let complete = rounds.pop_front_if(|round| round.len() >= *expected);
        if rounds.is_empty() {
            self.topics.remove(topic);
        }
        complete
    }

    /// Drops an exchange that can never complete, and gives the member that it lacks.
    pub fn take_doomed(&mut self, missing: impl Fn(&Roster) -> Option<Name>) -> Option<Name> {
        let (topic, member) = self.topics.keys().find_map(|topic| Some((topic, missing(&topic.members)?)))?;
        self.topics.remove(&topic.clone());
        Some(member)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn topic() -> Topic {
        Topic { key: "init".into(), members: Roster::whole(1, 2) }
    }

    #[test]
    fn one_who_runs_ahead_meets_the_others_in_order() {
        let mut rounds = Rounds::default();
        let mut add = |who, what| rounds.add(&topic(), who, what, || 2).map(|round| round.into_values().collect());
        assert_eq!([add('a', 1), add('a', 2)], [None, None]);
        assert_eq!([add('b', 3), add('b', 4)], [Some(vec![1, 3]), Some(vec![2, 4])]);
        assert!(rounds.topics.is_empty());
    }

    #[test]
    fn only_a_members_exit_dooms_an_exchange() {
        let mut rounds = Rounds::default();
        rounds.add(&topic(), 'a', (), || 2);
        let mut doomed = |departed: &[Name]| {
            let departed = departed.iter().copied().collect();
            rounds.take_doomed(|members| crate::host::Jobs::default().missing(members, &departed))
        };
        assert_eq!(doomed(&[Name { job: 1, rank: 2 }, Name { job: 2, rank: 0 }]), None);
        assert_eq!(doomed(&[Name { job: 1, rank: 1 }]), Some(Name { job: 1, rank: 1 }));
    }
}
