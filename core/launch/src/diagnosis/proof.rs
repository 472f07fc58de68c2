//! Proves a deadlock, with no guess from time.
//!
//! A rank reports when all its threads are blocked. Once every live rank has, each is asked to poll again and answer.
//! If every answer shows the same moment as the report, each rank looked at its condition after all the others had
//! stopped. If, besides, every frame that was sent has been received, nothing can ever change.

use std::collections::BTreeMap;

use weft_bootstrap::wire::Name;
use weft_diagnosis::notes::{Frames, Snapshot};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Reported,
    Probed,
    Confirmed,
}

#[derive(Default)]
pub struct Proof {
    round: u64,
    blocked: BTreeMap<Name, (Standing, Snapshot)>,
    closed: BTreeMap<Name, Frames>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Nothing follows until a rank reports, answers or exits.
    Open,
    /// Send this round's probe to every live rank.
    Probe(u64),
    Deadlock,
}

impl Proof {
    pub fn on_blocked(&mut self, rank: Name, round: Option<u64>, snapshot: Snapshot) {
        let unmoved = |(standing, before): &(Standing, Snapshot)| {
            *standing == Standing::Probed && before.moment == snapshot.moment
        };
        let confirms = round == Some(self.round) && self.blocked.get(&rank).is_some_and(unmoved);
        self.blocked.insert(rank, (if confirms { Standing::Confirmed } else { Standing::Reported }, snapshot));
    }

    pub fn on_closed(&mut self, rank: Name, frames: Frames) {
        self.blocked.remove(&rank);
        self.closed.insert(rank, frames);
    }

    /// Its last acts may have come after the others' answers. Says whether any rank is left to judge.
    pub fn on_exit(&mut self, rank: Name) -> bool {
        self.blocked.remove(&rank);
        self.round += 1;
        let answered = self.blocked.values_mut().filter(|(standing, _)| *standing == Standing::Confirmed);
        answered.for_each(|(standing, _)| *standing = Standing::Reported);
        !self.blocked.is_empty()
    }

    pub fn judge(&mut self, live: &[Name]) -> Verdict {
        let all = |wanted: fn(Standing) -> bool| {
            live.iter().all(|rank| self.blocked.get(rank).is_some_and(|found| wanted(found.0)))
        };
        if live.is_empty() || !all(|standing| standing != Standing::Probed) {
            return Verdict::Open;
        }
        if all(|standing| standing == Standing::Confirmed) {
            return if self.frames_in_flight() { Verdict::Open } else { Verdict::Deadlock };
        }
        self.round += 1;
        self.blocked.values_mut().for_each(|(standing, _)| *standing = Standing::Probed);
        Verdict::Probe(self.round)
    }

    fn frames_in_flight(&self) -> bool {
        let gone = self.closed.iter().filter(|(rank, _)| !self.blocked.contains_key(rank)).map(|(_, frames)| frames);
        let all = self.snapshots().map(|(_, snapshot)| &snapshot.frames).chain(gone);
        all.fold(0_u64, |balance, frames| balance.wrapping_add(frames.sent).wrapping_sub(frames.received)) != 0
    }

    pub fn snapshots(&self) -> impl Iterator<Item = (Name, &Snapshot)> {
        self.blocked.iter().map(|(&rank, (_, snapshot))| (rank, snapshot))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RANKS: [Name; 2] = [Name { job: 1, rank: 0 }, Name { job: 1, rank: 1 }];

    fn at(moment: u64, sent: u64, received: u64) -> Snapshot {
        Snapshot { moment: vec![moment], frames: Frames { sent, received }, ..Snapshot::default() }
    }

    /// Both ranks report, are probed, and answer.
    fn verdict(reports: [Snapshot; 2], answers: [Snapshot; 2]) -> Verdict {
        let mut proof = Proof::default();
        RANKS.into_iter().zip(reports).for_each(|(rank, report)| proof.on_blocked(rank, None, report));
        let Verdict::Probe(round) = proof.judge(&RANKS) else { panic!("no probe") };
        RANKS.into_iter().zip(answers).for_each(|(rank, answer)| proof.on_blocked(rank, Some(round), answer));
        proof.judge(&RANKS)
    }

    #[test]
    fn two_equal_snapshots_with_nothing_in_flight_are_a_deadlock() {
        assert_eq!(verdict([at(1, 3, 2), at(7, 2, 3)], [at(1, 3, 2), at(7, 2, 3)]), Verdict::Deadlock);
    }

    #[test]
    fn a_frame_in_flight_is_no_deadlock() {
        assert_eq!(verdict([at(1, 4, 2), at(7, 2, 3)], [at(1, 4, 2), at(7, 2, 3)]), Verdict::Open);
    }

    #[test]
    fn a_rank_that_moved_starts_another_round() {
        assert_eq!(verdict([at(1, 0, 0), at(7, 0, 0)], [at(1, 0, 0), at(8, 0, 0)]), Verdict::Probe(2));
    }

    #[test]
    fn a_rank_that_computes_keeps_the_verdict_open_until_it_exits() {
        let mut proof = Proof::default();
        proof.on_blocked(RANKS[0], None, at(1, 0, 1));
        assert_eq!(proof.judge(&RANKS), Verdict::Open);
        proof.on_closed(RANKS[1], Frames { sent: 1, received: 0 });
        proof.on_exit(RANKS[1]);
        let Verdict::Probe(round) = proof.judge(&RANKS[..1]) else { panic!("no probe") };
        proof.on_blocked(RANKS[0], Some(round), at(1, 0, 1));
        assert_eq!(proof.judge(&RANKS[..1]), Verdict::Deadlock);
    }
}
