//! Works out the API server's time from the `Date` headers of its replies.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use chrono::{DateTime, TimeDelta, Utc};

/// The wall clock plus an offset. A monotonic clock would stand still while a laptop sleeps.
#[derive(Default)]
pub struct ServerClock {
    offset_millis: AtomicI64,
}

impl ServerClock {
    pub fn now(&self) -> DateTime<Utc> {
        Utc::now() + self.skew()
    }

    /// How far the server's clock is ahead of this machine's.
    pub fn skew(&self) -> TimeDelta {
        TimeDelta::milliseconds(self.offset_millis.load(Relaxed))
    }

    /// A `Date` is cut to the second, and was written at some time between `sent` and `received`. That bounds the
    /// offset, which moves only if it is out of bounds. So rounding and slow replies do not make countdowns jump.
    pub fn observe(&self, date: DateTime<Utc>, sent: DateTime<Utc>, received: DateTime<Utc>) {
        let least = (date - received).num_milliseconds();
        let most = (date - sent.min(received)).num_milliseconds() + 1000;
        let offset = self.offset_millis.load(Relaxed);
        let nearest = offset.clamp(least, most);
        // With nothing to go by: servers write the header last, half a second after the time that it gives.
        self.offset_millis.store(if (nearest - offset).abs() > 2000 { least + 500 } else { nearest }, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// One exchange at `at` on the server's clock, all in milliseconds.
    fn exchange(clock: &ServerClock, skew: i64, at: i64, there: i64, back: i64) -> i64 {
        let time = |millis| DateTime::from_timestamp_millis(1_800_000_000_000 + millis).unwrap();
        clock.observe(time(at - at % 1000), time(at - skew - there), time(at - skew + back));
        clock.skew().num_milliseconds() - skew
    }

    #[test]
    fn a_clock_that_is_set_meanwhile_is_followed_at_once() {
        let clock = ServerClock::default();
        for skew in [600_000, -600_000, 0] {
            assert!(exchange(&clock, skew, 1900, 5, 5).abs() < 600);
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_reply_however_slow_makes_the_clock_worse(
            skew in prop_oneof![Just(0), -900_000..900_000_i64],
            replies in prop::collection::vec((0..100_000_i64, 0..60_000_i64, 0..60_000_i64), 0..20),
        ) {
            let clock = ServerClock::default();
            let mut error = exchange(&clock, skew, 400, 20, 20).abs();
            let allowed = if skew == 0 { 0 } else { 1000 };
            prop_assert!(error <= allowed);
            for (at, there, back) in replies {
                let before = std::mem::replace(&mut error, exchange(&clock, skew, at, there, back).abs());
                prop_assert!(error <= before);
            }
        }
    }
}
