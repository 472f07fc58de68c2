//! Runs of nonblocking sends to one peer. On a network they should share a write, and leave as soon as the run is over.

use weft_plugin_api::Peer;

#[derive(Default)]
pub(crate) struct Burst {
    peer: Option<Peer>,
    /// False once a turn has passed.
    is_open: bool,
    sends: u32,
    /// Programs repeat themselves, so a run is taken to be as long as the one before.
    expected: u32,
}

impl Burst {
    #[inline(always)]
    pub fn end(&mut self) {
        self.is_open = false;
    }

    /// Counts a send, and says whether it is likely to be the last of its run.
    pub fn is_completed_by(&mut self, to: Peer) -> bool {
        let is_same_peer = self.peer.replace(to) == Some(to);
        if !std::mem::replace(&mut self.is_open, true) || !is_same_peer {
            (self.expected, self.sends) = (if is_same_peer { self.sends } else { 1 }, 0);
        }
        self.sends = self.sends.saturating_add(1);
        self.sends == self.expected
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_expected_to_be_as_long_as_the_last_to_that_peer() {
        let mut burst = Burst::default();
        let mut run = |peer, sends| {
            burst.end();
            (0..sends).map(|_| burst.is_completed_by(Peer(peer))).collect::<Vec<_>>()
        };
        assert_eq!(run(1, 3), [true, false, false]);
        assert_eq!(run(1, 3), [false, false, true]);
        assert_eq!(run(1, 1), [false]);
        assert_eq!(run(1, 1), [true]);
        assert_eq!(run(2, 1), [true]);
    }
}
