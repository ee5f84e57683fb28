//! The kinds of fault, and which of them a run has.

use Fault::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Crash,
    Shutdown,
    Cancel,
    SlowProcess,
    SlowFlush,
    Promotion,
    NewIdentity,
    Rewind,
    /// A superuser restores a dump.
    Restore,
    /// An ordinary role sets the reservation's sequences, in the first database.
    Setval,
    StepBack,
    Jitter,
    Freeze,
    Reset,
    Leap,
    Skew,
    Network,
    PauseKeeper,
    Resign,
    DataLoss,
}

impl Fault {
    pub fn choose(dice: &mut fastrand::Rng, leased: bool) -> Vec<Self> {
        let mut faults =
            vec![Crash, Shutdown, Cancel, SlowProcess, SlowFlush, Restore, Setval, Network];
        let loses_data = leased && dice.bool();
        faults.extend(if leased {
            &[Skew, PauseKeeper, Resign][..]
        } else {
            &[Promotion, NewIdentity, Rewind]
        });
        // Leave out these clock faults if the store loses data: IDs are then unique only if the clocks agree.
        if !loses_data && dice.u8(..3) > 0 {
            faults.extend([StepBack, Jitter, Freeze, Reset, Leap]);
        }
        faults.retain(|_| dice.bool());
        faults.extend(loses_data.then_some(DataLoss));
        faults
    }
}
