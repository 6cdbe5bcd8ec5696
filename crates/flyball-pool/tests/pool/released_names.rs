//! Programs that use the names of an earlier release still compile, and behave the same.
#![expect(deprecated, reason = "the former names are what is tested")]

use std::time::Duration;

use flyball_pool::batch::{Batching, Dealer, Splitter};

#[test]
fn deal_and_dealer_are_split_and_splitter() {
    let mut dealer: Dealer = Batching::size(4).deal(10, 2);
    assert!(!Dealer::in_caller(&dealer));
    assert_eq!(dealer.next(), Some(0..4));
    Dealer::finished(&mut dealer, 4, Duration::from_millis(1));

    let splitter: Splitter = dealer;
    assert!(splitter.eq(Batching::size(4).split(10, 2).skip(1)));
}

/// Each released type is still at its released path.
#[expect(unused_imports, reason = "importing them is the test")]
mod paths {
    use flyball_pool::batch::{Batching, Dealer, Plan};
    use flyball_pool::control::{Attempt, Change, Controller, Outcome, Reason};
    use flyball_pool::monitor::{
        DemandGauge, DemandHistogram, DurationHistogram, Monitor, ProcessUsage, Snapshot, Tick, Timings,
    };
    use flyball_pool::sizing::{Advice, Costs, Demand, SizingError};
    use flyball_pool::{
        BuildError, Builder, Declined, Pool, Rejected, Scope, Size, TaskBuilder, TaskError, TaskHandle,
        ThreadRefused, UnstartedPool, WhenFull,
    };
}
