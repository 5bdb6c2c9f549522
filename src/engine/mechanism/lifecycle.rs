//! The life cycle of an instance or a daemon.

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Lifecycle {
    #[default]
    Up,
    /// Crashes may overlap, and it stays down until the last one ends.
    Down { crashes: u32 },
}

/// What happens to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Signal {
    CrashBegins,
    CrashEnds,
}

/// A change that the subsystems must react to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Transition {
    Crashed,
    Returned,
}

impl Lifecycle {
    pub fn apply(&mut self, signal: Signal) -> Option<Transition> {
        let transition;
        (*self, transition) = match (*self, signal) {
            (Self::Up, Signal::CrashBegins) => (Self::Down { crashes: 1 }, Some(Transition::Crashed)),
            (Self::Up, Signal::CrashEnds) => unreachable!("a crash ends only after it began"),
            (Self::Down { crashes }, Signal::CrashBegins) => (Self::Down { crashes: crashes + 1 }, None),
            (Self::Down { crashes: 1 }, Signal::CrashEnds) => (Self::Up, Some(Transition::Returned)),
            (Self::Down { crashes }, Signal::CrashEnds) => (Self::Down { crashes: crashes - 1 }, None),
        };
        transition
    }
}

#[cfg(test)]
mod tests {
    use super::{Signal::*, Transition::*, *};

    #[test]
    fn overlapping_crashes_are_one_outage() {
        let mut instance = Lifecycle::default();
        let seen = [CrashBegins, CrashBegins, CrashEnds, CrashEnds, CrashBegins].map(|signal| instance.apply(signal));
        assert_eq!(seen, [Some(Crashed), None, None, Some(Returned), Some(Crashed)]);
    }
}
