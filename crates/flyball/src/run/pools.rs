use std::sync::Arc;

use flyball_engine::{GENERAL_POOL, PoolRules, Threading, Threads};
use flyball_pool::Size;
use flyball_steps::{Level, Log, Pools};

/// A runtime with the declared pools, and with `general` at the size that `threading` has settled on.
pub fn runtime(pools: &Pools, threading: &Threading, is_monitored: bool, log: Arc<dyn Log>) -> Arc<Threads> {
    let runtime = Threads::new(is_monitored, move |pool, warning| log.write(Level::Warn, pool, warning));
    let declared = pools.iter().find(|&(name, _)| name == GENERAL_POOL).map(|(_, rules)| rules);
    let size = match (declared, pools.general_threads()) {
        (Some(rules), Some(most)) if most.0.get() == threading.threads => rules.size,
        _ if threading.elastic => Size::auto_up_to(threading.threads),
        _ => Size::fixed(threading.threads),
    };
    runtime.declare(GENERAL_POOL, PoolRules { size, ..declared.unwrap_or_default() });
    for (name, rules) in pools.iter() {
        runtime.declare(name, rules);
    }
    Arc::new(runtime)
}
