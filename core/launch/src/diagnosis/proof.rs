//! Proves a deadlock, with no guess from time.
//!
//! A rank reports when all its threads are blocked. Once every live rank has, each is asked to poll again and answer.
//! If every answer shows the same moment as the report, each rank looked at its condition after all the others had
//! stopped. If, besides, every frame that was sent has been received, nothing can ever change.
//!
//! Frames for an instance that has closed are never received. Once there is one, it is also enough that each instance
//! has sent a seal, which no frame overtakes or follows, to each of its receivers, and that the open ones have them all.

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
    /// How many more frames the closed instances have sent than received, once there are any.
    closed_surplus: Option<u64>,
    /// The seals that they sent, by the receiver and its epoch.
    closed_seals: BTreeMap<(Name, u32), u64>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Nothing follows until a rank reports, answers or exits.
    Open,
    /// Send this round's probe to every live rank.
    Probe(u64),
    /// Ask every live rank for seals.
    Seal,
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
        self.closed_surplus = Some(self.closed_surplus.unwrap_or(0).wrapping_add(surplus(&frames)));
        add_seals(&mut self.closed_seals, &frames);
        self.forget_seals(rank, frames.epoch);
    }

    fn forget_seals(&mut self, receiver: Name, last_epoch: u32) {
        self.closed_seals.extract_if((receiver, 0)..=(receiver, last_epoch), |_, _| true).for_each(drop);
    }

    /// Its last acts may have come after the others' answers. Says whether any rank is left to judge.
    pub fn on_exit(&mut self, rank: Name) -> bool {
        self.blocked.remove(&rank);
        self.forget_seals(rank, u32::MAX);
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
            return self.judge_frames();
        }
        self.round += 1;
        self.blocked.values_mut().for_each(|(standing, _)| *standing = Standing::Probed);
        Verdict::Probe(self.round)
    }

    /// Every rank is blocked, so it is a deadlock unless a frame is on its way.
    fn judge_frames(&self) -> Verdict {
        let open = || self.snapshots().map(|(rank, snapshot)| (rank, &snapshot.frames));
        if open().fold(self.closed_surplus.unwrap_or(0), |sum, (_, frames)| sum.wrapping_add(surplus(frames))) == 0 {
            return Verdict::Deadlock;
        }
        if self.closed_surplus.is_none() {
            return Verdict::Open;
        }
        if !open().all(|(_, frames)| frames.sealed) {
            return Verdict::Seal;
        }
        let mut sent = self.closed_seals.clone();
        open().for_each(|(_, frames)| add_seals(&mut sent, frames));
        match open().all(|(rank, frames)| *sent.get(&(rank, frames.epoch)).unwrap_or(&0) == frames.seals_received) {
            true => Verdict::Deadlock,
            false => Verdict::Open,
        }
    }

    pub fn snapshots(&self) -> impl Iterator<Item = (Name, &Snapshot)> {
        self.blocked.iter().map(|(&rank, (_, snapshot))| (rank, snapshot))
    }
}

fn surplus(frames: &Frames) -> u64 {
    frames.sent.wrapping_sub(frames.received)
}

fn add_seals(all: &mut BTreeMap<(Name, u32), u64>, frames: &Frames) {
    frames.seals_sent.iter().for_each(|&(to, epoch, count)| *all.entry((to, epoch)).or_default() += count);
}

#[cfg(test)]
mod tests {
    use super::*;

    const RANKS: [Name; 2] = [Name { job: 1, rank: 0 }, Name { job: 1, rank: 1 }];

    fn at(moment: u64, sent: u64, received: u64) -> Snapshot {
        Snapshot { moment: vec![moment], frames: Frames { sent, received, ..Frames::default() }, ..Snapshot::default() }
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
    fn after_frames_were_dropped_only_seals_that_have_all_arrived_are_a_deadlock() {
        let verdict = |sealed, seals_received| {
            let mut proof = Proof::default();
            let seals_sent = vec![(RANKS[0], 2, 1), (RANKS[1], 1, 1)];
            proof.on_closed(RANKS[1], Frames { epoch: 1, sent: 5, seals_sent, ..Frames::default() });
            let seals_sent = vec![(RANKS[0], 2, 1), (RANKS[1], 1, 1)];
            let frames = Frames { epoch: 2, sent: 9, received: 4, seals_sent, seals_received, sealed };
            let snapshot = Snapshot { frames, ..Snapshot::default() };
            proof.on_blocked(RANKS[0], None, snapshot.clone());
            let Verdict::Probe(round) = proof.judge(&RANKS[..1]) else { panic!("no probe") };
            proof.on_blocked(RANKS[0], Some(round), snapshot);
            proof.judge(&RANKS[..1])
        };
        assert_eq!(verdict(false, 2), Verdict::Seal);
        assert_eq!(verdict(true, 1), Verdict::Open);
        assert_eq!(verdict(true, 2), Verdict::Deadlock);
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
        proof.on_closed(RANKS[1], at(0, 1, 0).frames);
        proof.on_exit(RANKS[1]);
        let Verdict::Probe(round) = proof.judge(&RANKS[..1]) else { panic!("no probe") };
        proof.on_blocked(RANKS[0], Some(round), at(1, 0, 1));
        assert_eq!(proof.judge(&RANKS[..1]), Verdict::Deadlock);
    }
}
