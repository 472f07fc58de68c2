//! The cards and the shared files of a host's processes, and the questions that wait for them.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::rc::Rc;

use weft_bootstrap::Answer;
use weft_bootstrap::wire::{Name, Outcome};

use crate::message::Asker;

type File = Rc<OwnedFd>;

#[derive(Default)]
pub struct Directory {
    entries: BTreeMap<Name, Entry>,
    pub answers: Vec<(Asker, Outcome, Option<File>)>,
}

#[derive(Default)]
struct Entry {
    card: Option<Vec<u8>>,
    files: BTreeMap<u64, File>,
    /// Ids only grow, so a higher one is still on its way.
    highest: Option<u64>,
    closed: bool,
    /// Each waits for the file with this id, or for the card.
    askers: Vec<(Asker, Option<u64>)>,
}

impl Entry {
    fn answer(&self, owner: Name, file: Option<u64>) -> Option<(Outcome, Option<File>)> {
        match (file, &self.card) {
            (None, Some(card)) => Some((Ok(Answer::Bytes(card.clone())), None)),
            (None, None) => {
                self.closed.then(|| (Err(format!("rank {} exited without starting MPI", owner.rank)), None))
            }
            (Some(id), _) => match self.files.get(&id) {
                Some(file) => Some((Ok(Answer::File), Some(file.clone()))),
                None => (self.closed || Some(id) <= self.highest).then_some((Ok(Answer::Withdrawn), None)),
            },
        }
    }
}

impl Directory {
    pub fn ask(&mut self, asker: Asker, owner: Name, file: Option<u64>) {
        let entry = self.entries.entry(owner).or_default();
        match entry.answer(owner, file) {
            Some((outcome, file)) => self.answers.push((asker, outcome, file)),
            None => entry.askers.push((asker, file)),
        }
    }

    fn change(&mut self, owner: Name, change: impl FnOnce(&mut Entry)) {
        let entry = self.entries.entry(owner).or_default();
        change(entry);
        for (asker, file) in std::mem::take(&mut entry.askers) {
            self.ask(asker, owner, file);
        }
    }

    pub fn publish(&mut self, owner: Name, card: Vec<u8>) {
        self.change(owner, |entry| entry.card = Some(card));
    }

    pub fn share(&mut self, owner: Name, id: u64, file: Option<File>) {
        self.change(owner, |entry| {
            entry.highest = entry.highest.max(Some(id));
            match file {
                Some(file) => entry.files.insert(id, file),
                None => entry.files.remove(&id),
            };
        });
    }

    pub fn reset(&mut self, owner: Name) {
        self.change(owner, |entry| *entry = Entry { askers: std::mem::take(&mut entry.askers), ..Entry::default() });
    }

    /// The last card stays, for those who still have the owner's messages to read.
    pub fn close(&mut self, owner: Name) {
        self.change(owner, |entry| (entry.closed, entry.files) = (true, BTreeMap::new()));
    }

    pub fn forget(&mut self, job: u32) {
        self.entries.retain(|owner, _| owner.job != job);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWNER: Name = Name { job: 1, rank: 0 };
    const ASKER: Asker = Asker { host: 0, process: Name { job: 1, rank: 1 }, ticket: 0 };

    fn outcomes(directory: &mut Directory) -> Vec<Outcome> {
        directory.answers.drain(..).map(|(_, outcome, _)| outcome).collect()
    }

    #[test]
    fn a_file_on_its_way_is_waited_for_and_a_withdrawn_one_is_not() {
        let mut directory = Directory::default();
        directory.ask(ASKER, OWNER, Some(4));
        assert_eq!(outcomes(&mut directory), []);
        directory.share(OWNER, 4, Some(Rc::new(std::io::pipe().unwrap().0.into())));
        assert_eq!(outcomes(&mut directory), [Ok(Answer::File)]);
        directory.share(OWNER, 4, None);
        directory.ask(ASKER, OWNER, Some(4));
        assert_eq!(outcomes(&mut directory), [Ok(Answer::Withdrawn)]);
    }

    #[test]
    fn an_exit_ends_every_wait() {
        let mut directory = Directory::default();
        directory.ask(ASKER, OWNER, Some(0));
        directory.ask(ASKER, OWNER, None);
        directory.close(OWNER);
        assert_eq!(outcomes(&mut directory), [Ok(Answer::Withdrawn), Err("rank 0 exited without starting MPI".into())]);
    }
}
