//! When to draw: at once after a quiet spell, and in a burst no more often than a small share of a core allows.

use std::time::Duration;

use tokio::time::Instant;

/// In a burst, drawing takes one part in this many of the time.
const SHARE: u32 = 200;
/// However slow a frame is, the next comes within this.
const LONGEST_GAP: Duration = Duration::from_secs(1);
/// A quiet spell earns frames that need not wait.
const CREDIT: Duration = Duration::from_secs(6);

#[derive(Default)]
pub struct FrameLimiter {
    paid_until: Option<Instant>,
}

impl FrameLimiter {
    /// The earliest moment for a frame that shows new data.
    pub fn next(&self) -> Instant {
        self.paid_until.unwrap_or_else(Instant::now)
    }

    pub fn drew(&mut self, began: Instant, ended: Instant) {
        let earliest = ended.checked_sub(CREDIT).unwrap_or(ended);
        // The frames that the clock's tick brings are paid for too.
        let from = self.paid_until.map_or(earliest, |paid| paid.max(earliest));
        self.paid_until = Some((from + (ended - began) * SHARE).min(ended + LONGEST_GAP));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_first_few_frames_are_free_and_a_burst_is_spaced() {
        let (mut limiter, mut now, cost) = (FrameLimiter::default(), Instant::now() + CREDIT, Duration::from_millis(2));
        let mut waits = Vec::new();
        for _ in 0..30 {
            limiter.drew(now, now + cost);
            waits.push(limiter.next().saturating_duration_since(now + cost));
            now = limiter.next().max(now + cost);
        }
        assert_eq!((waits[0], waits[5]), (Duration::ZERO, Duration::ZERO));
        assert_eq!(waits[29], cost * (SHARE - 1));
        let due = limiter.next();
        limiter.drew(now - cost * 9, now - cost * 8);
        assert_eq!(limiter.next(), due + cost * SHARE, "a frame out of turn puts the next one off");
    }
}
