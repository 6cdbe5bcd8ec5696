use std::sync::Arc;

use flyball_engine::{GENERAL_POOL, Observer, PoolRules, Threading, Threads};
use flyball_pool::Size;
use flyball_steps::Pools;

/// A runtime with the declared pools, and with `general` at the size that `threading` has settled on. Also says
/// whether that size may change.
pub fn runtime(
    pools: &Pools,
    threading: &Threading,
    is_monitored: bool,
    observer: Arc<dyn Observer>,
) -> (Arc<Threads>, bool) {
    let runtime = Threads::new(is_monitored, observer);
    let declared = pools.iter().find(|&(name, _)| name == GENERAL_POOL).map(|(_, rules)| rules);
    let (size, is_elastic) = match (declared, pools.general_threads()) {
        (Some(rules), Some(most)) if most.0.get() == threading.threads => (rules.size, false),
        _ if threading.elastic => (Size::auto_up_to(threading.threads), true),
        _ => (Size::fixed(threading.threads), false),
    };
    runtime.declare(GENERAL_POOL, PoolRules { size, ..declared.unwrap_or_default() });
    for (name, rules) in pools.iter() {
        let is_frozen = !threading.elastic && rules.size == Size::auto();
        runtime.declare(
            name,
            PoolRules { size: if is_frozen { Size::fixed(threading.threads) } else { rules.size }, ..rules },
        );
    }
    (Arc::new(runtime), is_elastic)
}
