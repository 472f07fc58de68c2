//! Whether to send a long message before it is asked for.
//!
//! Its receive is usually posted by the time that its receiver reads the socket, and a round trip is saved. If not, the
//! receiver drops the bytes and asks for them later, so after each such loss the sender holds back for longer.

/// The bounds on how many messages it then leaves out.
const LEAST_PAUSE: u32 = 4;
const LONGEST_PAUSE: u32 = 1024;
/// So many gambles without a loss halve that.
const WINS_TO_RECOVER: u32 = 16;

#[derive(Default)]
pub struct Gamble {
    /// The bytes that were sent unasked, and are still exposed.
    stake: usize,
    pause: u32,
    left_out: u32,
    wins: u32,
}

impl Gamble {
    /// Says whether to send `len` bytes unasked, with no more than `limit` at stake.
    pub fn place(&mut self, len: usize, limit: usize) -> bool {
        if self.left_out > 0 {
            self.left_out -= 1;
            return false;
        }
        let fits = len <= limit - self.stake;
        if fits {
            (self.stake, self.wins) = (self.stake + len, (self.wins + 1) % WINS_TO_RECOVER);
            self.pause /= if self.wins == 0 { 2 } else { 1 };
        }
        fits
    }

    pub fn settle(&mut self, len: usize) {
        self.stake = self.stake.saturating_sub(len);
    }

    pub fn lose(&mut self) {
        self.pause = (2 * self.pause).clamp(LEAST_PAUSE, LONGEST_PAUSE);
        (self.left_out, self.wins) = (self.pause, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stake_is_bounded_and_a_sender_that_always_loses_hardly_gambles() {
        let mut gamble = Gamble::default();
        assert!(gamble.place(6, 10) && !gamble.place(5, 10) && gamble.place(4, 10));
        gamble.settle(10);
        let mut lost = 0;
        for _ in 0..10_000 {
            if gamble.place(1, 10) {
                gamble.lose();
                gamble.settle(1);
                lost += 1;
            }
        }
        assert!((5..20).contains(&lost), "{lost}");
    }
}
